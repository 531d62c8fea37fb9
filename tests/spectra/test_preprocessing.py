import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from sparkgrade.spectra.alignment import Reference, undo_shift
from sparkgrade.spectra.instrument import Instrument
from sparkgrade.spectra.preprocessing import clean, prepare
from tests.lamp import INSTRUMENT, lamp_frames

FLAT = Instrument(np.arange(200.0), (200,))


def noise():
    return np.random.default_rng(0).normal(1000, 5, (1, 200))


@pytest.mark.parametrize("line", [[9000, 9000], [9000, 6000], [4500, 9000, 4500]])
def test_a_line_two_pixels_wide_survives_and_a_hot_pixel_does_not(line):
    counts = noise()
    counts[0, 50 : 50 + len(line)] += line
    expected = counts[0].copy()
    counts[0, [0, 120, 199]] = 65535
    assert clean(counts, FLAT, 2.0).counts[0] == pytest.approx(expected, abs=40)


def test_a_hot_pixel_on_top_of_a_line_gives_the_line_back():
    counts = noise() + 9000 * np.exp(-0.5 * (np.arange(200) - 80.2) ** 2)
    top, counts[0, 80] = counts[0, 80], 65535
    assert clean(counts, FLAT, 2.0).counts[0, 80] == pytest.approx(top, rel=0.03)


@given(st.floats(-8, 8), st.floats(-8, 8))
def test_undoing_a_shift_agrees_with_scipy(first, second):
    light = lamp_frames("A", frames=1).counts.astype(np.float32)
    ours = undo_shift(light, np.array([[first, second]], np.float32), INSTRUMENT)[0]
    for channel, shift in zip(INSTRUMENT.channels, (first, second), strict=True):
        theirs = ndimage.shift(light[0, channel], -shift, mode="nearest", prefilter=False)
        assert ours[channel] == pytest.approx(theirs, rel=1e-4)


def test_a_batch_is_prepared_like_its_frames_one_by_one(demo, steels):
    counts = steels.counts[::15].astype(np.float32)
    counts[3], counts[5, 9], counts[7, 3000] = 0, np.nan, 65535
    original, settings = counts.copy(), (demo.bundle.manifest.gate, demo.bundle.reference)
    batch = prepare(counts, *settings)
    assert sorted(batch.rejections) == [3, 5]
    for row in range(len(counts)):
        alone = prepare(counts[row : row + 1], *settings)
        np.testing.assert_allclose(alone.spectra[0], batch.spectra[row], atol=1e-4)
        assert alone.rejections.get(0) == batch.rejections.get(row)
    np.testing.assert_array_equal(counts, original)


@given(st.floats(-8, 8), st.integers(40, 300))
def test_a_shift_is_found_in_channels_of_unequal_size(shift_px, size):
    def light(shift):
        lines = [np.exp(-(((np.arange(n) - n / 2 - shift) / 2) ** 2)) for n in (size, 77)]
        return np.concatenate(lines, dtype="f4")

    instrument = Instrument(np.arange(size + 77.0), (size, 77))
    reference = Reference(instrument, np.sqrt(light(0)), np.array([0.5, 0], "f4"))
    found_px, _ = reference.locate(light(shift_px)[None])
    assert found_px[0] == pytest.approx([shift_px, 0], abs=0.05)
