"""The least that a client can do, so that on two cores the time measured is the server's."""

import json
import select
import socket
import time
from collections.abc import Callable, Sequence
from itertools import count, cycle
from typing import Any, Protocol

import zmq

Trip = tuple[float, bytes]
"""A round trip in ms, and its reply."""


class Sender(Protocol):
    def send(self) -> None: ...

    def receive(self) -> bytes: ...

    def close(self) -> None: ...


class Http:
    def __init__(self, port: int, path: str, kind: str, bodies: Sequence[bytes]) -> None:
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {kind}\r\n".encode()
        self._requests = cycle([head + b"Content-Length: %d\r\n\r\n" % len(b) + b for b in bodies])
        self._port = port
        self._connect()

    def _connect(self) -> None:
        self.socket = socket.create_connection(("127.0.0.1", self._port), timeout=30)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket.settimeout(None)

    def send(self) -> None:
        self.socket.sendall(next(self._requests))

    def receive(self) -> bytes:
        response = b""
        while not (response.endswith(b"}") and response.count(b"{") == response.count(b"}")):
            if not (more := self.socket.recv(65536)):
                raise ConnectionError(response)
            if not (response := response + more).startswith(b"HTTP/1.1 200"):
                raise ConnectionError(response)
        return response

    def close(self) -> None:
        self.socket.close()


class ZeroMq:
    def __init__(self, endpoint: str, bodies: Sequence[bytes], station: str = "default") -> None:
        self.socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.DEALER)
        self.socket.set(zmq.LINGER, 0)
        self.socket.connect(endpoint)
        self._bodies, self._seqs = cycle(bodies), count()
        self._header = json.dumps({"run": str(id(self)), "station": station}).encode()[:-1]

    def send(self) -> None:
        self.socket.send(b'%b,"seq":%d}' % (self._header, next(self._seqs)), 2)
        self.socket.send(next(self._bodies))

    def receive(self) -> bytes:
        return self.socket.recv()

    def close(self) -> None:
        self.socket.close()


class Grpc:
    """MLServer's `ModelInfer`, with each frame as one BYTES value."""

    def __init__(self, port: int, bodies: Sequence[bytes]) -> None:
        import grpc

        def field(number: int, content: bytes) -> bytes:
            size, length = len(content), b""
            while size > 127:
                size, length = size >> 7, length + bytes([size & 127 | 128])
            return bytes([number << 3 | 2]) + length + bytes([size]) + content

        tensor = field(1, b"pixels") + field(2, b"BYTES") + field(3, b"\1\1")
        self._requests = cycle(
            [field(1, b"m") + field(5, tensor + field(5, field(8, b))) for b in bodies]
        )
        self._channel = grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)])
        self._call = self._channel.unary_unary("/inference.GRPCInferenceService/ModelInfer")

    def send(self) -> None:
        """The blocking call in `receive` is faster than a future."""

    def receive(self) -> bytes:
        try:
            return bytes(self._call(next(self._requests)))
        except Exception as error:
            raise ConnectionError(error) from None

    def close(self) -> None:
        self._channel.close()


def round_trip(sender: Sender) -> bytes:
    sender.send()
    return sender.receive()


def timed_trip(sender: Sender) -> Trip:
    started, reply = time.perf_counter(), round_trip(sender)
    return 1e3 * (time.perf_counter() - started), reply


def time_ms(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return 1e3 * (time.perf_counter() - started)


def all_at_once(senders: Sequence[Any], seconds: float) -> list[Trip]:
    """Each sends its next frame when the last is answered."""
    end, trips = time.perf_counter() + seconds, list[Trip]()
    if isinstance(senders[0], Grpc):
        from concurrent.futures import ThreadPoolExecutor

        def keep_calling(sender: Sender) -> None:
            while time.perf_counter() < end:
                trips.append(timed_trip(sender))

        with ThreadPoolExecutor(len(senders)) as threads:
            list(threads.map(keep_calling, senders))
        return trips
    poller: Any = zmq.Poller() if isinstance(senders[0], ZeroMq) else select.poll()
    waiting = {}
    for sender in senders:
        key = sender.socket if isinstance(sender, ZeroMq) else sender.socket.fileno()
        poller.register(key, zmq.POLLIN)
        waiting[key] = (sender, time.perf_counter())
        sender.send()
    while waiting:
        for key, _ in poller.poll():
            sender, sent_at = waiting.pop(key)
            if b"probabilities" not in (reply := sender.receive()):
                raise ConnectionError(reply)
            trips.append((1e3 * ((now := time.perf_counter()) - sent_at), reply))
            if now < end:
                waiting[key] = (sender, now)
                sender.send()
    return trips
