import numpy as np
import pytest
from scipy.interpolate import CubicSpline

from sparkgrade.errors import MalformedError, PixelCountError


@pytest.fixture
def nm(demo):
    return demo.instrument.wavelength_nm


def test_the_same_points_in_another_order_give_the_same_result(demo, frame, nm):
    (plain,) = demo.classify(frame)
    first, second, third = np.arange(6144).reshape(3, -1)
    for order in (
        np.r_[first, second, third][::-1],
        np.r_[first, third, second],
        np.r_[third, second[::-1], first],
    ):
        (result,) = demo.classify(frame[order], nm[order])
        assert result["novelty"] == pytest.approx(plain["novelty"], rel=1e-4)
        assert result["grade"] == "ZBG217a"


@pytest.mark.parametrize("moved_nm", [0.01, 0.024, -0.03])
def test_a_new_calibration_does_not_blur_the_lines(demo, frame, nm, moved_nm):
    (plain,), (moved,) = demo.classify(frame), demo.classify(frame, nm + moved_nm)
    assert moved["novelty"] == pytest.approx(plain["novelty"], abs=0.01)


def test_stitched_rounded_or_resampled_spectra_keep_their_grades(demo, steels, nm):
    counts, stitch = steels.counts[::4], demo.instrument.stitch
    fine = np.arange(200, 500, 0.02)
    for spectra, axis in (
        (stitch(counts), stitch(nm)),
        (counts, nm.round(2)),
        (counts, nm + 0.024),
        (CubicSpline(stitch(nm), stitch(counts), axis=1)(fine), fine),
    ):
        results = demo.classify(spectra, axis)
        grades = np.array([result["grade"] for result in results])
        assert (grades == steels.grade[::4]).mean() > 0.9
        assert all(g in (None, truth) for g, truth in zip(grades, steels.grade[::4], strict=True))


@pytest.mark.parametrize(
    "kept", [np.r_[:4096], np.r_[100:6144], np.r_[:3000, 3050:6144], np.r_[:6144:4]]
)
def test_a_spectrum_that_does_not_cover_the_model_is_rejected(demo, frame, nm, kept):
    (result,) = demo.classify(frame[kept], nm[kept])
    assert (result["reason"], result["statistics"]) == ("wavelength_range", None)


def test_clipping_and_hot_pixels_are_found_before_interpolation_hides_them(demo, frame, nm):
    clipped, hot = np.minimum(frame, np.sort(frame)[-5]), frame.copy()
    hot[2500] = 65535
    results = demo.classify([clipped, hot], nm + 0.024)
    assert (results[0]["reason"], results[1]["grade"]) == ("saturated", "ZBG217a")


def test_an_axis_that_is_no_axis_is_an_error(demo, frame, nm):
    with pytest.raises(MalformedError, match="turn back"):
        demo.classify(frame, np.random.default_rng(0).permutation(nm))
    with pytest.raises(PixelCountError, match="6143 wavelengths for 6144"):
        demo.classify(frame, nm[1:])
