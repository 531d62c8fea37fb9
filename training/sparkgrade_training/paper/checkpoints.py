"""The saved state of a long training, from which the same command goes on."""

import contextlib
import hashlib
import pickle
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch

from sparkgrade.errors import DataError
from sparkgrade.files import replacing

_DIGITS = 16


class Checkpoint:
    """Named by what is being trained on what, so that another training never picks it up."""

    def __init__(self, folder: Path, settings: object, data: Iterable[torch.Tensor]) -> None:
        digest = hashlib.sha256(repr(settings).encode())
        for tensor in data:
            digest.update(tensor.contiguous().numpy().data)
        self.path = folder / f"{digest.hexdigest()[:_DIGITS]}.pt"

    def load(self) -> dict[str, Any] | None:
        try:
            state: dict[str, Any] = torch.load(self.path, "cpu", weights_only=True)
        except FileNotFoundError:
            return None
        except (RuntimeError, EOFError, pickle.UnpicklingError):
            raise DataError(f"{self.path} is damaged; delete it to start again") from None
        return state

    def save(self, state: dict[str, Any]) -> None:
        with replacing(self.path) as file:
            torch.save(state, file)


def discard(paths: Iterable[Path]) -> None:
    """Remove checkpoints whose result is safely written, and their folder once it is empty."""
    for path in paths:
        path.unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            path.parent.rmdir()
