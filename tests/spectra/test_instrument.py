import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparkgrade.errors import DataError
from sparkgrade.spectra.instrument import Instrument


def instrument(*channels):
    return Instrument(np.concatenate(channels).astype(float), tuple(map(len, channels)))


@pytest.mark.parametrize(
    ("channels", "pixels"),
    [
        pytest.param([[1, 2, 3]], [0, 1, 2], id="one channel"),
        pytest.param([[1, 2], [7, 8]], [0, 1, 2, 3], id="a gap is kept"),
        pytest.param([[1, 2, 3, 4, 5], [2.4, 3.4, 4.4, 5.4]], [0, 1, 2, 7, 8], id="cut at 3.7"),
        pytest.param([[1, 2, 3], [3, 4]], [0, 1, 3, 4], id="a shared wavelength counts once"),
        pytest.param([[7, 8], [1, 2], [4, 5]], [2, 3, 4, 5, 0, 1], id="out of order"),
        pytest.param([[6, 5, 4, 3], [1, 2, 3.5]], [4, 5, 2, 1, 0], id="descending, cut at 3.25"),
    ],
)
def test_stitching_gives_the_pixels_worked_out_on_paper(channels, pixels):
    ours = instrument(*channels)
    assert ours.stitch(np.arange(ours.pixels)[None]).tolist() == [pixels]


@given(st.integers(0, 10**6), st.integers(1, 5))
def test_a_stitched_axis_rises_and_does_not_depend_on_the_order_of_channels(seed, count):
    rng = np.random.default_rng(seed)
    channels = [
        np.linspace(100 * n, 100 * n + rng.uniform(60, 140), rng.integers(5, 40))
        for n in range(count)
    ]
    plain = instrument(*channels)
    mixed = instrument(*(channels[n][:: rng.choice([1, -1])] for n in rng.permutation(count)))
    stitched = mixed.stitch(mixed.wavelength_nm)
    assert (np.diff(stitched) > 0).all()
    assert stitched.tolist() == plain.wavelength_nm[plain.stitch_order].tolist()


@pytest.mark.parametrize(
    ("nm", "sizes", "message"),
    [
        ([1, 2, 3], (2, 2), "adds up to 4"),
        ([1, 2, 1, 2], (4,), "channel 1 repeat or turn back"),
        ([1, np.nan], (2,), "finite"),
        ([1, 2], (2, 0), "2 pixels or more"),
        ([1, 9, 3, 4], (2, 2), "lies inside"),
    ],
)
def test_an_impossible_instrument_is_refused_with_the_cause(nm, sizes, message):
    with pytest.raises(DataError, match=message):
        Instrument(np.array(nm, float), sizes).stitch(np.array(nm))
