"""The `line` recipe: whitening, network and novelty, fitted together and served as one graph."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from threading import Lock

import torch
from torch import Tensor, nn

from sparkgrade.arrays import Mask
from sparkgrade.model.manifest import Cell
from sparkgrade.spectra.dataset import place_in_run
from sparkgrade_training.features import Whitening, log_light
from sparkgrade_training.fitting import fit
from sparkgrade_training.frames import TrainingFrames
from sparkgrade_training.network import LineNetwork
from sparkgrade_training.novelty import GradeDistance

# Initial weights come from torch's one global generator, so threads take turns at it.
_GLOBAL_GENERATOR = Lock()


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    with _GLOBAL_GENERATOR, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


class LineModel(nn.Module):
    """Prepared spectra and statistics in; logits and the two novelty distances out."""

    inputs = ("spectrum", "statistics")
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


class LineFit:
    """One training of the recipe on `rows`, among which every grade occurs."""

    def __init__(
        self, frames: TrainingFrames, rows: Mask, *, cell: Cell, seed: int, device: str
    ) -> None:
        data, grade = frames.data, torch.from_numpy(frames.grade[rows])
        inputs = frames.tensors(rows, LineModel.inputs)
        features, statistics = log_light(inputs.pop("spectrum")), inputs["statistics"]
        with seeded(seed):
            self._whitening = whitening = Whitening.fit(features, grade)
            self._network = LineNetwork(cell, features.shape[1], len(frames.grades), statistics)
        centred = features.sub_(whitening.centre)
        self._distance = GradeDistance(whitening, centred, grade)
        along = torch.from_numpy(place_in_run(data.grade[rows], data.heat[rows], data.day[rows]))
        self.steps = fit(
            self._network,
            whitening.whiten(centred),
            statistics,
            grade,
            along,
            seed=seed,
            device=device,
        )
        """Each one that is taken trains on one batch, and gives its loss."""

    def model(self) -> LineModel:
        """As trained so far, on the CPU."""
        network = deepcopy(self._network).cpu().requires_grad_(False)
        return LineModel(self._whitening, network, self._distance).eval()
