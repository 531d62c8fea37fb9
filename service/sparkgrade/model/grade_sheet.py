"""The grade sheet: which samples are one grade, its other names, and which grades are grouped."""

import csv
import io
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from sparkgrade.errors import DataError
from sparkgrade.sheets import read_sheet
from sparkgrade.text import as_text

COLUMNS = ("sample", "grade", "other_names", "group", "caveat")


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

    _reported: dict[str, str] = field(init=False, compare=False, default_factory=dict)
    """Every name on the sheet, with the name that results give for it."""

    def __post_init__(self) -> None:
        reported = self._reported
        for row in self.rows:
            for name in (row.sample, row.grade, *row.other_names, row.reported):
                if reported.setdefault(name, row.reported) != row.reported:
                    raise DataError(
                        f"{name!r} stands for both {reported[name]!r} and {row.reported!r}; "
                        "a name must mean one grade, and a grade must be in one group"
                    )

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
        rows = read_sheet(path, COLUMNS, needed=("grade",))
        try:
            return cls(tuple(map(_row, rows)))
        except DataError as error:
            raise DataError(f"{path}: {error}") from None


def _row(cells: dict[str, str]) -> Row:
    others = tuple(filter(None, map(str.strip, re.split("[|;]", cells["other_names"]))))
    grade = cells["grade"]
    return Row(cells["sample"] or grade, grade, others, cells["group"], cells["caveat"])
