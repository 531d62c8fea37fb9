"""Records for people outside the line: CSV, and the certificate of a piece or a lot."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice
from operator import attrgetter
from sqlite3 import Connection

from msgspec.structs import astuple

from sparkgrade import __version__, limits
from sparkgrade.errors import MalformedError, NotFoundError, TooLargeError
from sparkgrade.pages import render
from sparkgrade.pieces.record import Counts, Record
from sparkgrade.pieces.requests import name_or_none
from sparkgrade.records import search
from sparkgrade.text import as_text

_PLAIN = (
    "number", "id", "attempt", "verdict", "mark", "reason", "detail", "grade", "expected_grade",
    "caveat", "heat", "lot", "station", "opened_at", "closed_at", "probability", "novelty",
    "check_sample", "check", "suspect",
)  # fmt: skip
_COLUMNS = (
    *_PLAIN,
    "last_check",
    "model",
    "version",
    "why",
    *Counts.__struct_fields__,
)
_ROWS_AT_ONCE = 100
_PLOT_SIZE = (1000, 220)


def csv_parts(records: Iterator[Record]) -> Iterator[bytes]:
    """A few rows at a time. The byte-order mark tells Excel that it is UTF-8."""
    # The first are read ahead of the heading, so that a bad query fails before any output.
    yield _csv([_COLUMNS, *map(_row, islice(records, _ROWS_AT_ONCE))]).encode("utf-8-sig")
    while part := _csv(map(_row, islice(records, _ROWS_AT_ONCE))):
        yield part.encode()


def _csv(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


_plain = attrgetter(*_PLAIN)


def _row(record: Record) -> list[object]:
    model = record.model
    cells = (
        *_plain(record),
        record.last_check and record.last_check.id,
        model["name"],
        model["version"],
        "; ".join(record.why),
        *astuple(record.counts or Counts()),
    )
    return [as_text(cell) if type(cell) is str else cell for cell in cells]


def certificate(database: Connection, piece: str | None, lot: str | None) -> str:
    """Every attempt is shown. Each piece stands or falls by its latest."""
    piece, lot = name_or_none(piece), name_or_none(lot)
    if not (piece or lot):
        raise MalformedError("a certificate needs a piece or a lot")
    subject = f"piece {piece}" if piece else f"lot {lot}"
    records = search.search(database, search.Query(piece, lot=lot, limit=limits.CERTIFIED + 1))
    if not records:
        raise NotFoundError(f"there is no record of {subject}")
    if len(records) > limits.CERTIFIED:
        raise TooLargeError(f"a certificate takes {limits.CERTIFIED} records; export CSV for more")
    latest = {record.id: record for record in reversed(records)}
    # A retest that was not given the lot must not leave the earlier verdict standing.
    later = [search.one(database, id, None) for id in latest] if lot and not piece else []
    elsewhere = {r.id: r for r in later if r.lot is None and r.number > latest[r.id].number}
    latest |= elsewhere
    return render(
        "certificate.html",
        subject=subject,
        records=sorted([*records, *elsewhere.values()], key=attrgetter("number")),
        latest=latest,
        single=records[0] if piece else None,
        verdicts=Counter(record.verdict or "open" for record in latest.values()),
        suspect=sum(record.suspect for record in latest.values()),
        simulated=any(record.mark for record in records),
        plot=_plot(database, records[0]) if piece else None,
        printed_at=datetime.now(UTC),
        version=__version__,
    )


def _plot(database: Connection, record: Record) -> dict[str, object] | None:
    """SVG points, by hand: matplotlib would cost the service more memory than all else."""
    try:
        spectra = search.comparison(database, record)
    except NotFoundError:
        return None
    nm, (width, height) = spectra["wavelength_nm"], _PLOT_SIZE
    top = max(*spectra["piece"], *spectra["grade"], 1e-9) ** 0.5

    def x(at_nm: float) -> float:
        return round(float((at_nm - nm[0]) / (nm[-1] - nm[0]) * width), 1)

    def points(light: list[float], way: int) -> str:
        ys = (height / 2 * (1 - way * max(value, 0) ** 0.5 / top) for value in light)
        return " ".join(f"{x(at)},{y:.1f}" for at, y in zip(nm, ys, strict=True))

    step = next((s for s in (1, 5, 10, 25, 50) if (nm[-1] - nm[0]) / s < 14), 100)
    ticks = range(int(nm[0] // step + 1) * step, int(nm[-1]) + 1, step)
    return {
        "piece": points(spectra["piece"], 1),
        "grade": points(spectra["grade"], -1),
        "ticks": {at: x(at) for at in ticks},
    }
