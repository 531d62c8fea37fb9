"""Export to ONNX, and the check that ONNX Runtime gives torch's answers."""

import io
import warnings

import numpy as np
import torch
from torch import Tensor, nn

from sparkgrade.errors import BundleError
from sparkgrade.model.session import INPUTS, OUTPUTS, Session

TOLERANCE = 1e-4
# CUDA kernels lag behind the newest operator sets.
_OPSET = 18


def export(model: nn.Module, spectra: Tensor, statistics: Tensor) -> bytes:
    """The model as ONNX, for any number of frames."""
    file = io.BytesIO()
    with warnings.catch_warnings():
        # The older exporter is deprecated, but the newer one unrolls `nn.RNN` step by step. Its
        # warnings about tracing are answered by `check_parity`.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            model,
            (spectra[:1], statistics[:1]),
            file,  # type: ignore[arg-type]
            input_names=INPUTS,
            output_names=OUTPUTS,
            dynamic_axes={name: {0: "frames"} for name in (*INPUTS, *OUTPUTS)},
            opset_version=_OPSET,
            dynamo=False,
        )
    return file.getvalue()


def check_parity(network: bytes, model: nn.Module, spectra: Tensor, statistics: Tensor) -> float:
    """The largest difference in the logits, on a batch and on one frame; refused past 1e-4."""
    session, worst = Session(network), 0.0
    for rows in (slice(None), slice(1)):
        logits, distances = (x.numpy() for x in model(spectra[rows], statistics[rows]))
        served_logits, served_distances = session.run(
            spectra[rows].numpy(), statistics[rows].numpy()
        )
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
