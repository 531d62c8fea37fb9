import numpy as np
import pytest
from scipy.special import softmax

from sparkgrade.model.manifest import Decision
from sparkgrade.model.pooling import pool
from sparkgrade.model.result import judge
from sparkgrade_training.calibration import HeldOut, calibrate, piece_log_odds


@pytest.fixture(scope="module")
def overconfident():
    """Logits three times too large, for labels drawn from the true probabilities."""
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 6, (20_000, 4))
    truth = (softmax(logits, axis=1).cumsum(axis=1) < rng.random((20_000, 1))).sum(axis=1)
    return HeldOut(3 * logits, np.c_[rng.random(20_000), np.zeros(20_000)], truth)


def test_the_temperature_undoes_overconfidence_and_ok_is_rarely_wrong(overconfident):
    decision = calibrate(overconfident)
    scores = overconfident.scores(list("abcd"), decision)
    assert decision.temperature == pytest.approx(3, rel=0.05)
    assert scores.calibration_error < 0.01
    assert scores.wrong_share_of_ok <= 0.005
    assert scores.ok_share > 0.4


@pytest.mark.parametrize(
    ("probabilities", "distances", "status"),
    [
        ([0.99, 0.01], [5, 0], "ok"),
        ([0.01, 0.99], [5, 0], "uncertain"),
        ([0.5, 0.5], [9.9, 0], "uncertain"),
        ([1.0, 0.0], [10.1, 0], "unknown"),
        ([1.0, 0.0], [5, 21], "unknown"),
        ([1.0, 0.0], [np.nan, 0], "unknown"),
        ([1.0, 0.0], [5, np.nan], "unknown"),
    ],
)
def test_status_follows_the_thresholds_and_doubt_never_takes_novelty_past_one(
    probabilities, distances, status
):
    judgement = judge(probabilities, distances, Decision(1, (0.9, 0.995), (10, 10), 20))
    assert judgement.status == status
    assert judgement.novelty <= 1 or status == "unknown"


def test_a_grade_that_a_held_out_heat_was_taken_for_needs_better_odds():
    def needed(wrong_heats):
        # Ten heats of each grade, right at odds of e^9; some of grade 1 look like grade 0 at e^6.
        truth, heat = np.repeat([0, 1], 200), np.arange(400) // 20
        odds = np.where(truth == 0, 9, np.where(heat >= 20 - wrong_heats, 6, -9))
        held_out = HeldOut(np.c_[odds, np.zeros(400)], np.full((400, 2), 0.1), truth)
        return piece_log_odds(held_out, Decision(1, (0.9, 0.9), (1, 1), 20), heat)

    assert needed(0) == (4, 4)
    assert 6 < needed(1)[0] < 9
    assert needed(5)[0] > 100


def test_more_of_the_same_frames_make_a_piece_no_surer():
    frames = np.array([[0.8, 0.2], [0.9, 0.1], [0.6, 0.4]])
    few, many = (pool(np.tile(frames, (n, 1)), np.full(3 * n, 0.5)) for n in (1, 100))
    assert many.lead == pytest.approx(few.lead)
    assert many.lead < 4
