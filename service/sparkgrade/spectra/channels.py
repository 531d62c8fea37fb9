"""Recognising channels from a wavelength axis."""

from itertools import pairwise

import numpy as np

from sparkgrade import limits
from sparkgrade.arrays import Floats
from sparkgrade.errors import DataError

# A step this many times as wide as any near it is a gap. One missing point makes only 2.
_GAP = 2.5
_NEAR = 4


def find_channels(wavelength_nm: Floats) -> tuple[int, ...]:
    """The pixels in each channel. One ends where the wavelengths step back, repeat or leap."""
    steps = np.diff(wavelength_nm)
    ways, widths = np.sign(steps), np.abs(steps)
    padded = np.pad(widths, _NEAR)
    offsets = [at for at in range(2 * _NEAR + 1) if at != _NEAR]
    widest_near = np.maximum.reduce([padded[at : at + len(steps)] for at in offsets])
    certain = (ways == 0) | ((widths > _GAP * widest_near) & (widest_near > 0))
    turns = np.diff(ways, prepend=ways[:1]) != 0
    starts = [0]
    for step in np.flatnonzero(certain | turns)[: 4 * limits.CHANNELS].tolist():
        # The first step of a channel turns from the step that led into it; that is no new end.
        if certain[step] or step > starts[-1]:
            starts.append(step + 1)
    lengths = tuple(b - a for a, b in pairwise([*starts, len(wavelength_nm)]))
    if len(lengths) > limits.CHANNELS or min(lengths) < 2:
        first = starts[min(max(int(np.argmin(lengths)), 1), len(starts) - 1)]
        raise DataError(
            f"the wavelengths repeat, leap or turn back too often to be channels, as at point "
            f"{first + 1} ({wavelength_nm[first]:g}); they may be out of order, or have too few "
            "decimals"
        )
    return lengths
