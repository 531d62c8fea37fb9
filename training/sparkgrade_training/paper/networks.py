"""The paper's networks: an encoder of the spectrum, fused with the four statistics in an MLP."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn

from sparkgrade.arrays import Floats
from sparkgrade.model.manifest import Cell
from sparkgrade.spectra.statistics import NAMES, normalise
from sparkgrade_training.network import RECURRENT_LAYERS

Kind = Cell | Literal["cnn", "transformer", "statistics"]

_DROPOUT = 0.2
_HEAD = (512, 256, 128, 64)
_CNN_CHANNELS = (32, 64)
_TRANSFORMER_WIDTH = 64


@dataclass(frozen=True)
class PaperSettings:
    """The defaults are the published ones. The paper gives no depth."""

    epochs: int = 300
    depth: int = 2
    hidden: int = 256
    batch: int = 512
    learning_rate: float = 5e-4
    pixels_a_step: int = 1
    standardised: bool = False
    """Give each input zero mean and unit spread, without which a short training hardly starts."""


class PaperNetwork(nn.Module):
    inputs = ("normalised", "statistics")
    wavelengths: Tensor
    centre: Tensor | None
    spread: Tensor

    def __init__(
        self, kind: Kind, stitched_nm: Floats, grades: int, settings: PaperSettings
    ) -> None:
        super().__init__()
        self._width = width = settings.pixels_a_step
        self._padding = -len(stitched_nm) % width
        wavelengths = torch.tensor(normalise(stitched_nm[None])[:, ::width, None])
        self.register_buffer("wavelengths", wavelengths)
        self.register_buffer("centre", None)
        self.reader: _Recurrent | _Convolutional | _Transformer | None = None
        if kind == "cnn":
            self.reader = _Convolutional(width + 1)
        elif kind == "transformer":
            self.reader = _Transformer(width + 1, wavelengths.shape[1])
        elif kind != "statistics":
            self.reader = _Recurrent(kind, width + 1, settings)
        sizes = ((self.reader.features if self.reader else 0) + len(NAMES), *_HEAD)
        layers = [(nn.Linear(a, b), nn.ReLU(), nn.Dropout(_DROPOUT)) for a, b in pairwise(sizes)]
        self.head = nn.Sequential(*sum(layers, ()), nn.Linear(_HEAD[-1], grades))

    def standardise_like(self, normalised: Tensor, statistics: Tensor) -> None:
        both = torch.cat([normalised, statistics], dim=1)
        self.register_buffer("centre", both.mean(0))
        self.register_buffer("spread", both.std(0) + 1e-4)

    def forward(self, normalised: Tensor, statistics: Tensor) -> Tensor:
        """Logits."""
        if self.centre is not None:
            both = (torch.cat([normalised, statistics], dim=1) - self.centre) / self.spread
            normalised, statistics = both[:, : -len(NAMES)], both[:, -len(NAMES) :]
        fused = statistics
        if self.reader:
            padded = nn.functional.pad(normalised, (0, self._padding))
            light = padded.reshape(-1, self.wavelengths.shape[1], self._width)
            sequence = torch.cat([self.wavelengths.expand(light.shape[0], -1, -1), light], dim=2)
            fused = torch.cat([self.reader(sequence), statistics], dim=1)
        logits: Tensor = self.head(fused)
        return logits


class _Recurrent(nn.Module):
    def __init__(self, cell: Cell, inputs: int, settings: PaperSettings) -> None:
        super().__init__()
        self.features = 2 * settings.hidden
        self.encoder = RECURRENT_LAYERS[cell](
            inputs,
            settings.hidden,
            settings.depth,
            dropout=_DROPOUT if settings.depth > 1 else 0,
            bidirectional=True,
        )

    def forward(self, sequence: Tensor) -> Tensor:
        final = self.encoder(sequence.transpose(0, 1))[1]
        hidden = final[0] if isinstance(final, tuple) else final
        return torch.cat([hidden[-2], hidden[-1]], dim=1)


class _Convolutional(nn.Module):
    features = _CNN_CHANNELS[-1]

    def __init__(self, inputs: int) -> None:
        super().__init__()
        # No batch normalisation: it would make the result depend on how a batch is cut up.
        blocks = [
            (nn.Conv1d(a, b, 7, padding=3), nn.ReLU(), nn.MaxPool1d(2, ceil_mode=True))
            for a, b in pairwise((inputs, *_CNN_CHANNELS))
        ]
        self.blocks = nn.Sequential(*sum(blocks, ()))

    def forward(self, sequence: Tensor) -> Tensor:
        pooled: Tensor = self.blocks(sequence.transpose(1, 2)).mean(2)
        return pooled


class _Transformer(nn.Module):
    features = _TRANSFORMER_WIDTH

    def __init__(self, inputs: int, steps: int) -> None:
        super().__init__()
        self.embedding = nn.Linear(inputs, self.features)
        self.positions = nn.Parameter(0.02 * torch.randn(steps, 1, self.features))
        self.layers = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(self.features, 4, 128, _DROPOUT, norm_first=True)
                for _ in range(2)
            )
        )

    def forward(self, sequence: Tensor) -> Tensor:
        steps = self.embedding(sequence.transpose(0, 1)) + self.positions
        pooled: Tensor = self.layers(steps).mean(0)
        return pooled
