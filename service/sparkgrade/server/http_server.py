"""uvicorn, set up to share a process with the ZeroMQ endpoint."""

import contextlib
import os
import socket
from collections.abc import Iterator
from functools import partial

import uvicorn

from sparkgrade.errors import SetupError
from sparkgrade.server.connection import Connection
from sparkgrade.server.rest import create_app
from sparkgrade.server.service import Service
from sparkgrade.server.settings import Settings


class HttpServer(uvicorn.Server):
    def __init__(self, service: Service, settings: Settings, finish_s: int) -> None:
        config = uvicorn.Config(
            create_app(service),
            http=partial(Connection, service),  # type: ignore[arg-type]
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
