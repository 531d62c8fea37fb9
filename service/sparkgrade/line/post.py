"""One station's part in judging pieces: its rules, standing order and check sample."""

import time
from collections import Counter

from sparkgrade.errors import ConflictError, UnknownGradeError
from sparkgrade.line.piece import Piece
from sparkgrade.line.station import Station
from sparkgrade.pieces.checks import CheckSample, CheckState
from sparkgrade.pieces.record import Outcome, Record
from sparkgrade.pieces.rules import Rules
from sparkgrade.records.store import StationState

_NAMED_GRADES = 20


class Post:
    def __init__(self, station: Station, rules: Rules, stored: StationState) -> None:
        self.station, self.rules, self.stored = station, rules, stored
        self.order = stored.order
        self.check_sample = CheckSample(rules, stored.check)
        self.pieces: list[Piece] = []
        """Those that have not been judged."""
        self.verdicts: Counter[str] = Counter()
        self.last_verdict: Record | None = None
        self.last_verdict_at = 0.0
        self.expected(rules.check_grade)

    @property
    def check(self) -> CheckState:
        return self.check_sample.state(self.station.classifier.name["version"])

    @property
    def state(self) -> StationState:
        return StationState(self.order, self.check)

    def expected(self, grade: str | None, check_sample: bool = False) -> str | None:
        """The grade that a piece must be. Raises where this station cannot look for it."""
        check_grade = self.rules.check_grade
        reported = self.station.classifier.bundle.sheet.reported
        if grade:
            self._check_known(grade)
        if not check_sample:
            return grade
        if not check_grade:
            raise ConflictError(f"station {self.station.name} has no check sample; set check_grade")
        if grade and reported(grade) != reported(check_grade):
            raise ConflictError(f"this station's check sample is {check_grade}, not {grade}")
        return check_grade

    def _check_known(self, name: str) -> None:
        classifier = self.station.classifier
        grades = classifier.grades
        if classifier.bundle.sheet.reported(name) not in grades:
            more = f" and {len(grades) - _NAMED_GRADES} more" * (len(grades) > _NAMED_GRADES)
            raise UnknownGradeError(
                f"model {classifier.name['name']} does not know the grade {name!r}; it knows "
                f"{', '.join(grades[:_NAMED_GRADES])}{more}"
            )

    def obstacle(self, opened: Record | None = None) -> Outcome | None:
        """What keeps this station from a verdict, now or on a piece that it opened earlier."""
        if self.station.classifier.name["simulated"] and not self.rules.allow_simulated:
            detail = "the model knows only simulated spectra; train one, or set allow_simulated"
            return Outcome("not_ready", "simulated_model", detail)
        if opened and opened.check_sample:
            return None
        check = self.check
        if check.status not in ("in_force", "not_required"):
            detail = f"measure the check sample ({self.rules.check_grade}): {check.detail}"
            return Outcome("not_ready", f"check_{check.status}", detail)
        if opened and opened.check != check.status:
            return Outcome("not_ready", "check_due", "it was opened before the check sample passed")
        return None

    def announce(self, record: Record) -> None:
        self.verdicts[record.verdict or ""] += 1
        self.last_verdict, self.last_verdict_at = record, time.monotonic()
