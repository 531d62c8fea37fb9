"""The record of one attempt at one piece, as it is stored and as both transports send it."""

from datetime import datetime
from typing import Literal, get_args

from msgspec import Struct

from sparkgrade.model.result import ModelName

Verdict = Literal["pass", "fail", "identified", "retest", "not_ready"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
RELEASING: tuple[Verdict, ...] = ("pass", "identified")
CheckStatus = Literal["not_required", "in_force", "due", "overdue", "failed"]


class Counts(Struct):
    """`frames` is `usable` + `rejected` + `skipped`. The next three are among the usable ones."""

    frames: int = 0
    usable: int = 0
    agreeing: int = 0
    """Most like the piece's best grade, and not `unknown`."""
    other_grade: int = 0
    """`ok` as another grade."""
    unknown: int = 0
    rejected: int = 0
    skipped: int = 0
    identical: int = 0
    """Copies of an earlier frame's pixels, which are not counted."""
    missing: int = 0


class Check(Struct, frozen=True):
    """A check sample that passed."""

    number: int
    id: str
    at: datetime


class Record(Struct, frozen=True, kw_only=True):
    id: str
    attempt: int
    verdict: Verdict | None = None
    mark: Literal["SIMULATED"] | None = None
    reason: str | None = None
    detail: str | None = None
    grade: str | None = None
    """Only where the frames leave no doubt."""
    expected_grade: str | None
    caveat: str | None = None
    heat: str | None
    lot: str | None
    station: str
    opened_at: datetime
    closed_at: datetime | None = None
    counts: Counts | None = None
    probability: float | None = None
    novelty: float | None = None
    compared_with: str | None = None
    """The grade that `why` is about: the expected one, or else the nearest."""
    why: list[str] = []
    model: ModelName
    check_sample: bool = False
    check: CheckStatus
    last_check: Check | None = None
    number: int
    """Counts openings."""
    verdict_number: int | None = None
    """Counts verdicts."""
    suspect: bool = False
    """The one field that can change: the check after it failed, or is overdue."""


class Outcome(Struct, frozen=True):
    verdict: Verdict
    reason: str
    detail: str
    grade: str | None = None


def retest(reason: str, detail: str) -> Outcome:
    return Outcome("retest", reason, detail)
