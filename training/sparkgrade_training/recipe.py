"""The `line` recipe: whitening, network and novelty, fitted together and served as one graph."""

from collections.abc import Callable
from threading import Lock

import torch
from torch import Tensor, nn

from sparkgrade.model.manifest import Cell
from sparkgrade_training.features import Whitening, log_light
from sparkgrade_training.fitting import fit
from sparkgrade_training.network import LineNetwork
from sparkgrade_training.novelty import GradeDistance

# Initial weights come from torch's one global generator, so threads take turns at it.
_GLOBAL_GENERATOR = Lock()


class LineModel(nn.Module):
    """Prepared spectra and statistics in; logits and the two novelty distances out."""

    centre: Tensor
    correction: Tensor

    def __init__(self, whitening: Whitening, network: LineNetwork, distance: GradeDistance) -> None:
        super().__init__()
        self.network, self.distance, self._noise = network, distance, whitening.noise
        self._directions = len(whitening.damping)
        self.register_buffer("centre", whitening.centre)
        # Whitening and the windows' projection are both linear. So the projection runs on the
        # plain spectrum, and is corrected from coordinates that the novelty needs anyway.
        self.register_buffer(
            "correction", network.steps((whitening.directions * whitening.damping).T)
        )

    def forward(self, spectrum: Tensor, statistics: Tensor) -> tuple[Tensor, Tensor]:
        centred = log_light(spectrum) - self.centre
        coordinates = centred @ self.distance.basis
        along = coordinates[:, : self._directions]
        steps = (self.network.steps(centred) - along @ self.correction) / self._noise
        logits = self.network(steps, self.network.standardise(statistics))
        return logits, self.distance(centred, coordinates, logits.argmax(1))


def fit_line_model(
    spectra: Tensor,
    statistics: Tensor,
    grade: Tensor,
    progress: Tensor,
    *,
    cell: Cell,
    seed: int,
    device: str,
    on_step: Callable[[], object],
) -> LineModel:
    """`grade` numbers the frames' grades from 0, and every number occurs."""
    features = log_light(spectra)
    with _GLOBAL_GENERATOR, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        whitening = Whitening.fit(features, grade)
        network = LineNetwork(cell, features.shape[1], len(whitening.grade_means), statistics)
    centred = features.sub_(whitening.centre)
    distance = GradeDistance(whitening, centred, grade)
    whitened = whitening.whiten(centred)
    del spectra, features, centred
    fit(network, whitened, statistics, grade, progress, seed=seed, device=device, on_step=on_step)
    return LineModel(whitening, network, distance).eval()
