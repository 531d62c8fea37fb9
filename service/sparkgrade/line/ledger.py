"""The records, as the event loop uses them: no frame ever waits for a write or a search."""

import asyncio
import logging
import sqlite3
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from sqlite3 import Connection
from typing import Concatenate, ParamSpec, TypeVar

from msgspec.structs import replace

from sparkgrade.errors import NotStoredError, SetupError
from sparkgrade.line.data_folder import DataFolder
from sparkgrade.pieces.record import Record
from sparkgrade.records import database, search, store

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

_EXPIRE_EVERY_S = 600


class Ledger:
    def __init__(self, folder: DataFolder) -> None:
        """Opening it ends every piece that the last run left open."""
        self.folder = folder
        self.problem = str(folder.refusal) if folder.refusal else None
        """Why the last write failed, if it did."""
        self.states: dict[str, store.StationState] = {}
        self.number = self.verdict_number = 0
        self._news, self._ended = asyncio.Event(), False
        self._thread = ThreadPoolExecutor(1, "records")
        if folder.refusal:
            log.warning("pieces cannot be judged", extra={"cause": self.problem})
            return
        try:
            self._writer = database.open_for_writing(folder.path)
            for record in search.left_open(self._writer):
                store.store_verdict(self._writer, _ended_by_restart(record))
            self.states = store.station_states(self._writer)
            self.number, self.verdict_number = search.last_numbers(self._writer)
            self._index = database.open_for_reading(folder.path)
        except sqlite3.Error as error:
            raise SetupError(
                f"{folder.path / database.NAME} cannot be used ({error}); free some space, or "
                "restore it from a backup"
            ) from None

    def last_attempt(self, piece: str) -> int:
        """The one read on the event loop: a look into an index, which never waits for a writer."""
        self.folder.check_writable()
        return search.last_attempt(self._index, piece)

    def next_number(self) -> int:
        self.number += 1
        return self.number

    async def write(
        self, change: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        self.folder.check_writable()
        try:
            work = self._thread.submit(change, self._writer, *args, **kwargs)
            answer = await asyncio.wrap_future(work)
        except sqlite3.Error as error:
            problem = f"records cannot be stored in {self.folder.path} ({error}); check its disk"
            if not self.problem:
                log.error(problem)
            self.problem = problem
            raise NotStoredError(problem) from None
        # Expiry often has nothing to write, which shows nothing about the disk.
        if self.problem and change is not store.expire_spectra:
            log.info("records are being stored again")
            self.problem = None
        if isinstance(answer, Record):
            self.verdict_number = max(self.verdict_number, answer.verdict_number or 0)
            self._wake_followers()
        return answer

    async def read(
        self, look: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        def run() -> T:
            with database.reading(self.folder.path) as connection:
                return look(connection, *args, **kwargs)

        self.folder.check_writable()
        return await asyncio.to_thread(run)

    async def follow(self, after: int, quiet_s: float) -> AsyncGenerator[list[Record]]:
        """Verdicts in order, from the file, and an empty list whenever `quiet_s` pass without."""
        while not self._ended:
            if after < self.verdict_number:
                records = await self.read(search.verdicts_after, after)
                after = records[-1].verdict_number or after
                yield records
                continue
            try:
                await asyncio.wait_for(self._news.wait(), quiet_s)
            except TimeoutError:
                yield []

    async def expire_spectra(self, days: float) -> None:
        while not self.folder.refusal:
            try:
                more = await self.write(store.expire_spectra, days)
            except NotStoredError:
                more = False
            await asyncio.sleep(0.1 if more else _EXPIRE_EVERY_S)

    def end_following(self) -> None:
        self._ended = True
        self._wake_followers()

    def close(self) -> None:
        self._thread.shutdown()
        if not self.folder.refusal:
            self._index.close()
            self._writer.close()

    def _wake_followers(self) -> None:
        self._news.set()
        self._news = asyncio.Event()


def _ended_by_restart(record: Record) -> Record:
    detail = "the service stopped while the piece was open"
    return replace(
        record, verdict="retest", reason="restart", detail=detail, closed_at=datetime.now(UTC)
    )
