"""Starting the service, and stopping it without losing a frame."""

import asyncio
import contextlib
import gc
import logging
import os
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import uvicorn
import zmq

from sparkgrade.errors import SetupError
from sparkgrade.server import zeromq
from sparkgrade.server.logs import start_logging
from sparkgrade.server.rest import create_app
from sparkgrade.server.service import Service
from sparkgrade.server.settings import Settings

if sys.platform == "win32":
    # The default loop there cannot watch a ZeroMQ socket.
    from asyncio import SelectorEventLoop as EventLoop
else:
    from uvloop import Loop as EventLoop

log = logging.getLogger(__name__)

# With ZeroMQ's linger and the interpreter's exit, a stop stays within 5 s.
_FINISH_S = 3
_FRAME_PERIOD_S = 1 / 30


@dataclass(frozen=True)
class Running:
    url: str
    endpoint: str
    stop: Callable[[], None]
    """May be called from any thread."""


class _HttpServer(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        # uvicorn would raise the signal again when HTTP is done, and cut ZeroMQ's replies short.
        yield


def serve(settings: Settings, on_ready: Callable[[Running], None] | None = None) -> None:
    """Serve until SIGTERM or Ctrl-C. Nothing is answered before every model is warm."""
    start_logging(settings.log_level)
    with zmq.Context() as context, contextlib.ExitStack() as sockets:
        listener = sockets.enter_context(_listen(settings))
        router = sockets.enter_context(zeromq.bind(context, settings))
        service = Service(settings)
        http = _http_server(service, settings)
        with asyncio.Runner(loop_factory=EventLoop) as runner:
            runner.run(_run(service, http, listener, router, on_ready))


def _listen(settings: Settings) -> socket.socket:
    host = settings.host.strip("[]")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, settings.port), family=family, backlog=1024)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise SetupError(
            f"cannot listen on {host}:{settings.port}: {cause}; change --host or --port"
        ) from None


def _http_server(service: Service, settings: Settings) -> _HttpServer:
    config = uvicorn.Config(
        create_app(service),
        http="httptools",
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=_FINISH_S,
        ssl_certfile=settings.tls_cert,
        ssl_keyfile=settings.tls_key,
    )
    try:
        config.load()
    except OSError as error:
        raise SetupError(f"tls_cert and tls_key are not a PEM pair: {error}") from None
    return _HttpServer(config)


async def _run(
    service: Service,
    http: _HttpServer,
    listener: socket.socket,
    router: zmq.Socket[bytes],
    on_ready: Callable[[Running], None] | None,
) -> None:
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()

    def stop(*_: object) -> None:
        if not loop.is_closed():
            loop.call_soon_threadsafe(stopping.set)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    endpoint = zeromq.ZmqEndpoint(router, service)
    serving = asyncio.create_task(http.serve([listener]))
    serving.add_done_callback(stop)
    # What is loaded stays for good; without this, a full collection would stall a frame.
    gc.freeze()
    host, port = listener.getsockname()[:2]
    url = (
        f"{'https' if http.config.ssl else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"
    )
    running = Running(url, router.get_string(zmq.LAST_ENDPOINT), stop)
    _announce(service, running)
    if on_ready:
        on_ready(running)
    await stopping.wait()
    http.should_exit = True
    await service.scheduler.finish(_FINISH_S - 0.5)
    await serving
    endpoint.close()
    log.info("stopped")


def _announce(service: Service, running: Running) -> None:
    stations = service.models.stations
    served = {n: {**s.classifier.name, "device": s.classifier.device} for n, s in stations.items()}
    log.info("ready", extra={"http": running.url, "zmq": running.endpoint, "stations": served})
    for name, station in stations.items():
        if station.model.frame_s > _FRAME_PERIOD_S:
            frame_ms = round(1e3 * station.model.frame_s)
            log.warning("too slow for 30 frames a second", extra={"station": name, "ms": frame_ms})
