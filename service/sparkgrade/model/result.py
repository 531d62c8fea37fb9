"""The answer for one frame, and the rule that turns the network's outputs into its status."""

import math
from typing import Literal, NamedTuple, NotRequired, TypedDict

import numpy as np

from sparkgrade.arrays import Floats
from sparkgrade.model.manifest import Decision
from sparkgrade.spectra.compiled import compiled
from sparkgrade.spectra.gate import Reason

Status = Literal["ok", "uncertain", "unknown", "rejected"]

_SURE_LOG_ODDS = 9.0


class Statistics(TypedDict):
    peak_count: int
    peak_mean: float
    mean: float
    std: float


class ModelName(TypedDict):
    name: str
    version: str
    simulated: bool


class Latency(TypedDict):
    queue: float
    preprocess: float
    inference: float
    total: float


class Result(TypedDict):
    """Only a result whose status is `ok` has a grade."""

    status: Status
    grade: str | None
    reason: Reason | None
    detail: str | None
    caveat: str | None
    probabilities: dict[str, float] | None
    novelty: float | None
    shift_px: list[float] | None
    statistics: Statistics | None
    model: ModelName
    latency_ms: Latency
    joined: NotRequired[bool]
    piece: NotRequired[str]
    attempt: NotRequired[int]


def in_ms(seconds: float) -> float:
    """To the microsecond. `round(x, 3)` goes through a string, and takes three times as long."""
    return round(1e6 * seconds) / 1e3


def softmax(logits: Floats, temperature: float) -> Floats:
    """(frames, outputs) to probabilities, in 64 bits."""
    return _softmax(np.ascontiguousarray(logits, float), float(temperature))


@compiled
def _softmax(logits: Floats, temperature: float) -> Floats:
    probabilities = np.empty(logits.shape)
    for f in range(len(logits)):
        row, odds, highest, total = logits[f], probabilities[f], -np.inf, 0.0
        for logit in row:
            highest = max(highest, logit)
        for n in range(len(row)):
            odds[n] = math.exp((row[n] - highest) / temperature)
            total += odds[n]
        for n in range(len(row)):
            odds[n] /= total
    return probabilities


class Judgement(NamedTuple):
    status: Status
    best: int
    novelty: float


def judge(probabilities: list[float], distances: list[float], decision: Decision) -> Judgement:
    """The status of a frame that passed the gate. A NaN is never `ok`."""
    top = max(probabilities)
    best = probabilities.index(top)
    distance, foreign = distances
    novelty = max(distance / decision.distance_limit[best], foreign / decision.foreign_limit)
    if novelty > 1 or math.isnan(distance + foreign):
        return Judgement("unknown", best, novelty)
    # An untaught material often lies between taught ones, so doubt raises the novelty. It never
    # raises it past 1: a frame that fits two taught grades is `uncertain`, not `unknown`.
    novelty **= min(-math.log(max(1 - top, 1e-30)) / _SURE_LOG_ODDS, 1)
    return Judgement("ok" if top > decision.min_probability[best] else "uncertain", best, novelty)
