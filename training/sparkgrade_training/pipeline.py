"""`train`: labelled frames in, a checked bundle out."""

import os
from concurrent.futures import CancelledError, ThreadPoolExecutor
from threading import Event, Lock

import numpy as np
import torch
from tqdm import tqdm

from sparkgrade.arrays import Mask
from sparkgrade.errors import DataError, SetupError
from sparkgrade.model.bundle import Bundle
from sparkgrade.model.grade_sheet import GradeSheet
from sparkgrade.model.manifest import Card, Cell, Manifest
from sparkgrade.model.session import Device
from sparkgrade.spectra.dataset import DataSet
from sparkgrade_training import findings
from sparkgrade_training.calibration import HeldOut, calibrate
from sparkgrade_training.export import check_parity, export
from sparkgrade_training.fitting import step_count
from sparkgrade_training.frames import TrainingFrames, usable_frames
from sparkgrade_training.recipe import LineModel, fit_line_model
from sparkgrade_training.splits import make_folds, place_in_run

_PARITY_FRAMES = 32


def train(
    parts: list[DataSet],
    *,
    name: str,
    cell: Cell = "gru",
    seed: int = 0,
    sheet: GradeSheet | None = None,
    device: Device = "auto",
    progress: bool = False,
) -> Bundle:
    """Train on data sets of one instrument. Grades that the first lacks count as added.

    One model for each fold gives the held-out outputs from which the scores and thresholds come.
    The model that is exported learns from every fold.
    """
    sheet = sheet or GradeSheet()
    torch_device = _torch_device(device)
    frames = usable_frames(parts, sheet)
    data, grades = frames.data, frames.grades
    folds = make_folds(np.array(grades)[frames.grade], data.grade, data.heat, data.day)
    tests = [folds.fold == number for number in np.unique(folds.fold)]
    parity = np.zeros(len(data), bool)
    parity[:: max(len(data) // _PARITY_FRAMES, 20)] = True
    final, *checks = _fit_all(frames, [parity, *tests], cell, seed, torch_device, progress)

    logits, distances = np.empty((len(data), len(grades))), np.empty((len(data), 2))
    for model, rows in zip(checks, tests, strict=True):
        logits[rows], distances[rows] = (x.numpy() for x in model(*_inputs(frames, rows)))
    held_out = HeldOut(logits, distances, frames.grade)
    decision = calibrate(held_out)
    scores = held_out.scores(grades, decision)
    if not scores.ok_share:
        raise DataError(
            f"the grades cannot be told apart: {scores.accuracy:.0%} of held-out frames were "
            f"right, and none could be called ok. Check the labels of {', '.join(grades)}"
        )

    network = export(final, *_inputs(frames, parity))
    labels = set(data.grade.tolist())
    first = {sheet.reported(label) for label in parts[0].grade.tolist()}
    added = [grade for grade in grades if grade not in first] if len(first) > 1 else []
    card = Card(
        recipe="line",
        cell=cell,
        seed=seed,
        trained_on=torch_device,
        validation=folds.describe(),
        scores=scores,
        set_aside=frames.set_aside,
        confused=findings.confused_pairs(scores),
        added_grades=added,
        cost_of_added=findings.cost_of_added(added, held_out, scores),
        caveats=[
            *findings.caveats(frames, folds, scores, decision),
            *findings.unused_rows(sheet, labels),
        ],
        onnx_difference=check_parity(network, final, *_inputs(frames, parity)),
    )
    manifest = Manifest(
        name=name,
        simulated=data.simulated,
        channel_pixels=data.instrument.channel_pixels,
        outputs=[np.unique(data.grade[frames.grade == n]).tolist() for n in range(len(grades))],
        gate=frames.gate,
        decision=decision,
        card=card,
    )
    return Bundle.build(manifest, network, frames.reference, sheet.with_rows_for(labels))


def _torch_device(device: Device) -> str:
    if device != "cpu" and torch.cuda.is_available():
        return "cuda"
    if device == "cuda":
        raise SetupError("torch finds no CUDA device; use --device cpu")
    return "cpu"


def _inputs(frames: TrainingFrames, rows: Mask) -> tuple[torch.Tensor, torch.Tensor]:
    return torch.from_numpy(frames.spectra[rows]), torch.from_numpy(frames.statistics[rows])


def _fit_all(
    frames: TrainingFrames, left_out: list[Mask], cell: Cell, seed: int, device: str, progress: bool
) -> list[LineModel]:
    """One model for each set of frames left out.

    Each has a thread to itself: the steps are too small to share, and this way the number of
    cores does not change the result.
    """
    steps = sum(step_count(int((~rows).sum())) for rows in left_out)
    bar = tqdm(
        total=steps,
        desc=f"Training on {device}",
        unit="step",
        disable=not progress,
        mininterval=0.5,
    )
    abandoned, counting = Event(), Lock()

    def on_step() -> None:
        if abandoned.is_set():
            raise CancelledError
        with counting:
            bar.update()

    def fit_one(number: int) -> LineModel:
        torch.set_num_threads(1)
        rows = ~left_out[number]
        grade, own_seed = torch.from_numpy(frames.grade[rows]), seed * len(left_out) + number
        data = frames.data
        along = torch.from_numpy(place_in_run(data.grade[rows], data.heat[rows], data.day[rows]))
        return fit_line_model(
            *_inputs(frames, rows),
            grade,
            along,
            cell=cell,
            seed=own_seed,
            device=device,
            on_step=on_step,
        )

    threads = torch.get_num_threads()
    with bar, ThreadPoolExecutor(os.cpu_count() if device == "cpu" else 1) as pool:
        try:
            return list(pool.map(fit_one, range(len(left_out))))
        finally:
            abandoned.set()
            torch.set_num_threads(threads)
