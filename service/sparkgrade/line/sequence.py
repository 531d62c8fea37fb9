"""Counting the frames that a sender skipped or sent twice, in bounded memory."""

from dataclasses import dataclass

# A frame that comes later than this many others is counted as a repeat.
_WINDOW = 4096
_WINDOW_BITS = (1 << _WINDOW) - 1
_RUNS = 64


@dataclass(slots=True)
class _Run:
    highest: int
    seen: int = 1
    """Bit n is set when `highest - n` has come."""


class SequenceCounter:
    """Follows `seq` in the latest runs of one station."""

    def __init__(self) -> None:
        self.gaps = 0
        """Frames that were passed over."""
        self.late = 0
        """Frames that came after a later one."""
        self.repeats = 0
        self._runs: dict[str, _Run] = {}

    def see(self, run: str, seq: int) -> None:
        known = self._runs.pop(run, None)
        self._runs[run] = known or _Run(seq)
        if known is None:
            # The service may have started in mid-run, so nothing before this frame is a gap.
            if len(self._runs) > _RUNS:
                del self._runs[next(iter(self._runs))]
        elif (ahead := seq - known.highest) > 0:
            self.gaps += ahead - 1
            known.highest = seq
            known.seen = (known.seen << min(ahead, _WINDOW) | 1) & _WINDOW_BITS
        elif -ahead >= _WINDOW or known.seen >> -ahead & 1:
            self.repeats += 1
        else:
            self.late += 1
            known.seen |= 1 << -ahead
