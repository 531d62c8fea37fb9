"""Learning the quality gate and the alignment reference from the training frames."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from sparkgrade.arrays import Floats, Mask, Texts
from sparkgrade.errors import DataError
from sparkgrade.spectra.alignment import Reference, undo_shift
from sparkgrade.spectra.dataset import DataSet
from sparkgrade.spectra.gate import Gate, check_light, check_saturation
from sparkgrade.spectra.hot_pixels import NOISE_MARGIN, brighter_neighbour
from sparkgrade.spectra.instrument import Instrument
from sparkgrade.spectra.levels import Levels
from sparkgrade.spectra.preprocessing import Cleaned, clean, scaled_light

# Pure noise has a signal of about 3 noise widths; a dark's fixed pattern can add as much again.
_NOISE_CEILING = 7.0
# A usable frame has at least this share of the signal-to-noise ratio of its grade's usual frame.
_WEAKEST_SHARE = 0.15
# A frame that clears the noise by this much is a measurement, however bright the others are.
_ALWAYS_LIT = 60.0
_SAMPLE_FRAMES = 3000
_BASELINE_PX = 12
_LEAST_MATCH = 0.1


def learn_preprocessing(data: DataSet) -> tuple[Gate, Reference]:
    """Thresholds that hold although some of the frames are dark, clipped or have hot pixels."""
    data = data[:: -(-len(data) // _SAMPLE_FRAMES)]
    instrument = data.instrument
    # No optics draw a line this sharp, so this first pass mends only what is plainly hot.
    rough = clean(data.counts, instrument, line_sharpness=20)
    lit = _signal_to_noise(rough.levels).max(axis=1) > _NOISE_CEILING
    if not lit.any():
        raise DataError("no frame shows a plasma: all are flat, not finite or only noise")
    data = data[lit]
    sharpness = _line_sharpness(clean(data.counts, instrument, 20), instrument)
    cleaned = clean(data.counts, instrument, sharpness)
    gate = _gate(cleaned, data.grade, sharpness)
    usable = np.ones(len(data), bool)
    usable[[*check_light(cleaned.levels, gate), *check_saturation(cleaned.levels, gate)]] = False
    light = scaled_light(cleaned, instrument)
    return gate, _reference(light[usable] if usable.any() else light, instrument)


def read_noise(counts: Floats) -> float:
    """The noise of the darkest pixels of (frames, pixels), from frame to frame, in counts."""
    return float(np.quantile(np.diff(counts, axis=1).std(axis=0, dtype=float), 0.05) / np.sqrt(2))


def _signal_to_noise(levels: Levels) -> Floats:
    ratio: Floats = levels.signal / np.maximum(levels.noise, 1e-30)
    return ratio


def _line_sharpness(cleaned: Cleaned, instrument: Instrument) -> float:
    light = cleaned.counts - instrument.spread(cleaned.levels.dark)
    neighbour = brighter_neighbour(light)
    # A line rises and falls with the pixels beside it. A hot pixel does not, and must not teach
    # the gate that lines are that sharp.
    a, b = (x - x.mean(axis=0, dtype=float) for x in (light, neighbour))
    follows = (a * b).sum(axis=0) > 0.5 * np.linalg.norm(a, axis=0) * np.linalg.norm(b, axis=0)
    clear = neighbour > NOISE_MARGIN * instrument.spread(cleaned.levels.noise)
    peaks = follows & clear & (light > neighbour) & (neighbour > 0)
    ratios = light[peaks] / neighbour[peaks]
    # A Gaussian line two pixels wide has a ratio of 2, and is kept on every instrument.
    return max(2.0, 1.15 * float(np.quantile(ratios, 0.999)) if ratios.size else 0)


def _gate(cleaned: Cleaned, grade: Texts, sharpness: float) -> Gate:
    def of_weakest_grade(values: Floats) -> Floats:
        usual = [np.median(values[grade == name], axis=0) for name in np.unique(grade)]
        weakest: Floats = np.min(usual, axis=0)
        return weakest

    levels = cleaned.levels
    usual = of_weakest_grade(_signal_to_noise(levels))
    needed = np.clip(_WEAKEST_SHARE * usual, _NOISE_CEILING, _ALWAYS_LIT)
    # A channel in which some grade hardly clears the noise cannot be asked for light.
    required: Mask = usual > 1.5 * _NOISE_CEILING
    required[usual.argmax()] = True
    share = levels.signal / np.maximum(levels.signal.max(axis=1, keepdims=True), 1e-30)

    span = np.maximum((levels.top[..., -1] - levels.dark).max(axis=1), 1e-30)
    brightest = levels.top[np.arange(len(span)), levels.top[..., -1].argmax(axis=1)]
    roundest_top = np.quantile((brightest[:, -1] - brightest[:, 0]) / span, 0.02)
    # Clipped pixels less a noisy dark spread over some six widths of the read noise.
    dark_noise = 6 * read_noise(cleaned.counts) / np.median(span)
    return Gate(
        min_signal_to_noise=tuple((needed * required).tolist()),
        min_share=tuple((0.25 * of_weakest_grade(share)).tolist()),
        flat_top_share=float(min(dark_noise, roundest_top / 3)),
        dark_spread_share=float(np.median(np.ptp(levels.dark, axis=1) / span)),
        line_sharpness=sharpness,
    )


def _reference(light: Floats, instrument: Instrument) -> Reference:
    """Start from one frame, since the mean of drifted days is blurred, and refine on all."""
    everywhere = np.ones(len(instrument.channels), np.float32)
    root = np.sqrt(np.abs(light))
    seed = np.linalg.norm(root - root.mean(axis=0), axis=1).argmin()
    reference = Reference(instrument, _lines(light[seed : seed + 1], instrument), everywhere)
    for _ in range(3):
        shift_px, _match = reference.locate(light)
        centred = shift_px - np.median(shift_px, axis=0)
        lines = _lines(undo_shift(light, centred, instrument), instrument)
        reference = Reference(instrument, lines, everywhere)
    usual = np.quantile(reference.locate(light)[1], 0.005, axis=0).astype(np.float32)
    # A channel without lines has nothing to align by, and would be moved at random.
    return Reference(instrument, reference.lines, usual * (usual > _LEAST_MATCH))


def _lines(light: Floats, instrument: Instrument) -> Floats:
    root = np.sqrt(np.abs(light)).mean(axis=0)
    lines = [root[c] - gaussian_filter1d(root[c], _BASELINE_PX) for c in instrument.channels]
    return np.concatenate([x / max(np.linalg.norm(x), 1e-20) for x in lines]).astype(np.float32)
