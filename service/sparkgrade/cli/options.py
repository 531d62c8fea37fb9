"""Arguments that several commands share."""

from importlib.util import find_spec
from pathlib import Path

import click

from sparkgrade.errors import SetupError

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
DEVICE = click.Choice(["auto", "cpu", "cuda"])
SEED = click.IntRange(0, 2**32 - 1)
MODEL_HELP = "A bundle folder, or a shipped model: demo-gru, demo-lstm or demo-rnn."


def _ends_in_html(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
    # A forgotten name must not make a data set the file that is written to.
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter(f"{path} must end in .html")
    return path


def require_training() -> None:
    if not all(map(find_spec, ("torch", "onnx", "sklearn"))):
        raise SetupError("this command needs the `train` extra: pip install '.[train]'")


report = click.option(
    "--report",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=_ends_in_html,
    metavar="FILE.html",
    help="Write a report, and its figures as FILE.figures.json.",
)
sheet = click.option("--sheet", type=FILE, help="A grade sheet: samples, other names and groups.")
model = click.option("--model", required=True, metavar="MODEL", help=MODEL_HELP)
station = click.option("--station", help="Where the service has several.")
