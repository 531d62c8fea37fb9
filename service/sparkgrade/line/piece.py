"""One open attempt at a piece: which frames are its own, and which it still waits for."""

import asyncio
import contextlib
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime

from msgspec.structs import replace

from sparkgrade import limits
from sparkgrade.arrays import Array
from sparkgrade.model.classifier import Classifier
from sparkgrade.model.result import Result
from sparkgrade.pieces.evidence import Evidence
from sparkgrade.pieces.record import Outcome, Record, retest
from sparkgrade.pieces.requests import Closing, Origin
from sparkgrade.pieces.rules import Rules
from sparkgrade.pieces.why import differences
from sparkgrade.records.store import Comparison
from sparkgrade.spectra.preprocessing import prepare

# Longer than the client's pause before it sends a lost frame again.
_STRAGGLERS_S = 1.5
_QUEUED_S = 30


@dataclass
class _Run:
    order: int
    own: dict[int, bool] = field(default_factory=dict)
    """The `seq` of each frame for this piece, and whether it counted."""
    others: set[int] = field(default_factory=set)
    """Those that came meanwhile for something else, and so are not missing."""
    first: int = limits.SEQ
    last: int = -1

    def reach(self, seq: int) -> None:
        self.first, self.last = min(self.first, seq), max(self.last, seq)

    def missing(self) -> int:
        came = sum(self.first <= seq <= self.last for seq in self.others.union(self.own))
        return max(self.last + 1 - self.first, 0) - came


class Piece:
    def __init__(
        self, record: Record, classifier: Classifier, rules: Rules, opener: Origin | None
    ) -> None:
        """`opener` is the call that opened it; None for a piece that the station cut."""
        self.record, self.cut, self._opener = record, opener is None, opener
        self._classifier = classifier
        self.evidence: Evidence | None = Evidence(classifier, rules)
        """None once the piece has been judged."""
        self.closing = False
        self.queued = 0
        """Its frames that wait to be graded."""
        self.heard_at = time.monotonic()
        self._runs: dict[str, _Run] = {}
        self._interruption: Outcome | None = None
        self._changed = asyncio.Event()

    def takes(self, origin: Origin) -> bool:
        """Whether a frame that names this piece means this attempt, and is in time."""
        if origin.attempt is not None:
            meant = origin.attempt == self.record.attempt
        elif origin.opened is not None:
            opener = self._opener or Origin()
            meant = (origin.run, origin.opened) == (opener.run, opener.seq)
        else:
            meant = self.record.attempt == 1
        return meant and (not self.closing or self.spans(origin))

    def spans(self, origin: Origin) -> bool:
        run = self._runs.get(origin.run or "")
        if not self.evidence or run is None or origin.seq is None:
            return False
        # A close that overtook every frame does not know where the piece began.
        return origin.seq <= run.last and (origin.seq >= run.first or not self.cut)

    def add(self, origin: Origin, pixels: Array, result: Result) -> bool:
        """Whether the frame has counted, now or when it first came."""
        evidence = self.evidence
        if not evidence or result["model"]["version"] != self.record.model["version"]:
            return False
        if evidence.counts.frames + evidence.counts.identical >= limits.PIECE_FRAMES:
            self.interrupt(retest("too_long", f"the limit is {limits.PIECE_FRAMES} frames a piece"))
            return False
        self.heard_at = time.monotonic()
        self._changed.set()
        if origin.seq is None:
            return evidence.add(pixels, result, (-1, evidence.counts.frames))
        run = self._run(origin.run)
        if origin.seq not in run.own:
            run.reach(origin.seq)
            run.own[origin.seq] = evidence.add(pixels, result, (run.order, origin.seq))
        return run.own[origin.seq]

    def pass_by(self, origin: Origin) -> None:
        """Note a message of the station's that was for something else."""
        known = (origin.run or "") in self._runs or len(self._runs) < limits.PIECE_RUNS
        if self.evidence and origin.seq is not None and known:
            run = self._run(origin.run)
            if len(run.others) < limits.PIECE_FRAMES:
                run.others.add(origin.seq)
                self._changed.set()

    def settle(self) -> None:
        """One of the queued frames has been answered."""
        self.queued -= 1
        self._changed.set()

    def expect(self, closing: Closing) -> None:
        """Widen the stretch of frames that have to come."""
        named = closing.run
        if named is None and len(own := [name for name, run in self._runs.items() if run.own]) == 1:
            (named,) = own
        for seq in (closing.first_seq, closing.last_seq):
            if seq is not None and self.evidence:
                self._run(named).reach(seq)

    @property
    def interrupted(self) -> bool:
        return self._interruption is not None

    def interrupt(self, outcome: Outcome) -> None:
        self._interruption = self._interruption or outcome
        self._changed.set()

    async def gather(self) -> None:
        """Wait for frames that are in the queue, and a little for those still on their way."""
        started = time.monotonic()
        while not self._interruption and (self.queued or self._missing()):
            left_s = started + (_QUEUED_S if self.queued else _STRAGGLERS_S) - time.monotonic()
            if left_s <= 0:
                return
            self._changed.clear()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), left_s)
            if not self.queued:
                # Counting what is missing takes a while in a long piece, so not for every frame.
                await asyncio.sleep(0.002)

    def judge(self, obstacle: Outcome | None) -> tuple[Record, Comparison | None]:
        """The closed record. `obstacle` is what keeps the station from giving any verdict."""
        evidence, record, bundle = self.evidence, self.record, self._classifier.bundle
        assert evidence
        expected = record.expected_grade and bundle.sheet.reported(record.expected_grade)
        if expected and expected not in bundle.grades:
            detail = f"model {record.model['name']} does not know {record.expected_grade}"
            obstacle, expected = Outcome("not_ready", "unknown_grade", detail), None
        outcome, nearest, probability, novelty = evidence.weigh(expected)
        if missing := self._missing() + self.queued:
            evidence.counts.missing = min(missing, limits.SEQ)
            outcome = retest("frames_missing", f"{missing} of its frames never came")
        outcome = self._interruption or obstacle or outcome
        compared_with, mean = expected or nearest, evidence.mean_counts()
        spectra, why = None, list[str]()
        if compared_with and mean is not None:
            spectra = Comparison(
                self._classifier.instrument.stitched_nm,
                prepare(mean[None], bundle.manifest.gate, bundle.reference).spectra[0],
                bundle.grade_spectra[bundle.grades.index(compared_with)],
            )
            why = differences(spectra.light, spectra.usual, spectra.wavelength_nm, compared_with)
        self.evidence, self._runs = None, {}
        return replace(
            record,
            verdict=outcome.verdict,
            reason=outcome.reason,
            detail=outcome.detail,
            grade=outcome.grade,
            caveat=outcome.grade and bundle.sheet.caveat(outcome.grade),
            closed_at=datetime.now(UTC),
            counts=evidence.counts,
            probability=probability,
            novelty=novelty,
            compared_with=compared_with,
            why=why,
        ), spectra

    def _run(self, name: str | None) -> _Run:
        return self._runs.setdefault(name or "", _Run(len(self._runs)))

    def _missing(self) -> int:
        return sum(run.missing() for run in self._runs.values())
