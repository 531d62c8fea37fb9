import numpy as np

from sparkgrade.spectra.dataset import place_in_run
from sparkgrade_training.splits import make_folds

GRADE = np.repeat(["A", "B"], 60)
BLANK = np.full(120, "")
SIX = np.tile(np.repeat(list("123456"), 10), 2)


def kept_whole(folds, label):
    return all(len(set(folds.fold[label == name])) == 1 for name in set(label))


def test_heats_and_days_are_held_out_together_where_they_can_be():
    heat = np.strings.add(GRADE, SIX)
    folds = make_folds(GRADE, GRADE, heat, SIX)
    assert folds.describe().endswith("whole heats and days")
    assert kept_whole(folds, heat)
    assert kept_whole(folds, SIX)
    assert np.bincount(folds.fold).tolist() == [40, 40, 40]


def test_days_are_held_out_where_each_grade_has_one_heat():
    folds = make_folds(GRADE, GRADE, GRADE, SIX)
    assert folds.held_out == ("days",)
    assert kept_whole(folds, SIX)


def test_heats_are_held_out_where_all_were_measured_on_one_day():
    folds = make_folds(GRADE, GRADE, np.strings.add(GRADE, SIX), np.full(120, "Monday"))
    assert folds.held_out == ("heats",)


def test_without_labels_each_grade_is_cut_into_consecutive_blocks():
    folds = make_folds(GRADE, GRADE, BLANK, BLANK)
    assert folds.describe() == "blocks of consecutive frames"
    assert folds.fold.tolist() == 2 * ([0] * 20 + [1] * 20 + [2] * 20)


def test_only_the_grade_without_heats_falls_back_to_blocks():
    heat = np.where(GRADE == "A", SIX, "")
    folds = make_folds(GRADE, GRADE, heat, BLANK)
    assert folds.describe().endswith("whole heats (blocks of consecutive frames for B)")
    assert set(folds.fold[GRADE == "B"]) == {0, 1, 2}


def test_a_frames_place_is_counted_within_its_own_run():
    grade, day = np.array(list("ABABAA")), np.array(list("111122"))
    assert place_in_run(grade, day).tolist() == [0, 0, 0.5, 0.5, 0, 0.5]
