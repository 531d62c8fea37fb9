"""One spectrometer on the line, and the model that grades its frames."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from sparkgrade.arrays import Array
from sparkgrade.errors import UnknownStationError
from sparkgrade.line.sequence import SequenceCounter
from sparkgrade.model.bundle import Bundle
from sparkgrade.model.classifier import Classifier, Frame
from sparkgrade.model.result import Result
from sparkgrade.model.session import Device

DEFAULT_STATION = "default"
FRAME_PERIOD_S = 1 / 30

_TIMED_FRAMES = 5


@dataclass(frozen=True)
class WarmModel:
    """A classifier, and the time that it takes for one frame."""

    classifier: Classifier
    frame_s: float

    @classmethod
    def start(cls, bundle: Bundle, device: Device) -> "WarmModel":
        untimed = cls(Classifier(bundle, device), 0)
        return cls(untimed.classifier, min(untimed.time_a_frame() for _ in range(_TIMED_FRAMES)))

    def time_a_frame(self) -> float:
        # The reference as a frame, so that it takes the path that a good frame takes.
        lines = self.classifier.bundle.reference.lines
        frame, started = Frame((lines - lines.min()) ** 2), time.perf_counter()
        self.classifier.classify_frames([frame])
        return time.perf_counter() - started


class Graded(NamedTuple):
    pixels: Array
    result: Result
    at: float
    """By the monotonic clock."""


@dataclass(eq=False)
class Station:
    name: str
    model: WarmModel
    sequence: SequenceCounter = field(default_factory=SequenceCounter)
    last_frame_at: float = 0.0
    """Unix time; zero before the first frame."""
    latest: Graded | None = None
    graded: int = 0
    taps: list[Callable[[Array], object]] = field(default_factory=list)
    """Each is given the pixels of every live frame."""

    @property
    def classifier(self) -> Classifier:
        return self.model.classifier

    def note_frame(self, run: str | None, seq: int | None) -> None:
        self.last_frame_at = time.time()
        if seq is not None:
            self.sequence.see(run or "", seq)


def find_station(stations: Mapping[str, Station], name: str | None) -> Station:
    """The station of that name. Senders cannot add one: the configuration lists them all."""
    if station := stations.get(DEFAULT_STATION if name is None else name):
        return station
    problem = "name a station" if name is None else f"there is no station {name!r}"
    raise UnknownStationError(f"{problem}; this service has {', '.join(stations)}")
