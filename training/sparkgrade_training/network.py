"""The `line` network: a bidirectional recurrence over windows, fused with the four statistics."""

import torch
from torch import Tensor, nn

from sparkgrade.model.manifest import Cell

RECURRENT_LAYERS = {"gru": nn.GRU, "lstm": nn.LSTM, "rnn": nn.RNN}
_WINDOWS = 8
_WINDOW_FEATURES = 24
_HIDDEN = 48
_HEAD = 128


class LineNetwork(nn.Module):
    statistics_mean: Tensor
    statistics_spread: Tensor

    def __init__(self, cell: Cell, pixels: int, grades: int, statistics: Tensor) -> None:
        """`statistics` are those of the training frames, (frames, 4)."""
        super().__init__()
        width = -(-pixels // _WINDOWS)
        self._padding = _WINDOWS * width - pixels
        # Each window has weights of its own: a line means something else at another wavelength.
        self.windows = nn.Parameter(
            torch.randn(_WINDOWS, width, _WINDOW_FEATURES) * 0.3 / width**0.5
        )
        self.encoder = RECURRENT_LAYERS[cell](_WINDOW_FEATURES, _HIDDEN, bidirectional=True)
        self.head = nn.Sequential(
            nn.Linear(_WINDOWS * 2 * _HIDDEN + statistics.shape[1], _HEAD),
            nn.ReLU(),
            nn.Linear(_HEAD, grades),
        )
        self.register_buffer("statistics_mean", statistics.mean(0))
        self.register_buffer("statistics_spread", statistics.std(0) + 1e-3)

    def steps(self, whitened: Tensor) -> Tensor:
        """(frames, pixels) to (windows, frames, features). This part is linear."""
        padded = nn.functional.pad(whitened, (0, self._padding)) if self._padding else whitened
        return padded.reshape(-1, _WINDOWS, self.windows.shape[1]).transpose(0, 1) @ self.windows

    def standardise(self, statistics: Tensor) -> Tensor:
        return ((statistics - self.statistics_mean) / self.statistics_spread).clamp(-4, 4)

    def forward(self, steps: Tensor, standardised: Tensor) -> Tensor:
        """Logits. The head sees every step's state; the last alone would forget the start."""
        states = self.encoder(steps)[0].transpose(0, 1).flatten(1)
        logits: Tensor = self.head(torch.cat([states * 0.25, standardised], dim=1))
        return logits
