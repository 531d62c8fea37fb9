"""Taking an upload apart into its frames.

Parsers hold the GIL, so a large upload is unpacked in a process of its own. Run as a program, this
module takes an `Upload` as its argument and writes records, each behind its length.
"""

import struct
import sys
from collections.abc import Iterator
from pathlib import Path

import msgspec

from sparkgrade import errors
from sparkgrade.server import json_batch

LENGTH = struct.Struct("<Q")


class Upload(msgspec.Struct):
    path: str
    """The request's body, in a folder of its own."""
    content_type: str
    is_json: bool
    query: dict[str, str]


class JsonText(msgspec.Struct, tag=True):
    text: bytes


class FileSpectrum(msgspec.Struct, tag=True):
    file: str
    column: str | None
    wavelength_nm: bytes
    """float64."""
    counts: bytes
    """float32."""


class End(msgspec.Struct, tag=True):
    error: str | None = None
    """The name of a class in `errors`."""
    message: str = ""


Record = JsonText | FileSpectrum | End


def records(upload: Upload) -> Iterator[Record]:
    """The last is always an `End`."""
    try:
        if upload.is_json:
            yield from map(JsonText, json_batch.cut(Path(upload.path).read_bytes()))
        else:
            # Imported here, so that a process for JSON starts without NumPy.
            from sparkgrade.server.uploaded_files import spectra_in

            for spectrum in spectra_in(Path(upload.path), upload.content_type, upload.query):
                yield FileSpectrum(*spectrum)
        yield End()
    except errors.SparkgradeError as error:
        yield End(type(error).__name__, str(error))


if __name__ == "__main__":
    for record in records(msgspec.json.decode(sys.argv[1], type=Upload)):
        packed = msgspec.msgpack.encode(record)
        sys.stdout.buffer.writelines((LENGTH.pack(len(packed)), packed))
