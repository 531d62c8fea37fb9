"""Min-max normalisation and the four statistics that are fused with the recurrent encoding."""

import numpy as np

from sparkgrade.arrays import Array, Floats, Indices
from sparkgrade.spectra.compiled import compiled

NAMES = ("peak_count", "peak_mean", "mean", "std")
PEAK_HEIGHT = np.float32(0.8)


def normalise(spectra: Array) -> Floats:
    """Scale each row of (frames, pixels) to [0, 1]. A flat spectrum becomes zeros."""
    return _normalise(np.ascontiguousarray(spectra, np.float32))


@compiled
def _normalise(spectra: Floats) -> Floats:
    scaled = np.empty_like(spectra)
    for f in range(len(spectra)):
        spectrum, row = spectra[f], scaled[f]
        low = high = spectrum[0]
        for i in range(len(spectrum)):
            low, high = min(low, spectrum[i]), max(high, spectrum[i])
        span = high - low if high > low else np.float32(1)
        for i in range(len(spectrum)):
            row[i] = (spectrum[i] - low) / span
    return scaled


@compiled
def peak_statistics(spectra: Floats) -> Floats:
    """(frames, pixels) of normalised spectra to (frames, 4), in the order of `NAMES`.

    The deviation is the population's.
    """
    frames, pixels = spectra.shape
    statistics = np.empty((frames, len(NAMES)), np.float32)
    for f in range(frames):
        spectrum, row = spectra[f], statistics[f]
        starts, heights, total, squares = peak_starts(spectrum), 0.0, 0.0, 0.0
        for start in starts:
            heights += spectrum[start]
        for i in range(pixels):
            total += spectrum[i]
        for i in range(pixels):
            squares += (spectrum[i] - total / pixels) ** 2
        row[0], row[1] = len(starts), heights / max(len(starts), 1)
        row[2], row[3] = total / pixels, np.sqrt(squares / pixels)
    return statistics


@compiled
def peak_starts(spectrum: Floats) -> Indices:
    """The first pixel of each peak of one normalised spectrum.

    Peaks are those of `scipy.signal.find_peaks(height=0.8)`: a plateau counts once, and a maximum
    at either end does not count.
    """
    starts, count, rise = np.empty(len(spectrum) // 2, np.intp), 0, 0
    for i in range(len(spectrum) - 1):
        if spectrum[i] >= PEAK_HEIGHT:
            if i and spectrum[i - 1] < spectrum[i]:
                rise = i
            if rise and spectrum[i + 1] < spectrum[i]:
                starts[count] = rise
                count, rise = count + 1, 0
    return starts[:count]
