"""Arguments that several commands share."""

from pathlib import Path

import click

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
DEVICE = click.Choice(["auto", "cpu", "cuda"])
SEED = click.IntRange(0, 2**32 - 1)
MODEL_HELP = "A bundle folder, or a shipped model: demo-gru, demo-lstm or demo-rnn."

model = click.option("--model", required=True, metavar="MODEL", help=MODEL_HELP)
station = click.option("--station", help="Where the service has several.")
