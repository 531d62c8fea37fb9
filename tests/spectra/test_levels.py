import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparkgrade.spectra.gate import Gate, check_saturation
from sparkgrade.spectra.instrument import Instrument
from sparkgrade.spectra.levels import measure_levels


def instrument_of(sizes):
    return Instrument(np.arange(float(sum(sizes))), tuple(sizes))


@given(st.lists(st.integers(2, 70), min_size=1, max_size=4), st.sampled_from([1, 3, 1000]))
def test_levels_are_the_order_statistics_of_channels_of_any_size(sizes, values):
    instrument = instrument_of(sizes)
    counts = np.random.default_rng(sum(sizes)).integers(values, size=(2, sum(sizes))).astype("f4")
    levels = measure_levels(counts, instrument)
    for frame, number in np.ndindex(2, len(sizes)):
        channel = counts[frame, instrument.channels[number]].tolist()
        rising = sorted(channel)
        dark, median = rising[len(rising) // 20], rising[len(rising) // 2]
        pairs = zip(channel[::2], channel[1::2], strict=False)
        steps = sorted(abs(a - b) for a, b in pairs if a != b) or [0]
        *found, top = (values[frame, number] for values in levels)
        noise, signal = steps[len(steps) // 4] / 0.45, rising[-6:][0] - median
        assert found == pytest.approx([dark, noise, signal, median - dark])
        assert top.tolist()[-len(rising) :] == rising[-4:]


@pytest.mark.parametrize(
    ("clipped", "channel"), [([3, 9, 60], None), ([3, 4, 5, 60], 1), ([3, 60, 61, 62], 2)]
)
def test_clipped_pixels_add_up_across_channels(clipped, channel):
    counts = np.arange(100, dtype="f4")[None].copy()
    counts[0, clipped] = 4095
    levels = measure_levels(counts, instrument_of([50, 50]))
    faults = check_saturation(levels, Gate((0.0, 0.0), (0.0, 0.0), 0.0, 0.0, 2.0))
    assert [f"in channel {channel}" in fault.detail for fault in faults.values()] == (
        [True] if channel else []
    )


def test_frames_of_another_width_never_reach_a_loop():
    with pytest.raises(ValueError, match="99 pixels"):
        measure_levels(np.zeros((1, 99), "f4"), instrument_of([50, 50]))
