"""Faults that spectrometer users meet, on two instruments, each with its right answer."""

import json
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparkgrade import Classifier
from sparkgrade.errors import PixelCountError
from tests import lamp


@dataclass
class Bench:
    classifier: Classifier
    good: np.ndarray
    grade: str
    full_scale: int
    pedestal: np.ndarray
    read_noise: float

    def __call__(self, counts):
        (result,) = self.classifier.classify(counts)
        json.dumps(result, allow_nan=False)
        return result

    @property
    def channels(self):
        return self.classifier.instrument.channels

    def dark(self):
        return np.random.default_rng(1).normal(self.pedestal, self.read_noise).round()

    def brighter(self, times):
        return (self.good - self.pedestal) * times + self.pedestal

    def shifted(self, channel, pixels):
        counts = self.good.copy()
        counts[self.channels[channel]] = np.roll(counts[self.channels[channel]], pixels)
        return counts


@pytest.fixture(scope="module", params=["steel", "lamp"])
def bench(request, demo, steels):
    if request.param == "steel":
        good = steels.counts[steels.grade == "ZBG247"][0]
        return Bench(demo, good, "ZBG247", 65535, np.repeat([1030, 960, 1100], 2048), 14)
    classifier = Classifier.load(request.getfixturevalue("lamp_model"))
    good = lamp.lamp_frames("B", frames=1, seed=5).counts[0]
    return Bench(classifier, good, "B", lamp.FULL_SCALE, np.full(len(good), 500), 5)


def assert_rejected(result, reason):
    assert (result["status"], result["reason"]) == ("rejected", reason)
    assert result["grade"] is result["probabilities"] is None
    assert result["detail"]


def test_the_good_frame_is_ok(bench):
    result = bench(bench.good)
    assert (result["status"], result["grade"], result["reason"]) == ("ok", bench.grade, None)
    assert sum(result["probabilities"].values()) == pytest.approx(1)


def test_a_frame_without_a_plasma_is_rejected(bench):
    dark = bench.dark()
    spike, track = dark.copy(), dark.copy()
    spike[100] = track[100:103] = bench.full_scale
    coarse = (dark - bench.pedestal) // 40
    less_dark = np.maximum(dark - bench.pedestal, 0)
    for counts in (0 * dark, 0 * dark + 1234, dark, spike, track, 20 * dark, coarse, less_dark):
        assert_rejected(bench(counts), "no_plasma")


def test_a_dead_channel_is_named(bench):
    for number, channel in enumerate(bench.channels, 1):
        for dead in (bench.dark()[channel], 0):
            counts = bench.good.copy()
            counts[channel] = dead
            assert_rejected(result := bench(counts), "dead_channel")
            assert f"channel {number}" in result["detail"]


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e300])
def test_a_pixel_that_is_no_number_spoils_only_its_own_frame(bench, value):
    counts = np.tile(bench.good.astype(float), (3, 1))
    counts[1, 77] = value
    before, bad, after = bench.classifier.classify(counts)
    assert_rejected(bad, "non_finite")
    assert "pixel 77" in bad["detail"]
    assert before["grade"] == after["grade"] == bench.grade


def test_a_frame_of_the_wrong_length_is_an_error_with_both_sizes(bench):
    size = len(bench.good)
    for counts in (bench.good[: size // 2], bench.good.astype("<u4").view("<u2")):
        with pytest.raises(PixelCountError, match=f"{len(counts)} pixels.*expects {size}"):
            bench(counts)


def test_scrambled_frames_are_never_ok(bench):
    parts = [bench.good[channel] for channel in bench.channels]
    for counts in (
        bench.good.byteswap(),
        bench.good.astype(np.float32).byteswap(),
        bench.good[::-1],
        np.concatenate([parts[0][::-1], *parts[1:]]),
        np.concatenate(parts[::-1]),
        np.concatenate([*parts[1:], parts[0]]),
        bench.full_scale - bench.good,
    ):
        assert bench(counts)["status"] != "ok"


@pytest.mark.parametrize("clipped", [4, 5, 12, 60])
@pytest.mark.parametrize("full_scale", [16383, 65535, 262143])
def test_clipping_is_found_at_any_full_scale_and_after_a_dark(bench, clipped, full_scale):
    needed = np.sort((full_scale - bench.pedestal) / np.maximum(bench.good - bench.pedestal, 1))
    counts = np.minimum(bench.brighter(1.0001 * needed[clipped - 1]), full_scale)
    for dark in (0, 1200, bench.pedestal, bench.dark()):
        assert_rejected(bench(counts - dark), "saturated")


@given(offset=st.floats(-20_000, 20_000), times=st.floats(0.1, 100))
def test_offset_and_brightness_change_nothing(bench, offset, times):
    plain, changed = bench(bench.good), bench(bench.good * times + offset)
    assert changed["grade"] == bench.grade
    assert changed["novelty"] == pytest.approx(plain["novelty"], rel=0.01)


@pytest.mark.parametrize("times", [0.5, 1.5])
def test_less_or_more_light_on_the_same_pedestal_keeps_the_grade(bench, times):
    assert bench(bench.brighter(times).round().astype(np.uint16))["grade"] == bench.grade


@pytest.mark.parametrize("pixels", [1, -1, 3, -3, 6])
def test_a_small_shift_is_reported_and_undone(bench, pixels):
    for channel in range(len(bench.channels)):
        result = bench(bench.shifted(channel, pixels))
        moved = np.subtract(result["shift_px"], bench(bench.good)["shift_px"])
        assert moved == pytest.approx(pixels * (np.arange(len(moved)) == channel), abs=0.03)
        assert result["grade"] == bench.grade


@pytest.mark.parametrize("pixels", [11, 25, -25, 40])
def test_a_large_shift_is_rejected(bench, pixels):
    for channel in range(len(bench.channels)):
        assert_rejected(result := bench(bench.shifted(channel, pixels)), "wavelength_shift")
        assert f"channel {channel + 1}" in result["detail"]
        assert result["shift_px"][channel] == pytest.approx(pixels, abs=1.5)


def test_a_hot_pixel_keeps_the_grade_wherever_it_is(bench):
    size = len(bench.good)
    edges = [end for channel in bench.channels for end in (channel.start, channel.stop - 1)]
    places = np.r_[edges, np.arange(0, size, size // 250), np.argsort(bench.good)[-100:]]
    counts = np.tile(bench.good, (len(places), 1))
    counts[np.arange(len(places)), places] = bench.full_scale
    results = bench.classifier.classify(counts)
    assert {result["grade"] for result in results} <= {bench.grade, None}
    # On the flank of one of the tallest lines it cannot be told from light, and may cost the frame.
    weak = bench.good[places] - bench.pedestal[places] < bench.full_scale / 20
    assert {result["grade"] for result, is_weak in zip(results, weak, strict=True) if is_weak} == {
        bench.grade
    }
