"""Finding the block of numbers among the headers and footers of a text table."""

import csv
import re
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from sparkgrade import limits
from sparkgrade.arrays import Floats
from sparkgrade.errors import DataError
from sparkgrade.readers.dialect import Dialect, Shape, find_dialect, is_void, number_in

_PROBES = 7
# Fewer rows of numbers than this, cut off from the rest by text, belong to a header or footer.
_SHORTEST_BLOCK = 8
_MOST_LINE_CHARACTERS = 32 * limits.PIXELS
_THOUSANDS_OR_DECIMALS = re.compile(r"[-+]?(\d{1,3}|[1-9]\d{0,2}[.,]\d{3})")


@dataclass(frozen=True)
class Table:
    dialect: Dialect
    shape: Shape
    numbers: Floats
    """(rows, cells that are numbers)."""
    lines: list[str]
    """The rows as they were written."""
    above: list[str]
    """The last few lines before the rows, in the order written."""


def read_table(text: str, decimal: str | None) -> Table:
    if text.count("\n") + text.count("\r") > 4 * limits.PIXELS:
        raise DataError(f"it has more lines than the limit of {limits.PIXELS} pixels allows")
    lines = text.splitlines()
    if max(map(len, lines), default=0) > _MOST_LINE_CHARACTERS:
        raise DataError(f"a line is longer than the limit of {limits.PIXELS} pixels allows")
    try:
        found = find_dialect(probes := _probes(lines), decimal)
        if not found:
            raise DataError(
                "it has no rows of numbers; expected wavelengths and counts"
                + (f" with a decimal {decimal}" if decimal else "")
            )
        dialect, shape = found
        if len(shape) > min(len(lines), 1000):
            shape = _with_text_labels(
                shape, [dialect.shape(dialect.cells(line)) for line in probes]
            )
        table = _Search(lines, dialect, shape).table()
    except csv.Error as error:
        raise DataError(f"its quotation marks do not match ({error})") from None
    if decimal is None:
        _check_decimals(table)
    return table


def _probes(lines: list[str]) -> list[str]:
    """Lines spread evenly over the characters, most of which are the block's."""
    candidates = lines[:: max(1, len(lines) // 256) | 1]
    candidates = [line for line in candidates if len(re.findall(r"\d+", line[:200])) > 1]
    if not candidates:
        return []
    ends = np.cumsum([len(line) for line in candidates])
    spots = ends[-1] * (np.arange(_PROBES) + 0.5) / _PROBES
    return [candidates[at] for at in np.searchsorted(ends, spots)]


def _with_text_labels(shape: Shape, others: list[Shape]) -> Shape:
    """At the ends of a long row stand its labels, of which some may be numbers and some not."""
    alike = [other for other in others if len(other) == len(shape) and other[4:-4] == shape[4:-4]]
    return tuple(map(all, zip(*alike, strict=True)))


class _Search:
    def __init__(self, lines: list[str], dialect: Dialect, shape: Shape) -> None:
        self._lines, self._dialect, self._shape = lines, dialect, shape
        # A few large values may have a thousands mark, though none of the probes had.
        self._lenient = replace(dialect, grouped=True)
        self._columns = [at for at, is_number in enumerate(shape) if is_number]

    def table(self) -> Table:
        count = len(self._lines)
        first = next(at for at in range(count) if self._is_row(at))
        last = next(at for at in reversed(range(count)) if self._is_row(at))
        rows = self._lines[first : last + 1]
        numbers = self._all_at_once(rows)
        if numbers is None:
            kept = self._line_by_line(first, last)
            first, last, rows = kept[0], kept[-1], [self._lines[at] for at in kept]
            numbers = self._all_at_once(rows)
        if numbers is None:
            cells = map(self._lenient.cells, rows)
            numbers = np.array(
                [[self._lenient.value(c[at]) for at in self._columns] for c in cells]
            )
        if len(numbers) > 1:
            self._check_neighbour(first - 1, numbers[0, 0], numbers[1, 0])
            self._check_neighbour(last + 1, numbers[-1, 0], numbers[-2, 0])
        self._check_below(last)
        before = self._lines[max(first - 20, 0) : first]
        above = [line for line in before if self._dialect.cells(line)][-3:]
        return Table(self._lenient, self._shape, numbers, rows, above)

    def _is_row(self, at: int) -> bool:
        cells = self._lenient.cells(self._lines[at])
        shape = self._lenient.shape(cells)
        # Text cells may be empty or happen to be numbers, as a grade's name may.
        fits = self._columns[-1] < len(cells) <= len(self._shape)
        return fits and all(shape[column] for column in self._columns)

    def _all_at_once(self, rows: list[str]) -> Floats | None:
        """The quick way, for a block with nothing else in it."""
        delimiter, text = self._dialect.delimiter, "\n".join(rows)
        if delimiter != " " and text.count(delimiter) != len(rows) * rows[0].count(delimiter):
            return None
        if self._dialect.decimal == ",":
            if "." in text or "," in delimiter:
                return None
            rows = text.replace(",", ".").split("\n")
        whole_lines = delimiter == " " and all(self._shape)
        try:
            numbers: Floats = np.loadtxt(
                rows,
                delimiter=None if delimiter == " " else delimiter[0],
                usecols=None if whole_lines else self._columns,
                comments=None,
                quotechar='"',
                ndmin=2,
            )
        except ValueError:
            return None
        # Cells past the last number would be passed over unseen.
        widest = rows[0] if delimiter == " " else max(rows, key=len)
        fits = len(self._dialect.cells(widest)) <= len(self._shape)
        return numbers if fits and len(numbers) == len(rows) else None

    def _line_by_line(self, first: int, last: int) -> list[int]:
        """The rows, less blank lines and text such as a header. A broken row is an error."""
        filled = [at for at in range(first, last + 1) if self._dialect.cells(self._lines[at])]
        runs = [(is_row, list(run)) for is_row, run in groupby(filled, self._is_row)]
        blocks = [run for is_row, run in runs if is_row]
        shortest = min(_SHORTEST_BLOCK, max(map(len, blocks)))
        long = [at for at, block in enumerate(blocks) if len(block) >= shortest]
        for at, (_, between) in enumerate(runs[1::2]):
            inside = long[0] <= at < long[-1]
            for line in between:
                if self._is_broken(line, strictly=inside):
                    raise self._broken(line)
                if not inside and self._near(blocks[at][-1], blocks[at + 1][0]):
                    long = sorted({*long, at, at + 1})
        return [line for block in blocks[long[0] : long[-1] + 1] for line in block]

    def _first_value(self, at: int) -> float | None:
        cells = self._lenient.cells(self._lines[at]) if 0 <= at < len(self._lines) else []
        return self._lenient.value(cells[self._columns[0]]) if cells[self._columns[0] :] else None

    def _near(self, a: int, b: int) -> bool:
        """Whether two lines start with wavelengths of one spectrum, a few pixels apart."""
        one, other = self._first_value(a), self._first_value(b)
        return one is not None and other is not None and abs(one - other) < 0.02 * abs(one)

    def _is_broken(self, at: int, strictly: bool) -> bool:
        """Whether a line that is not a row was meant to be one."""
        if not strictly:
            return self._near(at, at - 1) or self._near(at, at + 1)
        cells = self._lenient.cells(self._lines[at])
        numbers = sum(self._lenient.shape(cells))
        return self._first_value(at) is not None or numbers >= max(len(self._columns) - 1, 1) > 0

    def _check_neighbour(self, at: int, edge: float, inner: float) -> None:
        """A broken first or last row must not pass for a header or a footer."""
        if not 0 <= at < len(self._lines):
            return
        cells, step = self._lenient.cells(self._lines[at]), edge - inner
        axis, *counts = (cells[column] if column < len(cells) else "" for column in self._columns)
        value = number_in(axis)
        continues = value is not None and abs(value - edge - step) < abs(step) / 2
        has_counts = all(self._lenient.shape(counts)) and counts[0] not in ("0", "1")
        if (continues and (has_counts or self._first_value(at))) or (has_counts and is_void(axis)):
            raise self._broken(at)

    def _check_below(self, last: int) -> None:
        """Nor must a spectrum written as a row, or the rest of a table that changes form."""
        rows = 0
        for at in range(last + 1, len(self._lines)):
            numbers = sum(self._lenient.shape(self._lenient.cells(self._lines[at])))
            rows = rows + 1 if numbers > 1 else 0
            if numbers >= 2 * _SHORTEST_BLOCK or rows >= 4 * _SHORTEST_BLOCK:
                raise self._broken(at - rows + 1)

    def _broken(self, at: int) -> DataError:
        cells = self._lenient.cells(self._lines[at])
        shape = self._lenient.shape(cells)
        bad = [column for column in self._columns if column < len(cells) and not shape[column]]
        cause = (
            f"cell {bad[0] + 1} is {cells[bad[0]][:40]!r}, which is not a number"
            if bad
            else f"it has {len(cells)} cells, and the other rows have {len(self._shape)}"
        )
        if "," in self._dialect.delimiter and "." not in self._lines[at] and not bad:
            cause += ". If the commas are decimal commas too, export with semicolons or tabs"
        return DataError(f"line {at + 1}: {cause}")


def _check_decimals(table: Table) -> None:
    """Refuse numbers that read just as well another way."""
    dialect, example = table.dialect, table.lines[0].strip()[:40]
    if not (table.numbers[:, 0] == table.numbers[:, 0].round()).all():
        return
    text = "\n".join(table.lines)
    if dialect.delimiter == "," and "." not in text and '"' not in text and len(table.shape) > 2:
        if not any(len(dialect.cells(line)) == len(table.shape) for line in table.above):
            raise DataError(
                f"{example!r} is ambiguous: its commas may mark decimals as well as cells. "
                "If they do, export with semicolons or tabs; if not, give --decimal point"
            )
    elif dialect.decimal in text:
        axis, *counts = (at for at, is_number in enumerate(table.shape) if is_number)
        rows = map(dialect.cells, table.lines)
        if all(
            row[axis].isdigit() and all(_THOUSANDS_OR_DECIMALS.fullmatch(row[at]) for at in counts)
            for row in rows
        ):
            raise DataError(
                f"{example!r} is ambiguous: {dialect.decimal!r} may mark decimals or thousands; "
                "give --decimal point or --decimal comma"
            )
