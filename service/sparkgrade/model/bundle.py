"""A model on disk: reading it whole and checked, and writing it atomically."""

import hashlib
import io
import json
import shutil
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path

import msgspec
import numpy as np

from sparkgrade.arrays import Floats
from sparkgrade.errors import BundleError, DataError
from sparkgrade.files import draft_beside, replacing
from sparkgrade.model.grade_sheet import GradeSheet
from sparkgrade.model.manifest import FORMAT, Manifest
from sparkgrade.spectra.alignment import Reference
from sparkgrade.spectra.instrument import Instrument

SHIPPED = ("demo-gru", "demo-lstm", "demo-rnn")

_MANIFEST, _NETWORK, _ARRAYS, _SHEET = "manifest.json", "model.onnx", "arrays.npz", "grades.csv"


@dataclass(frozen=True, eq=False)
class Bundle:
    manifest_json: bytes
    network: bytes
    arrays: bytes
    sheet: GradeSheet

    @classmethod
    def build(
        cls,
        manifest: Manifest,
        network: bytes,
        reference: Reference,
        grade_spectra: Floats,
        sheet: GradeSheet,
    ) -> "Bundle":
        buffer = io.BytesIO()
        np.savez_compressed(
            buffer,
            wavelength_nm=reference.instrument.wavelength_nm,
            reference_lines=reference.lines,
            usual_match=reference.usual_match,
            grade_spectra=grade_spectra.clip(-6e4, 6e4).astype(np.float16),
        )
        arrays = buffer.getvalue()
        checksum = _checksum(msgspec.json.encode(manifest), network, arrays)
        signed = msgspec.json.encode(msgspec.structs.replace(manifest, checksum=checksum))
        return cls(msgspec.json.format(signed, indent=1) + b"\n", network, arrays, sheet)

    @classmethod
    def load(cls, model: str | Path) -> "Bundle":
        """Read a bundle folder, or the shipped bundle of that name."""
        folder = locate(model)
        try:
            manifest, network, arrays = (folder / name for name in (_MANIFEST, _NETWORK, _ARRAYS))
            sheet = GradeSheet.load(folder / _SHEET)
            bundle = cls(manifest.read_bytes(), network.read_bytes(), arrays.read_bytes(), sheet)
            bundle._check()
        except OSError as error:
            raise BundleError(f"model {model}: {error.filename}: {error.strerror}") from None
        except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
            raise BundleError(f"model {model}: {_MANIFEST} is damaged ({error})") from None
        except (BundleError, DataError) as error:
            raise BundleError(f"model {model}: {error}") from None
        return bundle

    def _check(self) -> None:
        found = msgspec.json.decode(self.manifest_json, type=_Format).format
        if found != FORMAT:
            raise BundleError(f"it has format {found}, not {FORMAT}; upgrade sparkgrade to use it")
        if self.manifest.checksum != _checksum(self.manifest_json, self.network, self.arrays):
            raise BundleError(
                f"its checksum does not match; copy it again (only {_SHEET} may be edited)"
            )
        for labels in self.manifest.outputs:
            if missing := [label for label in labels if label not in self.sheet]:
                raise BundleError(f"{_SHEET} has lost the sample {missing[0]!r}; put it back")
            if len({self.sheet.reported(label) for label in labels}) > 1:
                raise BundleError(
                    f"{_SHEET} separates {', '.join(labels)}, which were trained as one; "
                    "train again to tell them apart"
                )
        if len(set(self.grades)) < len(self.grades):
            twice = max(self.grades, key=self.grades.count)
            raise BundleError(
                f"{_SHEET} gives the name {twice!r} to grades that were trained apart; "
                "train again with --sheet to make them one"
            )

    def save(self, folder: Path) -> None:
        """Write the bundle in place of any that is there. No reader sees half of it."""
        check_replaceable(folder)
        folder = folder.resolve()
        draft, old = draft_beside(folder), draft_beside(folder)
        contents = (self.manifest_json, self.network, self.arrays, self.sheet.to_bytes())
        try:
            for name, content in zip((_MANIFEST, _NETWORK, _ARRAYS, _SHEET), contents, strict=True):
                with replacing(draft / name) as file:
                    file.write(content)
            if folder.exists():
                folder.rename(old)
            draft.rename(folder)
        finally:
            if old.exists() and not folder.exists():
                old.rename(folder)
            for leftover in (draft, old):
                shutil.rmtree(leftover, ignore_errors=True)

    @cached_property
    def manifest(self) -> Manifest:
        return msgspec.json.decode(self.manifest_json, type=Manifest)

    @cached_property
    def version(self) -> str:
        """Changes with anything that can change a result, names included."""
        content = self.manifest.checksum.encode() + self.sheet.to_bytes()
        return hashlib.sha256(content).hexdigest()[:8]

    @cached_property
    def reference(self) -> Reference:
        with np.load(io.BytesIO(self.arrays)) as arrays:
            instrument = Instrument(arrays["wavelength_nm"], self.manifest.channel_pixels)
            return Reference(instrument, arrays["reference_lines"], arrays["usual_match"])

    @cached_property
    def grade_spectra(self) -> Floats:
        """(grades, stitched pixels): the mean of each grade's prepared training frames."""
        with np.load(io.BytesIO(self.arrays)) as arrays:
            spectra: Floats = arrays["grade_spectra"].astype(np.float32)
        return spectra

    @cached_property
    def grades(self) -> list[str]:
        """The name that results give for each output of the network."""
        return [self.sheet.reported(labels[0]) for labels in self.manifest.outputs]


class _Format(msgspec.Struct):
    format: int


def _checksum(manifest_json: bytes, network: bytes, arrays: bytes) -> str:
    # Of the manifest's values, not its bytes, so that changed line endings do no harm.
    fields = msgspec.json.decode(manifest_json) | {"checksum": ""}
    digest = hashlib.sha256(json.dumps(fields, sort_keys=True).encode())
    digest.update(network)
    digest.update(arrays)
    return digest.hexdigest()


def locate(model: str | Path) -> Path:
    try:
        if Path(model).is_dir():
            return Path(model)
    except OSError as error:
        raise BundleError(f"model {model}: {error.strerror}") from None
    if str(model) in SHIPPED:
        return Path(str(files("sparkgrade_models") / str(model)))
    raise BundleError(f"model {model} is not a bundle folder, nor one of {', '.join(SHIPPED)}")


def check_replaceable(folder: Path) -> None:
    """Refuse a place where writing a bundle would destroy anything but an older bundle."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise BundleError(f"{folder} is a file; a bundle is a folder, so choose another name")
    names = {path.name for path in folder.iterdir()} - {".DS_Store", "Thumbs.db"}
    if names and names != {_MANIFEST, _NETWORK, _ARRAYS, _SHEET}:
        raise BundleError(f"{folder} holds files that are not a bundle's; choose another folder")
