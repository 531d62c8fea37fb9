"""The models that are compared, and training each on a split."""

import time
from dataclasses import dataclass, field, replace

import numpy as np
import torch

from sparkgrade.arrays import Floats
from sparkgrade.errors import SetupError
from sparkgrade.evaluation.figures import Checked
from sparkgrade.model.manifest import CELLS, Cell
from sparkgrade.spectra.dataset import place_in_run
from sparkgrade.spectra.preprocessing import Feed
from sparkgrade_training.fitting import BATCH, step_count
from sparkgrade_training.paper.fitting import Run, checked, fit_paper_network, in_batches
from sparkgrade_training.paper.networks import Kind, PaperNetwork, PaperSettings
from sparkgrade_training.recipe import LineFit, LineModel
from sparkgrade_training.study import classical
from sparkgrade_training.study.split import Split

LINE: dict[str, Cell] = {f"line-{cell}": cell for cell in CELLS}
PAPER_CELLS: dict[str, Kind] = {f"paper-{cell}": cell for cell in CELLS}
NETWORKS: dict[str, Kind] = {
    **PAPER_CELLS,
    "cnn": "cnn",
    "transformer": "transformer",
    "statistics": "statistics",
}
CLASSICAL = {
    "forest": (classical.as_published, classical.forest),
    "svm": (classical.as_published, classical.svm),
    "pls-da": (classical.as_published, classical.pls_da),
    "lda": (classical.log_spectrum, classical.lda),
}
NAMES = (*LINE, *NETWORKS, *CLASSICAL)

# What two cores can do in the time: steps along a spectrum, and frames shown to one network.
_CUT_STEPS, _CUT_FRAMES, _CUT_EPOCHS = 48, 90_000, 60
_CLASSICAL_FRAMES = 6000
_CURVE_POINTS = 25


@dataclass(frozen=True)
class Effort:
    full: bool
    seed: int
    device: str
    run: Run


@dataclass(frozen=True)
class Network:
    module: LineModel | PaperNetwork

    def logits(self, feed: Feed) -> Floats:
        inputs = {name: torch.from_numpy(feed[name]) for name in self.module.inputs}
        return in_batches(self.module, inputs)[0].numpy()


@dataclass(frozen=True)
class Fitted:
    model: Network | classical.Classical
    seconds: float
    limitation: str | None = None
    history: list[Checked] = field(default_factory=list)


def chosen(only: str | None) -> list[str]:
    names = [name.strip().lower() for name in only.split(",")] if only else NAMES
    if unknown := [name for name in names if name not in NAMES]:
        raise SetupError(f"there is no model {unknown[0]!r}; the models are {', '.join(NAMES)}")
    return [name for name in NAMES if name in names]


def fit(name: str, split: Split, effort: Effort) -> Fitted:
    if name in LINE:
        return _fit_line(LINE[name], split, effort.seed)
    if name in NETWORKS:
        return _fit_network(NETWORKS[name], split, effort)
    return _fit_classical(name, split, effort)


def _fit_line(cell: Cell, split: Split, seed: int) -> Fitted:
    frames, started = split.frames, time.perf_counter()
    held = frames.tensors(split.validation, LineModel.inputs)
    truth, count = torch.from_numpy(frames.grade[split.validation]), int(split.training.sum())
    line = LineFit(frames, split.training, cell=cell, seed=seed, device="cpu")
    history, losses, watching_s = [], [], 0.0
    for step, loss in enumerate(line.steps, 1):
        losses.append(float(loss))
        if (step_count(count) - step) % (step_count(count) // _CURVE_POINTS) == 0:
            paused = time.perf_counter()
            logits = in_batches(line.model(), held)[0]
            history.append(checked(step * BATCH / count, float(np.mean(losses)), logits, truth))
            losses, watching_s = [], watching_s + time.perf_counter() - paused
    return Fitted(Network(line.model()), time.perf_counter() - started - watching_s, None, history)


def _fit_network(kind: Kind, split: Split, effort: Effort) -> Fitted:
    settings, limitation = PaperSettings(), None
    if kind == "statistics":
        settings = replace(settings, batch=128, epochs=100, learning_rate=2e-3, standardised=True)
    elif not effort.full:
        settings = PaperSettings(
            epochs=int(np.clip(_CUT_FRAMES // split.training.sum(), 1, _CUT_EPOCHS)),
            depth=1,
            hidden=64,
            batch=64,
            learning_rate=2e-3,
            pixels_a_step=-(-split.frames.feed["normalised"].shape[1] // _CUT_STEPS),
            standardised=True,
        )
        limitation = (
            f"cut down to {settings.pixels_a_step} pixels a step and {settings.epochs} epochs, in "
            f"batches of {settings.batch} at a learning rate of {settings.learning_rate:g}, with "
            f"{'one layer of 64 and ' * (kind in CELLS)}standardised inputs."
        )
    rows = (split.training, split.validation)
    fitted = fit_paper_network(
        split.frames, *rows, kind, settings, effort.seed, effort.device, effort.run
    )
    return Fitted(Network(fitted.network), fitted.seconds, limitation, fitted.history)


def _fit_classical(name: str, split: Split, effort: Effort) -> Fitted:
    features, fit_scorer = CLASSICAL[name]
    frames, rows, limitation = split.frames, np.flatnonzero(split.training), None
    if len(rows) > _CLASSICAL_FRAMES and not effort.full:
        order = np.random.default_rng(effort.seed).permutation(rows)
        rows = order[place_in_run(frames.grade[order]) < _CLASSICAL_FRAMES / len(rows)]
        limitation = f"cut down to {len(rows)} of the training frames."
    training, validation = (
        classical.Labelled(features(frames.feed_of(some)), frames.grade[some])
        for some in (rows, split.validation)
    )
    started = time.perf_counter()
    model = classical.Classical(features, fit_scorer(training, validation, effort.seed))
    return Fitted(model, time.perf_counter() - started, limitation)
