import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparkgrade.errors import SparkgradeError
from sparkgrade.server import wire

numbers = st.integers(-(2**70), 2**70) | st.floats(allow_nan=False, allow_infinity=False)
rows = st.lists(numbers, max_size=3) | st.lists(
    numbers | st.sampled_from([None, True, "1", [2], [], {}]), max_size=3
)
values = rows | st.lists(rows, max_size=3)
keys = st.sampled_from(["channels", "channels", "wavelength_nm", "intensity", "note["])


@given(st.lists(st.tuples(keys, values), max_size=3))
def test_the_fast_decoder_agrees_with_the_thorough_one_or_declines(pairs):
    body = ("{" + ",".join(f'"{key}":{json.dumps(value)}' for key, value in pairs) + "}").encode()
    fast = wire._plain_frame(body)
    try:
        thorough = wire._any_frame(body)
    except SparkgradeError:
        assert fast is None
    else:
        np.testing.assert_equal(fast or thorough, thorough)


@pytest.mark.skipif(not wire.simdjson, reason="needs pysimdjson")
def test_both_plain_forms_take_the_fast_decoder():
    np.testing.assert_equal(
        wire._plain_frame(b'{"channels":[[1,2.5],[3]]}'), {"channels": [[1, 2.5], [3]]}
    )
    assert wire._plain_frame(b'{"intensity":[1],"wavelength_nm":[2]}')["intensity"] == [1]
