"""Frames for training, validation and test, in the paper's proportions of 5 : 1 : 4."""

from dataclasses import dataclass

import numpy as np

from sparkgrade.arrays import Indices, Mask, Texts
from sparkgrade.errors import DataError
from sparkgrade.model.grade_sheet import GradeSheet
from sparkgrade.spectra.dataset import DataSet, place_in_run
from sparkgrade_training.findings import not_covered
from sparkgrade_training.frames import TrainingFrames, joined, usable_frames
from sparkgrade_training.paper.recipe import PaperModel
from sparkgrade_training.splits import FIVE_TO_ONE, Folds, make_folds

_TRAINING, _VALIDATION, _TEST = range(3)


@dataclass(frozen=True)
class Split:
    name: str
    frames: TrainingFrames
    """Preprocessed by a gate and a reference that have not seen the test frames."""
    training: Mask
    validation: Mask
    test: Indices
    """In the order in which they fall into the four subsets."""
    how: str
    caveats: list[str]


def grouped_split(data: DataSet, test: DataSet | None, sheet: GradeSheet) -> Split:
    """Heats, days or stretches of a run stay together, so that no near copy is tested on."""
    if test is None:
        folds = _folds(data, sheet, (0.6, 0.4))
        how = f"the test holds out {folds.describe()}"
    else:
        fold = np.repeat([0, 1], [len(data), len(test)])
        shared = {
            "heats": _share_a_label(data.heat, test.heat),
            "days": _share_a_label(data.day, test.day),
        }
        folds = Folds(fold, tuple(unit for unit, same in shared.items() if not same), [])
        data, how = joined([data, test]), "the test frames were given apart"
    part, rest = np.full(len(data), _TEST), folds.fold == 0
    part[rest] = _folds(data[rest], sheet, FIVE_TO_ONE).fold
    frames, part = _usable(data, part, sheet)
    rows = np.flatnonzero(part == _TEST)
    caveats = [*not_covered(frames, folds)]
    return Split("grouped", frames, part == _TRAINING, part == _VALIDATION, rows, how, caveats)


def stratified_split(data: DataSet, sheet: GradeSheet, seed: int) -> Split:
    """The paper's: each grade's frames are shuffled, whatever their heat or day."""
    rng, part = np.random.default_rng(seed), np.empty(len(data), np.intp)
    order = rng.permutation(len(data))
    part[order] = np.searchsorted([0.5, 0.6], place_in_run(data.grade[order]), side="right")
    frames, part = _usable(data, part, sheet)
    caveat = (
        "Frames were shuffled, so near copies of the test frames were trained on. The score does "
        "not cover another heat, another day or even a later minute."
    )
    rows, how = rng.permutation(np.flatnonzero(part == _TEST)), "frames were shuffled"
    return Split("stratified", frames, part == _TRAINING, part == _VALIDATION, rows, how, [caveat])


def _folds(data: DataSet, sheet: GradeSheet, shares: tuple[float, ...]) -> Folds:
    grade = np.array([sheet.reported(label) for label in data.grade.tolist()])
    return make_folds(grade, data.grade, data.heat, data.day, shares)


def _share_a_label(ours: Texts, theirs: Texts) -> bool:
    """Frames without the label may well be of one heat or day."""
    labels = set(theirs.tolist())
    return "" in labels or not labels.isdisjoint(ours.tolist())


def _usable(data: DataSet, part: Indices, sheet: GradeSheet) -> tuple[TrainingFrames, Indices]:
    frames = usable_frames([data], sheet, PaperModel.inputs, learn_from=part != _TEST)
    part = part[frames.kept]
    taught = np.bincount(frames.grade[part == _TRAINING], minlength=len(frames.grades))
    if taught.min() < 2:
        raise DataError(
            f"the split leaves {frames.grades[taught.argmin()]} no frames to train on; compare "
            "needs frames of each grade outside the test"
        )
    if not ((part == _VALIDATION).any() and (part == _TEST).sum() > 1):
        raise DataError("the split leaves no usable frames for the validation or the test")
    return frames, part
