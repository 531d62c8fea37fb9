"""Bytes to frames: the ZeroMQ header, the REST query and the three forms of a body."""

import re
from codecs import BOM_UTF8
from collections.abc import Mapping
from itertools import accumulate
from typing import Annotated, Any, Literal, TypeVar, get_args

import msgspec
import numpy as np

from sparkgrade import limits
from sparkgrade.arrays import Floats
from sparkgrade.errors import MalformedError, PixelCountError, TooLargeError
from sparkgrade.model.classifier import Classifier, Frame
from sparkgrade.pieces.requests import Origin, name_or_none
from sparkgrade.server.json_batch import standard_json

try:
    import simdjson
except ImportError:  # It has no wheels for the newest Pythons.
    simdjson = None  # type: ignore[assignment]

T = TypeVar("T")
Dtype = Literal["uint16", "float32", "float64"]

DTYPES: dict[str, np.dtype[np.generic]] = {
    name: np.dtype(name).newbyteorder("<") for name in get_args(Dtype)
}


class Tags(Origin):
    """What a sender says about a frame: the REST query, and the ZeroMQ header."""

    dtype: Dtype = "uint16"

    def __post_init__(self) -> None:
        self.piece = name_or_none(self.piece)


class Header(Tags):
    token: str | None = None
    wavelengths: bool = False
    """Whether the pixels come behind one float64 wavelength for each of them."""
    op: Literal["open", "close"] | None = None


class JsonFrame(msgspec.Struct):
    """Either `channels`, or `wavelength_nm` with `intensity`. A null pixel is `non_finite`."""

    channels: list[list[float | None]] | None = None
    wavelength_nm: list[float] | None = None
    intensity: list[float | None] | None = None


class Swap(msgspec.Struct):
    """A bundle folder on the service's machine, or the name of a shipped model."""

    model: Annotated[str, msgspec.Meta(min_length=1, pattern=r"^[^\x00]*$")]


_STRING = re.compile(rb'"(?:[^"\\]|\\.)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_MOST_BRACKETS = 2 * limits.CHANNELS


def decode_small(body: bytes, kind: type[T], what: str) -> T:
    """A header or the body of a control call."""
    if len(body) > limits.HEADER_BYTES:
        raise TooLargeError(f"{what} has {len(body)} bytes; the limit is {limits.HEADER_BYTES}")
    _check_nesting(body, what)
    return _decode(body.removeprefix(BOM_UTF8), kind, what)


def decode_query(query: Mapping[str, str], kind: type[T]) -> T:
    try:
        return msgspec.convert(query, kind, strict=False)
    except msgspec.ValidationError as error:
        raise MalformedError(f"the query: {_brief(error)}") from None


def binary_frame(pixels: bytes | bytearray, dtype: Dtype, classifier: Classifier) -> Frame:
    _check_length(pixels)
    if len(pixels) != frame_bytes(dtype, classifier):
        raise wrong_size(len(pixels), dtype, classifier)
    return Frame(np.frombuffer(pixels, DTYPES[dtype]))


def binary_spectrum(content: bytes, dtype: Dtype, classifier: Classifier) -> Frame:
    """Wavelengths, then as many pixels."""
    _check_length(content)
    points, over = divmod(len(content), DTYPES["float64"].itemsize + DTYPES[dtype].itemsize)
    if over:
        raise PixelCountError(
            f"got {len(content)} bytes, which is not a float64 wavelength and a {dtype} pixel for "
            "each of a whole number of points"
        )
    nm = np.frombuffer(content, "<f8", points)
    return classifier.frame(np.frombuffer(content, DTYPES[dtype], offset=nm.nbytes), nm)


def _check_length(content: bytes | bytearray) -> None:
    if len(content) > limits.BINARY_FRAME_BYTES:
        raise TooLargeError(
            f"the frame has {len(content)} bytes; the limit is {limits.BINARY_FRAME_BYTES}"
        )


def frame_bytes(dtype: Dtype, classifier: Classifier) -> int:
    return classifier.instrument.pixels * DTYPES[dtype].itemsize


def wrong_size(size: int, dtype: Dtype, classifier: Classifier) -> PixelCountError:
    return PixelCountError(
        f"got {size} bytes, which is {size / DTYPES[dtype].itemsize:.10g} pixels of {dtype}; "
        f"model {classifier.name['name']} expects {classifier.instrument.pixels} pixels a frame "
        f"({frame_bytes(dtype, classifier)} bytes). Check the frame's length and its dtype"
    )


def json_frame(body: bytes, classifier: Classifier) -> Frame:
    if len(body) > limits.JSON_FRAME_BYTES:
        raise TooLargeError(
            f"the frame has {len(body)} bytes; the limit is {limits.JSON_FRAME_BYTES}"
        )
    # Counted first, because parsing millions of numbers would hold up every other frame.
    if len(body) > 4 * limits.PIXELS and body.count(b",") > 2 * limits.PIXELS + _MOST_BRACKETS:
        raise TooLargeError(f"the frame has more than the limit of {limits.PIXELS} pixels")
    frame = _plain_frame(body) or _any_frame(body)
    match frame:
        case {"channels": channels, **others} if not others:
            _check_channels([len(channel) for channel in channels], classifier)
            return Frame(np.concatenate(channels))
        case {"wavelength_nm": [nm], "intensity": [intensity], **others} if not others:
            return classifier.frame(intensity, nm)
    raise MalformedError("a frame needs either 'channels', or 'wavelength_nm' with 'intensity'")


def _plain_frame(body: bytes) -> dict[str, list[Floats]] | None:
    """Straight into arrays, several times faster; None for anything but plain lists of numbers."""
    lists = len(body) - len(body.replace(b"[", b""))  # `count` takes ten times as long.
    if not simdjson or not 0 < lists <= limits.CHANNELS + 1:
        return None
    try:
        document: Any = simdjson.Parser().parse(body)
        if len(document) == 1:
            found = {"channels": [*document["channels"]]}
            lists -= 1
        else:
            found = {key: [document[key]] for key in ("wavelength_nm", "intensity")}
        # `as_buffer` would flatten a list within a list.
        if len(document) == len(found) and lists == sum(map(len, found.values())):
            return {
                key: [np.frombuffer(one.as_buffer(of_type="d")) for one in arrays]
                for key, arrays in found.items()
            }
    except (ValueError, TypeError, KeyError, AttributeError, RuntimeError):
        pass
    return None


def _any_frame(body: bytes) -> dict[str, list[Floats]]:
    _check_nesting(body, "the frame")
    frame = _decode(standard_json(body), JsonFrame, "the frame")
    found = {
        key: value if key == "channels" else [value]
        for key, value in msgspec.structs.asdict(frame).items()
        if value is not None
    }
    return {key: [np.fromiter(one, float) for one in lists] for key, lists in found.items()}


def _check_channels(sizes: list[int], classifier: Classifier) -> None:
    expected, name = classifier.instrument.channel_pixels, classifier.name["name"]
    if len(sizes) != len(expected):
        raise PixelCountError(
            f"the frame has {len(sizes)} channels with {sum(sizes)} pixels in all; model {name} "
            f"expects {len(expected)} with {sum(expected)}"
        )
    for number, (size, wanted) in enumerate(zip(sizes, expected, strict=True), 1):
        if size != wanted:
            raise PixelCountError(
                f"channel {number} has {size} pixels; model {name} expects {wanted}"
            )


def _check_nesting(body: bytes, what: str) -> None:
    openings = len(body.translate(None, _NOT_BRACKETS)) // 2
    if openings <= limits.NESTING:
        return
    if openings > limits.HEADER_BYTES or body.count(b'"') > limits.HEADER_BYTES:
        raise TooLargeError(
            f"{what} has too many lists and objects; the limits are {limits.CHANNELS} channels "
            f"and a nesting of {limits.NESTING}"
        )
    brackets = _STRING.sub(b"", body).translate(None, _NOT_BRACKETS)
    if max(accumulate(1 if b in b"[{" else -1 for b in brackets), default=0) > limits.NESTING:
        raise TooLargeError(f"{what} is nested deeper than the limit of {limits.NESTING}")


def _decode(body: bytes, kind: type[T], what: str) -> T:
    try:
        return msgspec.json.decode(body, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise MalformedError(f"{what}: {_brief(error)}") from None


def _brief(error: Exception) -> str:
    message = str(error)[: limits.TEXT_CHARACTERS]
    return f"{message}; expected {', '.join(DTYPES)}" if message.endswith("$.dtype`") else message
