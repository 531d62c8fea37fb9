"""AvaSoft 8 binaries, such as .raw8, with one channel or several."""

from pathlib import Path

import avaread.reader

from sparkgrade.errors import DataError
from sparkgrade.readers.spectra import Spectra


def read_avasoft(path: Path) -> Spectra:
    """The raw counts, which AvaSoft calls the scope."""
    try:
        file = avaread.reader.read_file(path)
        channels = [(channel.wavelength, channel.scope[None]) for channel in file.channels]
        whole = all(len(c.wavelength) == len(c) >= 2 for c in file.channels)
    except (avaread.reader.AvaReadException, ValueError, OverflowError, MemoryError) as error:
        raise DataError(f"it is not a whole AvaSoft 8 file ({error})") from None
    if not (channels and whole):
        raise DataError("it is not a whole AvaSoft 8 file (it ends too soon)")
    return Spectra.of(channels, ["scope"], {})
