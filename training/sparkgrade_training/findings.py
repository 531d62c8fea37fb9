"""What the model card must own up to."""

from collections.abc import Iterator

import numpy as np

from sparkgrade.evaluation.scores import confused_pairs
from sparkgrade.model.grade_sheet import GradeSheet
from sparkgrade.model.manifest import AddedCost, Decision, Scores
from sparkgrade_training.calibration import HeldOut, calibrate
from sparkgrade_training.frames import TrainingFrames
from sparkgrade_training.splits import Folds


def cost_of_added(added: list[str], held_out: HeldOut, scores: Scores) -> dict[str, AddedCost]:
    if not added:
        return {}
    old = [grade for grade in scores.grades if grade not in added]
    without = held_out.only(np.isin(list(scores.grades), old))
    before = without.scores(old, calibrate(without))
    return {grade: AddedCost(before.grades[grade], scores.grades[grade]) for grade in old}


def not_covered(frames: TrainingFrames, folds: Folds) -> Iterator[str]:
    """What a score on these folds says nothing about."""
    data = frames.data
    specimen = np.strings.add(data.grade, data.heat)
    for unit, plural, labels in (("specimen", "heats", specimen), ("day", "days", data.day)):
        single = [g for n, g in enumerate(frames.grades) if len(set(labels[frames.grade == n])) < 2]
        if single:
            which = "each grade" if len(single) == len(frames.grades) else ", ".join(single)
            yield (
                f"As far as the data says, {which} comes from one {unit}. The score does not "
                f"cover another {unit}."
            )
        elif plural not in folds.held_out or folds.in_blocks:
            yield (
                f"Whole {plural} were not held out for every grade. The score does not cover "
                f"another {unit}."
            )


def caveats(
    frames: TrainingFrames, folds: Folds, scores: Scores, decision: Decision
) -> Iterator[str]:
    if frames.data.simulated:
        yield "Trained on simulated spectra. It must not be used to grade real metal."
    yield from not_covered(frames, folds)
    if pairs := confused_pairs(scores):
        yield (
            f"It cannot reliably tell apart {'; '.join(f'{a} and {b}' for a, b in pairs)}. Add "
            "frames from more heats and days, or group them on a grade sheet."
        )
    if never := [g for g, p in zip(frames.grades, decision.min_probability, strict=True) if p >= 1]:
        which = "any grade" if len(never) == len(frames.grades) else ", ".join(never)
        yield f"No frame will be ok as {which}: held-out frames had it wrong too often."


def unused_rows(sheet: GradeSheet, labels: set[str]) -> Iterator[str]:
    """A mistyped sample would otherwise leave its frames out of their grade or group, unseen."""
    unused = [r.sample for r in sheet.rows if not labels & {r.sample, r.grade, *r.other_names}]
    if unused:
        yield f"The grade sheet lists {', '.join(unused)}, but no frame is labelled so."
