"""Folds that keep a heat, a day or a stretch of a run together.

Neighbouring frames are near copies, so a random split would test on what was trained on.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from sparkgrade.arrays import Floats, Indices, Texts
from sparkgrade.spectra.dataset import place_in_run

THIRDS = (1 / 3, 1 / 3, 1 / 3)
FIVE_TO_ONE = (5 / 6, 1 / 6)
"""The paper's training and validation shares."""


@dataclass(frozen=True)
class Folds:
    fold: Indices
    """For each frame, the fold in which it is held out."""
    held_out: tuple[str, ...]
    """Which of "heats" and "days" are held out whole."""
    in_blocks: list[str]
    """Grades that have too few of those, and are cut into blocks of consecutive frames."""

    def describe(self) -> str:
        """What is kept together."""
        whole, blocks = f"whole {' and '.join(self.held_out)}", "blocks of consecutive frames"
        if not self.held_out:
            return blocks
        return f"{whole} ({blocks} for {', '.join(self.in_blocks)})" if self.in_blocks else whole


def make_folds(
    grade: Texts, sample: Texts, heat: Texts, day: Texts, shares: tuple[float, ...] = THIRDS
) -> Folds:
    """The strictest grouping that leaves every fold something of the most grades to train on."""
    groupings = {("heats", "days"): (heat, day), ("heats",): (heat,), ("days",): (day,)}
    blocks = np.searchsorted(np.cumsum(shares), place_in_run(sample) + 1e-10)
    best = Folds(blocks, (), np.unique(grade).tolist())
    for held_out, labels in groupings.items():
        if not all((label != "").any() for label in labels):
            continue
        fold = _deal(_linked(labels, sample), grade, np.array(shares))
        in_blocks = [name for name in np.unique(grade).tolist() if _lopsided(fold[grade == name])]
        if len(in_blocks) < len(best.in_blocks):
            best = Folds(np.where(np.isin(grade, in_blocks), blocks, fold), held_out, in_blocks)
    return best


def _lopsided(fold: Indices) -> bool:
    """Whether holding out one fold leaves next to nothing of this grade."""
    return bool(len(fold) - np.bincount(fold).max() < max(5, len(fold) // 20))


def _linked(labels: tuple[Texts, ...], sample: Texts) -> Indices:
    """Number the groups of frames that share any label, directly or through other frames."""
    # The frames of a sample that lack a label may all be of one heat or day, so they count as one.
    named = [np.where(label == "", np.strings.add("\n", sample), label) for label in labels]
    first, last = (np.unique(named[end], return_inverse=True)[1] for end in (0, -1))
    size = len(first)
    links = coo_array((np.ones(size), (first, size + last)), shape=(2 * size, 2 * size))
    group: Indices = connected_components(links, directed=False)[1][first].astype(np.intp)
    return group


def _deal(group: Indices, grade: Texts, shares: Floats) -> Indices:
    """Give each group, largest first, to the fold that has least of its share of those grades."""
    _, group = np.unique(group, return_inverse=True)
    _, number = np.unique(grade, return_inverse=True)
    content = np.zeros((group.max() + 1, number.max() + 1))
    np.add.at(content, (group, number), 1 / np.bincount(number)[number])
    held, fold = np.zeros((len(shares), content.shape[1])), np.zeros(len(content), np.intp)
    for one in np.argsort(-content.sum(axis=1), kind="stable"):
        halfway = (held + content[one] / 2) @ content[one] + 1e-9 * held.sum(axis=1)
        fold[one] = (halfway / shares).argmin()
        held[fold[one]] += content[one]
    return fold[group]
