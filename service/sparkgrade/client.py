"""The sender for the acquisition PC. Copy this one file there; it needs only numpy and pyzmq.

    with Client("tcp://gpu-box:5555", token="...") as client:
        for frame in spectrometer:
            client.send(frame)
            for result in client.results():
                print(result["seq"], result.get("grade"))
        for result in client.drain():
            print(result["seq"], result.get("grade"))

Every frame that `send` takes comes back exactly once, in order: as a result, or as a dict with an
`error`. A thread does the sending, so the caller never waits for the network.
"""

from __future__ import annotations

import contextlib
import json
import math
import socket
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
import zmq
from numpy.typing import ArrayLike, NDArray

Reply = dict[str, Any]

MAX_FRAME_BYTES = 2**20
MAX_TEXT_CHARACTERS = 256

# Frames on the wire at once. The rest wait here, where an outage cannot lose them.
_WINDOW = 32
_BUSY_PAUSE_S = 0.05
_TICK_MS = 20


class BufferFullError(Exception):
    """The frame was not taken. Collect results, or wait for the service, and send it again."""


class UnansweredError(Exception):
    """The client was closed while frames had no answer."""

    def __init__(self, seqs: list[int]) -> None:
        super().__init__(f"{len(seqs)} frames were not answered; the first is seq {seqs[0]}")
        self.seqs = seqs


@dataclass
class _Frame:
    seq: int
    parts: list[bytes]
    taken_at: float
    sent_at: float | None = None
    """None while it waits for its turn on the wire."""
    opening: _Frame | None = None
    """For a close: the call that opened its piece."""
    reply: Reply | None = None


class Client:
    """Sends frames to `sparkgrade serve`. Any thread may call any method.

    capacity: frames held, from `send` until their result is collected. The default is two minutes
        at 30 a second.
    resend_s: how long to wait for an answer before sending a frame again.
    deadline_s: how long to keep trying, after which the frame's result is the error `deadline`.
    server_key: the service's public CURVE key, where it has one.
    """

    def __init__(
        self,
        endpoint: str = "tcp://127.0.0.1:5555",
        *,
        station: str | None = None,
        token: str | None = None,
        server_key: str | None = None,
        capacity: int = 3600,
        resend_s: float = 1.0,
        deadline_s: float = 100.0,
    ) -> None:
        self.run = uuid.uuid4().hex
        self.resent = 0
        self._endpoint, self._server_key = endpoint, server_key
        self._header = {"run": self.run, **_texts(station=station, token=token)}
        self._capacity, self._resend_s, self._deadline_s = capacity, resend_s, deadline_s
        self._changed = threading.Condition()
        self._next_seq = 0
        self._held: deque[_Frame] = deque()
        self._unanswered: dict[int, _Frame] = {}
        self._opening: tuple[str, _Frame] | None = None
        self._closed = False
        self._heard_at = self._newest_answered_at = self._paused_until = 0.0
        self._patience_s = resend_s
        self._context = zmq.Context()
        try:
            self._socket = self._connect()
        except zmq.ZMQError as error:
            self._context.destroy(linger=0)
            raise ValueError(
                f"cannot use {endpoint!r} ({error.strerror}); expected an endpoint such "
                "as tcp://127.0.0.1:5555" + (" and a key of 40 characters" if server_key else "")
            ) from None
        self._bell, self._ear = socket.socketpair()
        self._bell.setblocking(False)
        self._thread = threading.Thread(target=self._work, name="sparkgrade-client", daemon=True)
        self._thread.start()

    def send(
        self, counts: ArrayLike, wavelength_nm: ArrayLike | None = None, *, piece: str | None = None
    ) -> int:
        """Take a copy of one frame, channels side by side, and return its `seq` at once.

        Give `wavelength_nm` only where the pixels are not those that the model was trained on.
        `piece` names the piece for a station that cuts its own, under a standing order.
        Raises `BufferFullError` or `ValueError` for a frame that it does not take.
        """
        fields, content = _encode(counts, wavelength_nm)
        with self._changed:
            if self._opening and piece is not None:
                raise ValueError(f"piece {self._opening[0]!r} is open, and takes every frame")
            if self._opening:
                fields |= {"piece": self._opening[0], "opened": self._opening[1].seq}
            return self._take({**fields, **_texts(piece=piece)}, content).seq

    def open_piece(
        self,
        piece: str,
        expected_grade: str | None = None,
        *,
        heat: str | None = None,
        lot: str | None = None,
        check_sample: bool = False,
    ) -> int:
        """Frames join this piece until `close_piece`. Its reply comes in order with theirs."""
        fields = _texts(id=piece, expected_grade=expected_grade, heat=heat, lot=lot)
        with self._changed:
            if self._opening:
                raise ValueError(f"piece {self._opening[0]!r} is still open")
            self._opening = (
                piece,
                self._take({"op": "open", **fields, "check_sample": check_sample}),
            )
            return self._opening[1].seq

    def close_piece(self) -> int:
        """The reply, in order with the frames' results, is the piece with its `verdict`."""
        with self._changed:
            if not self._opening:
                raise ValueError("no piece is open")
            piece, opening = self._opening
            span = {"first_seq": opening.seq, "last_seq": self._next_seq - 1}
            closing = self._take({"op": "close", "id": piece, **span})
            closing.opening, self._opening = opening, None
            return closing.seq

    def receive(self, timeout_s: float | None = None) -> Reply | None:
        """The next result in order, or None if it has not come within `timeout_s`.

        With no time-out it waits, and gives None only once the client is closed and empty.
        """
        with self._changed:
            self._changed.wait_for(lambda: self._next_is_in() or self._closed, timeout_s)
            return self._held.popleft().reply if self._next_is_in() else None

    def results(self) -> Iterator[Reply]:
        """The results that are ready now."""
        return iter(lambda: self.receive(0), None)

    def drain(self) -> Iterator[Reply]:
        """The results of all frames sent so far, waiting for each up to its deadline."""
        while self._held:
            reply = self.receive(0.1)
            if reply is not None:
                yield reply

    def close(self, timeout_s: float = 5.0) -> None:
        """Wait up to `timeout_s` for answers, and raise `UnansweredError` if some do not come.

        `results` still gives what is held, with the error `closed` for those frames.
        """
        with self._changed:
            self._changed.wait_for(lambda: not self._unanswered, timeout_s)
            if self._closed:
                return
            self._closed, unanswered = True, list(self._unanswered)
            for frame in list(self._unanswered.values()):
                self._fail(frame, "closed", "the client was closed before an answer came")
            self._changed.notify_all()
            self._ring()
        self._thread.join()
        self._context.destroy(linger=0)
        self._bell.close()
        self._ear.close()
        if unanswered:
            raise UnansweredError(unanswered)

    def __enter__(self) -> Client:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.close()
        else:
            with contextlib.suppress(UnansweredError):
                self.close(0)

    def _take(self, fields: dict[str, Any], *content: bytes) -> _Frame:
        if self._closed:
            raise ValueError("the client is closed")
        if len(self._held) >= self._capacity:
            raise BufferFullError(
                f"{len(self._held)} frames are held: {len(self._unanswered)} wait for the "
                "service, and the others for their results to be collected"
            )
        seq, self._next_seq = self._next_seq, self._next_seq + 1
        header = json.dumps({**self._header, **fields, "seq": seq}, ensure_ascii=False).encode()
        self._unanswered[seq] = frame = _Frame(seq, [header, *content], time.perf_counter())
        self._held.append(frame)
        self._ring()
        return frame

    def _next_is_in(self) -> bool:
        return bool(self._held) and self._held[0].reply is not None

    def _ring(self) -> None:
        with contextlib.suppress(BlockingIOError):  # Full of rings that have yet to be heard.
            self._bell.send(b".")

    def _connect(self) -> zmq.Socket[bytes]:
        dealer = self._context.socket(zmq.DEALER)
        dealer.linger = 0
        dealer.ipv6 = "[" in self._endpoint
        if self._server_key:
            dealer.curve_publickey, dealer.curve_secretkey = zmq.curve_keypair()
            dealer.curve_serverkey = self._server_key.encode()
        dealer.connect(self._endpoint)
        return dealer

    def _work(self) -> None:
        while True:
            poller = zmq.Poller()
            poller.register(self._socket, zmq.POLLIN)
            poller.register(self._ear.fileno(), zmq.POLLIN)
            # With nothing unanswered there is no clock to watch, only the bell.
            ready = dict(poller.poll(_TICK_MS if self._unanswered else None))
            if self._ear.fileno() in ready:
                self._ear.recv(4096)
            with self._changed:
                if self._closed:
                    return
                now = time.perf_counter()
                with contextlib.suppress(zmq.Again):
                    while self._socket in ready:
                        self._take_reply(self._socket.recv(zmq.NOBLOCK), now)
                self._give_up(now)
                self._transmit(now)

    def _take_reply(self, message: bytes, now: float) -> None:
        try:
            reply = json.loads(message)
            frame = self._unanswered.get(reply["seq"]) if reply["run"] == self.run else None
        except (ValueError, KeyError, TypeError):
            return  # Not a sparkgrade service. The frames will meet their deadline.
        self._heard_at, self._patience_s = now, self._resend_s
        if frame is None:
            return
        self._newest_answered_at = max(self._newest_answered_at, frame.sent_at or 0)
        if reply.get("error", {}).get("code") == "busy":
            frame.sent_at, self._paused_until = None, now + _BUSY_PAUSE_S
            self.resent += 1
        else:
            self._settle(frame, reply)

    def _give_up(self, now: float) -> None:
        while self._unanswered:
            frame = next(iter(self._unanswered.values()))
            if now - frame.taken_at < self._deadline_s:
                return
            self._fail(
                frame, "deadline", f"no answer from {self._endpoint} in {self._deadline_s:g} s"
            )

    def _transmit(self, now: float) -> None:
        window = list(islice(self._unanswered.values(), _WINDOW))
        sent = [(f, f.sent_at) for f in window if f.sent_at is not None]
        if sent and now - max(self._heard_at, min(at for _, at in sent)) > self._patience_s:
            # After a pulled cable the connection can look alive for many minutes, so make a new
            # one. Waiting longer each time lets a slow service get an answer through.
            self._socket.close()
            self._socket = self._connect()
            self._patience_s = min(2 * self._patience_s, 4 * self._resend_s)
            lost = [f for f, _ in sent]
        else:
            # While answers keep coming, only a frame that a later one has overtaken is lost.
            lost = [f for f, at in sent if at < min(self._newest_answered_at, now - self._resend_s)]
        for frame in lost:
            frame.sent_at = None
        self.resent += len(lost)
        with contextlib.suppress(zmq.Again):  # The next tick tries again.
            for frame in window:
                if frame.opening and not self._ready_to_close(frame, frame.opening):
                    return
                if frame.sent_at is None and now >= self._paused_until:
                    self._socket.send_multipart(frame.parts, zmq.NOBLOCK)
                    frame.sent_at = now

    def _ready_to_close(self, closing: _Frame, opening: _Frame) -> bool:
        """A close names its attempt, or a piece that failed to open would get an old verdict.

        What follows it waits too, so that the next piece cannot open ahead of it.
        """
        if opening.reply is None:
            return False
        closing.opening = None
        if "error" in opening.reply:
            self._fail(closing, **opening.reply["error"])
            return False
        header = {**json.loads(closing.parts[0]), "attempt": opening.reply["attempt"]}
        closing.parts = [json.dumps(header, ensure_ascii=False).encode()]
        return True

    def _fail(self, frame: _Frame, code: str, message: str) -> None:
        error = {"code": code, "message": message}
        self._settle(frame, {"error": error, "run": self.run, "seq": frame.seq})

    def _settle(self, frame: _Frame, reply: Reply) -> None:
        reply["round_trip_ms"] = round(1e3 * (time.perf_counter() - frame.taken_at), 3)
        frame.reply, frame.parts = reply, []
        del self._unanswered[frame.seq]
        self._changed.notify_all()


def _texts(**fields: str | None) -> dict[str, str]:
    for name, text in fields.items():
        if text is not None and not (isinstance(text, str) and len(text) <= MAX_TEXT_CHARACTERS):
            raise ValueError(f"{name} must be text of at most {MAX_TEXT_CHARACTERS} characters")
    return {name: text for name, text in fields.items() if text is not None}


def _encode(counts: ArrayLike, wavelength_nm: ArrayLike | None) -> tuple[dict[str, Any], bytes]:
    """The header's fields for a frame, and its second part."""
    pixels = np.asarray(counts)
    if pixels.dtype.kind not in "iuf" or not pixels.size:
        raise ValueError(f"a frame must hold real numbers; got {pixels.size} of {pixels.dtype}")
    # Any other type goes as float64, which holds every count exactly.
    name = pixels.dtype.name if pixels.dtype.name in ("uint16", "float32") else "float64"
    fields: dict[str, Any] = {"dtype": name}
    content = pixels.astype(np.dtype(name).newbyteorder("<"), copy=False).tobytes()
    if wavelength_nm is not None:
        axis = np.asarray(wavelength_nm, "<f8")
        if axis.size != pixels.size:
            raise ValueError(f"{axis.size} wavelengths for {pixels.size} pixels")
        fields["wavelengths"], content = True, axis.tobytes() + content
    if len(content) > MAX_FRAME_BYTES:
        raise ValueError(f"the frame has {len(content)} bytes; the limit is {MAX_FRAME_BYTES}")
    return fields, content


@dataclass
class _Channel:
    readings: deque[tuple[float, NDArray[Any]]] = field(default_factory=deque)
    ticks: int = 0
    arrived_at: float = -math.inf
    clock_s: float = 0.0
    offset: float = 0.0
    """Added to a reading's place to put it on the axis that all channels share."""
    punctual: int = 0
    """Readings that bore out `offset`, since it last had to be corrected."""


class ShotAssembler:
    """Joins the channels of a shot, which arrive as callbacks on their own threads, into a frame.

    A shot that lacks a channel is discarded and counted in `incomplete`. Arrival order cannot tell
    which readings belong together, so each needs a `shot` number or its channel's clock `ticks`.
    With `ticks`, the first frames after a start or a pause of 30 s wait for the third shot.

    on_frame: gets each whole frame, in order, on the thread that completed it; `client.send` fits.
    tolerance_s: how far apart the channels' times for one shot may lie. Keep it below half of the
        time between shots.
    tick_s, wrap_ticks: the channels' clocks. The defaults are 10 microseconds and 32 bits.
    """

    _MOST_WAITING = 64
    # How fast a channel's clock may run behind the PC's, and how far before it counts as reset.
    _DRIFT, _RESET_S = 2e-4, 1.0

    def __init__(
        self,
        channels: int,
        on_frame: Callable[[NDArray[Any]], object],
        *,
        tolerance_s: float = 0.012,
        tick_s: float = 1e-5,
        wrap_ticks: int = 2**32,
    ) -> None:
        self.incomplete = 0
        self._channels = [_Channel() for _ in range(channels)]
        self._on_frame, self._tolerance_s = on_frame, tolerance_s
        self._tick_s, self._wrap_ticks = tick_s, wrap_ticks
        self._lock = threading.Lock()

    def add(
        self,
        channel: int,
        pixels: ArrayLike,
        *,
        shot: int | None = None,
        ticks: int | None = None,
        arrived_at: float | None = None,
    ) -> None:
        """Take a copy of one channel's reading. Channels count from 0, in the model's order.

        `shot` is a rising number that the channels of one shot share. `arrived_at` is the
        `time.perf_counter()` of the callback, where `add` is not called from it.
        """
        arrived_at = time.perf_counter() if arrived_at is None else arrived_at
        if (shot is None) == (ticks is None) or not 0 <= channel < len(self._channels):
            raise ValueError(
                f"give a channel below {len(self._channels)}, and either shot or ticks"
            )
        reading, own = np.array(pixels), self._channels[channel]
        with self._lock:
            if ticks is not None:
                self._follow_clock(own, int(ticks), arrived_at)
            own.readings.append((own.clock_s if shot is None else shot, reading))
            self._assemble(0.5 if ticks is None else self._tolerance_s, by_clock=ticks is not None)

    def flush(self) -> None:
        """Discard and count the shots that are still waiting. Call it when acquisition stops."""
        with self._lock:
            self._discard_all()

    def _follow_clock(self, own: _Channel, ticks: int, arrived_at: float) -> None:
        """A callback is never early, so the least delay seen sets the clock against the PC's."""
        elapsed_s = (ticks - own.ticks) % self._wrap_ticks * self._tick_s
        if abs(arrived_at - own.arrived_at - elapsed_s) > self._RESET_S:
            if own.readings:
                self._discard_all()
            own.clock_s, own.offset, own.punctual = 0.0, arrived_at, 0
        else:
            own.clock_s += elapsed_s
            delay_s, slack_s = arrived_at - own.clock_s - own.offset, self._DRIFT * elapsed_s
            own.offset += min(delay_s, slack_s)
            if max(-delay_s, slack_s) > self._tolerance_s / 2:
                own.punctual = 0
            elif delay_s <= self._tolerance_s / 2:
                own.punctual += 1
        own.ticks, own.arrived_at = ticks, arrived_at

    def _assemble(self, tolerance: float, by_clock: bool) -> None:
        # A late first callback can put a clock a whole shot out, so each is confirmed before use.
        trusted = not by_clock or all(c.punctual >= 2 for c in self._channels)
        while True:
            waiting = [len(c.readings) for c in self._channels]
            ready = trusted and min(waiting) > 0
            if not ready and max(waiting) <= self._MOST_WAITING:
                return
            readings = [c.readings.popleft()[1] for c in self._earliest(tolerance)]
            if ready and len(readings) == len(waiting):
                self._on_frame(np.concatenate(readings))
            else:
                self.incomplete += 1

    def _earliest(self, tolerance: float) -> list[_Channel]:
        """The channels whose oldest reading belongs to the oldest shot."""
        places = [(c.readings[0][0] + c.offset, c) for c in self._channels if c.readings]
        first = min(place for place, _ in places)
        return [c for place, c in places if place - first <= tolerance]

    def _discard_all(self) -> None:
        self.incomplete += max(len(c.readings) for c in self._channels)
        for channel in self._channels:
            channel.readings.clear()
