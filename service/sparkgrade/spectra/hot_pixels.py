"""Mending pixels that stand higher above both neighbours than the optics can draw a line."""

import numpy as np

from sparkgrade.arrays import Floats, Indices
from sparkgrade.spectra.compiled import compiled
from sparkgrade.spectra.instrument import Instrument
from sparkgrade.spectra.levels import Levels

NOISE_MARGIN = 10
"""A pixel within this many noise widths of what its neighbours allow is left alone."""


def mend_hot_pixels(
    counts: Floats, levels: Levels, instrument: Instrument, sharpness: float
) -> int:
    """Replace the hot pixels of (frames, pixels) in place, and count them.

    A pixel is hot when it has more than `sharpness` times the light of its brighter neighbour.
    A line two pixels wide always has one bright neighbour, so it is kept.
    """
    return _mend(counts, instrument.edges_in(counts), levels.dark, levels.noise, float(sharpness))


@compiled
def brighter_neighbour(light: Floats) -> Floats:
    """For each pixel of one frame, the higher of the two beside it."""
    neighbour = np.empty_like(light)
    inner, before, after = neighbour[1:-1], light[:-2], light[2:]
    for i in range(len(inner)):
        inner[i] = max(before[i], after[i])
    neighbour[0], neighbour[-1] = light[1], light[-2]
    return neighbour


@compiled
def _mend(counts: Floats, edges: Indices, dark: Floats, noise: Floats, sharpness: float) -> int:
    mended = 0
    for f in range(len(counts)):
        frame, neighbours = counts[f], brighter_neighbour(counts[f])
        for c in range(len(edges) - 1):
            channel, beside = frame[edges[c] : edges[c + 1]], neighbours[edges[c] : edges[c + 1]]
            margin, hot = NOISE_MARGIN * noise[f, c] - (sharpness - 1) * dark[f, c], 0
            for i in range(len(channel)):
                hot += channel[i] > sharpness * beside[i] + margin
            # Noise takes pixels below the dark level, and their logarithm has to exist.
            base = dark[f, c] - 3 * noise[f, c]
            for i in range(len(channel) if hot else 0):
                if channel[i] > sharpness * beside[i] + margin:
                    channel[i] = base + _light_at(frame, edges[c] + i, base, sharpness)
            mended += hot
    return mended


@compiled
def _light_at(frame: Floats, pixel: int, base: float, sharpness: float) -> float:
    """What the two pixels on each side say of one.

    A cubic through the logarithms gives back the top of a Gaussian line, should the hot pixel lie
    on one. The mean of the neighbours would halve it.
    """
    last = len(frame) - 1

    def light(offset: int) -> float:
        mirrored = max(last - abs(last - abs(pixel + offset)), 0)
        return max(np.float64(frame[mirrored] - base), 1e-20)

    left, right = light(-1), light(1)
    guess: float = ((left * right) ** 4 / (light(-2) * light(2))) ** (1 / 6)
    return min(max(guess, min(left, right) / sharpness), max(left, right) * sharpness)
