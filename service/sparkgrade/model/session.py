"""The network in ONNX Runtime, on the device that it says it is on."""

import contextlib
import io
from typing import Literal

import onnxruntime

from sparkgrade.arrays import Floats
from sparkgrade.errors import BundleError, SetupError
from sparkgrade.spectra.preprocessing import Feed

Device = Literal["auto", "cpu", "cuda"]

OUTPUTS = ("logits", "distances")

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_ONLY_FATAL = 4


class Session:
    def __init__(self, network: bytes, device: Device = "cpu") -> None:
        session = None if device == "cpu" else _open_on_cuda(network)
        if session is None and device == "cuda":
            raise SetupError(
                "CUDA is not available: it needs an NVIDIA driver and the `gpu` extra "
                "(pip install '.[gpu]'). Use --device cpu to run without it"
            )
        self.device: Device = "cpu" if session is None else "cuda"
        try:
            self._session = session or _open(network, [_CPU])
        except Exception as error:  # ONNX Runtime's errors have no base class of their own.
            raise BundleError(f"ONNX Runtime cannot load the model: {error}") from None
        self._inputs = [one.name for one in self._session.get_inputs()]

    def run(self, feed: Feed) -> list[Floats]:
        """(frames, outputs) logits and (frames, 2) distances, from the inputs that it takes."""
        outputs: list[Floats] = self._session.run(None, {name: feed[name] for name in self._inputs})
        return outputs


def _open(network: bytes, providers: list[object]) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # One frame is too little work to share out, and idle threads of the pool would spin.
    options.intra_op_num_threads = 1
    options.log_severity_level = _ONLY_FATAL
    return onnxruntime.InferenceSession(network, options, providers, enable_fallback=False)


def _open_on_cuda(network: bytes) -> onnxruntime.InferenceSession | None:
    if _CUDA not in onnxruntime.get_available_providers():
        return None
    onnxruntime.set_default_logger_severity(_ONLY_FATAL)
    # It prints a line for each library that it does not find.
    with contextlib.redirect_stdout(io.StringIO()):
        onnxruntime.preload_dlls()
    try:
        # TF32 would move the outputs by 1e-3.
        session = _open(network, [(_CUDA, {"use_tf32": "0"}), _CPU])
    except Exception:
        return None
    # A provider that fails to load is dropped without an error.
    return session if _CUDA in session.get_providers() else None
