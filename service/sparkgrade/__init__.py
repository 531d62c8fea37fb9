"""Real-time alloy grading for spectrometer lines."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sparkgrade.model.classifier import Classifier

__all__ = ["Classifier"]
__version__ = "0.1.0"


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `sparkgrade --help` and `sparkgrade.client` stay light.
    if name == "Classifier":
        from sparkgrade.model.classifier import Classifier

        return Classifier
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
