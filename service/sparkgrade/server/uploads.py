"""A batch request as a stream of frames, read without holding up the live ones."""

import asyncio
import contextlib
import subprocess
import sys
import tempfile
from collections.abc import AsyncGenerator, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from starlette.requests import Request

from sparkgrade import errors, limits
from sparkgrade.model.classifier import Classifier, Frame
from sparkgrade.server import bodies, json_batch, unpack, wire

# Unpacking this much takes a few milliseconds, and starting a process takes a hundred or more.
_SMALL_JSON_BYTES, _SMALL_FILE_BYTES = 2 * 2**20, 2**19


class Item(NamedTuple):
    frame: Frame
    origin: dict[str, str | None]
    """The `file` and `column` that it came from, where it came from a file."""


def items(request: Request, dtype: wire.Dtype, classifier: Classifier) -> AsyncGenerator[Item]:
    if bodies.media_type(request.headers) == bodies.BINARY:
        return _binary(request, dtype, classifier)
    return _unpacked(request, classifier)


async def _binary(
    request: Request, dtype: wire.Dtype, classifier: Classifier
) -> AsyncGenerator[Item]:
    """Frames as their bytes arrive, so that the upload is never in memory whole."""
    size, declared = wire.frame_bytes(dtype, classifier), bodies.declared_bytes(request.headers)
    if declared // size > limits.BATCH_FRAMES:
        raise json_batch.too_many_frames()
    if declared % size and declared <= limits.BATCH_BYTES:
        raise wire.wrong_size(declared, dtype, classifier)
    pending, frames = bytearray(), 0
    async for chunk in bodies.chunks(request, limits.BATCH_BYTES):
        pending += chunk
        while len(pending) >= size:
            frames += 1
            if frames > limits.BATCH_FRAMES:
                raise json_batch.too_many_frames()
            yield Item(wire.binary_frame(pending[:size], dtype, classifier), {})
            del pending[:size]
    if pending:
        raise wire.wrong_size(frames * size + len(pending), dtype, classifier)


async def _unpacked(request: Request, classifier: Classifier) -> AsyncGenerator[Item]:
    try:
        with tempfile.TemporaryDirectory(
            prefix="sparkgrade-", ignore_cleanup_errors=True
        ) as folder:
            upload, small = await _spool(request, Path(folder, "body"))
            with (
                contextlib.nullcontext(unpack.records(upload))
                if small
                else _worker(upload) as records
            ):
                number = 0
                while True:
                    for record in await asyncio.to_thread(_next_few, records):
                        if isinstance(record, unpack.End):
                            if record.error:
                                raise getattr(errors, record.error)(record.message)
                            return
                        yield _item(record, number, classifier)
                        number += 1
                        # Parsing takes longer than grading, so live frames get a turn after each.
                        await asyncio.sleep(0)
    except OSError as error:
        raise errors.InternalError(f"the upload could not be unpacked: {error}") from None


async def _spool(request: Request, path: Path) -> tuple[unpack.Upload, bool]:
    """Write the body to `path`, and say whether it is small enough to unpack in this process."""
    kind, start, size, packed = bodies.media_type(request.headers), b"", 0, False
    most_bytes = limits.BATCH_BYTES if kind in bodies.JSON_TYPES else limits.UPLOADED_FILE_BYTES
    with path.open("wb") as file:
        async for chunk in bodies.chunks(request, most_bytes):
            start, size = start + chunk[: 100 - len(start)], size + len(chunk)
            # A workbook can be small and still hold a great deal.
            packed = packed or (size <= _SMALL_FILE_BYTES and b"PK\x03\x04" in chunk)
            await asyncio.to_thread(file.write, chunk)
    looks_like_json = start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")
    is_json = kind == "application/json" or (kind in bodies.JSON_TYPES and looks_like_json)
    content_type = request.headers.get("content-type", "")[: limits.TEXT_CHARACTERS]
    query = {key: value[: limits.TEXT_CHARACTERS] for key, value in request.query_params.items()}
    small = size <= _SMALL_JSON_BYTES if is_json else size <= _SMALL_FILE_BYTES and not packed
    return unpack.Upload(str(path), content_type, is_json, query), small


def _item(
    record: unpack.JsonText | unpack.FileSpectrum, number: int, classifier: Classifier
) -> Item:
    if isinstance(record, unpack.FileSpectrum):
        counts, nm = np.frombuffer(record.counts, np.float32), np.frombuffer(record.wavelength_nm)
        return Item(classifier.frame(counts, nm), {"file": record.file, "column": record.column})
    try:
        return Item(wire.json_frame(record.text, classifier), {})
    except errors.SparkgradeError as error:
        raise type(error)(f"frames[{number}]: {error}") from None


def _next_few(records: Iterator[unpack.Record]) -> list[unpack.Record]:
    few = [next(records)]
    while len(few) < 16 and not isinstance(few[-1], unpack.End):
        few.append(next(records))
    return few


@contextlib.contextmanager
def _worker(upload: unpack.Upload) -> Iterator[Iterator[unpack.Record]]:
    """A plain pipe, since the event loop that ZeroMQ needs on Windows cannot run processes."""
    command = [sys.executable, "-P", "-m", unpack.__name__, msgspec.json.encode(upload).decode()]
    decode = msgspec.msgpack.Decoder(unpack.Record).decode

    def read(process: "subprocess.Popen[bytes]") -> Iterator[unpack.Record]:
        assert process.stdout
        while len(length := process.stdout.read(unpack.LENGTH.size)) == unpack.LENGTH.size:
            yield decode(process.stdout.read(*unpack.LENGTH.unpack(length)))
        raise BrokenPipeError("its process ended too soon")

    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            yield read(process)
        finally:
            process.kill()
