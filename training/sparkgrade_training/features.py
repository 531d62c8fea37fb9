"""The network's view of a spectrum: its logarithm, whitened by how frames of one grade vary."""

from dataclasses import dataclass

import torch
from torch import Tensor

# Added to the light (whose mean is 1) before the logarithm, so that it does not blow up noise.
_LOG_OFFSET = 0.5
_MOST_DIRECTIONS = 64
# Each direction costs one multiplication a pixel for every frame that is served.
_MULTIPLICATIONS = 300_000
_FEWEST_DIRECTIONS = 32


def log_light(spectra: Tensor) -> Tensor:
    return torch.log(torch.relu(spectra) + _LOG_OFFSET)


def means_by_grade(rows: Tensor, grade: Tensor) -> Tensor:
    return torch.stack([rows[grade == number].mean(0) for number in range(int(grade.max()) + 1)])


@dataclass(frozen=True)
class Whitening:
    """Damps the strongest variations within a grade (plasma, drift) to the level of the noise.

    What is left to stand out is what tells grades apart.
    """

    centre: Tensor
    """(pixels,)."""
    grade_means: Tensor
    """(grades, pixels), less `centre`."""
    directions: Tensor
    """(pixels, directions), orthonormal, strongest first."""
    damping: Tensor
    """(directions,): the share that is taken away along each."""
    noise: float

    @classmethod
    def fit(cls, features: Tensor, grade: Tensor) -> "Whitening":
        frames, pixels = features.shape
        centre = features.mean(0)
        means = means_by_grade(features, grade)
        affordable = max(_FEWEST_DIRECTIONS, _MULTIPLICATIONS // pixels)
        count = max(1, min(_MOST_DIRECTIONS, affordable, frames // 8, pixels // 4))
        _, singular, directions = torch.svd_lowrank(features - means[grade], count + 10, niter=3)
        spread = (singular[:count] / frames**0.5).clamp(min=1e-3)
        noise = float(spread[-1])
        return cls(centre, means - centre, directions[:, :count], 1 - noise / spread, noise)

    def whiten(self, centred: Tensor) -> Tensor:
        """(..., pixels) to the same shape. It is linear, so export folds it into the network."""
        damped = (centred @ self.directions * self.damping) @ self.directions.T
        return (centred - damped) / self.noise
