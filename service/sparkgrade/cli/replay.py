"""Sending frames at a steady rate and printing what comes back, for `stream` and `demo`."""

import sys
import time
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

import click
import numpy as np

from sparkgrade.arrays import Array
from sparkgrade.cli import output
from sparkgrade.client import Client, Reply
from sparkgrade.errors import SetupError
from sparkgrade.text import counted

Step = Array | tuple[Array, ...] | Callable[[Client], object]
"""A frame's counts, those and their wavelengths, or a call that opens or closes a piece."""

# Without a rate, enough to keep the service busy; with one, enough to ride out an outage.
_AHEAD_UNPACED, _AHEAD_PACED = 32, 3000
# No later frame can fare better than one that got these.
_HOPELESS = ("deadline", "unauthorized", "unknown_station", "wrong_pixel_count")


def replay(client: Client, steps: Iterable[Step], rate: float) -> Iterator[Reply]:
    """Each step's reply, in order. Sending keeps its pace whether or not replies come."""
    started, received = time.perf_counter(), 0
    most_ahead = _AHEAD_PACED if rate else _AHEAD_UNPACED
    for sent, step in enumerate(steps):
        due = started + sent / rate if rate else 0
        while True:
            wait_s = 1 if sent - received >= most_ahead else due - time.perf_counter()
            if reply := client.receive(max(wait_s, 0)):
                received += 1
                yield reply
            elif wait_s <= 0:
                break
        if callable(step):
            step(client)
        else:
            client.send(*step) if isinstance(step, tuple) else client.send(step)
    yield from client.drain()


def print_replies(replies: Iterable[Reply], form: str, persist: bool = False) -> Counter[str]:
    """Print each reply, then a summary on standard error. Returns the count of each status.

    Unless told to `persist`, it gives up when the first reply shows that none can succeed.
    """
    statuses: Counter[str] = Counter()
    round_trips_ms, started = array("f"), time.perf_counter()
    for number, reply in enumerate(replies):
        if not (number or persist) and reply.get("error", {}).get("code") in _HOPELESS:
            raise SetupError(reply["error"]["message"])
        if form == "json":
            output.write_json_line(reply)
        else:
            if not number:
                print(f"{'seq':>6}  {output.TABLE_HEADER}")
            origin = f"  [{reply['file']}, {reply['column']}]" if reply.get("column") else ""
            print(f"{reply['seq']:>6}  {output.table_line(reply)}{origin}")
        sys.stdout.flush()
        if "verdict" not in reply:
            statuses[reply.get("status", "error")] += 1
            round_trips_ms.append(reply["round_trip_ms"])
    if statuses:
        median, p99 = np.percentile(round_trips_ms, [50, 99])
        rate = statuses.total() / (time.perf_counter() - started)
        click.echo(
            f"{counted(statuses.total(), 'frame')} at {rate:.1f} a second: "
            f"{', '.join(f'{count} {status}' for status, count in statuses.most_common())}. "
            f"Round trip: median {median:.2f} ms, p99 {p99:.2f} ms",
            err=True,
        )
    return statuses
