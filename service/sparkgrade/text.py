"""Text from people and for them: typed names, counts in words, and a spreadsheet's cells."""

import unicodedata

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def tidy(name: str) -> str:
    """Without the differences that nobody can see: kinds of space, and how an accent is stored."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def as_text(cell: str) -> str:
    """`cell`, with an apostrophe ahead of it where it would be run as a formula."""
    return f"'{cell}" if cell.lstrip("'").startswith(_FORMULA_STARTS) else cell


def from_text(cell: str) -> str:
    """Undo `as_text`."""
    return cell.removeprefix("'") if cell.lstrip("'").startswith(_FORMULA_STARTS) else cell
