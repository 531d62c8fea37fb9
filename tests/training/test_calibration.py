import numpy as np
import pytest
from scipy.special import softmax

from sparkgrade.model.manifest import Decision
from sparkgrade.model.result import judge
from sparkgrade_training.calibration import HeldOut, calibrate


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
