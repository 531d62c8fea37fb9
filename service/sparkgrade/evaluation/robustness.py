"""Accuracy on frames that are given noise, a shift or a tilt of the gain."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sparkgrade.arrays import Array, Floats
from sparkgrade.evaluation.figures import Curve
from sparkgrade.model.classifier import Classifier
from sparkgrade.model.result import Result
from sparkgrade.readers.spectra import Spectra
from sparkgrade.spectra.instrument import Instrument
from sparkgrade.spectra.levels import measure_levels

SAMPLE_FRAMES = 600


def _noisy(counts: Floats, _: Instrument, percent: float) -> Floats:
    noise = np.random.default_rng(0).standard_normal(counts.shape, np.float32)
    noisy: Floats = counts + noise * np.ptp(counts, axis=1, keepdims=True) * (percent / 100)
    return noisy


def _shifted(counts: Floats, instrument: Instrument, shift_px: float) -> Floats:
    # Here, so that `evaluate` without a report does not wait for SciPy to load.
    from scipy.ndimage import shift

    moved = [[shift(f[c], shift_px, mode="nearest") for c in instrument.channels] for f in counts]
    return np.block(moved)


def _tilted(counts: Floats, instrument: Instrument, percent: float) -> Floats:
    nm, dark = instrument.wavelength_nm, instrument.spread(measure_levels(counts, instrument).dark)
    gain = 1 + percent / 100 * (2 * (nm - nm.min()) / np.ptp(nm) - 1)
    tilted: Floats = dark + (counts - dark) * gain
    return tilted


class Disturbance(NamedTuple):
    unit: str
    levels: tuple[float, ...]
    apply: Callable[[Floats, Instrument, float], Floats]


DISTURBANCES = {
    "noise": Disturbance("Added noise, % of the frame's range", (0.1, 0.3, 0.6, 1, 2), _noisy),
    "shift": Disturbance("Shift of every channel, pixels", (0.5, 1, 2, 4, 6), _shifted),
    "gain": Disturbance("Tilt of the gain, ± % at the ends", (5, 10, 20, 40), _tilted),
}


def robustness(
    counts: Array, instrument: Instrument, shares: Callable[[Floats], dict[str, float]]
) -> dict[str, dict[str, Curve]]:
    """`shares` grades (frames, pixels) and says, by name, what share of them came out how."""
    frames = counts.astype(np.float32, order="C")
    clean, curves = shares(frames), {}
    for name, (_, levels, apply) in DISTURBANCES.items():
        points = [clean, *(shares(apply(frames, instrument, level)) for level in levels)]
        curves[name] = {what: Curve([0, *levels], [p[what] for p in points]) for what in clean}
    return curves


class Sample:
    """An even sample of the usable frames of taught grades, however many go by."""

    def __init__(self) -> None:
        self.frames: list[tuple[str, Array]] = []
        self._offered, self._every = 0, 1

    def offer(self, classifier: Classifier, spectra: Spectra, results: list[Result]) -> None:
        for label, counts, result in zip(
            spectra.labels["grade"], spectra.counts, results, strict=True
        ):
            grade = classifier.bundle.sheet.reported(label)
            if grade not in (result["probabilities"] or ()):
                continue
            if self._offered % self._every == 0:
                mapped = classifier.frame(counts, spectra.wavelength_nm).counts
                self.frames.append((grade, mapped.copy()))
            self._offered += 1
            if len(self.frames) > SAMPLE_FRAMES:
                self.frames, self._every = self.frames[::2], 2 * self._every
