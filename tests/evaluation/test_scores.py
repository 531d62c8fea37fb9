import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from sparkgrade.evaluation.scores import calibration_error, evaluate, score


@given(st.integers(0, 10**6))
def test_scores_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    truth, probabilities = rng.integers(3, size=30), rng.dirichlet(np.ones(4), 30)
    best, ok = probabilities.argmax(axis=1), np.arange(30) < 10
    scores = score(list("abcd"), truth, probabilities, ok)
    assert scores.accuracy == pytest.approx(metrics.accuracy_score(truth, best))
    assert scores.macro_f1 == pytest.approx(
        metrics.f1_score(truth, best, labels=np.unique(truth), average="macro")
    )
    assert scores.confusion == metrics.confusion_matrix(truth, best, labels=range(4)).tolist()
    assert scores.wrong_share_of_ok == pytest.approx(
        1 - metrics.accuracy_score(truth[:10], best[:10])
    )


def test_calibration_error_worked_out_on_paper():
    # Two frames at 1.0 of which one is right, and two at 0.5 of which one is right.
    assert calibration_error(np.array([1, 1, 0.5, 0.5]), np.array([1, 0, 1, 0], bool)) == 0.25


def test_rejected_and_untaught_frames_are_counted_apart(demo, frame):
    results = demo.classify([frame, 0 * frame, frame])
    evaluation = evaluate(demo, ["ZBG217a", "ZBG217a", "S355"], results)
    assert (evaluation.frames, evaluation.scores.frames, evaluation.scores.accuracy) == (3, 1, 1)
    assert evaluation.rejected == {"ZBG217a": {"no_plasma": 1}}
    assert evaluation.untaught == {"S355": {"ok": 1}}
