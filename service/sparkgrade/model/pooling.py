"""What a run of frames says together. Serving and training's calibration both call this.

The frames of a piece share a heat, a surface and a minute, and so their errors. Multiplying their
probabilities would turn one doubt, seen thirty times, into certainty. So they are averaged: more
frames take out noise, but never make a piece surer than its usual frame.
"""

from typing import NamedTuple

import numpy as np

from sparkgrade.arrays import Floats

MOST_NOVELTY = 0.88
"""For a piece. It strays less than one frame does, so it gets less room than a frame's 1."""
FOREIGN_NOVELTY = 1.5
"""Past this a frame is plainly another material, and adds no more to the mean."""

# So that a few very sure frames cannot outvote the rest.
_LEAST_PROBABILITY = 1e-9
# A piece that is drifting onto a neighbour wavers. One that does not gains up to this much.
_MOST_FOR_STEADINESS, _STEADY_BELOW = 1.5, 1.25


class Pooled(NamedTuple):
    evidence: Floats
    """By grade: the mean logarithm of its probability."""
    best: int
    second: int
    lead: float
    """The log odds of the best against the second, and what they gain for being steady."""
    novelty: float


def pool(probabilities: Floats, novelty: Floats) -> Pooled:
    """From (frames, grades) and (frames,). What is not a number counts against the piece."""
    logs = np.log(np.fmax(probabilities, _LEAST_PROBABILITY), dtype=float)
    evidence = logs.mean(axis=0)
    second, best = evidence.argsort()[-2:]
    odds = logs[:, best] - logs[:, second]
    steadiness = np.clip(2 * (_STEADY_BELOW - odds.std()), 0, _MOST_FOR_STEADINESS)
    usual = float(np.fmin(novelty, FOREIGN_NOVELTY).mean())
    return Pooled(evidence, int(best), int(second), float(odds.mean() + steadiness), usual)
