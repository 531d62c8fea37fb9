"""Reading HTTP bodies within their limits, and an upload as a stream of frames."""

import asyncio
import contextlib
import subprocess
import sys
from collections.abc import AsyncGenerator, AsyncIterator

from starlette.requests import ClientDisconnect, Request

from sparkgrade import limits
from sparkgrade.errors import (
    InternalError,
    MalformedError,
    MediaTypeError,
    SparkgradeError,
    TooLargeError,
)
from sparkgrade.model.classifier import Classifier, Frame
from sparkgrade.server import json_batch, wire

# Cutting this much JSON holds the event loop for a few milliseconds.
_INLINE_BYTES = 2 * 2**20
# What curl, fetch and scripts put on JSON when nobody tells them otherwise.
_JSON_TYPES = ("application/json", "application/x-www-form-urlencoded", "text/plain", "")


def is_binary(request: Request) -> bool:
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind != "application/octet-stream" and kind not in _JSON_TYPES:
        raise MediaTypeError("expected Content-Type application/json or application/octet-stream")
    if request.headers.get("content-encoding", "identity") != "identity":
        raise MediaTypeError("expected a body without Content-Encoding; send it uncompressed")
    return kind == "application/octet-stream"


def _declared_bytes(request: Request) -> int:
    return int(request.headers.get("content-length", 0))


async def _chunks(request: Request, most_bytes: int) -> AsyncGenerator[bytes]:
    size, declared = 0, _declared_bytes(request)
    async with contextlib.aclosing(request.stream()) as stream:
        while max(size, declared) <= most_bytes:
            try:
                async with asyncio.timeout(limits.STALL_S):
                    chunk = await anext(stream)
            except TimeoutError:
                raise MalformedError(f"the body stood still for {limits.STALL_S:g} s") from None
            except ClientDisconnect:
                raise MalformedError("the sender left in mid-body") from None
            if not chunk:
                return
            size += len(chunk)
            if size <= most_bytes:
                yield chunk
    raise TooLargeError(f"the body is larger than the limit of {most_bytes} bytes")


async def read_body(request: Request, most_bytes: int) -> bytes:
    return b"".join([chunk async for chunk in _chunks(request, most_bytes)])


async def binary_frames(
    request: Request, dtype: wire.Dtype, classifier: Classifier
) -> AsyncGenerator[Frame]:
    """Frames as their bytes arrive, so that an upload is never in memory whole."""
    size, declared = wire.frame_bytes(dtype, classifier), _declared_bytes(request)
    if declared // size > limits.BATCH_FRAMES:
        raise json_batch.too_many_frames()
    if declared % size and declared <= limits.BATCH_BYTES:
        raise wire.wrong_size(declared, dtype, classifier)
    pending, frames = bytearray(), 0
    async for chunk in _chunks(request, limits.BATCH_BYTES):
        pending += chunk
        while len(pending) >= size:
            frames += 1
            if frames > limits.BATCH_FRAMES:
                raise json_batch.too_many_frames()
            yield wire.binary_frame(pending[:size], dtype, classifier)
            del pending[:size]
    if pending:
        raise wire.wrong_size(frames * size + len(pending), dtype, classifier)


async def json_frames(request: Request, classifier: Classifier) -> AsyncGenerator[Frame]:
    number = 0
    async with contextlib.aclosing(_cut(_chunks(request, limits.BATCH_BYTES))) as texts:
        async for text in texts:
            try:
                frame = wire.json_frame(text, classifier)
            except SparkgradeError as error:
                raise type(error)(f"frames[{number}]: {error}") from None
            yield frame
            number += 1
            # Parsing takes longer than grading, so live frames get a turn after each one.
            await asyncio.sleep(0)


async def _cut(chunks: AsyncIterator[bytes]) -> AsyncGenerator[bytes]:
    start = bytearray()
    async for chunk in chunks:
        start += chunk
        if len(start) > _INLINE_BYTES:
            break
    else:
        for text in json_batch.cut(bytes(start)):
            yield text
        return
    # Pipes and threads, since the event loop that ZeroMQ needs on Windows cannot run processes.
    command = [sys.executable, "-P", "-m", json_batch.__name__]
    pipe = subprocess.PIPE
    worker = await asyncio.to_thread(
        subprocess.Popen, command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
    )
    assert worker.stdin
    try:
        await asyncio.to_thread(worker.stdin.write, start)
        async for chunk in chunks:
            await asyncio.to_thread(worker.stdin.write, chunk)
        await asyncio.to_thread(worker.stdin.close)
        while texts := await asyncio.to_thread(_read_frames, worker):
            for text in texts:
                yield text
    except OSError:
        raise InternalError("the process that reads large batches has failed") from None
    finally:
        worker.kill()
        await asyncio.to_thread(_reap, worker)


def _read_frames(worker: "subprocess.Popen[bytes]") -> list[bytes]:
    """The next megabyte or so of frames; none once the worker has said that it is done."""
    assert worker.stdout
    texts: list[bytes] = []
    size = 0
    while size < 2**20 and not worker.stdout.closed:
        record = worker.stdout.read(json_batch.RECORD.size)
        if len(record) < json_batch.RECORD.size:
            raise BrokenPipeError
        kind, length = json_batch.RECORD.unpack(record)
        if kind == json_batch.FRAME:
            texts.append(worker.stdout.read(length))
            size += length
        elif kind == json_batch.END:
            worker.stdout.close()
        else:
            raise json_batch.ERRORS[kind](worker.stdout.read(length).decode())
    return texts


def _reap(worker: "subprocess.Popen[bytes]") -> None:
    with contextlib.suppress(OSError), worker:
        pass
