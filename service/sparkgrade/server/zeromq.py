"""The ZeroMQ endpoint: a ROUTER that gives every message one reply."""

import asyncio
import logging
from functools import partial
from time import perf_counter
from typing import Any

import msgspec
import zmq
import zmq.auth

from sparkgrade import limits
from sparkgrade.errors import (
    InternalError,
    MalformedError,
    SetupError,
    SparkgradeError,
    TooLargeError,
)
from sparkgrade.line.scheduler import Answer
from sparkgrade.line.station import Station
from sparkgrade.server import wire
from sparkgrade.server.service import Service
from sparkgrade.server.settings import Settings

log = logging.getLogger(__name__)

# Past this ZeroMQ drops the connection without a word. Up to it, we can name the limit.
_DISCONNECT_BYTES = 16 * limits.BINARY_FRAME_BYTES
# Messages read before the event loop gets a turn, so that a backlog cannot starve it.
_READ_AT_ONCE = 64
_MOST_PARTS = 8
# Plain integers: pyzmq's enums cost a microsecond each time they are combined.
_EVENTS, _READABLE, _NOW, _MORE = (
    int(zmq.EVENTS),
    int(zmq.POLLIN),
    int(zmq.NOBLOCK),
    int(zmq.SNDMORE),
)


def bind(context: zmq.Context[zmq.Socket[bytes]], settings: Settings) -> zmq.Socket[bytes]:
    socket = context.socket(zmq.ROUTER)
    socket.linger = 500
    socket.router_mandatory = True
    socket.router_handover = True
    socket.maxmsgsize = _DISCONNECT_BYTES
    socket.rcvhwm = _READ_AT_ONCE
    socket.sndhwm = 4 * limits.STATION_QUEUE
    socket.tcp_keepalive, socket.tcp_keepalive_idle = True, 60
    # With a domain set, ZeroMQ refuses its oldest framing, which a web page's POST can pass for.
    socket.zap_domain = b"sparkgrade"
    socket.ipv6 = "[" in settings.zmq
    if settings.curve_key:
        try:
            socket.curve_secretkey = zmq.auth.load_certificate(settings.curve_key)[1] or b""
        except (OSError, ValueError, zmq.ZMQError):
            raise SetupError(
                f"{settings.curve_key} holds no CURVE secret key; expected the .key_secret file "
                "that zmq.auth.create_certificates writes"
            ) from None
        socket.curve_server = True
    try:
        socket.bind(settings.zmq.replace("//localhost:", "//127.0.0.1:"))
    except zmq.ZMQError as error:
        raise SetupError(
            f"cannot listen on {settings.zmq}: {zmq.strerror(error.errno or 0)}; change --zmq"
        ) from None
    return socket


class ZmqEndpoint:
    """Serves a plain socket from the event loop; `zmq.asyncio` would add a future a message."""

    def __init__(self, socket: zmq.Socket[bytes], service: Service) -> None:
        self._socket, self._service = socket, service
        self._loop = asyncio.get_running_loop()
        self._encode = msgspec.json.Encoder().encode
        self._read_due = False
        self._loop.add_reader(socket.fileno(), self._read_if_idle)
        self._read_soon()

    def close(self) -> None:
        self._loop.remove_reader(self._socket.fileno())
        self._socket.close()

    def _read_if_idle(self) -> None:
        if not self._read_due:
            self._read()

    def _read_soon(self) -> None:
        # The descriptor signals only changes, and any call on the socket can swallow the signal.
        if not self._read_due:
            self._read_due = True
            self._loop.call_soon(self._read)

    def _read(self) -> None:
        self._read_due = False
        socket = self._socket
        for _ in range(_READ_AT_ONCE):
            if socket.closed or not socket.get(_EVENTS) & _READABLE:  # type: ignore[operator]
                return
            received_at = perf_counter()
            parts: list[bytes] = []
            more = True
            while more:
                part = socket.recv(_NOW, copy=False)
                more = part.more
                if len(parts) <= _MOST_PARTS:
                    parts.append(part.bytes)
            self._receive(parts, received_at)
        self._read_soon()

    def _receive(self, parts: list[bytes], received_at: float) -> None:
        # A REQ socket puts an empty part ahead of its message, and a request id ahead of that
        # if it correlates replies. It expects both back.
        start = 2 if not parts[1] else 3 if len(parts[1]) == 4 and parts[2:3] == [b""] else 1
        envelope, message = parts[:start], parts[start:]
        header = None
        try:
            header = wire.decode_small(message[0] if message else b"", wire.Header, "the header")
            self._accept(envelope, header, message, received_at)
        except SparkgradeError as error:
            self._reply(envelope, header or _what_is_legible(message), None, error)
        except Exception:
            log.exception("reading a message failed")
            failure = InternalError(
                "the message could not be read; the service's log has the cause"
            )
            self._reply(envelope, header or _what_is_legible(message), None, failure)

    def _accept(
        self, envelope: list[bytes], header: wire.Header, message: list[bytes], received_at: float
    ) -> None:
        service = self._service
        service.access.check_sender(header.token)
        if header.run is None or header.seq is None:
            raise MalformedError("the header needs 'run' (text) and 'seq' (a whole number)")
        if len(message) > 2:
            raise TooLargeError("the limit is 2 parts: the header, then all channels in one part")
        if len(message) < 2:
            raise MalformedError("expected 2 parts, the header and the pixels; got only a header")
        station = service.station(header.station)
        station.note_frame(header.run, header.seq)
        decode = wire.binary_spectrum if header.wavelengths else wire.binary_frame
        frame = decode(message[1], header.dtype, station.classifier)
        reply = partial(self._reply, envelope, header, station)
        service.scheduler.submit(station, frame, envelope[0], received_at, reply)

    def _reply(
        self, envelope: list[bytes], header: wire.Tags, station: Station | None, answer: Answer
    ) -> None:
        if self._socket.closed:
            return
        body: Any = answer.body() if isinstance(answer, SparkgradeError) else answer
        body["run"], body["seq"] = header.run, header.seq
        metrics = self._service.metrics
        try:
            for part in envelope:
                self._socket.send(part, _NOW | _MORE)
            self._socket.send(self._encode(body), _NOW)
        except zmq.ZMQError:
            # The sender has left, or reads nothing. It still holds the frame, and sends it again.
            metrics.undelivered.inc()
        self._read_soon()
        if isinstance(answer, SparkgradeError):
            metrics.count_error("zmq", answer)
        elif station:
            metrics.count_result(station, "zmq", answer)


class _Address(msgspec.Struct):
    run: Any = None
    seq: Any = None


def _what_is_legible(message: list[bytes]) -> wire.Tags:
    """`run` and `seq` of a header that failed otherwise, so that the error finds its frame."""
    try:
        found = msgspec.json.decode(message[0][: 16 * limits.HEADER_BYTES], type=_Address)
    except (IndexError, ValueError, RecursionError):
        return wire.Tags()
    run_fits = isinstance(found.run, str) and len(found.run) <= limits.TEXT_CHARACTERS
    return wire.Tags(
        run=found.run if run_fits else None, seq=found.seq if type(found.seq) is int else None
    )
