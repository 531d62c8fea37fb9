"""Accuracy on simulated heats and days that were not trained on.

python -m benchmarks.simulated_accuracy
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier

from sparkgrade import Classifier
from sparkgrade.arrays import Floats
from sparkgrade.evaluation.scores import best_grades
from sparkgrade.simulator.alloys import OTHER_ALLOYS, parse_alloy
from sparkgrade.simulator.campaign import simulate
from sparkgrade.spectra.dataset import DataSet
from sparkgrade.spectra.preprocessing import prepare
from sparkgrade.spectra.statistics import normalise
from sparkgrade_training.pipeline import train

# No choice of method or threshold was made with these in view.
FURTHER_STEELS = (
    "4140:C=0.4,Si=0.27,Mn=0.87,Cr=0.95,Mo=0.2",
    "6150:C=0.5,Si=0.27,Mn=0.8,Cr=0.95,V=0.18",
    "8620:C=0.2,Si=0.27,Mn=0.8,Cr=0.5,Mo=0.2,Ni=0.55",
    "O1:C=0.95,Si=0.27,Mn=1.2,Cr=0.5,W=0.5,V=0.1",
    "S7:C=0.5,Si=0.27,Mn=0.7,Cr=3.25,Mo=1.4",
    "D2:C=1.5,Si=0.27,Mn=0.35,Cr=12,Mo=0.8,V=0.9",
)


def _baselines(training: DataSet, tests: list[DataSet]) -> None:
    bundle = Classifier.load("demo-gru").bundle

    def as_in_the_paper(data: DataSet) -> Floats:
        return normalise(data.instrument.stitch(data.counts.astype(np.float32)))

    def aligned_log(data: DataSet) -> Floats:
        spectra = prepare(data.counts, bundle.manifest.gate, bundle.reference).spectra
        logarithm: Floats = np.log(np.maximum(spectra, 0) + 0.5, dtype=float)
        return logarithm

    def report(name: str, model: Any, features: Callable[[DataSet], Floats]) -> None:
        errors = [(model.predict(features(test)) != test.grade).mean() for test in tests]
        print(f"{name}: error {errors[0]:.3%}, and {errors[1]:.3%} with shifts of up to 3 pixels")

    forest = RandomForestClassifier(100, max_depth=10, n_jobs=-1, random_state=0)
    report("random forest", forest.fit(as_in_the_paper(training), training.grade), as_in_the_paper)
    # Its best setting on the test frames is the one to beat, which favours it.
    for shrinkage in ("auto", 0.1, 0.5, 0.9):
        lda = LinearDiscriminantAnalysis("lsqr", shrinkage=shrinkage)
        report(
            f"LDA, shrinkage {shrinkage}",
            lda.fit(aligned_log(training), training.grade),
            aligned_log,
        )


def _figures(classifier: Classifier, tests: list[DataSet], untaught: DataSet) -> dict[str, Any]:
    plain, shifted, novel = (classifier.classify(data.counts) for data in (*tests, untaught))
    wrong, truth = best_grades(plain) != tests[0].grade, tests[0].grade
    ok, passed = (np.array([r["status"] == "ok" for r in results]) for results in (plain, novel))
    return {
        "error": wrong.mean(),
        "error, 3 pixels": (best_grades(shifted) != tests[1].grade).mean(),
        "ok": ok.mean(),
        "wrong of ok": wrong[ok].mean(),
        **{f"{grade} error": wrong[truth == grade].mean() for grade in np.unique(truth)},
        **{
            f"untaught {g} ok": passed[untaught.grade == g].mean()
            for g in np.unique(untaught.grade)
        },
    }


def main() -> None:
    training = simulate()
    tests = [
        simulate(days=100, frames_per_heat=10, max_shift_px=px, seed=100 + px) for px in (1, 3)
    ]
    alloys = {**OTHER_ALLOYS, **dict(map(parse_alloy, FURTHER_STEELS))}
    untaught = simulate(alloys, days=100, frames_per_heat=5, seed=104)
    runs = {name: Classifier.load(f"demo-{name}") for name in ("lstm", "rnn", "gru")}
    runs |= {f"gru {seed}": Classifier(train([training], name="gru", seed=seed)) for seed in (1, 2)}
    table = [_figures(classifier, tests, untaught) for classifier in runs.values()]
    print(f"{'per cent':<22}", *(f"{name:>7}" for name in runs))
    for name in table[0]:
        print(f"{name:<22}", *(f"{100 * figures[name]:7.3f}" for figures in table))
    _baselines(training, tests)


if __name__ == "__main__":
    main()
