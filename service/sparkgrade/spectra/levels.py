"""What each channel of a frame says about itself: its dark level, noise, signal and top."""

from dataclasses import dataclass

import numpy as np

from sparkgrade.arrays import Floats
from sparkgrade.spectra.instrument import Instrument

TOP_PIXELS = 4
"""This many pixels at one top level are a clipped detector, not a line."""

# The signal is read this far down from the top, so that a cosmic ray is not taken for a plasma.
_SIGNAL_RANK = 6
# The lower quartile of |a - b|, for a and b of unit Gaussian noise.
_QUARTILE_STEP = 0.45


@dataclass(frozen=True)
class Levels:
    """Each (frames, channels), in counts. All scale with the frame, so their ratios do not."""

    dark: Floats
    """The 5th percentile. The minimum would follow one dead pixel or a read-out transient."""
    noise: Floats
    signal: Floats
    """How far the brightest lines stand above the median."""
    glow: Floats
    """How far the median stands above the dark: the continuum, or 1.6 noise widths without one."""
    top: Floats
    """(frames, channels, TOP_PIXELS): the highest counts, ascending."""


def measure_levels(counts: Floats, instrument: Instrument) -> Levels:
    """Levels of (frames, pixels)."""
    table = instrument.by_channel(_measure, counts)
    return Levels(table[..., 0], table[..., 1], table[..., 2], table[..., 3], table[..., 4:])


def _measure(channels: Floats, _: slice) -> Floats:
    size = channels.shape[-1]
    median = size // 2
    ranks = [size // 20, median, size - _SIGNAL_RANK, median, *range(size - TOP_PIXELS, size)]
    table: Floats = np.sort(channels).take(ranks, axis=-1, mode="clip")
    table[..., 2] -= table[..., 1]
    table[..., 3] -= table[..., 0]
    # Noise is read from the smallest steps between neighbours, which lines do not reach. Steps of
    # zero are passed over: coarse or clipped counts have many, and they would hide the noise.
    steps = np.abs(channels[..., 1::2] - channels[..., :-1:2]).reshape(-1, size // 2)
    steps.sort()
    zeros = (steps > 0).argmax(axis=1)
    quartile = steps[np.arange(len(steps)), zeros + (size // 2 - zeros) // 4]
    table[..., 1] = quartile.reshape(table.shape[:2]) / _QUARTILE_STEP
    return table
