"""From a table to spectra: where its wavelengths are, and whether spectra run down or across."""

import re
from dataclasses import dataclass, replace

import numpy as np

from sparkgrade.arrays import Floats, Mask
from sparkgrade.errors import DataError
from sparkgrade.readers import names
from sparkgrade.readers.dialect import is_void, number_in
from sparkgrade.readers.options import ReadOptions
from sparkgrade.readers.spectra import Spectra, split
from sparkgrade.readers.table import Table
from sparkgrade.spectra.channels import find_channels
from sparkgrade.spectra.dataset import LABELS
from sparkgrade.text import tidy

_FEWEST_POINTS = 8
# From the vacuum ultraviolet to the near infrared, generously.
_LOWEST_NM, _HIGHEST_NM = 50, 5000
_WAVELENGTH = re.compile(r"wave ?l|\bwave\b|\bwl\b|lambda|λ|wellenl|longueur|\bnm\b", re.I)
_OTHER_AXIS = re.compile(r"cm-1|cm\^|1/cm|cm⁻|raman|wave ?n|time|elapsed|sec\b|\bev\b", re.I)
_NM_PER_UNIT = {r"å|angstr|[\[(]a[\])]": 0.1, r"[µμ]m|\bum\b|micro": 1e3, r"[\[(]m[\])]": 1e9}


class _NoAxisError(DataError):
    """The table does not run this way."""


def spectra_of(table: Table, options: ReadOptions) -> Spectra:
    finders = {"columns": _down, "rows": _across}
    found, causes = [], []
    for layout, finder in finders.items():
        if options.layout in (None, layout):
            try:
                found.append(finder(table, options))
            except _NoAxisError as cause:
                causes.append(cause)
    if len(found) > 1:
        raise DataError(
            "both its first column and its first row could be wavelengths; give --layout columns "
            "or --layout rows"
        )
    if not found:
        raise DataError(str(causes[-1 if table.numbers.shape[1] > len(table.numbers) else 0]))
    return found[0]


def _check_axis(nm: Floats, where: str) -> None:
    if len(nm) < _FEWEST_POINTS:
        raise _NoAxisError(f"it has only {len(nm)} points, which is not a spectrum")
    if not (nm.min() >= _LOWEST_NM and nm.max() <= _HIGHEST_NM):
        raise _NoAxisError(
            f"{where} runs from {nm.min():g} to {nm.max():g}, which is not wavelengths in nm; "
            "export the spectrum with its wavelengths"
        )
    try:
        find_channels(nm)
    except DataError as error:
        raise _NoAxisError(f"{where}: {error}") from None


@dataclass(frozen=True)
class _Column:
    number: int
    name: str
    heading: str
    """The name with any lines of units below it."""
    values: Floats

    def in_nm(self) -> Floats:
        scales = (s for unit, s in _NM_PER_UNIT.items() if re.search(unit, self.heading.lower()))
        return self.values * next(scales, 1)

    def is_a_count_of_rows(self) -> bool:
        return bool(self.values[0] in (0, 1) and (np.diff(self.values) == 1).all())

    def is_another_axis(self) -> bool:
        steps = np.diff(self.values)
        even = np.abs(steps - np.median(steps)).max() < 0.5 * abs(np.median(steps))
        unnamed = self.name == str(self.number)
        plausible = _LOWEST_NM <= self.values.min() <= self.values.max() <= _HIGHEST_NM
        return bool(_WAVELENGTH.search(self.heading) or (unnamed and even and plausible))


def _headings(table: Table) -> list[list[str]]:
    """The lines just above the numbers that have a cell for each column."""
    dialect, width, rows = table.dialect, len(table.shape), list[list[str]]()
    for line in reversed(table.above):
        line = line.lstrip("#%! ")
        cells = dialect.cells(line)
        if len(cells) != width and dialect.delimiter == " ":
            cells = dialect.cells(names.without_units(line))
        if cells and _WAVELENGTH.search(cells[0]) and dialect.delimiter != " ":
            cells = cells[:width]  # The last columns may have names but no values.
        # A line of settings, such as "Averages:;10", can have as many cells as the columns.
        if len(cells) != width or cells[0].endswith((":", "=")):
            break
        rows.insert(0, cells)
    starts = [at for at, cells in enumerate(rows) if any(map(_WAVELENGTH.search, cells))]
    if starts:
        return rows[starts[0] :]
    # So can one such as "Integration time,10".
    return [cells for cells in rows[-1:] if not (width == 2 and cells[1][:1].isdigit())]


def _columns(table: Table) -> list[_Column]:
    # A data frame without names writes 0, 1, ... above its columns.
    if table.numbers[0].tolist() == list(range(table.numbers.shape[1])) and not table.above:
        table = replace(table, numbers=table.numbers[1:])
    headings = _headings(table)
    places = [at for at, is_number in enumerate(table.shape) if is_number]
    return [
        _Column(
            at + 1,
            (tidy(headings[0][at]) if headings else "") or str(at + 1),
            " ".join(row[at] for row in headings).replace("_", " "),
            values,
        )
        for at, values in zip(places, table.numbers.T, strict=True)
    ]


def _down(table: Table, options: ReadOptions) -> Spectra:
    """Each column is a spectrum."""
    if len(table.numbers) < _FEWEST_POINTS:
        raise _NoAxisError(f"it has only {len(table.numbers)} rows, which is not a spectrum")
    columns = _columns(table)
    if len(columns) > 2 and columns[0].is_a_count_of_rows():
        del columns[0]
    axis = next((c for c in columns if _WAVELENGTH.search(c.heading)), columns[0])
    where = f"column {axis.number}" + (f" ({axis.heading[:40]!r})" if axis.heading else "")
    if _OTHER_AXIS.search(axis.heading):
        raise _NoAxisError(f"{where} is not wavelengths, so this is not a spectrum")
    _check_axis(axis.in_nm(), where)
    others = [column for column in columns if column is not axis]
    # Camera software writes the number of the frame or strip, 1, between wavelength and counts.
    while len(others) > 1 and (others[0].values == 1).all():
        del others[0]
    in_pairs = axis is columns[0] and len(columns) % 2 == 0 and len(columns) > 2
    if in_pairs and all(column.is_another_axis() for column in columns[2::2]):
        others = columns[1::2]
        if not all(np.array_equal(column.values, axis.values) for column in columns[2::2]):
            pairs = [
                (nm.in_nm(), c.values[None]) for nm, c in zip(columns[::2], others, strict=True)
            ]
            return Spectra.of(pairs, [others[0].name], {})
    unnamed = not any(column.heading for column in others) and options.column is None
    if (
        unnamed
        and (len(others) > 1 or _WAVELENGTH.search(" ".join(table.above[-1:])))
        and names.mentions_other_columns(" ".join(table.above[-1:]))
    ):
        raise DataError(
            f"the heading {table.above[-1][:60]!r} does not line up with the {len(table.shape)} "
            "columns; give the sample's number with --column"
        )
    chosen = names.choose([c.name for c in others], [c.number for c in others], options.column)
    counts = np.stack([others[at].values for at in chosen])
    return Spectra.of(
        split(axis.in_nm(), counts, options.channels), [others[at].name for at in chosen], {}
    )


def _across(table: Table, options: ReadOptions) -> Spectra:
    """Each row is a spectrum, below a row of wavelengths."""
    if table.numbers.shape[1] < _FEWEST_POINTS:
        raise _NoAxisError(f"it has only {table.numbers.shape[1]} columns of numbers")
    dialect, width, shape = table.dialect, len(table.shape), np.array(table.shape)
    numbers, lines = table.numbers, table.lines
    heading = dialect.cells(table.above[-1]) if table.above else []
    # R leaves out the cell above the names of the rows.
    heading = [""] * (width - len(heading)) + heading if width - len(heading) in (0, 1) else []
    nm = np.array([number_in(cell) for cell in heading], float)
    if len(nm) and (nm[shape] >= _LOWEST_NM).mean() > 0.8:
        is_count = shape & (nm >= _LOWEST_NM)
    else:
        heading, nm, is_count = dialect.cells(lines[0]), np.zeros(width), shape
        nm[shape], numbers, lines = numbers[0], numbers[1:], lines[1:]
    _check_axis(nm[is_count], "the first row")
    _check_label_columns(heading, is_count, nm[is_count])
    if not lines:
        raise DataError("it has a row of wavelengths, but no spectra below it")
    texts = {at: list[str]() for at in np.flatnonzero(~is_count).tolist()}
    for line in lines if texts else ():
        cells = dialect.cells(line)
        for at, column in texts.items():
            column.append(tidy(cells[at]) if at < len(cells) else "")
    places = list(range(1, len(lines) + 1))
    kinds = {tidy(cell).lower(): texts[at] for at, cell in enumerate(heading) if at in texts}
    labels = {kind: kinds.pop(kind) for kind in LABELS if kind in kinds}
    called = next(iter(kinds.values()), None) or [str(place) for place in places]
    chosen = names.choose(called, places, options.column)
    return Spectra.of(
        split(nm[is_count], numbers[np.ix_(chosen, is_count[shape])], options.channels),
        [called[at] for at in chosen],
        {kind: [column[at] for at in chosen] for kind, column in labels.items()},
    )


def _check_label_columns(heading: list[str], is_count: Mask, nm: Floats) -> None:
    """A broken cell next to the labels must not turn a pixel into one of them."""
    first, last = np.flatnonzero(is_count)[[0, -1]]
    for at in np.flatnonzero(~is_count[: len(heading)]).tolist():
        named_nm = number_in(heading[at])
        is_pixel = named_nm is not None and 0.98 * nm.min() < named_nm < 1.02 * nm.max()
        is_lost = is_void(heading[at]) and at == first - 1 and at > 0 and heading[at - 1]
        if is_pixel or is_lost or first < at < last:
            raise DataError(f"column {at + 1} ({heading[at]!r}) has a cell that is not a number")
