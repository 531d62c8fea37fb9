"""One HTTP connection: uvicorn's protocol, with a short way for live frames.

As an ASGI call, a frame would cost a task, a timer and two more turns of the event loop: half as
much overhead again. uvicorn still parses it and keeps the connection's requests in order.
"""

import asyncio
from functools import partial
from typing import Any

from starlette.responses import Response
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

from sparkgrade import limits
from sparkgrade.errors import BusyError
from sparkgrade.server import bodies
from sparkgrade.server.guard import error_response, headers_of
from sparkgrade.server.posts import FRAME_PATH, Posts
from sparkgrade.server.service import Service

_GRADED = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b"


class Connection(HttpToolsProtocol):
    def __init__(self, service: Service, **from_uvicorn: Any) -> None:
        super().__init__(**from_uvicorn)
        self._metrics, self._posts = service.metrics, Posts(service)
        self._head_bytes: int | None = 0
        self._incoming: RequestResponseCycle | None = None
        """The POST of a frame whose turn it is, until its body is whole."""
        self._stall: asyncio.TimerHandle | None = None

    def data_received(self, data: bytes) -> None:
        if self._head_bytes is not None:
            self._head_bytes += len(data)
        super().data_received(data)
        # The parser takes headers without end, and that before any token is checked.
        if (self._head_bytes or 0) > limits.HTTP_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The headers pass the limit of {limits.HTTP_HEAD_BYTES} bytes.")
        self._take_frame()

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        super().on_message_complete()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._take_frame()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        super().connection_lost(exc)

    def shutdown(self) -> None:
        super().shutdown()
        self._give_up(BusyError("the service is stopping; send it again"))

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        if cycle.scope["path"] == FRAME_PATH and cycle.scope["method"] == "POST":
            self._incoming = cycle
        else:
            super()._start_asgi_task(cycle, app)

    def _take_frame(self) -> None:
        if not (cycle := self._stop_waiting()):
            return
        try:
            scope, body = cycle.scope, cycle.body
            post = self._posts.admit(scope["query_string"], headers_of(scope), len(body))
            if cycle.more_body:
                self._wait_for_more(cycle)
            else:
                self._posts.submit(post, bytes(body), self, partial(self._answer, cycle))
        except Exception as error:
            self._answer(cycle, error)

    def _wait_for_more(self, cycle: RequestResponseCycle) -> None:
        if cycle.waiting_for_100_continue:
            cycle.waiting_for_100_continue = False
            self.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        self.flow.resume_reading()
        self._incoming = cycle
        self._stall = self.loop.call_later(limits.STALL_S, self._give_up, bodies.stalled())

    def _stop_waiting(self) -> RequestResponseCycle | None:
        if self._stall:
            self._stall.cancel()
        cycle, self._incoming, self._stall = self._incoming, None, None
        return cycle

    def _give_up(self, error: Exception) -> None:
        if cycle := self._stop_waiting():
            self._answer(cycle, error)

    def _answer(self, cycle: RequestResponseCycle, answer: bytes | Exception) -> None:
        if isinstance(answer, Exception):
            response = error_response(answer, self._metrics)
        elif not cycle.keep_alive or self.flow.write_paused:
            response = Response(answer, media_type="application/json")
        else:
            cycle.response_started = cycle.response_complete = True
            if not self.transport.is_closing():
                self.transport.write(_GRADED % (len(answer), answer))
            return self.on_response_complete()
        return super()._start_asgi_task(cycle, response)  # type: ignore[arg-type]
