"""From raw counts to the network's inputs. Training and serving both call this."""

from typing import NamedTuple

import numpy as np

from sparkgrade.arrays import Array, Floats, Indices
from sparkgrade.spectra.alignment import Reference
from sparkgrade.spectra.compiled import compiled
from sparkgrade.spectra.gate import (
    Gate,
    Rejection,
    check_light,
    check_saturation,
    clear_non_finite,
)
from sparkgrade.spectra.hot_pixels import mend_hot_pixels
from sparkgrade.spectra.instrument import Instrument
from sparkgrade.spectra.levels import Levels, measure_levels
from sparkgrade.spectra.statistics import normalise, peak_statistics

Feed = dict[str, Floats]
"""A network's inputs by name, each with one row a frame."""


class Cleaned(NamedTuple):
    counts: Floats
    """(frames, pixels), with hot pixels mended and non-finite frames zeroed."""
    levels: Levels
    rejections: dict[int, Rejection]


class Prepared(NamedTuple):
    spectra: Floats
    """(frames, stitched pixels): aligned light, each channel scaled to a mean of about 1."""
    normalised: Floats
    """(frames, stitched pixels): scaled to [0, 1] and not aligned, as the paper has them."""
    statistics: Floats
    """(frames, 4), of `normalised`."""
    shift_px: Floats
    """(frames, channels)."""
    rejections: dict[int, Rejection]
    """By frame. The rows of these frames are finite but mean nothing."""

    @property
    def feed(self) -> Feed:
        return {
            "spectrum": self.spectra,
            "statistics": self.statistics,
            "normalised": self.normalised,
        }


def clean(counts: Array, instrument: Instrument, line_sharpness: float) -> Cleaned:
    """A finite float32 copy of (frames, pixels), without hot pixels."""
    if counts.dtype.kind == "f":
        with np.errstate(over="ignore", invalid="ignore"):
            copy = counts.astype(np.float32, order="C")
        rejections = clear_non_finite(copy)
    else:
        copy, rejections = counts.astype(np.float32, order="C"), {}
    levels = measure_levels(copy, instrument)
    if mend_hot_pixels(copy, levels, instrument, line_sharpness):
        levels = measure_levels(copy, instrument)
    return Cleaned(copy, levels, rejections)


def scaled_light(cleaned: Cleaned, instrument: Instrument) -> Floats:
    """Counts above dark, over their channel's mean: free of offset, brightness and gain."""
    return _scale(cleaned.counts, instrument.edges_in(cleaned.counts), cleaned.levels.dark)


@compiled
def _scale(counts: Floats, edges: Indices, darks: Floats) -> Floats:
    light = np.empty_like(counts)
    for f in range(len(counts)):
        for c in range(len(edges) - 1):
            channel, row = counts[f, edges[c] : edges[c + 1]], light[f, edges[c] :]
            dark, total = darks[f, c], np.float32(0)
            for i in range(len(channel)):
                total += abs(channel[i] - dark)
            scale = np.float32(1 / max(float(total) / len(channel), 1e-30))
            for i in range(len(channel)):
                row[i] = (channel[i] - dark) * scale
    return light


def prepare(counts: Array, gate: Gate, reference: Reference) -> Prepared:
    """Preprocess (frames, pixels) of any real dtype. `counts` is left unchanged."""
    instrument = reference.instrument
    cleaned = clean(counts, instrument, gate.line_sharpness)
    normalised = normalise(instrument.stitch(cleaned.counts))
    statistics = peak_statistics(normalised)
    aligned, shift_px, shifted = reference.align(scaled_light(cleaned, instrument))
    # Where a frame has several faults, the later one here is the cause of the earlier.
    rejections = (
        shifted
        | check_saturation(cleaned.levels, gate)
        | check_light(cleaned.levels, gate)
        | cleaned.rejections
    )
    return Prepared(instrument.stitch(aligned), normalised, statistics, shift_px, rejections)
