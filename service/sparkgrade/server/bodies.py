"""Reading HTTP bodies within their limits."""

import asyncio
from collections.abc import AsyncGenerator, Mapping

from starlette.types import Receive

from sparkgrade import limits
from sparkgrade.errors import (
    MalformedError,
    MediaTypeError,
    TooLargeError,
)

BINARY = "application/octet-stream"
JSON_TYPES = ("application/json", "application/x-www-form-urlencoded", "text/plain", "")
"""With what curl, fetch and scripts put on JSON when nobody tells them otherwise."""


def media_type(headers: Mapping[str, str]) -> str:
    if headers.get("content-encoding", "identity") != "identity":
        raise MediaTypeError("expected a body without Content-Encoding; send it uncompressed")
    return headers.get("content-type", "").partition(";")[0].strip().lower()


def declared_bytes(headers: Mapping[str, str]) -> int:
    return int(headers.get("content-length", 0))


async def chunks(
    headers: Mapping[str, str], receive: Receive, most_bytes: int
) -> AsyncGenerator[bytes]:
    size, declared = 0, declared_bytes(headers)
    while max(size, declared) <= most_bytes:
        try:
            async with asyncio.timeout(limits.STALL_S):
                message = await receive()
        except TimeoutError:
            raise MalformedError(f"the body stood still for {limits.STALL_S:g} s") from None
        if message["type"] == "http.disconnect":
            raise MalformedError("the sender left in mid-body")
        size += len(message["body"])
        if size <= most_bytes:
            yield message["body"]
            if not message["more_body"]:
                return
    raise TooLargeError(f"the body is larger than the limit of {most_bytes} bytes")


async def read_body(headers: Mapping[str, str], receive: Receive, most_bytes: int) -> bytes:
    return b"".join([chunk async for chunk in chunks(headers, receive, most_bytes)])
