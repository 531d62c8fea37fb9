"""What the service does with a POST of one frame. `messages.py` is its twin for ZeroMQ."""

from collections.abc import Callable, Hashable, Mapping
from time import perf_counter
from typing import NamedTuple
from urllib.parse import parse_qsl

import msgspec

from sparkgrade import limits
from sparkgrade.errors import MediaTypeError, SparkgradeError
from sparkgrade.line.scheduler import Answer
from sparkgrade.line.station import Station
from sparkgrade.server import bodies, wire
from sparkgrade.server.service import Service

FRAME_PATH = "/v1/classify"

_NO_TAGS = wire.Tags()


class Post(NamedTuple):
    """A request whose head is in order."""

    station: Station
    tags: wire.Tags
    binary: bool


class Posts:
    def __init__(self, service: Service) -> None:
        self._access, self._line, self._metrics = service.access, service.line, service.metrics

    def admit(self, query: bytes, headers: Mapping[str, str], bytes_so_far: int) -> Post:
        """Refuse all that can be refused before the body is whole."""
        self._access.check_request(headers)
        tags = _NO_TAGS
        if query:
            tags = wire.decode_query(dict(parse_qsl(query.decode("latin-1"), True)), wire.Tags)
        station = self._line.station(tags.station)
        binary = (kind := bodies.media_type(headers)) == bodies.BINARY
        if not binary and kind not in bodies.JSON_TYPES:
            raise MediaTypeError(
                f"expected application/json or {bodies.BINARY}; files go to /v1/classify/batch"
            )
        most_bytes = limits.BINARY_FRAME_BYTES if binary else limits.JSON_FRAME_BYTES
        bodies.check_size(headers, bytes_so_far, most_bytes)
        return Post(station, tags, binary)

    def submit(
        self, post: Post, body: bytes, sender: Hashable, reply: Callable[[bytes | Exception], None]
    ) -> None:
        """Either raises, or calls `reply` once."""
        received_at, (station, tags, binary) = perf_counter(), post
        station.note_frame(tags.run, tags.seq)
        if binary:
            frame = wire.binary_frame(body, tags.dtype, station.classifier)
        else:
            frame = wire.json_frame(body, station.classifier)

        def graded(answer: Answer) -> None:
            if isinstance(answer, SparkgradeError):
                return reply(answer)
            echoed = answer if tags.seq is None else {**answer, "run": tags.run, "seq": tags.seq}
            reply(msgspec.json.encode(echoed))
            return self._metrics.count_result(station, "rest", answer)

        self._line.submit(station, frame, tags, sender, received_at, graded)
