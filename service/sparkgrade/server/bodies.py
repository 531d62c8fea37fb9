"""Reading HTTP bodies within their limits."""

import asyncio
from collections.abc import AsyncGenerator, Mapping
from typing import TypeVar

from starlette.requests import Request

from sparkgrade import limits
from sparkgrade.errors import MalformedError, MediaTypeError, TooLargeError
from sparkgrade.server import wire

T = TypeVar("T")

BINARY = "application/octet-stream"
JSON_TYPES = ("application/json", "application/x-www-form-urlencoded", "text/plain", "")
"""With what curl, fetch and scripts put on JSON when nobody tells them otherwise."""


def media_type(headers: Mapping[str, str]) -> str:
    if headers.get("content-encoding", "identity") != "identity":
        raise MediaTypeError("expected a body without Content-Encoding; send it uncompressed")
    return headers.get("content-type", "").partition(";")[0].strip().lower()


def declared_bytes(headers: Mapping[str, str]) -> int:
    return int(headers.get("content-length", 0))


def check_size(headers: Mapping[str, str], bytes_so_far: int, most_bytes: int) -> None:
    if max(declared_bytes(headers), bytes_so_far) > most_bytes:
        raise TooLargeError(f"the body is larger than the limit of {most_bytes} bytes")


def stalled() -> MalformedError:
    return MalformedError(f"the body stood still for {limits.STALL_S:g} s")


async def chunks(request: Request, most_bytes: int) -> AsyncGenerator[bytes]:
    size, more = 0, True
    check_size(request.headers, size, most_bytes)
    while more:
        try:
            async with asyncio.timeout(limits.STALL_S):
                message = await request.receive()
        except TimeoutError:
            raise stalled() from None
        if message["type"] == "http.disconnect":
            raise MalformedError("the sender left in mid-body")
        size, more = size + len(message["body"]), message["more_body"]
        check_size(request.headers, size, most_bytes)
        yield message["body"]


async def read_call(request: Request, kind: type[T]) -> T:
    """The JSON body of a control call. An empty one has no fields."""
    body = b"".join([chunk async for chunk in chunks(request, limits.HEADER_BYTES)])
    return wire.decode_small(body or b"{}", kind, "the body")
