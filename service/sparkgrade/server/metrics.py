"""What Prometheus sees. Every label comes from the configuration or a model, never a sender."""

from collections.abc import Iterator, Mapping
from functools import cache

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from sparkgrade.errors import SparkgradeError
from sparkgrade.line.scheduler import Scheduler
from sparkgrade.line.station import Station
from sparkgrade.model.result import Result

_BUCKETS_MS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.5, 2, 3, 5, 10, 20, 33, 100,
               300, 1000)  # fmt: skip
_STAGES = ("queue", "preprocess", "inference", "total")
BULK = "batch"


class Metrics:
    def __init__(self, stations: Mapping[str, Station], scheduler: Scheduler) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._stations, self._scheduler = stations, scheduler
        self._registry = registry = CollectorRegistry()
        self._shift_px: dict[str, list[float]] = {}

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(f"sparkgrade_{name}", text, labels, registry=registry)

        frames = counter("frames", "Frames answered", "station", "transport", "status", "grade")
        self._frames = cache(frames.labels)
        self._rejected = counter("rejected", "Frames that the gate rejected", "station", "reason")
        self._errors = cache(counter("errors", "Errors answered", "transport", "code").labels)
        self.undelivered = counter("undelivered", "ZeroMQ replies that no sender was there to take")
        latency = Histogram(
            "sparkgrade_latency_seconds",
            "Time that live frames spent in each stage",
            ["station", "stage"],
            buckets=[round(ms / 1e3, 5) for ms in _BUCKETS_MS],
            registry=registry,
        )
        self._stages = {name: [latency.labels(name, s) for s in _STAGES] for name in stations}
        ProcessCollector(registry=registry)
        registry.register(self)

    def count_result(self, station: Station, transport: str, result: Result) -> None:
        self._frames(station.name, transport, result["status"], result["grade"] or "").inc()
        # An upload says nothing of how the line and its spectrometer are doing now.
        if transport == BULK:
            return
        if result["reason"]:
            self._rejected.labels(station.name, result["reason"]).inc()
        if result["shift_px"] and result["status"] != "unknown":
            self._shift_px[station.name] = result["shift_px"]
        latency_ms = result["latency_ms"]
        for stage, histogram in zip(_STAGES, self._stages[station.name], strict=True):
            histogram.observe(latency_ms[stage] / 1e3)  # type: ignore[literal-required]

    def count_error(self, transport: str, error: SparkgradeError) -> None:
        self._errors(transport, error.code).inc()

    def exposition(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        """The figures that are read from the stations at each scrape."""
        by_station = (
            (CounterMetricFamily, "gaps", "Frames passed over in seq", lambda s: s.sequence.gaps),
            (
                CounterMetricFamily,
                "late",
                "Frames that came out of order",
                lambda s: s.sequence.late,
            ),
            (CounterMetricFamily, "repeats", "Frames sent again", lambda s: s.sequence.repeats),
            (GaugeMetricFamily, "queue_frames", "Live frames waiting", self._scheduler.waiting),
            (
                GaugeMetricFamily,
                "last_frame_timestamp_seconds",
                "When the last live frame came; 0 before the first",
                lambda s: s.last_frame_at,
            ),
        )
        for kind, name, text, read in by_station:
            family = kind(f"sparkgrade_{name}", text, labels=["station"])
            for station in self._stations.values():
                family.add_metric([station.name], read(station))
            yield family
        shift = GaugeMetricFamily(
            "sparkgrade_shift_px", "Drift in the last live frame", labels=["station", "channel"]
        )
        model = GaugeMetricFamily(
            "sparkgrade_model_info",
            "The model that a station serves",
            labels=["station", "name", "version", "simulated", "device"],
        )
        for name, station in self._stations.items():
            for channel, shift_px in enumerate(self._shift_px.get(name, ()), 1):
                shift.add_metric([name, str(channel)], shift_px)
            served = station.classifier.name
            labels = [served["name"], served["version"], str(served["simulated"]).lower()]
            model.add_metric([name, *labels, station.classifier.device], 1)
        yield from (shift, model)
