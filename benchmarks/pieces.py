"""Verdicts on whole pieces.

python -m benchmarks.pieces                       simulated steels
python -m benchmarks.pieces TRAIN.npz TEST.npz    the copper alloys of docs/figures.md
"""

import sys
from collections import Counter
from collections.abc import Iterator

import numpy as np

from benchmarks.real_accuracy import BLANK_BELOW, GROUPS, SEEDS
from sparkgrade import Classifier
from sparkgrade.arrays import Array
from sparkgrade.pieces.evidence import Evidence
from sparkgrade.pieces.rules import Rules
from sparkgrade.simulator.alloys import OTHER_ALLOYS, REFERENCE_STEELS
from sparkgrade.simulator.campaign import heats
from sparkgrade.spectra.dataset import DataSet
from sparkgrade_training.pipeline import train

UNTAUGHT_STEELS = ("4130", "4340", "5160", "52100", "A2", "H13")


def evidence_of(classifier: Classifier, frames: Array) -> Evidence:
    evidence = Evidence(classifier, Rules())
    for place, (pixels, result) in enumerate(zip(frames, classifier.classify(frames), strict=True)):
        evidence.add(pixels, result, (0, place))
    return evidence


def simulated(seed: int = 900) -> None:
    classifier, outcomes = Classifier.load("demo-gru"), Counter[tuple[str, str, str]]()
    untaught = {name: OTHER_ALLOYS[name] for name in UNTAUGHT_STEELS}
    kinds = (
        ("right", REFERENCE_STEELS, 2500),
        ("wrong", REFERENCE_STEELS, 1250),
        ("untaught", untaught, 1250),
    )
    for number, (kind, alloys, count) in enumerate(kinds):
        bars = heats(alloys, count, 30, max_shift_px=1, seed=seed + number)
        for _, bar in zip(range(count), bars, strict=False):
            evidence, truth = evidence_of(classifier, bar.counts), str(bar.grade[0])
            # Every wrong grade is tried, and so the nearest too.
            tried = [g for g in classifier.grades if (g == truth) == (kind == "right")]
            ranks = ("pass", "retest", "fail")
            worst = min(
                (evidence.weigh(g).outcome for g in tried), key=lambda o: ranks.index(o.verdict)
            )
            outcomes[kind, worst.verdict, worst.reason] += 1
    for key, count in sorted(outcomes.items()):
        print(*key, count)


def cut(data: DataSet, frames: int = 15) -> Iterator[tuple[str, Array]]:
    lit = data[data.counts.max(axis=1) - np.median(data.counts, axis=1) >= BLANK_BELOW]
    for grade in np.unique(lit.grade).tolist():
        own = lit.counts[lit.grade == grade]
        yield from (
            (grade, own[at : at + frames]) for at in range(0, len(own) - frames + 1, frames)
        )


def passes(classifier: Classifier, frames: Array) -> list[str]:
    """The expected grades under which the piece would pass."""
    evidence = evidence_of(classifier, frames)
    return [g for g in classifier.grades if evidence.weigh(g).outcome.verdict == "pass"]


def measured(train_file: str, test_file: str) -> None:
    training, pieces = DataSet.read(train_file), [*cut(DataSet.read(test_file))]
    for seed in SEEDS:
        classifier = Classifier(train([training], name="copper", seed=seed))
        passed = [(truth, passes(classifier, frames)) for truth, frames in pieces]
        held = Counter(truth for truth, grades in passed if truth not in grades)
        wrong = [(truth, grades) for truth, grades in passed if set(grades) - {truth}]
        print(f"seed {seed}: {len(pieces) - held.total()} of {len(pieces)} right pieces pass")
        print(f"  held: {dict(held)}; wrong passes: {wrong}")
    for group in range(GROUPS):
        left_out = np.unique(training.grade)[group::GROUPS]
        classifier = Classifier(train([training[~np.isin(training.grade, left_out)]], name="some"))
        tried = [(t, passes(classifier, frames)) for t, frames in pieces if t in left_out]
        print(f"of {len(tried)} untaught pieces, these pass:", [pair for pair in tried if pair[1]])


if __name__ == "__main__":
    measured(*sys.argv[1:]) if sys.argv[1:] else simulated()
