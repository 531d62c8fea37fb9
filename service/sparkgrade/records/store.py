"""Writing records. Each function is one transaction, and is on disk when it returns."""

import time
from sqlite3 import Connection
from typing import NamedTuple

import msgspec

from sparkgrade.arrays import Floats
from sparkgrade.pieces.checks import CheckState
from sparkgrade.pieces.record import Record
from sparkgrade.pieces.requests import Order
from sparkgrade.records.search import LIGHT, WAVELENGTH, Query, search

_EXPIRED_AT_ONCE = 200


class StationState(msgspec.Struct, frozen=True):
    order: Order | None = None
    check: CheckState = CheckState()


class Comparison(NamedTuple):
    """A piece's mean spectrum, and that of the grade that it was compared with."""

    wavelength_nm: Floats
    light: Floats
    usual: Floats


def store_opening(database: Connection, record: Record) -> None:
    with database:
        put(database, record)


def store_verdict(
    database: Connection,
    record: Record,
    spectra: Comparison | None = None,
    state: StationState | None = None,
) -> Record:
    """Returns what the file holds, which is the earlier verdict if there is one."""
    with database:
        if put(database, record) and spectra:
            nm, light, usual = spectra
            database.execute(
                "INSERT INTO spectra VALUES (?, ?, ?)",
                (record.number, time.time(), light.clip(-6e4, 6e4).astype(LIGHT).tobytes()),
            )
            blobs = (nm.astype(WAVELENGTH).tobytes(), usual.astype(LIGHT).tobytes())
            database.execute(
                "INSERT OR IGNORE INTO grade_spectra VALUES (?, ?, ?, ?)",
                (record.model["version"], record.compared_with, *blobs),
            )
        if state:
            _put_state(database, record.station, state)
    return search(database, Query(piece=record.id, attempt=record.attempt))[0]


def store_state(database: Connection, station: str, state: StationState) -> None:
    with database:
        _put_state(database, station, state)


def station_states(database: Connection) -> dict[str, StationState]:
    rows = database.execute("SELECT name, state FROM stations")
    return {name: msgspec.json.decode(state, type=StationState) for name, state in rows}


def expire_spectra(database: Connection, days: float) -> bool:
    """Delete a few of the spectra that are older, so as not to hold up a verdict. True: more."""
    with database:
        deleted = database.execute(
            "DELETE FROM spectra WHERE number IN "
            "(SELECT number FROM spectra WHERE stored_s < ? LIMIT ?)",
            (time.time() - days * 86400, _EXPIRED_AT_ONCE),
        )
    return deleted.rowcount == _EXPIRED_AT_ONCE


def put(database: Connection, record: Record) -> bool:
    """Within the caller's transaction. False where the record has its verdict already."""
    done = database.execute(
        """
        INSERT INTO pieces VALUES (
            :number, :id, :attempt, :station, :heat, :lot, :opened_s, :verdict,
            iif(:verdict IS NULL, NULL, (SELECT coalesce(max(verdict_number), 0) + 1 FROM pieces)),
            :check_sample, :check_number, :record
        )
        ON CONFLICT (number) DO UPDATE SET
            verdict = excluded.verdict, verdict_number = excluded.verdict_number,
            last_check = excluded.last_check, record = excluded.record
        WHERE verdict IS NULL
        """,
        msgspec.structs.asdict(record)
        | {
            "opened_s": record.opened_at.timestamp(),
            "check_number": record.last_check and record.last_check.number,
            "record": msgspec.json.encode(record).decode(),
        },
    )
    return bool(done.rowcount)


def _put_state(database: Connection, station: str, state: StationState) -> None:
    text = msgspec.json.encode(state).decode()
    database.execute("INSERT OR REPLACE INTO stations VALUES (?, ?)", (station, text))
