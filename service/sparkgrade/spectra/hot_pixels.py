"""Mending pixels that stand higher above both neighbours than the optics can draw a line."""

import numpy as np

from sparkgrade.arrays import Floats, Indices
from sparkgrade.spectra.instrument import Instrument
from sparkgrade.spectra.levels import Levels

NOISE_MARGIN = 10
"""A pixel within this many noise widths of what its neighbours allow is left alone."""

_BESIDE = np.array([-2, -1, 1, 2])
_CUBIC = np.array([-1, 4, 4, -1]) / 6


def brighter_neighbour(light: Floats) -> Floats:
    """For each pixel of (frames, pixels), the higher of the two beside it."""
    neighbour = np.empty_like(light)
    np.maximum(light[:, :-2], light[:, 2:], out=neighbour[:, 1:-1])
    neighbour[:, 0], neighbour[:, -1] = light[:, 1], light[:, -2]
    return neighbour


def mend_hot_pixels(
    counts: Floats, levels: Levels, instrument: Instrument, sharpness: float
) -> Indices:
    """Replace hot pixels of (frames, pixels) in place, and return the frame of each.

    A pixel is hot when it has more than `sharpness` times the light of its brighter neighbour.
    A line two pixels wide always has one bright neighbour, so it is kept.
    """
    limit = brighter_neighbour(counts)
    limit *= sharpness
    limit += instrument.spread(NOISE_MARGIN * levels.noise - (sharpness - 1) * levels.dark)
    frames, pixels = np.divmod((counts > limit).ravel().nonzero()[0], instrument.pixels)
    if frames.size:
        channels = instrument.spread(np.arange(len(instrument.channels)))[pixels]
        # Noise takes pixels below the dark level, and their logarithm has to exist.
        base = (levels.dark - 3 * levels.noise)[frames, channels][:, None]
        last = instrument.pixels - 1
        beside = (last - abs(last - abs(pixels[:, None] + _BESIDE))).clip(0)
        light = np.maximum(counts[frames[:, None], beside] - base, 1e-20)
        # A cubic through the logarithms gives back the top of a Gaussian line, should the hot
        # pixel lie on one. The mean of the neighbours would halve it.
        guess = np.exp(np.log(light) @ _CUBIC)
        near = light[:, 1:3]
        guess = guess.clip(near.min(axis=1) / sharpness, near.max(axis=1) * sharpness)
        counts[frames, pixels] = base[:, 0] + guess
    return frames
