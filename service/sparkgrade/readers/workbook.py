"""Excel workbooks, as text for the one table reader."""

import warnings
import zipfile
from pathlib import Path
from typing import Any

import openpyxl

from sparkgrade import limits
from sparkgrade.errors import DataError


def worksheets(path: Path) -> dict[str, str]:
    """The text of each worksheet, by its name, with tabs between cells."""
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            # Reading stops at the sizes that the archive declares, so these cannot be dodged.
            unpacked = sum(entry.file_size for entry in zipfile.ZipFile(file).infolist())
            if unpacked > limits.WORKBOOK_BYTES:
                raise DataError(
                    f"it unpacks to {unpacked} bytes; the limit for a workbook is "
                    f"{limits.WORKBOOK_BYTES}. Save it as CSV"
                )
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            room = [limits.WORKBOOK_CELLS]
            return {sheet.title: _text(sheet, room) for sheet in book.worksheets}
    except (DataError, OSError):
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise.
        raise DataError(f"it is not a whole .xlsx workbook ({error})") from None


def _text(sheet: Any, room: list[int]) -> str:
    # Left alone, every row would be padded to the size that the sheet claims to have.
    sheet.reset_dimensions()
    lines = []
    for row in sheet.iter_rows(values_only=True):
        room[0] -= len(row) + 1
        if room[0] < 0:
            raise DataError(f"it has more than the limit of {limits.WORKBOOK_CELLS} cells")
        cells = ("" if cell is None else " ".join(str(cell).split()) for cell in row)
        lines.append("\t".join(cells).rstrip("\t"))
    return "\n".join(lines)
