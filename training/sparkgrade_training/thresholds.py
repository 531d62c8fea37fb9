"""Learning the quality gate and the alignment reference from the training frames."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from sparkgrade.arrays import Floats, Mask, Texts
from sparkgrade.errors import DataError
from sparkgrade.spectra.alignment import MAX_SHIFT_PX, Reference, undo_shift
from sparkgrade.spectra.dataset import DataSet
from sparkgrade.spectra.gate import NOISE_CEILING, Gate, check_light, check_saturation
from sparkgrade.spectra.hot_pixels import NOISE_MARGIN, brighter_neighbour
from sparkgrade.spectra.instrument import Instrument
from sparkgrade.spectra.levels import Levels
from sparkgrade.spectra.preprocessing import Cleaned, clean, scaled_light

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
    lit = _signal_to_noise(rough.levels).max(axis=1) > NOISE_CEILING
    if not lit.any():
        raise DataError("no frame shows a plasma: all are flat, not finite or only noise")
    data = data[lit]
    sharpness = _line_sharpness(
        rough.counts[lit], Levels(*(x[lit] for x in rough.levels)), instrument
    )
    cleaned = clean(data.counts, instrument, sharpness)
    gate = _gate(cleaned, data.grade, sharpness)
    usable = np.ones(len(data), bool)
    usable[[*check_light(cleaned.levels, gate), *check_saturation(cleaned.levels, gate)]] = False
    rows = usable if usable.any() else ~usable
    return gate, _reference(scaled_light(cleaned, instrument)[rows], data.grade[rows], instrument)


def read_noise(counts: Floats) -> float:
    """The noise of the darkest pixels of (frames, pixels), from frame to frame, in counts."""
    return float(np.quantile(np.diff(counts, axis=1).std(axis=0, dtype=float), 0.05) / np.sqrt(2))


def _signal_to_noise(levels: Levels) -> Floats:
    ratio: Floats = levels.signal / np.maximum(levels.noise, 1e-30)
    return ratio


def _of_weakest_grade(values: Floats, grade: Texts) -> Floats:
    """(frames, channels) to each channel's lowest median of any grade."""
    medians = [np.median(values[grade == name], axis=0) for name in np.unique(grade)]
    weakest: Floats = np.min(medians, axis=0)
    return weakest


def _line_sharpness(counts: Floats, levels: Levels, instrument: Instrument) -> float:
    light = counts - instrument.spread(levels.dark)
    neighbour = np.stack([brighter_neighbour(frame) for frame in light])
    # A line rises and falls with the pixels beside it. A hot pixel does not, and must not teach
    # the gate that lines are that sharp.
    a, b = (x - x.mean(axis=0, dtype=float) for x in (light, neighbour))
    follows = (a * b).sum(axis=0) > 0.5 * np.linalg.norm(a, axis=0) * np.linalg.norm(b, axis=0)
    clear = neighbour > NOISE_MARGIN * instrument.spread(levels.noise)
    peaks = follows & clear & (light > neighbour) & (neighbour > 0)
    ratios = light[peaks] / neighbour[peaks]
    # A Gaussian line two pixels wide has a ratio of 2, and is kept on every instrument.
    return max(2.0, 1.15 * float(np.quantile(ratios, 0.999)) if ratios.size else 0)


def _gate(cleaned: Cleaned, grade: Texts, sharpness: float) -> Gate:
    levels = cleaned.levels
    usual = _of_weakest_grade(_signal_to_noise(levels), grade)
    needed = np.clip(_WEAKEST_SHARE * usual, NOISE_CEILING, _ALWAYS_LIT)
    # A channel in which some grade hardly clears the noise cannot be asked for light.
    required: Mask = usual > 1.5 * NOISE_CEILING
    share = levels.signal / np.maximum(levels.signal.max(axis=1, keepdims=True), 1e-30)

    span = np.maximum((levels.top[..., -1] - levels.dark).max(axis=1), 1e-30)
    brightest = levels.top[np.arange(len(span)), levels.top[..., -1].argmax(axis=1)]
    roundest_top = np.quantile((brightest[:, -1] - brightest[:, 0]) / span, 0.02)
    # Clipped pixels less a noisy dark spread over some six widths of the read noise.
    dark_noise = 6 * read_noise(cleaned.counts) / np.median(span)
    return Gate(
        min_signal_to_noise=tuple((needed * required).tolist()),
        min_share=tuple((0.25 * _of_weakest_grade(share, grade)).tolist()),
        flat_top_share=float(min(dark_noise, roundest_top / 3)),
        dark_spread_share=float(np.median(np.ptp(levels.dark, axis=1) / span)),
        line_sharpness=sharpness,
    )


def _reference(light: Floats, grade: Texts, instrument: Instrument) -> Reference:
    # One frame is the sharper start, since the mean of drifted days is blurred. But where the
    # grades share few lines, one frame knows only its own grade's.
    root = np.sqrt(np.abs(light))
    typical = np.linalg.norm(root - root.mean(axis=0), axis=1).argmin()
    sharp, broad = (_refined(start, light, instrument) for start in (light[typical, None], light))
    merits = [_of_weakest_grade(one.locate(light)[1], grade) for one in (sharp, broad)]
    lines = np.where(instrument.spread(merits[1] > 1.05 * merits[0]), broad.lines, sharp.lines)
    match = replace(sharp, lines=lines).locate(light)[1]
    usual = np.quantile(match, 0.005, axis=0).astype(np.float32)
    # A channel in which some grade has nothing to align by would be moved at random. It is left
    # alone, and a drift in it shows as novelty.
    shift_px = Reference(instrument, lines, usual).align(light)[1]
    found = _of_weakest_grade(-np.abs(shift_px), grade) >= -MAX_SHIFT_PX
    return Reference(instrument, lines, usual * ((usual > _LEAST_MATCH) & found))


def _refined(start: Floats, light: Floats, instrument: Instrument) -> Reference:
    everywhere = np.ones(len(instrument.channels), np.float32)
    reference = Reference(instrument, _lines(start, instrument), everywhere)
    for _ in range(3):
        shift_px, _match = reference.locate(light)
        centred = shift_px - np.median(shift_px, axis=0)
        lines = _lines(undo_shift(light, centred, instrument), instrument)
        reference = Reference(instrument, lines, everywhere)
    return reference


def _lines(light: Floats, instrument: Instrument) -> Floats:
    root = np.sqrt(np.abs(light)).mean(axis=0)
    lines = [root[c] - gaussian_filter1d(root[c], _BASELINE_PX) for c in instrument.channels]
    return np.concatenate([x / max(np.linalg.norm(x), 1e-20) for x in lines]).astype(np.float32)
