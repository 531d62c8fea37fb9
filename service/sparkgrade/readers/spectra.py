"""What one file holds."""

from dataclasses import dataclass, field
from itertools import accumulate, pairwise

import numpy as np

from sparkgrade import limits
from sparkgrade.arrays import Array, Floats
from sparkgrade.errors import DataError
from sparkgrade.spectra.channels import find_channels
from sparkgrade.spectra.instrument import Instrument

Channel = tuple[Floats, Array]
"""Wavelengths, and (frames, pixels) of counts."""


@dataclass(frozen=True)
class Spectra:
    counts: Array
    """(frames, pixels)."""
    instrument: Instrument
    columns: list[str | None]
    """What the file calls each frame."""
    labels: dict[str, list[str]] = field(default_factory=dict)
    """Any of grade, heat and day, one text a frame."""
    simulated: bool = False

    @classmethod
    def of(
        cls, channels: list[Channel], columns: list[str | None], labels: dict[str, list[str]]
    ) -> "Spectra":
        """In one order however they were saved: channels, and their pixels, by wavelength."""
        rising = [(nm, c) if nm[0] < nm[-1] else (nm[::-1], c[:, ::-1]) for nm, c in channels]
        rising.sort(key=lambda channel: channel[0][0])
        nm = np.concatenate([nm for nm, _ in rising]).astype(float)
        if len(nm) > limits.PIXELS:
            raise DataError(f"it has {len(nm)} pixels; the limit is {limits.PIXELS}")
        with np.errstate(over="ignore"):
            counts = np.concatenate([c for _, c in rising], axis=1, dtype=np.float32)
        for (lower, _), (upper, _) in pairwise(rising):
            # Two calibrations of one detector are not two channels.
            if upper[-1] - lower[-1] < 0.05 * (upper[-1] - upper[0]):
                raise DataError(
                    f"it covers {upper[0]:g}-{upper[-1]:g} nm more than once; expected one block "
                    "of numbers, with further spectra as further columns"
                )
        return cls(counts, Instrument(nm, tuple(len(nm) for nm, _ in rising)), columns, labels)

    @property
    def wavelength_nm(self) -> Floats:
        return self.instrument.wavelength_nm

    @property
    def channel_pixels(self) -> tuple[int, ...]:
        return self.instrument.channel_pixels

    def channels(self) -> list[Channel]:
        return split(self.wavelength_nm, self.counts, self.channel_pixels)


def split(wavelength_nm: Floats, counts: Array, sizes: tuple[int, ...] | None) -> list[Channel]:
    """Cut into channels of these sizes, or else where the wavelengths show."""
    sizes = sizes or find_channels(wavelength_nm)
    if sum(sizes) != len(wavelength_nm) or min(sizes) < 2:
        raise DataError(f"it has {len(wavelength_nm)} pixels, but --channels gives {sizes}")
    cuts = list(accumulate(sizes))[:-1]
    return list(zip(np.split(wavelength_nm, cuts), np.split(counts, cuts, axis=1), strict=True))
