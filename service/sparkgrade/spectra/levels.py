"""What each channel of a frame says about itself: its dark level, noise, signal and top."""

from typing import NamedTuple

import numpy as np

from sparkgrade.arrays import Floats, Indices
from sparkgrade.spectra.compiled import compiled
from sparkgrade.spectra.instrument import Instrument

TOP_PIXELS = 4
"""This many pixels at one top level are a clipped detector, not a line."""

# The signal is read this far down from the top, so that a cosmic ray is not taken for a plasma.
_SIGNAL_RANK = 6
# The lower quartile of |a - b|, for a and b of unit Gaussian noise.
_QUARTILE_STEP = 0.45


class Levels(NamedTuple):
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
    """Levels of finite (frames, pixels)."""
    edges = instrument.edges_in(counts)
    ordered, steps = counts.copy(), _steps(counts, edges)
    # NumPy's sort is vectorised, and beats any selection that a loop can do.
    for channel in instrument.channels:
        ordered[:, channel].sort()
        steps[:, channel.start : (channel.start + channel.stop) // 2].sort()
    return Levels(*_read_off(ordered, steps, edges))


@compiled
def _steps(counts: Floats, edges: Indices) -> Floats:
    """The step within each pair of a channel's pixels, in the first half of that channel."""
    steps = np.empty_like(counts)
    for f in range(len(counts)):
        for c in range(len(edges) - 1):
            channel, row = counts[f, edges[c] : edges[c + 1]], steps[f, edges[c] :]
            for i in range(len(channel) // 2):
                row[i] = abs(channel[2 * i + 1] - channel[2 * i])
    return steps


@compiled
def _read_off(ordered: Floats, steps: Floats, edges: Indices) -> tuple[Floats, ...]:
    frames, channels = len(ordered), len(edges) - 1
    table = np.empty((4, frames, channels), np.float32)
    top = np.empty((frames, channels, TOP_PIXELS), np.float32)
    dark, noise, signal, glow = table[0], table[1], table[2], table[3]
    for f in range(frames):
        for c in range(channels):
            rising, size = ordered[f, edges[c] :], edges[c + 1] - edges[c]
            dark[f, c], median = rising[size // 20], rising[size // 2]
            signal[f, c] = rising[max(size - _SIGNAL_RANK, 0)] - median
            glow[f, c] = median - dark[f, c]
            for n in range(TOP_PIXELS):
                top[f, c, n] = rising[max(size - TOP_PIXELS + n, 0)]
            # Noise is read from the smallest steps, which lines do not reach. Steps of zero are
            # passed over: coarse or clipped counts have many, and they would hide the noise.
            rising, size, zeros = steps[f, edges[c] :], size // 2, 0
            while zeros < size - 1 and rising[zeros] == 0:
                zeros += 1
            noise[f, c] = rising[zeros + (size - zeros) // 4] / _QUARTILE_STEP
    return dark, noise, signal, glow, top
