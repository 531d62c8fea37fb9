"""Running every trial, and saying what came of them."""

from collections.abc import Iterator
from dataclasses import replace

import joblib
import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from sparkgrade.errors import DataError
from sparkgrade.evaluation.figures import ModelFigures, Report
from sparkgrade.evaluation.robustness import SAMPLE_FRAMES
from sparkgrade.evaluation.summary import confusions, percent
from sparkgrade.model.grade_sheet import GradeSheet
from sparkgrade.model.session import Device
from sparkgrade.spectra.dataset import DataSet
from sparkgrade_training.frames import joined
from sparkgrade_training.paper.fitting import Run
from sparkgrade_training.pipeline import torch_device
from sparkgrade_training.study import trials
from sparkgrade_training.study.contenders import LINE, NAMES, NETWORKS, Effort
from sparkgrade_training.study.split import Split, grouped_split, stratified_split

_MOST_WORKERS = 8
# Below this many values, starting a process that imports torch takes longer than a trial.
_WORTH_PROCESSES = 500_000

_METHOD = [
    "Every model learns from the same training frames. The validation frames give the curves, one "
    "temperature for each model's probabilities, and the shrinkage of lda. Frames that the quality "
    "gate rejects are left out for all.",
    "The spread is the standard deviation over four subsets, the quarters of each grade's test "
    "frames. It does not include the spread between seeds.",
    "line-* and lda get the logarithm of the aligned spectrum. The others get the spectrum as the "
    "paper has it, scaled to [0, 1] and not aligned. statistics gets the four statistics alone.",
    "The time a frame is for one preprocessed frame on one CPU thread: networks in ONNX Runtime, "
    "the others in scikit-learn or NumPy. Training times are of one core, or of the GPU.",
    f"Disturbances, attribution and t-SNE use at most {SAMPLE_FRAMES} test frames. A disturbed "
    "frame is graded even if the quality gate would reject it.",
    "Gradient × input is of the best grade's logit less the mean logit, with the input counted "  # noqa: RUF001
    "from the mean spectrum.",
]


def compare_models(
    data: DataSet,
    test: DataSet | None = None,
    *,
    names: list[str],
    stratified: bool = False,
    full: bool = False,
    seed: int = 0,
    sheet: GradeSheet | None = None,
    device: Device = "auto",
    run: Run | None = None,
) -> Report:
    sheet, run = sheet or GradeSheet(), run or Run()
    test, untaught = _only_taught(test, data, sheet) if test else (None, [])
    splits = [
        grouped_split(data, test, sheet),
        stratified_split(joined([data, test]) if test else data, sheet, seed),
    ]
    split, other = reversed(splits) if stratified else splits
    on = torch_device(device) if full else "cpu"
    effort = Effort(full, seed, on, run if full else replace(run, progress=False))
    jobs = [
        *((trials.main_trial, name, split) for name in names),
        *((trials.without_statistics, name, split) for name in names if name in trials.RECURRENT),
        *((trials.score_only, name, other) for name in names if name not in NETWORKS),
    ]
    # A full-size network takes the whole GPU, or every core.
    alone = full or data.counts.size < _WORTH_PROCESSES
    workers = joblib.Parallel(
        1 if alone else min(joblib.cpu_count(), _MOST_WORKERS),
        return_as="generator",
        batch_size=1,
        mmap_mode="c",
    )
    running = workers(
        joblib.delayed(trial)(name, on_split, effort) for trial, name, on_split in jobs
    )
    outcomes = list(tqdm(running, "Comparing", len(jobs), unit="fit", disable=not run.progress))

    models = {name: ModelFigures(name=name, limitation="left out by --only.") for name in NAMES}
    for (trial, name, _), (figures, model) in zip(jobs, outcomes, strict=True):
        if trial is trials.main_trial:
            with threadpool_limits(1):
                figures.size_bytes, figures.frame_ms = trials.size_and_time(model, split)
            models[name] = figures
        elif trial is trials.without_statistics:
            models[name].without_statistics = figures.quality.accuracy
        else:
            models[name].other_split = figures.quality.accuracy
    frames = split.frames
    return Report(
        title="Comparison of models",
        simulated=frames.data.simulated,
        data=(
            f"{len(frames.grades)} {'simulated ' * frames.data.simulated}grades; "
            f"{frames.data.instrument}. {split.training.sum()} frames for training, "
            f"{split.validation.sum()} for validation and {len(split.test)} for the test; "
            f"{split.how}."
        ),
        findings=[*_findings([m for m in models.values() if m.quality], split, other), *untaught],
        models=[*models.values()],
        other_split=other.name,
        rejected=frames.set_aside,
        method=_METHOD,
    )


def _only_taught(test: DataSet, data: DataSet, sheet: GradeSheet) -> tuple[DataSet, list[str]]:
    """The baselines cannot say `unknown`, so other grades are left out, with a finding."""
    taught = {sheet.reported(label) for label in np.unique(data.grade).tolist()}
    others = [g for g in np.unique(test.grade).tolist() if sheet.reported(g) not in taught]
    if not others:
        return test, []
    if not (rows := ~np.isin(test.grade, others)).any():
        raise DataError(f"the test has only {', '.join(others)}, and none of them is in DATA")
    left_out = f"Left out of the test, as not taught: {', '.join(others)}."
    return test[rows], [f"{left_out} `sparkgrade evaluate` shows how a model takes them."]


def _findings(models: list[ModelFigures], split: Split, other: Split) -> Iterator[str]:
    quality = {model.name: model.quality for model in models if model.quality}
    ranked = sorted(quality, key=lambda name: -quality[name].accuracy.mean)

    def as_good(name: str, rival: str) -> bool:
        ours, theirs = quality[name].accuracy, quality[rival].accuracy
        return theirs.mean - ours.mean <= max(ours.deviation, theirs.deviation)

    choice = ranked[0]
    if cells := [name for name in ranked if name in LINE]:
        # The default cell, unless another is clearly better: the test must not pick among ties.
        choice = next(name for name in LINE if name in cells and as_good(name, cells[0]))
        yield (
            f"Use {choice} (sparkgrade train --cell {LINE[choice]}). Its accuracy is "
            f"{percent(quality[choice].accuracy)} %"
            + (", and no other line cell is clearly better." if len(cells) > 1 else ".")
        )
    if ranked[0] not in LINE:
        margin = "within" if as_good(choice, ranked[0]) else "beyond"
        yield (
            f"The most accurate is {ranked[0]}, at {percent(quality[ranked[0]].accuracy)} %"
            + (f": ahead of {choice}, {margin} the spread of the test." if cells else ".")
            + " Baselines cannot be served." * (ranked[0] not in trials.RECURRENT)
        )
    yield confusions(quality[choice].scores)
    yield from split.caveats
    yield "Every test frame is of a taught grade, so nothing here covers untaught material."
    gains = [
        (model.other_split.mean - quality[model.name].accuracy.mean) * 100
        for model in models
        if model.other_split
    ]
    if gains:
        shuffled = np.array(gains) * (1 if other.name == "stratified" else -1)
        yield (
            f"The paper's stratified split changes accuracy by {np.median(shuffled):+z.1f} points "
            f"against the grouped one (the median; from {shuffled.min():+z.1f} to "
            f"{shuffled.max():+z.1f}). Expect the grouped figure on a line."
        )
    if cut := [model.name for model in models if model.limitation]:
        yield (
            f"Cut down to fit a CPU: {', '.join(cut)}. Their figures are not those of the "
            "published settings, which --full runs."
        )
