"""Gathering the spectra of many files into one data set, on one wavelength axis."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from sparkgrade.arrays import Array, Floats, Indices
from sparkgrade.errors import DataError
from sparkgrade.readers.folders import Source
from sparkgrade.readers.reading import Reader
from sparkgrade.readers.spectra import Spectra
from sparkgrade.spectra.alignment import MAX_SHIFT_PX
from sparkgrade.spectra.dataset import LABELS, DataSet
from sparkgrade.spectra.instrument import Instrument
from sparkgrade.spectra.resampling import recalibration_px

# The instrument is that of most of the first few files, so one odd file cannot condemn the rest.
_VOTERS = 9


def gather(reader: Reader, read: Iterator[tuple[Source, Spectra]]) -> DataSet | None:
    """None where no file could be read. Files of another instrument go to `reader.problems`."""
    voters = list(islice(read, _VOTERS))
    if not voters:
        return None
    if len(voters) == 1:
        only = voters[0][1]
        return _data_set(only.counts, only.instrument, only.labels, only.simulated)
    votes = Counter(spectra.channel_pixels for _, spectra in voters)
    model, usual = max(voters, key=lambda voter: votes[voter[1].channel_pixels])
    instrument, simulated = usual.instrument, False
    # Growing one buffer keeps the peak near the size of the result; joining arrays would double it.
    buffer, labels = bytearray(), {kind: list[str]() for kind in LABELS}
    for source, spectra in chain(voters, read):
        try:
            counts = on_pixels_of(instrument, spectra)
        except DataError as error:
            reader.note(
                source, f"{error} as {model.name} ({instrument}){_hint(instrument, spectra)}"
            )
            continue
        buffer += np.ascontiguousarray(counts, np.float32).data
        simulated |= spectra.simulated
        for kind, texts in labels.items():
            texts += spectra.labels[kind]
    counts = np.frombuffer(buffer, np.float32).reshape(-1, instrument.pixels)
    return _data_set(counts, instrument, labels, simulated)


def on_one_axis(parts: list[DataSet]) -> list[DataSet]:
    """Data sets on the pixels of the first, as the files within one are."""
    instrument, moved = parts[0].instrument, []
    for number, part in enumerate(parts, 1):
        try:
            counts = on_pixels_of(instrument, Spectra(part.counts, part.instrument, []))
        except DataError:
            raise DataError(
                f"data set {number} is from another instrument ({part.instrument}) than the "
                f"first ({instrument})"
            ) from None
        moved.append(replace(part, counts=counts, instrument=instrument))
    return moved


def _data_set(
    counts: Array, instrument: Instrument, labels: dict[str, list[str]], simulated: bool
) -> DataSet:
    grade, heat, day = (np.array(labels[kind]) for kind in LABELS)
    return DataSet(counts, instrument, grade, heat, day, simulated)


def _hint(instrument: Instrument, spectra: Spectra) -> str:
    ours, theirs = instrument.wavelength_nm, spectra.wavelength_nm
    shared_nm = min(ours.max(), theirs.max()) - max(ours.min(), theirs.min())
    apart = shared_nm < np.ptp(theirs) / 2
    return "; if each channel has its own file, give --channel-tags" if apart else ""


def on_pixels_of(instrument: Instrument, spectra: Spectra) -> Array:
    """The counts of a spectrometer that has been calibrated again, on the pixels it had before.

    Channels move by whole pixels, and alignment later takes out the rest. Interpolating would
    change the counts, and hide clipping and hot pixels from the gate.
    """
    same_sizes = spectra.channel_pixels == instrument.channel_pixels
    if same_sizes and instrument.has_axis(spectra.wavelength_nm):
        return spectra.counts
    theirs, parts = spectra.channels(), []
    for channel in instrument.channels:
        target_nm = instrument.wavelength_nm[channel]
        nm, counts = min(theirs, key=lambda one: abs(one[0].mean() - target_nm.mean()))
        if len(theirs) != len(instrument.channels) or (pixels := _matching(nm, target_nm)) is None:
            raise DataError(f"it is not from the same instrument ({spectra.instrument})")
        parts.append(counts[:, pixels])
    return np.concatenate(parts, axis=1)


def _matching(nm: Floats, target_nm: Floats) -> Indices | None:
    """For each target, the pixel that is a fixed whole number away; None if there is none."""
    ours, theirs = np.argsort(target_nm), np.argsort(nm)
    place = np.interp(target_nm[ours], nm[theirs], np.arange(len(nm)), left=np.nan, right=np.nan)
    offsets = (place - np.arange(len(place)))[~np.isnan(place)]
    if len(offsets) < max(len(nm), len(target_nm)) - 2 * MAX_SHIFT_PX:
        return None
    if (shift := recalibration_px(offsets)) is None or abs(shift) > MAX_SHIFT_PX:
        return None
    pixels = np.empty(len(ours), np.intp)
    pixels[ours] = theirs[(np.arange(len(ours)) + shift).clip(0, len(nm) - 1)]
    return pixels
