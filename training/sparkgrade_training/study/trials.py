"""What is measured on one model. Each trial stands alone, so that they can run side by side."""

import time
import warnings
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sparkgrade.arrays import Floats
from sparkgrade.evaluation.figures import ModelFigures, Quality
from sparkgrade.evaluation.quality import quality
from sparkgrade.evaluation.robustness import SAMPLE_FRAMES, robustness
from sparkgrade.model.result import softmax
from sparkgrade.model.session import OUTPUTS, Session
from sparkgrade.spectra.preprocessing import Feed
from sparkgrade_training.calibration import fit_temperature
from sparkgrade_training.export import export
from sparkgrade_training.frames import prepare_all
from sparkgrade_training.recipe import LineModel
from sparkgrade_training.study import contenders
from sparkgrade_training.study.classical import Classical
from sparkgrade_training.study.contenders import LINE, PAPER_CELLS, Effort, Fitted, Network
from sparkgrade_training.study.insight import look_inside
from sparkgrade_training.study.split import Split

RECURRENT = (*LINE, *PAPER_CELLS)

_TIMED_FRAMES, _TIMED_S = 200, 1.0

Outcome = tuple[ModelFigures, Network | Classical | None]


def main_trial(name: str, split: Split, effort: Effort) -> Outcome:
    fitted, frames = _fit(name, split, effort), split.frames
    sample = np.random.default_rng(0).permutation(split.test)[:SAMPLE_FRAMES]
    truth, instrument = frames.grade[sample], frames.data.instrument

    def accuracy(counts: Floats) -> dict[str, float]:
        feed, _ = prepare_all(counts, frames.gate, frames.reference, tuple(frames.feed))
        return {"accuracy": float((fitted.model.logits(feed).argmax(axis=1) == truth).mean())}

    figures = ModelFigures(
        name=name,
        limitation=fitted.limitation,
        quality=_quality(fitted, split),
        training_s=fitted.seconds,
        robustness=robustness(frames.data.counts[sample], instrument, accuracy),
        history=fitted.history,
    )
    if name in RECURRENT and isinstance(fitted.model, Network):
        module = fitted.model.module
        inputs = frames.tensors(sample, module.inputs)
        figures.insight = look_inside(module, inputs, truth, frames.grades, instrument.stitched_nm)
    return figures, fitted.model


def score_only(name: str, split: Split, effort: Effort) -> Outcome:
    return ModelFigures(name=name, quality=_quality(_fit(name, split, effort), split)), None


def without_statistics(name: str, split: Split, effort: Effort) -> Outcome:
    feed = split.frames.feed | {"statistics": np.zeros_like(split.frames.feed["statistics"])}
    return score_only(name, replace(split, frames=replace(split.frames, feed=feed)), effort)


def size_and_time(model: Network | Classical, split: Split) -> tuple[int, float]:
    """Bytes, and milliseconds for one preprocessed frame on one thread, as it would be served."""
    run: Callable[[Feed], object]
    if isinstance(model, Network):
        outputs = OUTPUTS if isinstance(model.module, LineModel) else OUTPUTS[:1]
        network = export(
            model.module, split.frames.tensors(split.test[:1], model.module.inputs), outputs
        )
        size, run = len(network), Session(network).run
    else:
        size, run = model.size_bytes(), model.logits
    times_s: list[float] = []
    for row in split.test[:_TIMED_FRAMES]:
        feed, started = split.frames.feed_of(row[None]), time.perf_counter()
        run(feed)
        times_s.append(time.perf_counter() - started)
        if sum(times_s) > _TIMED_S and len(times_s) > 2:
            break
    return size, 1e3 * float(np.median(times_s))


def _fit(name: str, split: Split, effort: Effort) -> Fitted:
    # PLS warns of each component that takes all its iterations, and goes on with a good one.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return contenders.fit(name, split, effort)


def _quality(fitted: Fitted, split: Split) -> Quality:
    frames = split.frames
    held, tested = (fitted.model.logits(frames.feed_of(r)) for r in (split.validation, split.test))
    # An SVM's or PLS-DA's scores are no probabilities until they are scaled.
    least = 0.5 if isinstance(fitted.model, Network) else 0.02
    probabilities = softmax(tested, fit_temperature(held, frames.grade[split.validation], least))
    return quality(
        frames.grades, frames.grade[split.test], probabilities, np.zeros(len(tested), bool)
    )
