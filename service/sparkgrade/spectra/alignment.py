"""Finding how far each channel has drifted from a reference, and moving it back."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sparkgrade.arrays import Floats
from sparkgrade.spectra.gate import Rejection
from sparkgrade.spectra.instrument import Instrument

MAX_SHIFT_PX = 8
"""Past this a drift is no longer a plain shift, and the spectrometer needs calibrating."""

_REACH = MAX_SHIFT_PX + 2
# Lines found far away count as the reference when they match this well, next to a usual frame.
_FAR_MATCH = 0.7
_THREE = np.arange(3)
_POWERS = np.arange(4, dtype=np.float32)
# Rows are powers of the fraction. The cubic B-spline blurs alike at every fraction of a pixel;
# with linear interpolation the width of a line would depend on the day's shift.
_SPLINE = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]], np.float32) / 6


@dataclass(frozen=True, eq=False)
class Reference:
    """Where the lines of the training frames lie."""

    instrument: Instrument
    lines: Floats
    """(pixels,): the mean root of the light, less its baseline, of unit length in each channel."""
    usual_match: Floats
    """(channels,): nearly all training frames match this well. Zero: the channel is not aligned."""

    @cached_property
    def _lagged(self) -> dict[int, Floats]:
        """By first channel, filled on demand: (channels, lags, pixels) views of `lines`."""
        return {}

    def _lags(self, which: slice) -> Floats:
        if which.start not in self._lagged:
            lines = np.stack([self.lines[c] for c in self.instrument.channels[which]])
            padded = np.pad(lines, ((0, 0), (_REACH, _REACH)))
            self._lagged[which.start] = sliding_window_view(padded, lines.shape[1], axis=1)[:, ::-1]
        return self._lagged[which.start]

    def locate(self, light: Floats) -> tuple[Floats, Floats]:
        """The shift in pixels and the match (a correlation) of each channel of (frames, pixels).

        A positive shift means that the lines have moved to higher pixel numbers.
        """
        scores = self.instrument.by_channel(
            lambda channels, which: np.vecdot(_contrast(channels)[:, :, None], self._lags(which)),
            light,
        )
        flat = scores.reshape(-1, 2 * _REACH + 1)
        first = flat[:, 1:-1].argmax(axis=1)
        left, match, right = flat[np.arange(len(flat))[:, None], first[:, None] + _THREE].T
        vertex = (right - left) / np.maximum(4 * match - 2 * (left + right), 1e-12)
        shift_px = (first + 1 - _REACH + np.minimum(np.maximum(vertex, -1), 1)).astype(np.float32)
        shape = scores.shape[:2]
        return shift_px.reshape(shape) * (self.usual_match > 0), match.reshape(shape)

    def align(self, light: Floats) -> tuple[Floats, Floats, dict[int, Rejection]]:
        """The aligned light, each channel's shift, and the frames that have drifted too far.

        A channel whose lines are found nowhere is another material, not a drift: it stays where
        it is, for the novelty check to see.
        """
        shift_px, match = self.locate(light)
        rejections: dict[int, Rejection] = {}
        doubtful = (match < self.usual_match) | (np.abs(shift_px) > MAX_SHIFT_PX + 0.5)
        for frame, channel in zip(*doubtful.nonzero(), strict=True):
            far_px, far_match = self._search(light[frame], channel)
            usual = self.usual_match[channel]
            if usual > 0 and far_match >= _FAR_MATCH * usual and abs(far_px) > MAX_SHIFT_PX:
                shift_px[frame, channel] = far_px
                rejections[int(frame)] = Rejection(
                    "wavelength_shift",
                    f"channel {channel + 1} has moved by {far_px:+d} pixels and the limit is "
                    f"{MAX_SHIFT_PX}; calibrate the wavelengths",
                )
            elif far_px != round(shift_px[frame, channel]) and abs(far_px) > MAX_SHIFT_PX:
                shift_px[frame, channel] = 0
        return undo_shift(light, shift_px, self.instrument), shift_px, rejections

    def _search(self, light: Floats, channel: int) -> tuple[int, float]:
        """The best whole shift of one channel of one frame, however far, and its match."""
        pixels = self.instrument.channels[channel]
        size = self.instrument.channel_pixels[channel]
        transforms = np.fft.rfft([_contrast(light[pixels]), self.lines[pixels]], 2 * size)
        scores = np.fft.irfft(transforms[0] * transforms[1].conj())
        best = int(scores.argmax())
        return (best + size) % (2 * size) - size, float(scores[best])


def _contrast(light: Floats) -> Floats:
    """The root of the light, so that no one line decides, with zero mean and unit length."""
    root: Floats = np.sqrt(np.abs(light))
    root -= root.sum(axis=-1, keepdims=True) / root.shape[-1]
    root *= 1 / np.sqrt(np.vecdot(root, root)[..., None] + 1e-20)
    return root


def undo_shift(light: Floats, shift_px: Floats, instrument: Instrument) -> Floats:
    """Move each channel of (frames, pixels) back by its (frames, channels) shift."""
    shift_px = np.minimum(np.maximum(shift_px, -_REACH + 1), _REACH - 2)
    whole = np.floor(shift_px)
    weights = ((shift_px - whole)[..., None, None] ** _POWERS) @ _SPLINE
    starts = whole.astype(np.intp) + (_REACH - 1)

    def move(channels: Floats, which: slice) -> Floats:
        frames, count, size = channels.shape
        padded = np.empty((frames, count, size + 2 * _REACH), np.float32)
        padded[..., :_REACH], padded[..., -_REACH:] = channels[..., :1], channels[..., -1:]
        padded[..., _REACH:-_REACH] = channels
        # Every run of four taps, as a view; `sliding_window_view` costs more than the sums do.
        shape = (frames * count, 2 * _REACH - 2, 4, size)
        taps: Floats = np.ndarray(shape, np.float32, padded, strides=(padded.strides[1], 4, 4, 4))
        chosen = taps[np.arange(frames * count), starts[:, which].ravel()]
        return (weights[:, which].reshape(-1, 1, 4) @ chosen).reshape(frames, count * size)

    return instrument.by_channel(move, light)
