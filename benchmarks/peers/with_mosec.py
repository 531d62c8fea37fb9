import sys
from typing import Any

import mosec
import msgspec

from benchmarks.peers.grading import BATCH, PORT, WORKERS, Grader


class Worker(mosec.Worker):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self._grader = Grader()

    def deserialize(self, data: bytes) -> Any:
        return self._grader.from_body(data)

    def forward(self, data: Any) -> Any:
        return self._grader.grade(data) if BATCH > 1 else self._grader.grade([data])[0]

    def serialize(self, data: Any) -> bytes:
        return msgspec.json.encode(data)


if __name__ == "__main__":
    sys.argv[1:] = ["--address", "127.0.0.1", "--port", str(PORT), "--log-level", "error"]
    server = mosec.Server()
    server.append_worker(Worker, num=WORKERS, max_batch_size=BATCH, max_wait_time=int(BATCH > 1))
    server.run()
