"""Opening and closing pieces, and giving each frame to its own."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Coroutine, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any, TypeVar

from msgspec.structs import replace

from sparkgrade import limits
from sparkgrade.arrays import Array
from sparkgrade.errors import ConflictError, NotStoredError, SparkgradeError, TooLargeError
from sparkgrade.line.clerk import Clerk
from sparkgrade.line.cutter import Cutter
from sparkgrade.line.ledger import Ledger
from sparkgrade.line.piece import Piece
from sparkgrade.line.post import Post
from sparkgrade.line.station import Station
from sparkgrade.model.result import Result
from sparkgrade.pieces.record import Record, retest
from sparkgrade.pieces.requests import Closing, Opening, Order, Origin, name_or_none
from sparkgrade.pieces.rules import Rules
from sparkgrade.records import search, store

log = logging.getLogger(__name__)

T = TypeVar("T")

_TICK_S, _RETRY_S = 0.05, 1.0
_MOST_UNSTORED = 10_000


@dataclass(eq=False)
class _Attempt:
    """A piece from its opening until its verdict is stored."""

    piece: Piece
    post: Post
    opening: asyncio.Task[Record]
    verdict: asyncio.Task[Record] | None = None


class Desk:
    """Its calls take effect at once, in the order made, and give something to wait for."""

    def __init__(
        self, stations: Mapping[str, Station], rules: Mapping[str, Rules], ledger: Ledger
    ) -> None:
        self.ledger = ledger
        self.posts = {
            name: Post(station, rules[name], ledger.states.get(name, store.StationState()))
            for name, station in stations.items()
        }
        self.cutters = {
            name: Cutter(post.rules, partial(self._begin_cut, post), self._end)
            for name, post in self.posts.items()
        }
        self._attempts: dict[str, list[_Attempt]] = {}
        self._clerk = Clerk(ledger, self._forget)
        self._tasks: set[asyncio.Task[Any]] = set()

    def open(self, station: Station, opening: Opening, opener: Origin) -> Awaitable[Record]:
        post = self.posts[station.name]
        expected = post.expected(opening.expected_grade, opening.check_sample)
        wanted = (station.name, expected, opening.heat, opening.lot)
        if attempt := self._open_attempt(opening.id):
            was = attempt.piece.record
            same = (was.station, was.expected_grade, was.heat, was.lot) == wanted
            if not same or was.check_sample != opening.check_sample or attempt.piece.cut:
                raise ConflictError(
                    f"piece {opening.id!r} is open with other fields; close it first"
                )
        elif len(post.pieces) >= limits.OPEN_PIECES:
            raise TooLargeError(f"{limits.OPEN_PIECES} pieces, the limit, are open at this station")
        else:
            attempt = self._begin(post, replace(opening, expected_grade=expected), opener)
        self._pass_by(post, opener)
        return asyncio.shield(attempt.opening)

    def close(self, id: str, closing: Closing, closer: Origin) -> Awaitable[Record]:
        """Without `attempt`, the latest. One that is closed gives its stored verdict."""
        id = name_or_none(id) or ""
        meant = closing.attempt or self._latest_attempt(id)
        found = (a for a in self._attempts.get(id, ()) if a.piece.record.attempt == meant)
        if not (attempt := next(found, None)):
            return self.ledger.read(search.one, id, meant or None)
        self._pass_by(attempt.post, closer)
        attempt.piece.expect(closing)
        if attempt.piece in self._clerk.unstored:
            return asyncio.shield(self._spawn(self._clerk.store_late(attempt.piece)))
        return asyncio.shield(self._end(attempt.piece))

    async def set_order(self, station: Station, order: Order | None) -> None:
        """The piece under the spark keeps the order under which it began."""
        post = self.posts[station.name]
        if order:
            post.expected(order.expected_grade)
            post.expected(None, order.check_sample)
        await self._clerk.set_order(post, order)

    def claim(self, station: Station, origin: Origin) -> Piece | None:
        """The opened piece that a frame is for, decided when it comes, not when it is graded."""
        for attempt in self._attempts.get(origin.piece or "", ()):
            piece = attempt.piece
            if attempt.post.station is station and not piece.cut and piece.takes(origin):
                return piece
        return None

    def count(
        self, station: Station, claimed: Piece | None, origin: Origin, pixels: Array, result: Result
    ) -> None:
        """Give a graded frame to its piece, and say in the result whether it counted."""
        post, cutter, piece = self.posts[station.name], self.cutters[station.name], claimed
        if not (piece or origin.attempt or origin.opened is not None) and (
            post.order or post.pieces
        ):
            if cutter.is_late(origin):
                piece = next((p for p in post.pieces if p.cut and p.spans(origin)), None)
            else:
                piece = cutter.place(origin, dark=result["reason"] == "no_plasma")
        if piece:
            result["joined"] = piece.add(origin, pixels, result)
            result["piece"], result["attempt"] = piece.record.id, piece.record.attempt
        elif origin.piece:
            result["joined"] = False
        for other in post.pieces:
            # One of its own frames that could not join must stay missing.
            if other is not piece and other.record.id != origin.piece:
                other.pass_by(origin)

    def model_changed(self, station: Station) -> None:
        post = self.posts[station.name]
        post.check_sample.make_due("the model was changed")
        for piece in post.pieces:
            piece.interrupt(retest("model_changed", "the model was changed while it was open"))
            self._end(piece)

    async def keep_watch(self) -> None:
        """Ends silent and abandoned pieces, and catches up on what could not be stored."""
        catching_up, retry_at = None, 0.0
        while True:
            await asyncio.sleep(_TICK_S)
            now = time.monotonic()
            for name, post in self.posts.items():
                self.cutters[name].watch_silence()
                for piece in post.pieces:
                    if not piece.closing and now - piece.heard_at > post.rules.piece_timeout_s:
                        detail = f"no frame and no close for {post.rules.piece_timeout_s:g} s"
                        piece.interrupt(retest("timeout", detail))
                    if piece.interrupted:
                        self._end(piece)
            if now > retry_at and (catching_up is None or catching_up.done()):
                catching_up, retry_at = self._catch_up(), now + _RETRY_S

    async def finish(self, timeout_s: float) -> None:
        """Store the verdicts that are under way. Pieces still open end at the next start."""
        self._catch_up()
        await asyncio.wait(self._tasks, timeout=timeout_s)

    def _latest_attempt(self, id: str) -> int:
        unfinished = (attempt.piece.record.attempt for attempt in self._attempts.get(id, ()))
        return max([self.ledger.last_attempt(id), *unfinished])

    def _open_attempt(self, id: str) -> _Attempt | None:
        return next((a for a in self._attempts.get(id, ()) if not a.piece.closing), None)

    def _pass_by(self, post: Post, origin: Origin) -> None:
        for piece in post.pieces:
            piece.pass_by(origin)

    def _begin(self, post: Post, opening: Opening, opener: Origin | None) -> _Attempt:
        classifier, check = post.station.classifier, post.check
        record = Record(
            id=opening.id,
            attempt=self._latest_attempt(opening.id) + 1,
            mark="SIMULATED" if classifier.name["simulated"] else None,
            expected_grade=opening.expected_grade,
            heat=opening.heat,
            lot=opening.lot,
            station=post.station.name,
            opened_at=datetime.now(UTC),
            model=classifier.name,
            check_sample=opening.check_sample,
            check=check.status,
            last_check=check.last,
            number=self.ledger.next_number(),
        )
        piece = Piece(record, classifier, post.rules, opener)
        attempt = _Attempt(piece, post, self._spawn(self._store_opening(piece)))
        self._attempts.setdefault(record.id, []).append(attempt)
        post.pieces.append(piece)
        return attempt

    def _begin_cut(self, post: Post, name: str | None) -> Piece | None:
        order = post.order
        if (
            not order
            or (name and self._open_attempt(name))
            or len(self._clerk.unstored) > _MOST_UNSTORED
        ):
            return None
        scanned = None if self._open_attempt(order.next_piece or "") else order.next_piece
        made_up = f"{post.station.name}-{datetime.now():%Y%m%d}-{self.ledger.number + 1}"
        try:
            opening = Opening(name or scanned or made_up, check_sample=order.check_sample)
            if order.check_sample:
                opening.expected_grade = post.rules.check_grade
            else:
                opening.expected_grade, opening.heat = order.expected_grade, order.heat
                opening.lot = order.lot
            piece = self._begin(post, opening, None).piece
        except SparkgradeError:
            return None
        post.order = replace(order, next_piece=None, check_sample=False)
        return piece

    async def _store_opening(self, piece: Piece) -> Record:
        try:
            await self.ledger.write(store.store_opening, piece.record)
        except NotStoredError as error:
            if not piece.cut:
                piece.interrupt(retest("not_stored", str(error)))
                self._end(piece)
            raise
        return piece.record

    def _end(self, piece: Piece) -> asyncio.Task[Record]:
        attempt = next(a for a in self._attempts[piece.record.id] if a.piece is piece)
        piece.closing = True
        attempt.verdict = attempt.verdict or self._spawn(self._clerk.conclude(attempt.post, piece))
        return attempt.verdict

    def _forget(self, piece: Piece) -> None:
        attempts = self._attempts.pop(piece.record.id)
        if others := [attempt for attempt in attempts if attempt.piece is not piece]:
            self._attempts[piece.record.id] = others

    def _catch_up(self) -> asyncio.Task[None]:
        return self._spawn(self._clerk.catch_up(self.posts.values()))

    def _spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._collect)
        return task

    def _collect(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        if error and not isinstance(error, SparkgradeError):
            log.error("a piece could not be judged", exc_info=error)
