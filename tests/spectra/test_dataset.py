import numpy as np
import pytest

from sparkgrade.errors import DataError
from sparkgrade.spectra.dataset import DataSet

GOOD = {"counts": np.ones((2, 4)), "wavelength_nm": [1, 2, 3, 4], "channel_pixels": [4]}


def load(tmp_path, **changes):
    arrays = {key: value for key, value in (GOOD | changes).items() if value is not None}
    np.savez(tmp_path / "set.npz", **arrays)
    return DataSet.read(tmp_path / "set.npz")


def test_a_data_set_comes_back_as_it_was_saved(steels, steels_file):
    loaded = DataSet.read(steels_file)
    assert loaded.simulated
    assert loaded.instrument.is_like(steels.instrument, within_px=0)
    for key in ("counts", "grade", "heat", "day"):
        np.testing.assert_array_equal(getattr(loaded, key), getattr(steels, key), strict=True)


@pytest.mark.parametrize(
    ("labels", "texts"),
    [
        (np.array([b"C45", "Stähl".encode()]), ["C45", "Stähl"]),
        ([4140, 52100], ["4140", "52100"]),
        ([[" C45 "], ["C45"]], ["C45", "C45"]),
        ([1.7225, np.nan], ["1.7225", ""]),
        (None, ["", ""]),
    ],
)
def test_labels_are_read_as_people_save_them(tmp_path, labels, texts):
    assert load(tmp_path, grade=labels, channel_pixels=4.0).grade.tolist() == texts


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"counts": None}, "has no 'counts'"),
        ({"counts": np.ones((4, 2))}, r"shape \(4, 2\).*4 pixels"),
        ({"counts": np.ones((0, 4))}, "one or more frames"),
        ({"counts": np.ones((2, 4), complex)}, "real numbers"),
        ({"grade": ["A"]}, "1 values for 2 frames"),
        ({"grade": np.array(["A", "B"], object)}, "dtype=str"),
        ({"channel_pixels": [1.5, 2.5]}, "whole numbers"),
        ({"simulated": "no"}, "true or false"),
    ],
)
def test_a_bad_data_set_is_refused_with_the_cause(tmp_path, changes, message):
    with pytest.raises(DataError, match=message):
        load(tmp_path, **changes)


def test_a_file_cut_short_is_refused(steels_file, tmp_path):
    (tmp_path / "half.npz").write_bytes(steels_file.read_bytes()[:100_000])
    with pytest.raises(DataError, match="not a whole"):
        DataSet.read(tmp_path / "half.npz")
