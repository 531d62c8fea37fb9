"""Reading HTTP bodies within their limits."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator

from starlette.requests import ClientDisconnect, Request

from sparkgrade import limits
from sparkgrade.errors import (
    MalformedError,
    MediaTypeError,
    TooLargeError,
)

BINARY = "application/octet-stream"
JSON_TYPES = ("application/json", "application/x-www-form-urlencoded", "text/plain", "")
"""With what curl, fetch and scripts put on JSON when nobody tells them otherwise."""


def media_type(request: Request) -> str:
    if request.headers.get("content-encoding", "identity") != "identity":
        raise MediaTypeError("expected a body without Content-Encoding; send it uncompressed")
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def declared_bytes(request: Request) -> int:
    return int(request.headers.get("content-length", 0))


async def chunks(request: Request, most_bytes: int) -> AsyncGenerator[bytes]:
    size, declared = 0, declared_bytes(request)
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
    return b"".join([chunk async for chunk in chunks(request, most_bytes)])
