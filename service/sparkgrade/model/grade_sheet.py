"""The grade sheet: which samples are one grade, its other names, and which grades are grouped."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

from sparkgrade.errors import DataError
from sparkgrade.text import as_text, from_text, tidy

COLUMNS = ("sample", "grade", "other_names", "group", "caveat")
_MAX_BYTES = 2**20


@dataclass(frozen=True)
class Row:
    sample: str
    """A label of the training data."""
    grade: str
    other_names: tuple[str, ...] = ()
    group: str = ""
    caveat: str = ""

    @property
    def reported(self) -> str:
        return self.group or self.grade


@dataclass(frozen=True)
class GradeSheet:
    rows: tuple[Row, ...] = ()

    @cached_property
    def _reported(self) -> dict[str, str]:
        """Every name on the sheet, with the name that results give for it."""
        reported: dict[str, str] = {}
        for row in self.rows:
            for name in (row.sample, row.grade, *row.other_names, row.reported):
                if reported.setdefault(name, row.reported) != row.reported:
                    raise DataError(
                        f"{name!r} stands for both {reported[name]!r} and {row.reported!r}; "
                        "a name must mean one grade, and a grade must be in one group"
                    )
        return reported

    def __contains__(self, name: str) -> bool:
        return name in self._reported

    def reported(self, name: str) -> str:
        """The grade or group that a sample, grade or other name stands for; else the name."""
        return self._reported.get(name, name)

    def caveat(self, reported: str) -> str | None:
        rows = [row for row in self.rows if row.reported == reported]
        if caveats := dict.fromkeys(row.caveat for row in rows if row.caveat):
            return "; ".join(caveats)
        grades = dict.fromkeys(row.grade for row in rows)
        return f"{', '.join(grades)} are not told apart" if len(grades) > 1 else None

    def other_names(self, reported: str) -> list[str]:
        return [name for name, to in self._reported.items() if to == reported != name]

    def with_rows_for(self, labels: Iterable[str]) -> "GradeSheet":
        """This sheet with a row for each label, so that any of them can be renamed later."""
        rows, samples = list(self.rows), {row.sample for row in self.rows}
        for label in sorted(set(labels) - samples):
            named = (r for r in self.rows if label in (r.grade, r.group, *r.other_names))
            rows.append(replace(next(named, Row(label, label)), sample=label))
        return GradeSheet(tuple(rows))

    def to_bytes(self) -> bytes:
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(COLUMNS)
        for r in self.rows:
            cells = (r.sample, r.grade, " | ".join(r.other_names), r.group, r.caveat)
            writer.writerow(map(as_text, cells))
        return text.getvalue().encode("utf-8-sig")

    @classmethod
    def load(cls, path: Path) -> "GradeSheet":
        try:
            if path.stat().st_size > _MAX_BYTES:
                raise DataError(f"a grade sheet may have at most {_MAX_BYTES} bytes")
            sheet = cls(tuple(_rows(path.read_text(encoding="utf-8-sig"))))
            if not sheet._reported:
                raise DataError("the sheet has a header but no grades")
        except UnicodeDecodeError:
            raise DataError(f'{path}: not UTF-8 text; save it as "CSV UTF-8"') from None
        except OSError as error:
            raise DataError(f"{path}: {error.strerror}") from None
        except (DataError, csv.Error) as error:
            raise DataError(f"{path}: {error}") from None
        return sheet


def _rows(text: str) -> Iterator[Row]:
    header, lines = _table(text)
    for number, cells in lines:
        if any(cell for name, cell in zip([*header, *[""] * len(cells)], cells) if not name):  # noqa: B905
            raise DataError(
                f"line {number} has a cell under no heading; separate other names with '|'"
            )
        row = dict.fromkeys(COLUMNS, "") | dict(zip(header, cells, strict=False))
        if not row["grade"]:
            raise DataError(f"line {number} has no grade")
        others = tuple(filter(None, map(str.strip, re.split("[|;]", row["other_names"]))))
        yield Row(row["sample"] or row["grade"], row["grade"], others, row["group"], row["caveat"])


def _table(text: str) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The headings, and the numbered lines below them. Titles and blank lines are passed over."""
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        lines = [(reader.line_num, [from_text(tidy(cell)) for cell in row]) for row in reader]
        for at, (number, cells) in enumerate(lines):
            header = [re.sub(r"[\s-]+", "_", cell.lower()) for cell in cells]
            if "grade" in header and len(set(header) & set(COLUMNS)) > 1:
                _check_headings(header, number)
                return header, [(n, row) for n, row in lines[at + 1 :] if any(row) and row != cells]
    raise DataError(f"no line has the heading 'grade' beside another of {', '.join(COLUMNS)}")


def _check_headings(header: list[str], line: int) -> None:
    """Columns of one's own are welcome, but a misspelt "group" would lose the grouping unseen."""
    for name in filter(None, header):
        meant = get_close_matches(name, COLUMNS, n=1, cutoff=0.75)
        if name in COLUMNS and header.count(name) > 1:
            raise DataError(f"line {line} has the heading {name!r} twice")
        if meant and name not in COLUMNS:
            raise DataError(f"line {line} has the heading {name!r}; did you mean {meant[0]!r}?")
