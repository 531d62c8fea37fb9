import base64
from typing import Any

import litserve

from benchmarks.peers.grading import BATCH, PORT, WORKERS, Grader


class Api(litserve.LitAPI):  # type: ignore[misc]
    def setup(self, device: str) -> None:
        self._grader = Grader()

    def decode_request(self, request: dict[str, Any]) -> Any:
        if "pixels" in request:
            return self._grader.from_body(base64.b64decode(request["pixels"]))
        return self._grader.from_channels(request["channels"])

    def batch(self, inputs: Any) -> Any:
        return inputs

    def predict(self, frames: Any) -> Any:
        return self._grader.grade(frames) if BATCH > 1 else self._grader.grade([frames])[0]


if __name__ == "__main__":
    api = Api(max_batch_size=BATCH, batch_timeout=0.001 * (BATCH > 1), api_path="/inference")
    server = litserve.LitServer(api, "cpu", workers_per_device=WORKERS, fast_queue=True)
    server.run("127.0.0.1", PORT, 1, log_level="error", generate_client_file=False)
