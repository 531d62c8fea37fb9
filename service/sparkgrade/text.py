"""Names that people type, on their way into the program and out to a spreadsheet."""

import unicodedata

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def tidy(name: str) -> str:
    """Without the differences that nobody can see: kinds of space, and how an accent is stored."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def as_text(cell: str) -> str:
    """`cell`, with an apostrophe ahead of it where it would be run as a formula."""
    return f"'{cell}" if cell.lstrip("'").startswith(_FORMULA_STARTS) else cell


def from_text(cell: str) -> str:
    """Undo `as_text`."""
    return cell.removeprefix("'") if cell.lstrip("'").startswith(_FORMULA_STARTS) else cell
