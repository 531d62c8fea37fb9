"""The choice of device. A CPU session stands in for CUDA; the `gpu` tests use the real one."""

import time

import onnxruntime
import pytest

from sparkgrade import Classifier
from sparkgrade.model import session


class Card:
    def __init__(self, network, slowed_s=0.0):
        self._real, self._slowed_s, self.lost = (
            onnxruntime.InferenceSession(network, providers=["CPUExecutionProvider"]),
            slowed_s,
            False,
        )
        self.get_inputs = self._real.get_inputs

    def run(self, *arguments):
        if self.lost:
            raise RuntimeError("CUDA failure 999")
        time.sleep(self._slowed_s)
        return self._real.run(*arguments)


def test_auto_stays_on_the_cpu_where_the_card_is_slower(demo, monkeypatch):
    monkeypatch.setattr(session, "open_on_cuda", lambda network: Card(network, slowed_s=0.1))
    card = Classifier(demo.bundle, "auto").card()
    assert card["device"] == "cpu"
    assert card["timed_ms"]["cuda"] >= 100


@pytest.mark.parametrize("device", ["auto", "cuda"])
def test_when_the_card_is_lost_only_auto_goes_on(demo, frame, monkeypatch, device):
    card = Card(demo.bundle.network)
    monkeypatch.setattr(session, "open_on_cuda", lambda _: card)
    monkeypatch.setattr(session, "_frame_ms", lambda timed: 1 if timed is card else 2)
    classifier = Classifier(demo.bundle, device)
    assert (classifier.device, classifier.cuda_lost) == ("cuda", False)
    card.lost = True
    if device == "cuda":
        with pytest.raises(RuntimeError):
            classifier.classify(frame)
    else:
        assert classifier.classify(frame)[0]["grade"] == "ZBG217a"
        assert classifier.device == "cpu"
    assert classifier.cuda_lost
