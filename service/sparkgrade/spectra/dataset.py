"""The `.npz` data set: frames, the instrument that took them, and their labels."""

import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sparkgrade import limits
from sparkgrade.arrays import Array, Floats, Texts
from sparkgrade.errors import DataError
from sparkgrade.files import replacing
from sparkgrade.spectra.instrument import Instrument
from sparkgrade.text import tidy

LABELS = ("grade", "heat", "day")
_REQUIRED = ("counts", "wavelength_nm", "channel_pixels")


@dataclass(frozen=True, eq=False)
class DataSet:
    """Frames in the order taken. Each label has one text a frame, empty where it is not known."""

    counts: Array
    instrument: Instrument
    grade: Texts
    heat: Texts
    day: Texts
    simulated: bool = False

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, rows: Array | slice) -> "DataSet":
        labels = (self.grade[rows], self.heat[rows], self.day[rows])
        return DataSet(self.counts[rows], self.instrument, *labels, self.simulated)

    @classmethod
    def read(cls, path: str | Path, most_bytes: int = limits.DATA_SET_BYTES) -> "DataSet":
        """Raises `DataError` with the cause, which does not name the file."""
        return _from_arrays(_read_arrays(path, {*_REQUIRED, *LABELS, "simulated"}, most_bytes))

    def save(self, path: str | Path) -> None:
        labels = {key: texts for key in LABELS if (texts := getattr(self, key)).astype(bool).any()}
        with replacing(Path(path)) as file:
            np.savez(
                file,
                allow_pickle=False,
                counts=self.counts,
                wavelength_nm=self.instrument.wavelength_nm,
                channel_pixels=self.instrument.channel_pixels,
                simulated=self.simulated,
                **labels,
            )

    @classmethod
    def join(cls, parts: "list[DataSet]") -> "DataSet":
        """One data set from several of one instrument."""
        if len(parts) == 1:
            return parts[0]
        counts, grade, heat, day = (
            np.concatenate([getattr(part, key) for part in parts]) for key in ("counts", *LABELS)
        )
        return cls(counts, parts[0].instrument, grade, heat, day, any(p.simulated for p in parts))


def place_in_run(*labels: Array) -> Floats:
    """From 0 up to 1: how far along each frame is, among the frames that share all its labels."""
    _, run, sizes = np.unique(np.stack(labels), axis=1, return_inverse=True, return_counts=True)
    rank = np.argsort(np.argsort(run, kind="stable"))
    place: Floats = (rank - (sizes.cumsum() - sizes)[run]) / sizes[run]
    return place


def is_simulated(path: Path) -> bool:
    """Whether the file is a data set that says that it is simulated."""
    try:
        return np.array_equal(_read_arrays(path, {"simulated"}).get("simulated", False), True)
    except DataError:
        return False


def _read_arrays(
    path: str | Path, keys: set[str], most_bytes: int = limits.DATA_SET_BYTES
) -> dict[str, Array]:
    arrays = {}
    try:
        with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            assert archive.zip
            unpacked = sum(entry.file_size for entry in archive.zip.infolist())
            if unpacked > most_bytes:
                raise DataError(f"it unpacks to {unpacked} bytes; the limit is {most_bytes}")
            for key in keys.intersection(archive):
                try:
                    arrays[key] = np.asarray(archive[key])
                except ValueError as error:
                    raise DataError(
                        f"{key!r} cannot be read ({error}). Save numbers as numbers, and text "
                        "with `np.array(values, dtype=str)`"
                    ) from None
    except OSError as error:
        raise DataError(error.strerror or str(error)) from None
    except (zipfile.BadZipFile, zlib.error, EOFError, MemoryError) as error:
        raise DataError(f"not a whole .npz data set ({error})") from None
    return arrays


def _from_arrays(arrays: dict[str, Array]) -> DataSet:
    for key in _REQUIRED:
        if key not in arrays:
            raise DataError(f"has no {key!r}; a data set needs {', '.join(_REQUIRED)}")
        if arrays[key].dtype.kind not in "iuf":
            raise DataError(f"{key!r} holds {arrays[key].dtype}; expected real numbers")
    sizes = arrays["channel_pixels"].ravel()
    if not (np.isfinite(sizes) & (sizes == sizes.round())).all():
        raise DataError(f"'channel_pixels' holds {sizes.tolist()}; expected whole numbers")
    # MATLAB and data frames save a list as one row or one column.
    instrument = Instrument(arrays["wavelength_nm"].astype(float).squeeze(), tuple(map(int, sizes)))
    counts = np.atleast_2d(arrays["counts"])
    if counts.shape[1:] != (instrument.pixels,) or not len(counts):
        raise DataError(
            f"'counts' has shape {counts.shape}; expected one or more frames of "
            f"{instrument.pixels} pixels, one frame a row"
        )
    simulated = arrays.get("simulated", np.array(False))
    if simulated.size != 1 or simulated.dtype.kind not in "biuf":
        raise DataError("'simulated' must be one value, true or false")
    grade, heat, day = (_label(key, arrays.get(key), len(counts)) for key in LABELS)
    return DataSet(counts, instrument, grade, heat, day, bool(simulated.item()))


def _label(key: str, values: Array | None, frames: int) -> Texts:
    if values is None:
        return np.full(frames, "")
    if values.size != frames:
        raise DataError(f"{key!r} has {values.size} values for {frames} frames")
    if values.dtype.kind == "S":
        values = np.strings.decode(values, "utf-8", "backslashreplace")
    texts = map(tidy, values.ravel().astype(str).tolist())
    # A blank cell of a data frame arrives as "nan"; it must not become a grade of that name.
    return np.array(["" if text == "nan" else text for text in texts])
