"""From data sets to the usable, preprocessed frames that a network is trained on."""

from dataclasses import dataclass

import numpy as np

from sparkgrade import limits
from sparkgrade.arrays import Floats, Indices
from sparkgrade.errors import DataError
from sparkgrade.evaluation.scores import tally
from sparkgrade.model.grade_sheet import GradeSheet
from sparkgrade.spectra.alignment import MAX_SHIFT_PX, Reference
from sparkgrade.spectra.dataset import DataSet
from sparkgrade.spectra.gate import Gate
from sparkgrade.spectra.preprocessing import prepare
from sparkgrade_training.thresholds import learn_preprocessing

MIN_FRAMES = 20
"""Usable frames in each grade. Fewer leave too few to hold out."""
MIN_CHANNEL_PIXELS = 32

_FRAMES_AT_ONCE = 64


@dataclass(frozen=True)
class TrainingFrames:
    gate: Gate
    reference: Reference
    grades: list[str]
    data: DataSet
    """The frames that passed the gate. The next three fields have one row for each."""
    grade: Indices
    spectra: Floats
    statistics: Floats
    set_aside: dict[str, dict[str, int]]


def usable_frames(parts: list[DataSet], sheet: GradeSheet) -> TrainingFrames:
    """Raises `DataError`, with the cause, for data that cannot give a usable model."""
    _check_instrument(parts)
    data = DataSet.join(parts)
    _check_labelled(data.grade.tolist())
    names = np.array([sheet.reported(label) for label in data.grade.tolist()])
    grades, grade = np.unique(names, return_inverse=True)
    if len(grades) < 2:
        raise DataError(f"every frame is of grade {grades[0]}; a model needs two grades or more")
    _check_enough(grades.tolist(), grade, {})
    gate, reference = learn_preprocessing(data)

    spectra = np.empty((len(data), len(data.instrument.stitch_order)), np.float32)
    statistics = np.empty((len(data), 4), np.float32)
    reasons: dict[int, str] = {}
    for start in range(0, len(data), _FRAMES_AT_ONCE):
        rows = slice(start, start + _FRAMES_AT_ONCE)
        prepared = prepare(data.counts[rows], gate, reference)
        spectra[rows], statistics[rows] = prepared.spectra, prepared.statistics
        reasons |= {start + row: why.reason for row, why in prepared.rejections.items()}
    set_aside = tally((str(names[row]), reason) for row, reason in reasons.items())
    kept = np.setdiff1d(np.arange(len(data)), [*reasons]) if reasons else slice(None)
    _check_enough(grades.tolist(), grade[kept], set_aside)
    return TrainingFrames(
        gate,
        reference,
        grades.tolist(),
        data[kept],
        grade[kept],
        spectra[kept],
        statistics[kept],
        set_aside,
    )


def _check_instrument(parts: list[DataSet]) -> None:
    first = parts[0].instrument
    for number, part in enumerate(parts, 1):
        if not first.is_like(part.instrument, MAX_SHIFT_PX):
            raise DataError(
                f"data set {number} is from another instrument ({part.instrument}) than the "
                f"first ({first})"
            )
    sizes = first.channel_pixels
    if (
        min(sizes) < MIN_CHANNEL_PIXELS
        or sum(sizes) > limits.PIXELS
        or len(sizes) > limits.CHANNELS
    ):
        raise DataError(
            f"the instrument has {first}; a model needs {MIN_CHANNEL_PIXELS} pixels or more in "
            f"each of at most {limits.CHANNELS} channels, and at most {limits.PIXELS} in all"
        )


def _check_enough(grades: list[str], grade: Indices, set_aside: dict[str, dict[str, int]]) -> None:
    short = [
        f"{name} has {count}"
        + "".join(f", besides {n} rejected as {why}" for why, n in set_aside.get(name, {}).items())
        for name, count in zip(grades, np.bincount(grade, minlength=len(grades)), strict=True)
        if count < MIN_FRAMES
    ]
    if short:
        more = f"; and {len(short) - 10} more" if len(short) > 10 else ""
        raise DataError(
            f"too few frames: each grade needs {MIN_FRAMES} usable ones, but "
            f"{'; '.join(short[:10])}{more}"
        )


def _check_labelled(labels: list[str]) -> None:
    if not any(labels):
        raise DataError("the frames have no labels; the data set needs 'grade', one text a frame")
    if missing := labels.count(""):
        raise DataError(f"{missing} frames have no grade; the first is frame {labels.index('')}")
