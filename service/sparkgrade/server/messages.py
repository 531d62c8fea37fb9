"""What the service does with a ZeroMQ message: grade a frame, or open or close a piece."""

import asyncio
from functools import partial

import msgspec
import zmq

from sparkgrade import limits
from sparkgrade.errors import BusyError, MalformedError, SparkgradeError
from sparkgrade.line.scheduler import Answer
from sparkgrade.line.station import DEFAULT_STATION, Station
from sparkgrade.pieces.record import Record
from sparkgrade.pieces.requests import Closing, Opening, Text
from sparkgrade.server import wire
from sparkgrade.server.service import Service
from sparkgrade.server.zeromq import Message, Router


class _Close(Closing, kw_only=True):
    id: Text


class Messages:
    def __init__(self, socket: zmq.Socket[bytes], service: Service) -> None:
        self._access, self._line, self._metrics = service.access, service.line, service.metrics
        self._calls: set[asyncio.Future[Record]] = set()
        self.router = Router(
            socket,
            self._accept,
            partial(self._metrics.count_error, "zmq"),
            self._metrics.count_undelivered,
        )

    def _accept(self, message: Message) -> None:
        header = message.header
        self._access.check_sender(header.token)
        if header.op:
            return self._control(message)
        pixels, station = message.pixels(), self._line.station(header.station)
        station.note_frame(header.run, header.seq)
        decode = wire.binary_spectrum if header.wavelengths else wire.binary_frame
        frame = decode(pixels, header.dtype, station.classifier)
        reply = partial(self._graded, message, station)
        return self._line.submit(
            station, frame, header, message.envelope[0], message.received_at, reply
        )

    def _graded(self, message: Message, station: Station, answer: Answer) -> None:
        if isinstance(answer, SparkgradeError):
            self.router.refuse(message, answer)
        else:
            self.router.reply(message, answer)
            self._metrics.count_result(station, "zmq", answer)

    def _control(self, message: Message) -> None:
        header, line = message.header, self._line
        if header.seq is None or len(message.parts) > 1:
            raise MalformedError(f"'{header.op}' is a header alone, with a 'seq'")
        line.scheduler.check_accepting()
        if len(self._calls) >= limits.SENDER_QUEUE:
            raise BusyError(f"{limits.SENDER_QUEUE} calls are waiting; send it again")
        if header.run is not None and (
            station := line.stations.get(header.station or DEFAULT_STATION)
        ):
            station.sequence.see(header.run, header.seq)
        if header.op == "open":
            opening = wire.decode_small(message.parts[0], Opening, "the header")
            call = line.desk.open(line.station(header.station), opening, header)
        else:
            closing = wire.decode_small(message.parts[0], _Close, "the header")
            call = line.desk.close(closing.id, closing, header)
        self._calls.add(future := asyncio.ensure_future(call))
        future.add_done_callback(partial(self._called, message))

    def _called(self, message: Message, call: asyncio.Future[Record]) -> None:
        self._calls.discard(call)
        if call.cancelled():
            return
        if error := call.exception():
            self.router.refuse(message, error)
        else:
            self.router.reply(message, msgspec.structs.asdict(call.result()))
