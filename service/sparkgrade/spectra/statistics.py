"""Min-max normalisation and the four statistics that are fused with the recurrent encoding."""

import numpy as np

from sparkgrade.arrays import Floats, Indices

NAMES = ("peak_count", "peak_mean", "mean", "std")
PEAK_HEIGHT = 0.8


def normalise(spectra: Floats) -> Floats:
    """Scale the last axis to [0, 1]. A flat spectrum becomes zeros."""
    lowered: Floats = spectra - spectra.min(axis=-1, keepdims=True)
    span = lowered.max(axis=-1, keepdims=True)
    span[span == 0] = 1
    lowered /= span
    return lowered


def peak_statistics(spectra: Floats) -> Floats:
    """(frames, pixels) of normalised spectra to (frames, 4), in the order of `NAMES`.

    Peaks are those of `scipy.signal.find_peaks(height=0.8)`: a plateau counts once, and a maximum
    at either end does not count. The deviation is the population's.
    """
    frames, pixels = spectra.shape
    starts = peak_starts(spectra)
    rows = starts // pixels
    statistics = np.empty((frames, len(NAMES)))
    statistics[:, 0] = count = np.bincount(rows, minlength=frames)
    statistics[:, 1] = np.bincount(rows, spectra.ravel()[starts], frames) / np.maximum(count, 1)
    statistics[:, 2] = mean = spectra.sum(axis=1) / pixels
    centred = spectra - mean[:, None]
    statistics[:, 3] = np.sqrt(np.vecdot(centred, centred) / pixels)
    return statistics


def peak_starts(spectra: Floats) -> Indices:
    """The flat index of each peak's first pixel. Only the few tall pixels are looked at."""
    pixels = spectra.shape[1]
    flat = spectra.ravel()
    tall = (flat >= PEAK_HEIGHT).nonzero()[0]
    height, column = flat[tall], tall % pixels
    before, after = flat[tall - 1], flat.take(tall + 1, mode="clip")
    left_end, right_end = column == 0, column == pixels - 1
    # Runs of equal pixels: the n-th first pixel and the n-th last pixel belong to one run.
    first, last = (before != height) | left_end, (after != height) | right_end
    rises, falls = (before < height) & ~left_end, (after < height) & ~right_end
    starts: Indices = tall[first][rises[first] & falls[last]]
    return starts
