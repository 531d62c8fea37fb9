"""Round trips against the paper's GRU, side by side: python -m benchmarks.round_trip"""

import io
import json
import socket
import time
import warnings
from collections.abc import Callable
from itertools import count, cycle

import numpy as np
import onnxruntime
import torch
from torch import nn

from benchmarks.harness import Served, connected, header
from sparkgrade import Classifier
from sparkgrade.client import Client
from sparkgrade.simulator.campaign import simulate

ROUNDS = 7


class PaperGru(nn.Module):
    """Two bidirectional layers of 256, one step a pixel. Its weights do not change its time."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.GRU(2, 256, num_layers=2, bidirectional=True, batch_first=True)
        sizes = (516, 512, 256, 128, 64)
        layers = [m for n in range(4) for m in (nn.Linear(sizes[n], sizes[n + 1]), nn.ReLU())]
        self.head = nn.Sequential(*layers, nn.Linear(64, 9))

    def forward(self, spectrum: torch.Tensor, statistics: torch.Tensor) -> torch.Tensor:
        final = self.encoder(spectrum)[1]
        logits: torch.Tensor = self.head(torch.cat([final[-2], final[-1], statistics], dim=1))
        return logits


def paper_forward_pass() -> Callable[[], object]:
    inputs, file = (
        {"spectrum": torch.rand(1, 6144, 2), "statistics": torch.rand(1, 4)},
        io.BytesIO(),
    )
    with warnings.catch_warnings(action="ignore"):
        example = tuple(inputs.values())
        torch.onnx.export(PaperGru().eval(), example, file, input_names=[*inputs], dynamo=False)  # type: ignore[arg-type]
    # It gets ONNX Runtime's defaults, and so every core.
    session = onnxruntime.InferenceSession(file.getvalue(), providers=["CPUExecutionProvider"])
    feed = {name: tensor.numpy() for name, tensor in inputs.items()}
    return lambda: session.run(None, feed)


def poster(connection: socket.socket, kind: str, bodies: list[bytes]) -> Callable[[], object]:
    """HTTP on a bare socket: a client library would take longer than the service does."""
    head = b"POST /v1/classify HTTP/1.1\r\nHost: localhost\r\n"
    head += b"Content-Type: %b\r\nContent-Length: %d\r\n\r\n"
    requests = cycle([head % (kind.encode(), len(body)) + body for body in bodies])

    def post() -> object:
        connection.sendall(next(requests))
        response = connection.recv(65536)
        while not response.endswith(b"}}"):
            response += connection.recv(65536)
        return json.loads(response.partition(b"\r\n\r\n")[2])["status"]

    return post


def times_ms(call: Callable[[], object], calls: int, pause_s: float = 0) -> list[float]:
    times = []
    for _ in range(calls):
        if pause_s:
            time.sleep(pause_s)
        started = time.perf_counter()
        call()
        times.append(1e3 * (time.perf_counter() - started))
    return times


def main() -> None:
    counts = simulate(days=2, frames_per_heat=10, seed=200).counts
    frames, seqs, classifier = cycle(counts), count(), Classifier.load("demo-gru")
    texts = [json.dumps({"channels": c.reshape(3, -1).tolist()}).encode() for c in counts]
    paper = paper_forward_pass()
    with (
        Served("--model", "demo-gru") as served,
        connected(served.endpoint) as dealer,
        Client(served.endpoint) as client,
        socket.create_connection(("127.0.0.1", served.http.base_url.port or 0)) as http,
    ):

        def over_zeromq() -> object:
            dealer.send_multipart([header(next(seqs)), next(frames).tobytes()])
            return json.loads(dealer.recv())["status"]

        ours: dict[str, Callable[[], object]] = {
            "Classifier.classify": lambda: classifier.classify(next(frames)),
            "ZeroMQ, plain socket": over_zeromq,
            "ZeroMQ, Client": lambda: (client.send(next(frames)), client.receive()),
            "REST, binary": poster(http, "application/octet-stream", [c.tobytes() for c in counts]),
            "REST, JSON": poster(http, "application/json", texts),
        }
        slow: list[float] = []
        fast: dict[str, list[float]] = {name: [] for name in ours}
        paced: dict[str, list[float]] = {name: [] for name in ours}
        for _ in range(ROUNDS):
            slow += times_ms(paper, 3)
            time.sleep(0.5)  # Its threads spin on for a while.
            for name, call in ours.items():
                fast[name] += times_ms(call, 500)
                paced[name] += times_ms(call, 45, pause_s=1 / 30)
    print(
        f"paper's GRU, forward pass alone: median {np.median(slow):.0f} ms, least {min(slow):.0f}"
    )
    for name in ours:
        (p50, p99), (paced_p50, paced_p99) = (
            np.percentile(t[name], [50, 99]) for t in (fast, paced)
        )
        print(
            f"{name:<21} back to back {p50:.2f} ms (p99 {p99:.2f}), {np.median(slow) / p50:.0f} "
            f"times faster; at 30 a second {paced_p50:.2f} ms (p99 {paced_p99:.2f})"
        )


if __name__ == "__main__":
    main()
