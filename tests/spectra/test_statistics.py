import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.signal import find_peaks

from sparkgrade.spectra.statistics import normalise, peak_statistics


def test_normalising_maps_each_row_to_the_unit_range():
    rows = np.array([[10.0, 30, 20], [-4, -2, 4], [7, 7, 7]])
    assert normalise(rows).tolist() == [[0, 1, 0.5], [0, 0.25, 1], [0, 0, 0]]
    assert rows[0, 0] == 10


@pytest.mark.parametrize(
    ("spectrum", "count", "mean"),
    [
        ([0, 1, 0, 0.8, 0, 0.79, 0], 2, 0.9),
        ([0, 1, 1, 1, 0], 1, 1),
        ([0, 0.9, 0.9, 1, 0], 1, 1),
        ([1, 0, 0.9], 0, 0),
        ([0, 1, 1], 0, 0),
        ([0, 0, 0], 0, 0),
    ],
)
def test_peaks_are_those_counted_on_paper(spectrum, count, mean):
    assert peak_statistics(np.array([spectrum], "f4"))[0, :2] == pytest.approx([count, mean])


def test_the_deviation_is_the_populations():
    assert peak_statistics(np.array([[0, 1, 0, 1]], "f4"))[0, 2:].tolist() == [0.5, 0.5]


@given(
    arrays(
        float,
        st.tuples(st.integers(1, 5), st.integers(2, 30)),
        elements=st.sampled_from([0, 5, 8, 9, 10]),
    )
)
def test_statistics_agree_with_scipy_on_spectra_full_of_plateaus(counts):
    spectra = normalise(counts)
    for spectrum, ours in zip(spectra, peak_statistics(spectra), strict=True):
        heights = spectrum[find_peaks(spectrum, height=0.8)[0]]
        mean = heights.mean() if heights.size else 0
        assert ours == pytest.approx([heights.size, mean, spectrum.mean(), spectrum.std()])


def test_a_result_reports_the_statistics_of_the_stitched_frame(demo, steels):
    for counts, result in zip(steels.counts[:20], demo.classify(steels.counts[:20]), strict=True):
        stitched = counts[steels.instrument.stitch_order].astype(float)
        spectrum = (stitched - stitched.min()) / np.ptp(stitched)
        heights = spectrum[find_peaks(spectrum, height=0.8)[0]]
        expected = [heights.size, heights.mean(), spectrum.mean(), spectrum.std()]
        assert [*result["statistics"].values()] == pytest.approx(expected, rel=1e-5)
