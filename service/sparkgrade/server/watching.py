"""Looking at a live station from outside: its state for the console, its frames for `record`."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator
from typing import Any

import msgspec
import numpy as np
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from sparkgrade import limits
from sparkgrade.arrays import Array
from sparkgrade.errors import BusyError
from sparkgrade.line.line import Line
from sparkgrade.line.station import DEFAULT_STATION, Station
from sparkgrade.pieces.requests import Origin
from sparkgrade.server import wire
from sparkgrade.server.guard import json_response
from sparkgrade.spectra.instrument import Instrument

_DRAWN_POINTS = 1500
_TAP_BYTES, _TAP_EVERY_S = 64 * 2**20, 0.05


class Watching:
    """Browsers ask, and nothing is queued for them, so a slow one costs the line nothing."""

    def __init__(self, line: Line) -> None:
        self._line = line

    def _station(self, request: Request) -> Station:
        name, stations = (
            wire.decode_query(dict(request.query_params), Origin).station,
            self._line.stations,
        )
        return self._line.station(
            name or (None if DEFAULT_STATION in stations else next(iter(stations)))
        )

    async def live(self, request: Request) -> Response:
        station, now = self._station(request), time.monotonic()
        post, latest, ledger = (
            self._line.desk.posts[station.name],
            station.latest,
            self._line.ledger,
        )
        piece = post.pieces[-1] if post.pieces else None
        state = {
            "station": station.name,
            "stations": [*self._line.stations],
            "model": station.classifier.name,
            "grades": station.classifier.grades,
            "frames": station.graded,
            "frame_age_s": latest and now - latest.at,
            "result": latest and latest.result,
            "channels": latest and _drawn(latest.pixels, station.classifier.instrument),
            "order": post.order,
            "piece": piece and piece.record,
            "piece_frames": piece and piece.evidence and piece.evidence.counts.usable,
            "verdict": post.last_verdict,
            "verdict_age_s": post.last_verdict and now - post.last_verdict_at,
            "verdict_number": ledger.verdict_number,
            "check": post.check,
            "check_grade": post.rules.check_grade,
            "not_ready": ledger.problem or ((obstacle := post.obstacle()) and obstacle.detail),
        }
        return json_response(state, 200, {"Cache-Control": "no-store"})

    async def frames(self, request: Request) -> Response:
        """One line of JSON about the instrument, then each frame as float32."""
        station = self._line.station(wire.decode_query(dict(request.query_params), Origin).station)
        if len(station.taps) >= limits.TAPS:
            raise BusyError(f"{limits.TAPS} recorders, the limit, are at this station")
        return StreamingResponse(self._tap(station), media_type="application/octet-stream")

    async def _tap(self, station: Station) -> AsyncIterator[bytes]:
        instrument, rules = station.classifier.instrument, self._line.desk.posts[station.name].rules
        waiting: deque[Array] = deque(maxlen=_TAP_BYTES // (8 * instrument.pixels))
        about = {
            "wavelength_nm": instrument.wavelength_nm.tolist(),
            "channel_pixels": instrument.channel_pixels,
            "simulated": station.classifier.name["simulated"] and rules.allow_simulated,
        }
        station.taps.append(tap := waiting.append)
        try:
            yield msgspec.json.encode(about) + b"\n"
            # A recorder that cannot keep up is cut off, which it reports.
            while self._line.scheduler.accepting and len(waiting) != waiting.maxlen:
                frames = [waiting.popleft() for _ in range(min(len(waiting), 64))]
                with np.errstate(over="ignore"):
                    content = np.array(frames, "<f4").tobytes()
                if content:
                    yield content
                await asyncio.sleep(0 if waiting else _TAP_EVERY_S)
        finally:
            station.taps[:] = [other for other in station.taps if other is not tap]


def _drawn(pixels: Array, instrument: Instrument) -> list[dict[str, Any]]:
    """The highest of every few pixels, so that no line drops out."""
    step = -(-instrument.pixels // _DRAWN_POINTS)
    return [
        {
            "wavelength_nm": instrument.wavelength_nm[channel][::step].round(2).tolist(),
            "counts": np.maximum.reduceat(
                pixels[channel], np.arange(0, channel.stop - channel.start, step)
            ).tolist(),
        }
        for channel in instrument.channels
    ]
