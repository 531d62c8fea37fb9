"""Cutting a station's stream of frames into pieces, under its standing order."""

import time
from collections.abc import Callable

from sparkgrade.line.piece import Piece
from sparkgrade.pieces.requests import Closing, Origin
from sparkgrade.pieces.rules import Rules

# A frame that is farther behind is from a sender that has started again under its old `run`.
_LATEST = 256


class Cutter:
    """`begin` opens a piece under the frames' name for it, if it may; `end` closes one."""

    def __init__(
        self,
        rules: Rules,
        begin: Callable[[str | None], Piece | None],
        end: Callable[[Piece], object],
    ) -> None:
        self._rules, self._begin, self._end = rules, begin, end
        self._piece: Piece | None = None
        self._last, self._darks = Origin(), 0

    @property
    def piece(self) -> Piece | None:
        """The one under the spark."""
        return None if self._piece is None or self._piece.closing else self._piece

    def is_late(self, origin: Origin) -> bool:
        """Such a frame may fill a hole in a piece, but says nothing of where pieces end."""
        return -_LATEST < self._ahead(origin) <= 0

    def place(self, origin: Origin, dark: bool) -> Piece | None:
        """The piece that the next frame in order belongs to."""
        ahead, last, self._last = self._ahead(origin), self._last, origin
        # Frames that were lost may have held the gap between two bars.
        hidden = ahead > self._rules.gap_frames
        lost = Closing(None, origin.run, (last.seq or 0) + 1, (origin.seq or 0) - 1)
        piece, cut_in_doubt = self.piece, False
        if piece and (hidden or ahead < 0 or (origin.piece, origin.run) != (last.piece, last.run)):
            if hidden:
                piece.expect(lost)
                cut_in_doubt = origin.piece == last.piece
            self._end(piece)
            piece = None
        self._darks = self._darks + 1 if dark else 0
        if piece and self._darks >= self._rules.gap_frames:
            self._end(piece)
        elif not piece and not dark:
            piece = self._piece = self._begin(origin.piece)
            if piece and cut_in_doubt:
                piece.expect(lost)
        return piece

    def watch_silence(self) -> None:
        piece = self.piece
        if piece and time.monotonic() - piece.heard_at > self._rules.gap_s:
            self._end(piece)

    def _ahead(self, origin: Origin) -> int:
        """Of the last frame; 1 where there is no telling."""
        last = self._last
        if origin.seq is None or last.seq is None or origin.run != last.run:
            return 1
        return origin.seq - last.seq
