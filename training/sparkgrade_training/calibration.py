"""Fitting the temperature and the thresholds of `ok`, on frames that were held out."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar

from sparkgrade.arrays import Floats, Indices, Mask
from sparkgrade.evaluation.scores import score
from sparkgrade.model.manifest import Decision, Scores
from sparkgrade.model.pooling import MOST_NOVELTY, pool
from sparkgrade.model.result import Judgement, judge, softmax

# The share of taught frames that is given up as `unknown`, in order to catch near neighbours.
_FALSE_UNKNOWN = 0.02
# With this many frames, a grade's own spread counts as much as that of all grades.
_FRAMES_TO_TRUST = 100
_LEAST_PROBABILITY = 0.9
# Half of the 1 % that `ok` aims for, since a line drifts farther than held-out frames do.
_WRONG_SHARE = 0.005
# No one grade may be wrong more often than this, however well the others do.
_WRONG_SHARE_OF_GRADE = 0.05
# One pixel adds at most 5 to the foreign lines, and two or three must not make a frame unknown.
_LEAST_FOREIGN_LIMIT = 20.0
# Odds of 55 to 1. Below this, pieces that drift onto a neighbour late in a run get through.
_LEAST_PIECE_LOG_ODDS = 4.0
_PIECE_FRAMES = 10
_PIECE_MARGIN = 0.5
_NEVER = 1000.0


@dataclass(frozen=True)
class HeldOut:
    """The outputs for each frame, from a model that was trained without it."""

    logits: Floats
    distances: Floats
    truth: Indices

    def only(self, grades: Mask) -> "HeldOut":
        """As if the other grades had never been taught."""
        rows = grades[self.truth]
        truth = (grades.cumsum() - 1)[self.truth[rows]]
        return HeldOut(self.logits[rows][:, grades], self.distances[rows], truth)

    def judged(self, decision: Decision) -> tuple[Floats, list[Judgement]]:
        """The probabilities, and each frame's judgement, as the service would give them."""
        probabilities = softmax(self.logits, decision.temperature)
        rows = zip(probabilities.tolist(), self.distances.tolist(), strict=True)
        return probabilities, [judge(*row, decision) for row in rows]

    def scores(self, grades: list[str], decision: Decision) -> Scores:
        probabilities, judgements = self.judged(decision)
        ok = np.array([judgement.status == "ok" for judgement in judgements])
        return score(grades, self.truth, probabilities, ok)


def calibrate(held_out: HeldOut) -> Decision:
    # Held-out frames without one error would otherwise drive every probability to 0 or 1.
    temperature = fit_temperature(held_out.logits, held_out.truth, least=0.5)
    probabilities = softmax(held_out.logits, temperature)
    best, top = probabilities.argmax(axis=1), probabilities.max(axis=1)
    wrong = best != held_out.truth
    distance, foreign = held_out.distances.T
    # A frame that was taken for another grade shows how far away a wrong one lies, not a right one.
    right = ~wrong if not wrong.all() else wrong
    distance_limit = _distance_limits(distance[right], best[right], probabilities.shape[1])
    foreign_limit = max(1.5 * float(np.quantile(foreign[right], 0.995)), _LEAST_FOREIGN_LIMIT)
    known = (distance <= distance_limit[best]) & (foreign <= foreign_limit)
    by_grade = np.array([
        _least_safe(top[rows], wrong[rows], _WRONG_SHARE_OF_GRADE)
        for rows in (known & (best == grade) for grade in range(probabilities.shape[1]))
    ])  # fmt: skip
    passing = known & (top > by_grade[best])
    overall = _least_safe(top[passing], wrong[passing], _WRONG_SHARE) if passing.any() else 1.0
    min_probability = tuple(np.maximum(by_grade, overall).tolist())
    return Decision(temperature, min_probability, tuple(distance_limit.tolist()), foreign_limit)


def piece_log_odds(held_out: HeldOut, decision: Decision, specimen: Indices) -> tuple[float, ...]:
    """By grade: above the odds of every held-out piece that was wrongly taken for it.

    Pieces are stretches of the frames that share a number in `specimen`.
    """
    probabilities, judgements = held_out.judged(decision)
    novelty = np.array([judgement.novelty for judgement in judgements])
    needed = np.full(probabilities.shape[1], _LEAST_PIECE_LOG_ODDS)
    right, wrong = np.zeros((2, len(needed)))
    for number in np.unique(specimen):
        own = np.flatnonzero(specimen == number)
        for start in range(0, max(len(own) - _PIECE_FRAMES, 0) + 1, _PIECE_FRAMES // 2):
            piece = own[start : start + _PIECE_FRAMES]
            _, best, _, ahead, usual = pool(probabilities[piece], novelty[piece])
            if usual > MOST_NOVELTY or ahead < _LEAST_PIECE_LOG_ODDS - 1:
                continue
            if best == held_out.truth[piece[0]]:
                right[best] += 1
            else:
                wrong[best] += 1
                needed[best] = max(needed[best], ahead + _PIECE_MARGIN)
    # Where many were wrong, the next wrong one may well be surer than any that was seen.
    hopeless = (wrong > right / 3) | ((right == 0) & (np.array(decision.min_probability) >= 1))
    return tuple(np.where(hopeless, _NEVER, needed).tolist())


def _distance_limits(distance: Floats, best: Indices, grades: int) -> Floats:
    """One a grade. Each grade sets its own scale, and all together how far the tail reaches."""
    common = max(float(np.quantile(distance, 0.9)), 1e-3)
    scale = np.full(grades, common)
    for grade in np.unique(best):
        own = distance[best == grade]
        scale[grade] += (np.quantile(own, 0.9) - common) * len(own) / (len(own) + _FRAMES_TO_TRUST)
    limits: Floats = scale * max(np.quantile(distance / scale[best], 1 - _FALSE_UNKNOWN), 1)
    return limits


def fit_temperature(logits: Floats, truth: Indices, least: float) -> float:
    def loss(temperature: float) -> float:
        right = softmax(logits, temperature)[np.arange(len(truth)), truth]
        return float(-np.log(right + 1e-12).mean())

    return float(minimize_scalar(loss, bounds=(least, 20), method="bounded").x)


def _least_safe(probability: Floats, wrong: Mask, allowed: float) -> float:
    """The lowest threshold above which at most `allowed` of these frames are wrong; 1 if none."""
    order = np.argsort(-probability)
    order = order[probability[order] > _LEAST_PROBABILITY]
    frames = np.arange(1, len(order) + 1)
    # A few right answers among many wrong ones are luck.
    safe = (wrong[order].cumsum() <= allowed * frames) & (frames >= len(probability) / 10)
    if not safe.any():
        return 1.0
    kept = frames[safe][-1]
    return float(probability[order[kept]]) if kept < len(order) else _LEAST_PROBABILITY
