"""The network in ONNX Runtime, on the device that it says it is on."""

import contextlib
import io
import logging
import statistics
import time
from typing import Literal

import numpy as np
import onnxruntime

from sparkgrade.arrays import Floats
from sparkgrade.errors import BundleError, SetupError
from sparkgrade.spectra.preprocessing import Feed

log = logging.getLogger(__name__)

Device = Literal["auto", "cpu", "cuda"]

OUTPUTS = ("logits", "distances")

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_ONLY_FATAL = 4
_TIMED_RUNS, _TIMED_S = 30, 0.5


class Session:
    """`auto` takes the device that is faster for one frame, and the CPU once CUDA has failed."""

    def __init__(self, network: bytes, device: Device = "cpu") -> None:
        self._cuda = None if device == "cpu" else open_on_cuda(network)
        if self._cuda is None and device == "cuda":
            raise SetupError(
                "CUDA is not available: it needs an NVIDIA driver and the `gpu` extra "
                "(pip install -e '.[gpu]'). Use --device cpu to run without it"
            )
        try:
            self._cpu = _open(network, [_CPU])
        except Exception as error:  # ONNX Runtime's errors have no base class of their own.
            raise BundleError(f"ONNX Runtime cannot load the model: {error}") from None
        self._inputs = [one.name for one in self._cpu.get_inputs()]
        self._may_fall_back, self.cuda_lost = device == "auto", False
        self.timed_ms: dict[str, float] = {}
        """For one frame, by device, where `auto` had two to choose from."""
        if self._cuda and device == "auto":
            self.timed_ms["cpu"] = _frame_ms(self._cpu)
            try:
                self.timed_ms["cuda"] = _frame_ms(self._cuda)
            except Exception:
                self._lose_cuda()
            if self.timed_ms.get("cuda", np.inf) >= self.timed_ms["cpu"]:
                self._cuda = None

    @property
    def device(self) -> Device:
        return "cuda" if self._cuda else "cpu"

    def run(self, feed: Feed) -> list[Floats]:
        """(frames, outputs) logits and (frames, 2) distances, from the inputs that it takes."""
        inputs, cuda = {name: feed[name] for name in self._inputs}, self._cuda
        outputs: list[Floats]
        if cuda:
            try:
                outputs = cuda.run(None, inputs)
                return outputs
            except Exception:
                self._lose_cuda()
                if not self._may_fall_back:
                    raise
        outputs = self._cpu.run(None, inputs)
        return outputs

    def _lose_cuda(self) -> None:
        if not self.cuda_lost:
            log.exception("CUDA has failed")
        self.cuda_lost = True
        if self._may_fall_back:
            self._cuda = None


def _frame_ms(session: onnxruntime.InferenceSession) -> float:
    feed = {one.name: np.ones((1, *one.shape[1:]), np.float32) for one in session.get_inputs()}
    session.run(None, feed)
    times_s: list[float] = []
    while len(times_s) < _TIMED_RUNS and sum(times_s) < _TIMED_S:
        started = time.perf_counter()
        session.run(None, feed)
        times_s.append(time.perf_counter() - started)
    return 1e3 * statistics.median(times_s)


def _open(
    network: bytes, providers: list[object], options: onnxruntime.SessionOptions | None = None
) -> onnxruntime.InferenceSession:
    options = options or onnxruntime.SessionOptions()
    # One frame is too little work to share out, and idle threads of the pool would spin.
    options.intra_op_num_threads = 1
    options.log_severity_level = _ONLY_FATAL
    return onnxruntime.InferenceSession(network, options, providers, enable_fallback=False)


def open_on_cuda(
    network: bytes, options: onnxruntime.SessionOptions | None = None
) -> onnxruntime.InferenceSession | None:
    if _CUDA not in onnxruntime.get_available_providers():
        return None
    onnxruntime.set_default_logger_severity(_ONLY_FATAL)
    # It prints a line for each library that it does not find.
    with contextlib.redirect_stdout(io.StringIO()):
        onnxruntime.preload_dlls()
    try:
        # TF32 would move the outputs by 1e-3.
        session = _open(network, [(_CUDA, {"use_tf32": "0"}), _CPU], options)
    except Exception:
        return None
    # A provider that fails to load is dropped without an error.
    return session if _CUDA in session.get_providers() else None
