"""How good a model's probabilities are: the spread of its scores, ROC, reliability and risk."""

import numpy as np

from sparkgrade.arrays import Floats, Indices, Mask
from sparkgrade.evaluation.figures import Curve, Quality, Spread
from sparkgrade.evaluation.scores import confidence_bin, score
from sparkgrade.spectra.dataset import place_in_run

_SUBSETS = 4
# Dense where the inset looks.
_FALSE_RATES = np.r_[np.linspace(0, 0.05, 50, endpoint=False), np.linspace(0.05, 1, 39)]
_FEWEST_IN_A_BIN = 5


def curve(x: Floats, y: Floats) -> Curve:
    return Curve(*(np.asarray(values, float).round(5).tolist() for values in (x, y)))


def quality(grades: list[str], truth: Indices, probabilities: Floats, ok: Mask) -> Quality:
    """The four subsets are the quarters of each grade's frames, in the order given."""
    subset = (place_in_run(truth) * _SUBSETS).astype(int)
    parts = [
        score(grades, truth[rows], probabilities[rows], ok[rows])
        for rows in (subset == number for number in np.unique(subset))
    ]
    is_grade = truth[:, None] == np.arange(len(grades))
    by_grade = {
        grade: roc(probabilities[:, number], is_grade[:, number])
        for number, grade in enumerate(grades)
        if 0 < is_grade[:, number].sum() < len(truth)
    }
    micro_roc, micro_auc = roc(probabilities.ravel(), is_grade.ravel())
    areas = {grade: area for grade, (_, area) in by_grade.items()}
    top, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == truth
    return Quality(
        scores=score(grades, truth, probabilities, ok),
        accuracy=_spread([part.accuracy for part in parts]),
        macro_f1=_spread([part.macro_f1 for part in parts]),
        micro_auc=micro_auc,
        macro_auc=float(np.mean([*areas.values()])) if areas else None,
        auc=areas,
        micro_roc=micro_roc,
        roc={grade: line for grade, (line, _) in by_grade.items()},
        reliability=_reliability(top, right),
        risk=_risk(top, right),
    )


def roc(values: Floats, positive: Mask) -> tuple[Curve, float]:
    """The curve and the exact area under it. Tied values give a slope, not a step."""
    level = np.unique(-values, return_inverse=True)[1]
    true, false = (np.r_[0, np.bincount(level, hits).cumsum()] for hits in (positive, ~positive))
    true, false = true / true[-1], false / false[-1]
    return curve(_FALSE_RATES, np.interp(_FALSE_RATES, false, true)), float(
        np.trapezoid(true, false)
    )


def _spread(values: list[float]) -> Spread:
    return Spread(float(np.mean(values)), float(np.std(values, ddof=min(len(values) - 1, 1))))


def _reliability(top: Floats, right: Mask) -> Curve:
    bins = confidence_bin(top)
    frames = np.bincount(bins)
    shown = frames >= _FEWEST_IN_A_BIN
    return curve(*(np.bincount(bins, values)[shown] / frames[shown] for values in (top, right)))


def _risk(top: Floats, right: Mask) -> Curve:
    # Frames that are equally sure are graded together, so their order does not count.
    level = np.unique(-top, return_inverse=True)[1]
    frames, wrong = (np.r_[0, np.bincount(level, weights).cumsum()] for weights in (None, ~right))
    shares = np.linspace(0.02, 1, 50)
    return curve(shares, np.interp(shares * len(top), frames, wrong) / (shares * len(top)))
