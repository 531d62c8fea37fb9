import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from sparkgrade.evaluation.quality import quality
from sparkgrade.evaluation.robustness import DISTURBANCES
from tests.lamp import INSTRUMENT, lamp_frames


@given(st.integers(0, 2**32), st.integers(3, 6))
def test_the_areas_are_scikit_learns_with_ties_too(seed, grades):
    rng = np.random.default_rng(seed)
    truth, votes = np.arange(40) % grades, rng.integers(1, 4, (40, grades))
    probabilities = votes / votes.sum(axis=1, keepdims=True)
    ours = quality([*"ABCDEF"[:grades]], truth, probabilities, truth < 0)
    for average, area in (("micro", ours.micro_auc), ("macro", ours.macro_auc)):
        assert area == pytest.approx(
            roc_auc_score(truth, probabilities, average=average, multi_class="ovr")
        )


def test_errors_at_the_end_of_a_run_show_in_the_spread_and_the_least_sure_go_last():
    first = np.r_[np.full(75, 0.99), np.full(25, 0.4)]
    ours = quality(["A", "B"], np.zeros(100, int), np.c_[first, 1 - first], first > 1)
    assert (ours.accuracy.mean, ours.accuracy.deviation) == (0.75, 0.5)
    assert np.interp([0.7, 1], ours.risk.x, ours.risk.y).tolist() == [0, 0.25]
    assert (ours.reliability.x, ours.reliability.y) == ([0.6, 0.99], [0, 1])


def test_a_shift_moves_the_lines_of_every_channel():
    counts = lamp_frames("A", 2).counts.astype(np.float32)
    moved = DISTURBANCES["shift"].apply(counts, INSTRUMENT, 4)
    for channel in INSTRUMENT.channels:
        assert (moved[:, channel].argmax(1) - counts[:, channel].argmax(1)).tolist() == [4, 4]


def test_evaluate_writes_its_report_without_torch(steels_file, tmp_path):
    code = "import sys; sys.modules.update(torch=None, sklearn=None); import sparkgrade.__main__"
    arguments = ["evaluate", steels_file, "--model", "demo-gru", "--report", tmp_path / "r.html"]
    subprocess.run([sys.executable, "-c", code, *arguments], check=True, capture_output=True)
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "SIMULATED" in page
    assert page.count("<img") == 3
    (model,) = json.loads((tmp_path / "r.figures.json").read_bytes())["models"]
    assert min(model["robustness"]["shift"]["right"]["y"]) > 0.95
    assert model["robustness"]["noise"]["ok"]["y"][-1] < 0.5
