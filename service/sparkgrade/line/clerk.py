"""Storing verdicts and stations' states, one at a time. Nothing counts until it is on disk."""

import asyncio
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from sparkgrade.errors import NotStoredError
from sparkgrade.line.ledger import Ledger
from sparkgrade.line.piece import Piece
from sparkgrade.line.post import Post
from sparkgrade.pieces.record import RELEASING, Record
from sparkgrade.pieces.requests import Order
from sparkgrade.records import search, store


class Clerk:
    def __init__(self, ledger: Ledger, on_stored: Callable[[Piece], object]) -> None:
        self._ledger, self._on_stored = ledger, on_stored
        self._turn = asyncio.Lock()
        self.unstored: dict[Piece, tuple[Post, Record]] = {}
        """Verdicts that wait for the disk. None of them releases its piece."""

    async def conclude(self, post: Post, piece: Piece) -> Record:
        await piece.gather()
        async with self._turn:
            record, spectra = piece.judge(post.obstacle(piece.record))
            post.pieces.remove(piece)
            if (check := post.check).status != "in_force":
                record = replace(record, check=check.status)
            post.check_sample.note(record)
            renewed = post.check_sample.renewed_by(record)
            state = replace(post.state, check=renewed) if renewed else post.state
            try:
                stored = await self._ledger.write(store.store_verdict, record, spectra, state)
            except NotStoredError as error:
                if record.verdict in RELEASING:
                    lost = {"verdict": "retest", "reason": "not_stored", "detail": str(error)}
                    record = replace(record, grade=None, caveat=None, **lost)
                self.unstored[piece], post.last_verdict = (post, record), None
                raise NotStoredError(f"piece {record.id!r} has no verdict: {error}") from None
            post.stored = state
            if renewed:
                post.check_sample.renew(renewed)
            return self._announce(post, piece, stored)

    async def store_late(self, piece: Piece) -> Record:
        async with self._turn:
            if piece not in self.unstored:
                return await self._ledger.read(search.one, piece.record.id, piece.record.attempt)
            post, record = self.unstored[piece]
            stored = await self._ledger.write(store.store_verdict, record)
            del self.unstored[piece]
            return self._announce(post, piece, stored)

    async def set_order(self, post: Post, order: Order | None) -> None:
        async with self._turn:
            await self._save(post, replace(post.state, order=order))
            post.order = order

    async def catch_up(self, posts: Iterable[Post]) -> None:
        while self.unstored:
            await self.store_late(next(iter(self.unstored)))
        for post in posts:
            async with self._turn:
                # After a failure even a write that changes nothing shows whether the disk is back.
                if post.state != post.stored or self._ledger.problem:
                    await self._save(post, post.state)

    async def _save(self, post: Post, state: store.StationState) -> None:
        await self._ledger.write(store.store_state, post.station.name, state)
        post.stored = state

    def _announce(self, post: Post, piece: Piece, record: Record) -> Record:
        self._on_stored(piece)
        post.announce(record)
        return record
