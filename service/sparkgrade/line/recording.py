"""Live frames on their way into a data set."""

import sys
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple, Self

import filelock
import numpy as np
from tqdm import tqdm

from sparkgrade.arrays import Array
from sparkgrade.errors import DataError
from sparkgrade.spectra.dataset import DataSet
from sparkgrade.spectra.gate import Gate, check_light, check_saturation
from sparkgrade.spectra.instrument import Instrument
from sparkgrade.spectra.levels import Levels
from sparkgrade.spectra.preprocessing import clean

_SAVE_EVERY_S = 10


class Labels(NamedTuple):
    grade: str
    heat: str
    day: str


class Recording:
    """Adds to the file if it is there, and saves every few seconds and at the end."""

    def __init__(
        self,
        path: Path,
        instrument: Instrument,
        labels: Labels,
        simulated: bool,
        wanted: int | None,
    ) -> None:
        self.instrument = instrument
        self._path, self._labels, self._simulated, self._wanted = path, labels, simulated, wanted
        # With no frames to learn from, only what is plainly dark or clipped can be told.
        unknown = (0.0,) * len(instrument.channels)
        self._gate = Gate(unknown, unknown, 0.0, 0.0, line_sharpness=20)
        # The first frame loads the compiled loops, which must not hold up a live one.
        self._inspect(np.zeros(instrument.pixels))
        self._saved: DataSet | None = None
        self._frames: list[Array] = []
        self._seen: set[int] = set()
        self._kinds: Counter[str] = Counter()
        self._save_at = time.monotonic() + _SAVE_EVERY_S
        self._lock = filelock.FileLock(path.with_name(f".{path.name}.lock"), blocking=False)

    def __enter__(self) -> Self:
        try:
            self._lock.acquire()
            self._saved = self._existing() if self._path.exists() else None
        except filelock.Timeout:
            raise DataError(f"another recorder is writing to {self._path}") from None
        self._bar = tqdm(desc=self._labels.grade, total=self._wanted, unit=" good", mininterval=0.5)
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()
        try:
            self._save()
        finally:
            self._lock.release()
        kinds = "".join(f", {count} {kind}" for kind, count in self._kinds.most_common())
        print(f"Added {self._kinds.total()} frames to {self._path}{kinds}", file=sys.stderr)
        if self._kinds["saturated"]:
            print("Training does not use saturated frames; shorten the exposure.", file=sys.stderr)

    @property
    def done(self) -> bool:
        return self._wanted is not None and self._kinds["good"] >= self._wanted

    def add(self, pixels: Array) -> str:
        """Keep the frame, unless it is a repeat. Returns "good", or what is wrong with it."""
        kind, levels = self._inspect(pixels)
        if (key := hash(pixels.tobytes())) not in self._seen:
            self._seen.add(key)
            self._frames.append(pixels.copy())
            self._kinds[kind] += 1
            tops = "/".join(f"{top:.0f}" for top in levels.top[0, :, -1])
            state = f"{self._kinds['saturated']} saturated, {self._kinds['no_plasma']} dark"
            self._bar.set_postfix_str(f"{state}, peaks {tops}", refresh=False)
            self._bar.update(kind == "good")
        if time.monotonic() > self._save_at:
            self._save()
        return kind

    def _inspect(self, pixels: Array) -> tuple[str, Levels]:
        _, levels, unreadable = clean(pixels[None], self.instrument, self._gate.line_sharpness)
        faults = check_saturation(levels, self._gate) | check_light(levels, self._gate) | unreadable
        return faults[0].reason if faults else "good", levels

    def _existing(self) -> DataSet:
        try:
            data = DataSet.read(self._path)
        except DataError as error:
            raise DataError(f"{self._path}: {error}") from None
        if not data.instrument.is_like(self.instrument, within_px=0.5):
            raise DataError(
                f"{self._path} has other wavelengths ({data.instrument}) than these frames "
                f"({self.instrument}); record into a new file, and train on both"
            )
        if data.simulated != self._simulated:
            which = "is simulated, and these frames are not" if data.simulated else "is measured"
            raise DataError(f"{self._path} {which}; keep simulated frames in a file of their own")
        return data

    def _save(self) -> None:
        started = time.monotonic()
        if self._frames:
            counts = np.stack(self._frames)
            with np.errstate(invalid="ignore"):
                if np.array_equal(whole := counts.astype(np.uint16), counts):
                    counts = whole
            grade, heat, day = (np.full(len(counts), label) for label in self._labels)
            new = DataSet(counts, self.instrument, grade, heat, day, self._simulated)
            both = DataSet.join([self._saved, new]) if self._saved else new
            both.save(self._path)
            self._saved, self._frames = both, []
        # A large file takes long to write, and frames wait meanwhile.
        self._save_at = time.monotonic() + max(_SAVE_EVERY_S, 20 * (time.monotonic() - started))
