"""Export to ONNX, and the check that ONNX Runtime gives torch's answers."""

import io
import warnings

import numpy as np
import torch
from torch import nn

from sparkgrade.errors import BundleError
from sparkgrade.model.session import OUTPUTS, Session
from sparkgrade_training.frames import Tensors

TOLERANCE = 1e-4
# CUDA kernels lag behind the newest operator sets.
_OPSET = 18


def export(model: nn.Module, example: Tensors, outputs: tuple[str, ...] = OUTPUTS) -> bytes:
    """The model as ONNX, for any number of frames. `example` is in the order of its arguments."""
    file = io.BytesIO()
    with warnings.catch_warnings():
        # The older exporter is deprecated, but the newer one unrolls `nn.RNN` step by step. Its
        # warnings about tracing are answered by `check_parity`.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            model,
            tuple(values[:1] for values in example.values()),
            file,  # type: ignore[arg-type]
            input_names=[*example],
            output_names=[*outputs],
            dynamic_axes={name: {0: "frames"} for name in (*example, *outputs)},
            opset_version=_OPSET,
            dynamo=False,
        )
    return file.getvalue()


def check_parity(network: bytes, model: nn.Module, inputs: Tensors) -> float:
    """The largest difference in the logits, on a batch and on one frame; refused past 1e-4."""
    session, worst = Session(network), 0.0
    for rows in (slice(None), slice(1)):
        some = {name: values[rows] for name, values in inputs.items()}
        logits, distances = (x.numpy() for x in model(**some))
        served_logits, served_distances = session.run({k: x.numpy() for k, x in some.items()})
        difference = float(np.abs(served_logits - logits).max())
        # Distances have no fixed scale, so they are compared in proportion.
        if not (difference <= TOLERANCE and np.allclose(served_distances, distances, 1e-3, 1e-2)):
            raise BundleError(
                f"ONNX Runtime and torch disagree (by {difference:.2g} in the logits, where "
                f"{TOLERANCE:g} is allowed, and {np.abs(served_distances - distances).max():.2g} "
                "in the distances), so no bundle was written"
            )
        worst = max(worst, difference)
    return worst
