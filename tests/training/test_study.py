import json
from dataclasses import replace

import numpy as np
import pytest

from sparkgrade.errors import DataError
from sparkgrade.model.grade_sheet import GradeSheet
from sparkgrade.simulator.alloys import REFERENCE_STEELS
from sparkgrade.simulator.campaign import simulate
from sparkgrade.simulator.plasma import ELEMENTS, atomic_lines
from sparkgrade_training.paper.fitting import Run
from sparkgrade_training.study import classical, trials
from sparkgrade_training.study.comparison import compare_models
from sparkgrade_training.study.contenders import Effort
from sparkgrade_training.study.insight import look_inside
from sparkgrade_training.study.split import grouped_split, stratified_split
from tests.lamp import lamp_frames


def with_days(data, days):
    day = (np.arange(len(data)) % days).astype(str)
    return replace(data, day=day, heat=np.strings.add(data.grade, day))


def test_the_grouped_split_keeps_days_apart_and_the_papers_does_not():
    data = with_days(lamp_frames("AB", 100), 10)
    for split, shared in (
        (grouped_split(data, None, GradeSheet()), 0),
        (stratified_split(data, GradeSheet(), 0), 10),
    ):
        day = split.frames.data.day
        assert (split.training.sum(), split.validation.sum(), len(split.test)) == (100, 20, 80)
        assert len(set(day[split.training]) & set(day[split.test])) == shared
        assert bool(split.caveats) == bool(shared)


def test_a_test_set_of_the_same_days_is_said_not_to_cover_another():
    data, test = (with_days(lamp_frames("AB", 40, seed), 4) for seed in (0, 1))
    assert "does not cover another day" in grouped_split(data, test, GradeSheet()).caveats[-1]
    with pytest.raises(DataError, match="leaves C no frames to train on"):
        grouped_split(data, lamp_frames("C"), GradeSheet())


def test_an_untaught_grade_in_the_test_is_left_out_and_named():
    data = lamp_frames("AB", 40)
    report = compare_models(data, lamp_frames("ABC", 10, 1), names=["lda"])
    assert "20 for the test" in report.data
    assert "not taught: C." in report.findings[-1]
    with pytest.raises(DataError, match="only C"):
        compare_models(data, lamp_frames("C"), names=["lda"])


def test_the_fast_svm_is_scikit_learns():
    from sklearn.svm import SVC

    rng = np.random.default_rng(0)
    data = classical.Labelled(rng.random((90, 12)), np.arange(90) % 3)
    expected = SVC(C=0.3).fit(data.features, data.grade).decision_function(data.features)
    np.testing.assert_allclose(classical.svm(data, data, 0)(data.features), expected, atol=1e-3)


def test_attribution_falls_on_the_one_element_that_differs():
    steel = REFERENCE_STEELS["ZBG214a"]
    data = simulate({"plain": steel, "with V": {**steel, "V": 0.3}}, days=10, frames_per_heat=8)
    split = grouped_split(data, None, GradeSheet())
    model = trials.contenders.fit("line-gru", split, Effort(False, 0, "cpu", Run())).model.module
    frames, nm = split.frames, data.instrument.stitch(data.instrument.wavelength_nm)
    inputs = frames.tensors(split.test, model.inputs)
    weight = look_inside(model, inputs, frames.grade[split.test], frames.grades, nm).attribution.y
    lines = atomic_lines()
    vanadium_nm = lines.wavelength_nm[lines.species // 2 == ELEMENTS.index("V")]
    on_a_line = np.abs(nm[:, None] - vanadium_nm).min(axis=1) < 0.08
    assert on_a_line.mean() < 0.5
    assert on_a_line[np.argsort(weight)[-20:]].all()


def test_compare_writes_a_report_in_which_a_script_tag_stays_text(tmp_path, run, page):
    data, name = lamp_frames("AB", 30), "<script>alert(1)</script>"
    replace(data, grade=np.where(data.grade == "A", name, "$B$")).save(tmp_path / "lamp.npz")
    only = "line-rnn,paper-rnn,cnn,transformer,statistics,forest,svm,pls-da,lda"
    done = run("compare", tmp_path / "lamp.npz", "--only", only, "--report", tmp_path / "r.html")
    assert "Use line-rnn" in done.stdout
    models = json.loads((tmp_path / "r.figures.json").read_bytes())["models"]
    scored = {m["name"]: m["quality"]["accuracy"]["mean"] for m in models if m["quality"]}
    assert [*scored] == only.split(",")
    assert min(scored["line-rnn"], scored["lda"], scored["pls-da"], scored["forest"]) > 0.9
    assert scored["statistics"] < 0.8

    page.goto((tmp_path / "r.html").as_uri())
    text = page.inner_text("body")
    assert all(words in text for words in (name, "cnn (cut down)", "line-gru (skipped)"))
    assert page.locator("script").count() == 0
    assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 7
