"""Reading one file of any kind. Its content says which kind, not its name."""

import re
import unicodedata
from pathlib import Path

from sparkgrade import limits
from sparkgrade.errors import DataError
from sparkgrade.readers.layout import spectra_of
from sparkgrade.readers.options import ReadOptions
from sparkgrade.readers.spectra import Spectra
from sparkgrade.readers.table import read_table

ZIP = b"PK\x03\x04"

_NOT_READ = {
    b"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password; save it as .xlsx or CSV",
    b"\x1f\x8b": "compressed with gzip; unpack it first",
    b"STR8": "an AvaSoft Store-to-RAM series; convert it to .raw8 or text in AvaSoft",
}


def read_file(path: Path, options: ReadOptions) -> Spectra:
    """Raises `DataError` with the cause, which does not name the file."""
    try:
        size = path.stat().st_size
        if not path.is_file() or not size:
            raise DataError("it is empty")
        if size > limits.FILE_BYTES:
            raise DataError(f"it has {size} bytes; the limit is {limits.FILE_BYTES}")
        with path.open("rb") as file:
            start = file.read(8)
        # The libraries are imported only for the files that need them.
        if re.match(rb"AVS8\d", start):
            from sparkgrade.readers.avasoft import read_avasoft

            return read_avasoft(path)
        if start.startswith(ZIP):
            return _from_workbook(path, options)
        for magic, what in _NOT_READ.items():
            if start.startswith(magic):
                raise DataError(f"it is {what}")
        # Only the numbers have to be read exactly, and they are ASCII in every code page. Some
        # headers are padded with zero bytes.
        text = path.read_text("utf-8-sig", "replace").replace("\0", "").lstrip("\ufffd")
    except OSError as error:
        raise DataError(error.strerror or str(error)) from None
    return _from_text(text, options)


def _from_text(text: str, options: ReadOptions) -> Spectra:
    plain = unicodedata.normalize("NFKC", text).replace("\u2212", "-")
    return spectra_of(read_table(plain, options.decimal), options)


def _from_workbook(path: Path, options: ReadOptions) -> Spectra:
    from sparkgrade.readers.workbook import worksheets

    sheets, found, causes = worksheets(path), {}, {}
    if options.worksheet is not None:
        if options.worksheet not in sheets:
            raise DataError(f"it has no worksheet {options.worksheet!r}, only {list(sheets)}")
        sheets = {options.worksheet: sheets[options.worksheet]}
    for name, text in sheets.items():
        try:
            found[name] = _from_text(text, options)
        except DataError as error:
            causes[name] = error
    if len(found) > 1:
        raise DataError(f"the worksheets {list(found)} all hold spectra; name one with --worksheet")
    largest = max(sheets, key=lambda name: len(sheets[name]), default=None)
    # A small sheet that can be read must not stand in for a larger one that cannot.
    if largest not in found:
        raise DataError(f"worksheet {largest!r}: {causes.get(largest or '', 'it is empty')}")
    return found[largest]
