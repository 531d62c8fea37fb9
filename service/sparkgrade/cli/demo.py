"""The `demo` command."""

from typing import TYPE_CHECKING

import click

from sparkgrade.cli import options

if TYPE_CHECKING:
    from collections.abc import Iterator

    from sparkgrade.arrays import Array
    from sparkgrade.client import Reply

_RATE = 30


@click.command()
@click.option("--model", default="demo-gru", metavar="MODEL", help=options.MODEL_HELP)
@click.option("--port", type=int, default=8000)
@click.option("--zmq", default="tcp://127.0.0.1:5555", metavar="ENDPOINT")
@click.option("--seconds", type=click.IntRange(1), help="Stop after this long, not at Ctrl-C.")
def demo(model: str, port: int, zmq: str, seconds: int | None) -> None:
    """Serve a shipped model and feed it a simulated line."""
    import tempfile
    from concurrent.futures import ThreadPoolExecutor
    from itertools import cycle, islice, takewhile
    from threading import Event

    from sparkgrade.cli.replay import print_replies, replay
    from sparkgrade.client import Client
    from sparkgrade.server import run
    from sparkgrade.server.settings import load_settings

    line, stopped, feeding = _simulated_line(), Event(), []

    def feed(running: run.Running) -> None:
        click.echo(
            f"\nGrading SIMULATED steel, {_RATE} frames a second. Ctrl-C stops it.\n"
            f"  API and its docs  {running.url}/docs\n  Model card        {running.url}/v1/model\n"
            f"  Metrics           {running.url}/metrics\n  ZeroMQ            {running.endpoint}\n",
            err=True,
        )
        frames = islice(cycle(line), seconds and seconds * _RATE)
        token = settings.token and settings.token.get_secret_value()
        try:
            with Client(running.endpoint, token=token or None, deadline_s=1) as client:
                replies = takewhile(lambda _: not stopped.is_set(), replay(client, frames, _RATE))
                print_replies(_with_reminders(replies, f"{running.url}/docs"), "table")
        finally:
            running.stop()

    with tempfile.TemporaryDirectory() as data_dir, ThreadPoolExecutor(1) as feeder:
        settings = load_settings(
            None, model=model, port=port, zmq=zmq, data_dir=data_dir, log_level="warning"
        )
        try:
            run.serve(settings, lambda running: feeding.append(feeder.submit(feed, running)))
        finally:
            stopped.set()
        feeding[0].result()


def _with_reminders(replies: "Iterator[Reply]", url: str) -> "Iterator[Reply]":
    """At this rate the address scrolls off the screen within a second."""
    for reply in replies:
        yield reply
        if reply["seq"] % _RATE == _RATE - 1:
            click.echo(f"------  try the API at {url}", err=True)


def _simulated_line() -> "list[Array]":
    """Bars of the taught steels and of one that was not taught, with a missed shot after each."""
    from sparkgrade.simulator.alloys import OTHER_ALLOYS, REFERENCE_STEELS
    from sparkgrade.simulator.campaign import heats, missed_shots

    alloys = {**REFERENCE_STEELS, "4340": OTHER_ALLOYS["4340"]}
    # Not the seed that the shipped models were trained on.
    bars = heats(alloys, days=2, frames=_RATE - 1, max_shift_px=1, seed=2027)
    missed = missed_shots(1)
    return [frame for bar in bars for frame in (*bar.counts, *missed)]
