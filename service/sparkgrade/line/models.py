"""Which model each station serves: changing it without a stop, and remembering the choice."""

import asyncio
import logging
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

import msgspec

from sparkgrade.errors import BundleError, ConflictError, NotStoredError, SetupError
from sparkgrade.files import replacing
from sparkgrade.line.data_folder import DataFolder
from sparkgrade.line.station import Station, WarmModel
from sparkgrade.model.bundle import Bundle
from sparkgrade.model.session import Device
from sparkgrade.spectra.alignment import MAX_SHIFT_PX

log = logging.getLogger(__name__)

_MOST_KEPT = 20
_CHOICE = "choice.json"


class _Choice(msgspec.Struct, frozen=True):
    """`choice.json` in a station's folder, which also holds a copy of each version it names."""

    configured: str
    """The version that the configuration named when the choice was made."""
    history: tuple[str, ...]
    """Versions, oldest first. The last is served; a rollback drops it."""
    format: int = 1


class ModelKeeper:
    """Opens the stations, and is the only one to change their models."""

    def __init__(
        self,
        configured: Mapping[str, str],
        device: Device,
        data: DataFolder,
        on_change: Callable[[Station], object],
    ) -> None:
        self._device: Device = device
        self._data, self._folder, self._on_change = data, data.path / "models", on_change
        self._lock = asyncio.Lock()
        self._choices: dict[str, _Choice] = {}
        # Stations with one model share it, and so find its weights in the processor's cache.
        warm: dict[str, WarmModel] = {}
        self.stations: dict[str, Station] = {}
        for name, model in configured.items():
            if (bundle := self._choose(name, model)).version not in warm:
                warm[bundle.version] = WarmModel.start(bundle, device)
            self.stations[name] = Station(name, warm[bundle.version])

    async def swap(self, station: Station, model: str) -> None:
        """Serve `model` from the next frame on. If anything fails, the old model goes on."""
        async with self._lock:
            bundle = await asyncio.to_thread(Bundle.load, model)
            ours, theirs = station.classifier.instrument, bundle.reference.instrument
            if not ours.is_like(theirs, MAX_SHIFT_PX):
                raise BundleError(
                    f"model {model} is for another instrument ({theirs}); station {station.name} "
                    f"has {ours}"
                )
            history = self._choices[station.name].history
            if bundle.version != history[-1]:
                await self._change(station, bundle, (*history, bundle.version)[-_MOST_KEPT:])

    async def roll_back(self, station: Station) -> None:
        async with self._lock:
            history = self._choices[station.name].history[:-1]
            if not history:
                raise ConflictError(f"station {station.name} has no earlier model to go back to")
            bundle = await asyncio.to_thread(Bundle.load, self._folder / station.name / history[-1])
            await self._change(station, bundle, history)

    async def _change(self, station: Station, bundle: Bundle, history: tuple[str, ...]) -> None:
        model = await asyncio.to_thread(WarmModel.start, bundle, self._device)
        choice = _Choice(self._choices[station.name].configured, history)
        try:
            await asyncio.to_thread(self._store, station, bundle, choice)
        except OSError as error:
            raise NotStoredError(
                f"the choice cannot be stored in {self._folder} ({error.strerror}), so the model "
                "was not changed; check --data-dir"
            ) from None
        self._choices[station.name], station.model = choice, model
        self._on_change(station)
        log.info("model changed", extra={"station": station.name, "model": model.classifier.name})

    def _store(self, station: Station, bundle: Bundle, choice: _Choice) -> None:
        self._data.check_writable()
        # Copies, because training again may overwrite the folders that the bundles came from.
        folder, serving = self._folder / station.name, station.classifier.bundle
        if not (folder / serving.version).exists():
            serving.save(folder / serving.version)
        bundle.save(folder / bundle.version)
        with replacing(folder / _CHOICE) as file:
            file.write(msgspec.json.encode(choice))
        for copy in folder.glob("[0-9a-f]" * len(bundle.version)):
            if copy.name not in choice.history:
                shutil.rmtree(copy, ignore_errors=True)

    def _choose(self, name: str, model: str) -> Bundle:
        bundle, self._choices[name] = served_bundle(self._folder, name, model)
        if self._choices[name].history != (self._choices[name].configured,):
            log.info("serving a swapped model", extra={"station": name, "model": bundle.version})
        elif not self._data.refusal:
            (self._folder / name / _CHOICE).unlink(missing_ok=True)
        return bundle


def served_bundle(folder: Path, station: str, model: str) -> tuple[Bundle, _Choice]:
    """The configured model, or the one swapped in since the configuration last changed."""
    bundle, path = Bundle.load(model), folder / station / _CHOICE
    try:
        stored = msgspec.json.decode(path.read_bytes(), type=_Choice) if path.exists() else None
        if stored and stored.configured == bundle.version:
            swapped = stored.history[-1] != bundle.version
            return Bundle.load(path.with_name(stored.history[-1])) if swapped else bundle, stored
    except (OSError, msgspec.MsgspecError, BundleError, IndexError) as error:
        # Going back to the configured model unasked could grade with one that was withdrawn.
        raise SetupError(
            f"the model chosen for station {station} cannot be read ({error}); delete {path} to "
            f"serve {model}"
        ) from None
    return bundle, _Choice(bundle.version, (bundle.version,))
