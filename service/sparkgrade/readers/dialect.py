"""How a text table writes its cells and numbers."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

_DELIMITERS = ("\t", ";", "|", ",", " ")
_NUMBER = r"[-+]?(?:(?:\d+[{0}]?\d*|[{0}]\d+)(?:e[-+]?\d+)?|nan|inf(?:inity)?)"
_GROUPED = r"[-+]?[1-9]\d{{0,2}}(?:[{1}' ]\d{{3}})+(?:[{0}]\d+)?"

Shape = tuple[bool, ...]
"""For each cell of a line, whether it is a number."""


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    """A space stands for any run of white space."""
    decimal: str
    grouped: bool = False
    """Whether thousands may be set apart, as in 1,234.5 or 1.234,5."""

    @cached_property
    def _number(self) -> re.Pattern[str]:
        marks = (self.decimal, "." if self.decimal == "," else ",")
        forms = (_NUMBER, _GROUPED) if self.grouped else (_NUMBER,)
        return re.compile("|".join(form.format(*marks) for form in forms), re.I | re.ASCII)

    def cells(self, line: str) -> list[str]:
        """Without the empty ones at the end."""
        if self.delimiter == " " and '"' not in line:
            return line.split()
        if '"' in line and len(self.delimiter) == 1:
            line = line.strip() if self.delimiter == " " else line
            cells = next(csv.reader([line], delimiter=self.delimiter, skipinitialspace=True))
        else:
            cells = line.split(self.delimiter)
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        return cells

    def shape(self, cells: list[str]) -> Shape:
        return tuple(self._number.fullmatch(cell) is not None for cell in cells)

    def value(self, cell: str) -> float | None:
        if not self._number.fullmatch(cell):
            return None
        digits = re.sub(rf"[^\w{self.decimal}+-]", "", cell) if self.grouped else cell
        return float(digits.replace(",", "."))


def find_dialect(probes: list[str], decimal: str | None) -> tuple[Dialect, Shape] | None:
    """The dialect in which most of these lines are rows of one shape, and that shape."""
    marks = {"point": ".", "comma": ",", None: ".,"}[decimal]
    # "200,05, 1234,5": a comma with a space after it parts cells, and one without is a decimal.
    spaced = any(", " in line and re.search(r"\d,\d", line) for line in probes)
    present = [d for d in _DELIMITERS if any(d in line for line in probes)]
    best: tuple[tuple[int, int], Dialect, Shape] | None = None
    for grouped in (False, True):
        for delimiter in [", "] * spaced + present:
            for mark in marks:
                dialect = Dialect(delimiter, mark, grouped)
                shapes = Counter(dialect.shape(dialect.cells(line)) for line in probes)
                for shape, lines in shapes.items():
                    merit = (lines, -shape.count(False))
                    if sum(shape) >= 2 and (best is None or merit > best[0]):
                        best = (merit, dialect, shape)
                if best and best[0] == (len(probes), 0):
                    return best[1:]
    return best[1:] if best else None


def number_in(text: str) -> float | None:
    """The one number in a heading such as "200.05 nm"; None where it has none or several."""
    found = re.findall(r"\d+(?:[.,]\d+)?", text)
    return float(found[0].replace(",", ".")) if len(found) == 1 else None


def is_void(cell: str) -> bool:
    """Whether this is what a spreadsheet leaves where a value is missing."""
    return re.fullmatch(r"|-+|n/?a|null|none|#[A-Z/0]+[!?]?", cell, re.IGNORECASE) is not None
