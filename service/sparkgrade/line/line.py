"""The whole line, as both transports see it. Every live frame goes through `submit`."""

import asyncio
import time
from collections.abc import Hashable, Mapping
from pathlib import Path

from sparkgrade.errors import SparkgradeError
from sparkgrade.line.data_folder import DataFolder
from sparkgrade.line.desk import Desk
from sparkgrade.line.ledger import Ledger
from sparkgrade.line.models import ModelKeeper
from sparkgrade.line.scheduler import Answer, Reply, Scheduler
from sparkgrade.line.station import Graded, Station, find_station
from sparkgrade.model.classifier import Frame
from sparkgrade.model.session import Device
from sparkgrade.pieces.requests import Origin
from sparkgrade.pieces.rules import Rules


class Line:
    """Building one loads and warms up every station's model, and opens the records."""

    def __init__(
        self,
        models: Mapping[str, str],
        rules: Mapping[str, Rules],
        device: Device,
        data_dir: Path,
        keep_spectra_days: float,
    ) -> None:
        self.folder = DataFolder(data_dir)
        self.models = ModelKeeper(models, device, self.folder, lambda s: self.desk.model_changed(s))
        self.stations = self.models.stations
        self.scheduler = Scheduler(self.stations.values())
        self.ledger = Ledger(self.folder)
        self.desk: Desk = Desk(self.stations, rules, self.ledger)
        self._keep_spectra_days = keep_spectra_days
        self._chores: list[asyncio.Task[None]] = []

    def start(self) -> None:
        chores = (self.desk.keep_watch(), self.ledger.expire_spectra(self._keep_spectra_days))
        self._chores = [asyncio.create_task(chore) for chore in chores]

    def station(self, name: str | None) -> Station:
        return find_station(self.stations, name)

    def submit(
        self,
        station: Station,
        frame: Frame,
        origin: Origin,
        sender: Hashable,
        received_at: float,
        reply: Reply,
    ) -> None:
        """Grade a frame and give it to its piece, or raise `BusyError`."""
        piece = self.desk.claim(station, origin)

        def answered(answer: Answer) -> None:
            try:
                if not isinstance(answer, SparkgradeError):
                    station.latest = Graded(frame.counts, answer, time.monotonic())
                    station.graded += 1
                    self.desk.count(station, piece, origin, frame.counts, answer)
                    for tap in station.taps if not frame.rejection else ():
                        tap(frame.counts)
            finally:
                if piece:
                    piece.settle()
                reply(answer)

        self.scheduler.submit(station, frame, sender, received_at, answered)
        if piece:
            piece.queued += 1

    async def finish(self, timeout_s: float) -> None:
        """Take nothing new, and see through what was taken."""
        deadline = time.monotonic() + timeout_s
        await self.scheduler.finish(timeout_s)
        for chore in self._chores:
            chore.cancel()
        await self.desk.finish(max(deadline - time.monotonic(), 0.3))
        self.ledger.end_following()

    def close(self) -> None:
        self.ledger.close()
        self.folder.release()
