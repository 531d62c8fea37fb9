"""The `paper` recipe: the published network names the grade, and our novelty check guards it."""

import torch
from torch import Tensor, nn

from sparkgrade.arrays import Mask
from sparkgrade.model.manifest import Cell
from sparkgrade_training.features import Whitening, log_light
from sparkgrade_training.frames import TrainingFrames
from sparkgrade_training.novelty import GradeDistance
from sparkgrade_training.paper.fitting import Run, fit_paper_network
from sparkgrade_training.paper.networks import PaperNetwork, PaperSettings
from sparkgrade_training.recipe import seeded


class PaperModel(nn.Module):
    inputs = ("spectrum", "statistics", "normalised")
    centre: Tensor

    def __init__(self, network: PaperNetwork, centre: Tensor, distance: GradeDistance) -> None:
        super().__init__()
        self.network, self.distance = network, distance
        self.register_buffer("centre", centre)

    def forward(
        self, spectrum: Tensor, statistics: Tensor, normalised: Tensor
    ) -> tuple[Tensor, Tensor]:
        logits, centred = self.network(normalised, statistics), log_light(spectrum) - self.centre
        return logits, self.distance(centred, centred @ self.distance.basis, logits.argmax(1))


def fit_paper_model(
    frames: TrainingFrames,
    training: Mask,
    validation: Mask,
    cell: Cell,
    settings: PaperSettings,
    seed: int,
    device: str,
    run: Run,
) -> PaperModel:
    features = log_light(torch.from_numpy(frames.feed["spectrum"][training]))
    grade = torch.from_numpy(frames.grade[training])
    with seeded(seed):
        whitening = Whitening.fit(features, grade)
    distance = GradeDistance(whitening, features.sub_(whitening.centre), grade)
    fit = fit_paper_network(frames, training, validation, cell, settings, seed, device, run)
    return PaperModel(fit.network, whitening.centre, distance).eval()
