"""Training one of the paper's networks: in bounded memory, with an estimate, and resumably."""

import math
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from sparkgrade.arrays import Mask
from sparkgrade.errors import DataError
from sparkgrade.evaluation.figures import Checked
from sparkgrade.evaluation.scores import score
from sparkgrade_training.frames import Tensors, TrainingFrames
from sparkgrade_training.paper.checkpoints import Checkpoint
from sparkgrade_training.paper.networks import Kind, PaperNetwork, PaperSettings

ACTIVATION_BYTES = 3 * 2**30
"""Kept for one backward pass. Their gradients and cuDNN's workspace fit in the rest of 12 GB."""

_SAVE_EVERY_S = 10
_PIXELS_AT_ONCE = 50_000


@dataclass(frozen=True)
class Run:
    """How a training shows and keeps its progress. Neither changes its result."""

    progress: bool = False
    checkpoints: Path | None = None
    used: list[Path] = field(default_factory=list)
    """The checkpoints that were written or read."""


@dataclass(frozen=True)
class PaperFit:
    network: PaperNetwork
    history: list[Checked]
    seconds: float


def in_batches(model: nn.Module, inputs: Tensors, device: str = "cpu") -> list[Tensor]:
    """The model's outputs, on the CPU, from a few frames at a time."""
    rows = max(_PIXELS_AT_ONCE // max(values.shape[1] for values in inputs.values()), 1)
    answers = []
    with torch.no_grad():
        for part in zip(*(torch.split(values, rows) for values in inputs.values()), strict=True):
            answer = model(**{name: x.to(device) for name, x in zip(inputs, part, strict=True)})
            answers.append(answer if isinstance(answer, tuple) else (answer,))
    return [torch.cat(output).cpu() for output in zip(*answers, strict=True)]


def checked(epoch: float, training_loss: float, logits: Tensor, grade: Tensor) -> Checked:
    """One point of the training curves, from the validation frames' logits."""
    names = [str(number) for number in range(logits.shape[1])]
    scores = score(names, grade.numpy(), logits.softmax(1).numpy(), np.zeros(len(grade), bool))
    loss = float(nn.functional.cross_entropy(logits, grade))
    return Checked(epoch, training_loss, loss, scores.accuracy, scores.macro_f1)


def frames_at_once(network: nn.Module, inputs: Tensors, most_bytes: int = ACTIVATION_BYTES) -> int:
    """How many frames' activations fit, from what a second frame adds to those of one."""

    def kept_bytes(frames: int) -> int:
        storages = {}

        def keep(tensor: Tensor) -> Tensor:
            storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
            return tensor.detach()

        with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
            network(**{name: values[:frames].clone() for name, values in inputs.items()})
        return sum(storages.values())

    return max(most_bytes // max(kept_bytes(2) - kept_bytes(1), 1), 1)


def accumulate(network: nn.Module, inputs: Tensors, grade: Tensor, at_once: int) -> Iterator[float]:
    """Add up the gradient of one batch, part by part. Yields each part's share of the loss."""
    for start in range(0, len(grade), at_once):
        rows = slice(start, start + at_once)
        logits = network(**{name: values[rows] for name, values in inputs.items()})
        loss = nn.functional.cross_entropy(logits, grade[rows], reduction="sum") / len(grade)
        loss.backward()  # type: ignore[no-untyped-call]
        yield loss.item()


class _Progress(msgspec.Struct):
    batches: int = 0
    seconds: float = 0
    epoch_loss: float = 0
    history: list[Checked] = []


def fit_paper_network(
    frames: TrainingFrames,
    training: Mask,
    validation: Mask,
    kind: Kind,
    settings: PaperSettings,
    seed: int,
    device: str,
    run: Run,
) -> PaperFit:
    """The network after the last epoch, on the CPU."""
    stitched_nm = frames.data.instrument.stitched_nm
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        network = PaperNetwork(kind, stitched_nm, len(frames.grades), settings)
        if settings.standardised:
            network.standardise_like(**frames.tensors(training, network.inputs))
        fitting = _Fitting(network.to(device), frames, training, validation, settings, seed, device)
        if run.checkpoints:
            # Without the epochs, so that a run can be given more of them when it goes on.
            fitting.keep_in(run.checkpoints, (kind, seed, replace(settings, epochs=0)), run.used)
        fitting.finish(f"Training the {kind} on {device}" if run.progress else None)
    done = fitting.progress
    return PaperFit(network.cpu().eval().requires_grad_(False), done.history, done.seconds)


class _Fitting:
    def __init__(
        self,
        network: PaperNetwork,
        frames: TrainingFrames,
        training: Mask,
        validation: Mask,
        settings: PaperSettings,
        seed: int,
        device: str,
    ) -> None:
        self._network, self._settings, self._seed, self._device = network, settings, seed, device
        self._inputs, self._held = (
            frames.tensors(r, network.inputs) for r in (training, validation)
        )
        self._grade, self._truth = (
            torch.from_numpy(frames.grade[r]) for r in (training, validation)
        )
        self._optimiser = torch.optim.Adam(network.parameters(), settings.learning_rate, fused=True)
        self._batches_an_epoch = -(-len(self._grade) // settings.batch)
        self._checkpoint: Checkpoint | None = None
        self.progress = _Progress()

    def keep_in(self, folder: Path, what: object, used: list[Path]) -> None:
        self._checkpoint = Checkpoint(folder, what, (*self._inputs.values(), self._grade))
        used.append(self._checkpoint.path)
        if state := self._checkpoint.load():
            saved = msgspec.json.decode(state["progress"], type=_Progress)
            if saved.batches > self._settings.epochs * self._batches_an_epoch:
                raise DataError(
                    f"{self._checkpoint.path} is past epoch {len(saved.history)}; ask for more "
                    "epochs than that, or delete it to start again"
                )
            self._network.load_state_dict(state["network"])
            self._optimiser.load_state_dict(state["optimiser"])
            self.progress = saved

    def finish(self, title: str | None) -> None:
        progress, frames = self.progress, len(self._grade)
        epochs, batches = divmod(progress.batches, self._batches_an_epoch)
        at_once = frames_at_once(self._network.train(), self._on_device(torch.arange(2)))
        total = self._settings.epochs * frames
        bar = tqdm(
            desc=title,
            total=total,
            initial=epochs * frames + batches * self._settings.batch,
            unit="frame",
            disable=not title,
            mininterval=0.5,
            delay=1e-9,
        )
        last, announced = self._settings.epochs * self._batches_an_epoch, not title
        # The first batch is saved too, so that a folder that takes no file shows at once.
        saved_at = -math.inf
        with bar:
            while progress.batches < last:
                started = time.monotonic()
                for done in self._batch(at_once):
                    if not announced:
                        self._announce((time.monotonic() - started) / done * (total - bar.n))
                        announced = True
                    bar.update(done)
                progress.seconds += time.monotonic() - started
                if progress.batches == last or time.monotonic() - saved_at > _SAVE_EVERY_S:
                    self._save()
                    saved_at = time.monotonic()

    def _batch(self, at_once: int) -> Iterator[int]:
        """Train on the next batch, and yield the frames of each part as it is done."""
        progress, size = self.progress, self._settings.batch
        epoch, number = divmod(progress.batches, self._batches_an_epoch)
        # The order and the dropout follow from the count alone, so a resumed run ends the same.
        order = np.random.default_rng([self._seed, epoch]).permutation(len(self._grade))
        rows = torch.from_numpy(order[number * size :][:size])
        torch.manual_seed(self._seed << 32 | progress.batches)
        self._optimiser.zero_grad()
        inputs, grade = self._on_device(rows), self._grade[rows].to(self._device)
        for part, loss in enumerate(accumulate(self._network.train(), inputs, grade, at_once)):
            progress.epoch_loss += loss * len(rows) / len(order)
            yield min(at_once, len(rows) - part * at_once)
        # A plain RNN's gradient can explode over thousands of steps.
        nn.utils.clip_grad_norm_(self._network.parameters(), 5.0)
        self._optimiser.step()
        progress.batches += 1
        if number + 1 == self._batches_an_epoch:
            (logits,) = in_batches(self._network.eval(), self._held, self._device)
            progress.history.append(checked(epoch + 1, progress.epoch_loss, logits, self._truth))
            progress.epoch_loss = 0

    def _on_device(self, rows: Tensor) -> Tensors:
        return {name: values[rows].to(self._device) for name, values in self._inputs.items()}

    def _announce(self, seconds: float) -> None:
        units = ((86400, "days"), (3600, "hours"), (60, "minutes"), (1, "seconds"))
        size, unit = next((pair for pair in units if seconds >= 2 * pair[0]), units[-1])
        words = f"This will take about {seconds / size:.0f} {unit}."
        if self.progress.batches:
            words = f"Going on after {len(self.progress.history)} epochs. {words}"
        if self._checkpoint:
            words += " If it is interrupted, the same command goes on from the last checkpoint."
        tqdm.write(words, sys.stderr)

    def _save(self) -> None:
        if self._checkpoint:
            network, optimiser = self._network.state_dict(), self._optimiser.state_dict()
            progress = msgspec.json.encode(self.progress).decode()
            self._checkpoint.save(
                {"network": network, "optimiser": optimiser, "progress": progress}
            )
