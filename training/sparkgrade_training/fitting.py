"""Fitting one network, on frames that are varied the way the instrument varies them."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from sparkgrade_training.features import means_by_grade
from sparkgrade_training.network import LineNetwork

BATCH = 128
_EPOCHS = 80
_FEWEST_STEPS, _MOST_STEPS = 200, 2000
_LEARNING_RATE = 5e-3
_WEIGHT_DECAY = 0.05
# How much of another frame's straying, and of noise, is added, in their own standard deviations.
_STRAYING, _NOISE = 2.0, 0.5
# The statistics follow the plasma more than the steel, so the network must not lean on them.
_STATISTICS_NOISE = 2.0
_NOISE_ROWS = 1024
# A signal drifts along a run, and the line goes on from its end. So the last frame of a run is
# drawn e to this power times as often as the first.
_RECENCY = 2.0


def step_count(frames: int) -> int:
    return min(max(_EPOCHS * frames // BATCH, _FEWEST_STEPS), _MOST_STEPS)


class _Batches:
    """Draws grades evenly, and adds to each frame how another strays from its own grade."""

    def __init__(
        self, whitened: Tensor, grade: Tensor, progress: Tensor, generator: torch.Generator
    ) -> None:
        self._generator, self._device, self._grade = generator, whitened.device, grade
        weights, on_cpu = torch.exp(_RECENCY * progress.double()), grade.cpu()
        self._chances = (weights / on_cpu.bincount(weights)[on_cpu]).cumsum(0).to(self._device)
        means, noise = means_by_grade(whitened, grade), self.normal(_NOISE_ROWS, whitened.shape[1])
        self._rows = torch.cat([whitened - means[grade], means, noise])

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self._generator, device=self._device)

    def draw(self) -> tuple[Tensor, Tensor, Tensor]:
        """Varied frames, their grades, and the rows of the frames that they were made from."""
        frames = len(self._grade)
        own, other, row = torch.rand(3, BATCH, generator=self._generator, device=self._device)
        frame = torch.searchsorted(self._chances, own.double() * self._chances[-1])
        grade, (straying, noise), one = (
            self._grade[frame],
            self.normal(2, BATCH),
            torch.ones_like(own),
        )
        rows, weights = zip(
            (frames + grade, one),
            (frame, one),
            ((other * frames).long(), _STRAYING * straying),
            (len(self._rows) - 1 - (row * _NOISE_ROWS).long(), _NOISE * noise),
            strict=True,
        )
        # One weighted sum of rows, without a copy of the batch for each term.
        varied = nn.functional.embedding_bag(
            torch.stack(rows, 1), self._rows, mode="sum", per_sample_weights=torch.stack(weights, 1)
        )
        return varied, grade, frame


def fit(
    network: LineNetwork,
    whitened: Tensor,
    statistics: Tensor,
    grade: Tensor,
    progress: Tensor,
    *,
    seed: int,
    device: str,
) -> Iterator[Tensor]:
    """Train in place on `device`, and yield each step's loss.

    `progress` says how far along its run each frame lies, from 0 to 1.
    It draws from a generator of its own, so fits in other threads do not change the outcome.
    """
    network.to(device)
    batches = _Batches(
        whitened.to(device), grade.to(device), progress, torch.Generator(device).manual_seed(seed)
    )
    standardised = network.standardise(statistics.to(device))
    steps = step_count(len(grade))
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _LEARNING_RATE, steps, pct_start=0.15)
    for _ in range(steps):
        varied, truth, frame = batches.draw()
        blurred = standardised[frame] + _STATISTICS_NOISE * batches.normal(
            BATCH, statistics.shape[1]
        )
        loss = nn.functional.cross_entropy(network(network.steps(varied), blurred), truth)
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        yield loss.detach()
