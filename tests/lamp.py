"""A second instrument: two unequal channels, out of order, one running backwards, 14 bits."""

import numpy as np

from sparkgrade.spectra.dataset import DataSet
from sparkgrade.spectra.instrument import Instrument

INSTRUMENT = Instrument(np.r_[np.linspace(560, 498, 200), np.linspace(400, 500, 301)], (200, 301))
FULL_SCALE = 16383

_MATRIX = {20: 0.5, 57: 1, 110: 0.3, 171: 0.7, 230: 0.4, 291: 0.9, 340: 0.2, 415: 0.6, 470: 0.35}
_LINES = {
    "A": {80: 0.3, 260: 0.1},
    "B": {80: 0.1, 260: 0.3},
    "C": {140: 0.3, 380: 0.2},
    "D": {80: 0.3, 260: 0.1, 440: 0.3},
    "E": {80: 0.7, 260: 0.1},
}


def lamp_frames(grades, frames=45, seed=0, like=None):
    """`frames` of each grade; `like` gives a grade another's lines."""
    rng, pixel, counts = np.random.default_rng(seed), np.arange(INSTRUMENT.pixels), []
    for grade in grades:
        centre, height = np.array([*(_MATRIX | _LINES[(like or {}).get(grade, grade)]).items()]).T
        for _ in range(frames):
            shape = np.exp(-0.5 * ((pixel[:, None] - centre - rng.uniform(-1, 1)) / 1.4) ** 2)
            light = rng.uniform(4000, 8000) * (shape @ (height * rng.normal(1, 0.03, len(height))))
            counts.append(rng.normal(500 + light, np.sqrt(25 + light / 4)))
    labels = np.repeat(list(grades), frames)
    blank = np.full(len(labels), "")
    return DataSet(np.round(counts).astype(np.uint16), INSTRUMENT, labels, blank, blank)
