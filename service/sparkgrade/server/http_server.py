"""uvicorn, set up to share a process with the ZeroMQ endpoint."""

import asyncio
import contextlib
import os
import socket
from collections.abc import Iterator

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from sparkgrade import limits
from sparkgrade.errors import SetupError
from sparkgrade.server.guard import FRAME_PATH
from sparkgrade.server.settings import Settings


class _OnePacket:
    """Holds a response's head for its body. Sent apart, each would wake the client."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._head = transport, b""
        self.close, self.is_closing = transport.close, transport.is_closing

    def write(self, data: bytes) -> None:
        if not self._head and data.startswith(b"HTTP/1.1 200"):
            self._head = data
        else:
            self._transport.write(self._head + data)


class _Protocol(HttpToolsProtocol):
    """The fast parser takes headers without end, and that before any token is checked."""

    _head_bytes: int | None = 0

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()
        if self.scope.get("path") == FRAME_PATH:
            self.cycle.transport = _OnePacket(self.transport)  # type: ignore[assignment]

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        super().on_message_complete()

    def data_received(self, data: bytes) -> None:
        if self._head_bytes is not None:
            self._head_bytes += len(data)
        super().data_received(data)
        if (self._head_bytes or 0) > limits.HTTP_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The headers pass the limit of {limits.HTTP_HEAD_BYTES} bytes.")


class HttpServer(uvicorn.Server):
    def __init__(self, app: ASGIApp, settings: Settings, finish_s: int) -> None:
        config = uvicorn.Config(
            app,
            http=_Protocol,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=finish_s,
            ssl_certfile=settings.tls_cert,
            ssl_keyfile=settings.tls_key,
        )
        try:
            config.load()
        except OSError as error:
            raise SetupError(f"tls_cert and tls_key are not a PEM pair: {error}") from None
        super().__init__(config)

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        # uvicorn would raise the signal again when HTTP is done, and cut ZeroMQ's replies short.
        yield

    def url(self, listener: socket.socket) -> str:
        host, port = listener.getsockname()[:2]
        scheme = "https" if self.config.ssl else "http"
        return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"


def listen(settings: Settings) -> socket.socket:
    host = settings.host.strip("[]")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, settings.port), family=family, backlog=1024)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise SetupError(
            f"cannot listen on {host}:{settings.port}: {cause}; change --host or --port"
        ) from None
