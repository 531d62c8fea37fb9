from dataclasses import replace

import numpy as np
import pytest
import torch

from sparkgrade import Classifier
from sparkgrade.errors import BundleError, DataError
from sparkgrade.model.grade_sheet import GradeSheet, Row
from sparkgrade_training.export import check_parity, export
from sparkgrade_training.features import Whitening, log_light
from sparkgrade_training.frames import usable_frames
from sparkgrade_training.network import LineNetwork
from sparkgrade_training.novelty import GradeDistance
from sparkgrade_training.pipeline import train
from sparkgrade_training.recipe import LineModel
from tests.lamp import FULL_SCALE, lamp_frames


def trained(*parts, device="cpu", **options):
    return Classifier(train(list(parts), name="test", device=device, **options))


def share(classifier, data, status="ok"):
    results = classifier.classify(data.counts)
    pairs = zip(results, data.grade, strict=True)
    return np.mean([r["status"] == status and r["grade"] in (None, truth) for r, truth in pairs])


def test_a_trained_model_knows_its_grades_and_no_others(lamp_model):
    classifier = Classifier.load(lamp_model)
    assert share(classifier, lamp_frames("ABC", seed=1)) > 0.9
    assert share(classifier, lamp_frames("DE", seed=1), "unknown") == 1
    card = classifier.card()
    assert not card["simulated"]
    assert card["onnx_difference"] <= 1e-4
    assert "blocks of consecutive frames" in card["validation"]
    assert "does not cover another specimen" in card["caveats"][0]
    assert "does not cover another day" in card["caveats"][1]


def test_a_seed_gives_the_same_bundle_again():
    first, again, other = (trained(lamp_frames("AB"), cell="rnn", seed=s) for s in (4, 4, 5))
    assert first.name == again.name
    assert first.bundle.network != other.bundle.network


def test_unusable_frames_are_set_aside_and_a_hot_pixel_is_not_learned():
    data = lamp_frames("AB", frames=60)
    data.counts[:7] = np.random.default_rng(0).normal(500, 5, (7, 501))
    data.counts[60:63] = np.minimum(data.counts[60:63], 2000)
    data.counts[:, 333] = FULL_SCALE
    classifier = trained(data, cell="lstm")
    assert classifier.card()["set_aside"] == {"A": {"no_plasma": 7}, "B": {"saturated": 3}}
    assert classifier.card()["gate"]["line_sharpness"] == 2
    assert share(classifier, lamp_frames("AB", seed=1)) > 0.85


@pytest.mark.parametrize(
    ("width_px", "lines"),
    [(1.5, [[30, 90], [260, 400], [60, 330]]), (15, [[50, 300], [130, 380], [90, 450]])],
)
def test_materials_that_share_no_line_lose_no_frames_to_the_gate(width_px, lines):
    rng, pixel = np.random.default_rng(0), np.arange(501)[:, None]
    shapes = np.repeat(
        [np.exp(-0.5 * ((pixel - own) / width_px) ** 2) @ [1, 0.6] for own in lines], 45, axis=0
    )
    counts = rng.normal(500 + rng.uniform(4000, 8000, (135, 1)) * shapes, 10)
    counts[:3] = rng.normal(500, 10, (3, 501))
    frames = usable_frames([replace(lamp_frames("ABC"), counts=counts)], GradeSheet())
    assert frames.set_aside == {"A": {"no_plasma": 3}}


def test_an_added_twin_is_named_and_costs_the_old_grade_its_ok():
    twin = {"T": "A"}
    classifier = trained(lamp_frames("AB", 90), lamp_frames("T", 90, seed=1, like=twin))
    card = classifier.card()
    assert (card["added_grades"], card["confused"]) == (["T"], [("A", "T")])
    cost = card["cost_of_added"]
    assert cost["A"]["before"]["error"] == cost["B"]["after"]["error"] == 0
    assert cost["A"]["after"]["error"] > 0.2
    assert share(classifier, lamp_frames("AT", seed=2, like=twin), "uncertain") > 0.9
    assert share(classifier, lamp_frames("B", seed=2)) > 0.85


def test_a_group_is_trained_and_reported_as_one_with_its_caveat():
    twin, rows = (
        {"T": "A"},
        [Row(s, g, (), "C35/C45", "carbon not verified") for s, g in ("Ax", "Ty")],
    )
    classifier = trained(lamp_frames("ATB", like=twin), sheet=GradeSheet(tuple(rows)))
    assert classifier.grades == ["B", "C35/C45"]
    results = classifier.classify(lamp_frames("AT", seed=2, like=twin).counts)
    answers = [(r["grade"], r["caveat"]) for r in results]
    assert answers.count(("C35/C45", "carbon not verified")) > 0.85 * len(answers)


GOOD = lamp_frames("AB")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (lamp_frames("A"), "two grades or more"),
        (GOOD[:50], "too few frames.*B has 5"),
        (replace(GOOD, grade=GOOD.heat), "frame 0 has no grade"),
        (replace(GOOD, grade=np.r_[GOOD.grade[:-1], [""]]), "frame 89 has no grade"),
        (replace(GOOD, counts=0 * GOOD.counts), "no frame shows a plasma"),
        (
            replace(GOOD, counts=GOOD.counts.clip(0, 2000)),
            "A has 0, besides 45 rejected as saturated",
        ),
        (lamp_frames("AT", like={"T": "A"}), "cannot be told apart"),
    ],
)
def test_data_that_cannot_give_a_model_is_refused_with_the_cause(data, message):
    with pytest.raises(DataError, match=message):
        trained(data, cell="rnn")


def test_two_instruments_are_refused(steels):
    with pytest.raises(DataError, match="data set 2 is from another instrument"):
        trained(GOOD, steels)


@pytest.fixture(scope="module")
def untrained():
    frames = usable_frames([lamp_frames("ABC", 200)], GradeSheet())
    spectra, statistics, grade = map(torch.from_numpy, (*frames.feed.values(), frames.grade))
    torch.manual_seed(0)
    whitening = Whitening.fit(log_light(spectra), grade)
    network = LineNetwork("gru", spectra.shape[1], 3, statistics).requires_grad_(False)
    distance = GradeDistance(whitening, log_light(spectra) - whitening.centre, grade)
    return LineModel(whitening, network, distance), whitening, spectra[:9], statistics[:9]


def test_the_served_graph_computes_what_training_computed(untrained):
    model, whitening, spectra, statistics = untrained
    steps = model.network.steps(whitening.whiten(log_light(spectra) - whitening.centre))
    expected = model.network(steps, model.network.standardise(statistics))
    torch.testing.assert_close(model(spectra, statistics)[0], expected, atol=1e-5, rtol=0)


def test_an_export_that_disagrees_with_torch_is_refused(untrained):
    model, _, spectra, statistics = untrained
    inputs = {"spectrum": spectra, "statistics": statistics}
    network = export(model, inputs)
    assert check_parity(network, model, inputs) < 1e-4
    model.network.head[-1].bias += 2e-4
    with pytest.raises(BundleError, match="disagree"):
        check_parity(network, model, inputs)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="torch finds no CUDA")
@pytest.mark.parametrize("cell", ["gru", "lstm", "rnn"])
def test_training_on_cuda_learns_and_repeats(cell):
    first, again = (trained(lamp_frames("ABC", 120), cell=cell, device="auto") for _ in range(2))
    assert first.card()["trained_on"] == "cuda"
    assert first.name == again.name
    assert share(first, lamp_frames("ABC", seed=1)) > 0.9
