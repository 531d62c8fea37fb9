"""The parts of a running service that both transports share."""

from sparkgrade.line.line import Line
from sparkgrade.server.access import Access
from sparkgrade.server.metrics import Metrics
from sparkgrade.server.settings import Settings


class Service:
    def __init__(self, settings: Settings) -> None:
        self.access = Access(settings)
        self.line = Line(
            settings.models,
            settings.rules,
            settings.device,
            settings.data_dir,
            settings.keep_spectra_days,
        )
        self.metrics = Metrics(self.line)
