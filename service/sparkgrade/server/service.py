"""The parts of a running service that both transports share."""

from sparkgrade.line.models import ModelKeeper
from sparkgrade.line.scheduler import Scheduler
from sparkgrade.line.station import Station, find_station
from sparkgrade.server.access import Access
from sparkgrade.server.metrics import Metrics
from sparkgrade.server.settings import Settings


class Service:
    """Building one loads and warms up every station's model."""

    def __init__(self, settings: Settings) -> None:
        self.access = Access(settings)
        self.models = ModelKeeper(settings.models, settings.device, settings.data_dir)
        self.scheduler = Scheduler(self.models.stations.values())
        self.metrics = Metrics(self.models.stations, self.scheduler)

    def station(self, name: str | None) -> Station:
        return find_station(self.models.stations, name)
