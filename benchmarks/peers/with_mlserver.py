import base64
import os
from typing import Any

import mlserver
import msgspec
import numpy as np
from mlserver.server import MLServer
from mlserver.types import InferenceResponse, ResponseOutput

from benchmarks.peers.grading import BATCH, PORT, WORKERS, Grader


class Model(mlserver.MLModel):  # type: ignore[misc]
    async def load(self) -> bool:
        self._grader = Grader()
        return True

    async def predict(self, payload: Any) -> Any:
        tensor = payload.inputs[0]
        if tensor.datatype == "BYTES":
            bodies = (base64.b64decode(x) if isinstance(x, str) else x for x in tensor.data.root)
            frames = [self._grader.from_body(body) for body in bodies]
        else:
            frames = [*np.array(tensor.data.root, np.float32).reshape(tensor.shape)]
        texts = [msgspec.json.encode(result) for result in self._grader.grade(frames)]
        output = ResponseOutput(name="result", shape=[len(texts), 1], datatype="BYTES", data=texts)
        return InferenceResponse(model_name=self.name, outputs=[output])


async def main() -> None:
    settings = mlserver.Settings(
        host="127.0.0.1",
        http_port=PORT,
        grpc_port=int(os.environ["PEER_GRPC_PORT"]),
        metrics_endpoint=None,
        parallel_workers=0 if WORKERS == 1 else WORKERS,
        debug=False,
        gzip_enabled=False,
    )
    batching = {"max_batch_size": BATCH, "max_batch_time": 0.001} if BATCH > 1 else {}
    model = mlserver.ModelSettings(name="m", implementation=Model, **batching)
    await MLServer(settings).start([model])


if __name__ == "__main__":
    import uvloop

    from benchmarks.peers import with_mlserver

    # By its own name, under which worker processes can import the model.
    uvloop.run(with_mlserver.main())
