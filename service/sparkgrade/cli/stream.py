"""The `stream` command."""

import os
from pathlib import Path

import click

from sparkgrade.cli import options
from sparkgrade.errors import SetupError


@click.command()
@click.argument("data", type=options.FILE)
@click.option("--to", "endpoint", default="tcp://127.0.0.1:5555", metavar="ENDPOINT")
@click.option(
    "--rate", type=click.FloatRange(0), default=30, help="Frames a second; 0 is as fast as it goes."
)
@click.option("--format", "form", type=click.Choice(["table", "json"]), default="table")
@options.station
@click.option("--server-key", help="The service's public CURVE key, where it has one.")
@click.option(
    "--deadline-s",
    type=click.FloatRange(0, min_open=True),
    default=20,
    help="A frame that has no answer after this long is printed as an error.",
)
def stream(
    data: Path,
    endpoint: str,
    rate: float,
    form: str,
    station: str | None,
    server_key: str | None,
    deadline_s: float,
) -> None:
    """Replay a data set over ZeroMQ, and print each result.

    The token comes from SPARKGRADE_TOKEN. The exit status is 1 if any frame got an error.
    """
    from sparkgrade.cli.replay import print_replies, replay
    from sparkgrade.client import Client
    from sparkgrade.spectra.dataset import DataSet

    frames = DataSet.load(data)
    token = os.environ.get("SPARKGRADE_TOKEN", "").strip() or None
    try:
        with Client(
            endpoint, station=station, token=token, server_key=server_key, deadline_s=deadline_s
        ) as client:
            errors = print_replies(replay(client, frames.counts, rate), form)
    except ValueError as error:
        raise SetupError(str(error)) from None
    if errors:
        raise click.ClickException(f"{errors} of {len(frames)} frames got an error")
