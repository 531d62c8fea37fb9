"""The `train` command."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sparkgrade.cli import options
from sparkgrade.cli.inputs import Inputs, takes_data
from sparkgrade.errors import SetupError

if TYPE_CHECKING:
    from sparkgrade.model.manifest import Cell
    from sparkgrade.model.session import Device


@click.command()
@takes_data()
@click.option(
    "--out",
    required=True,
    type=click.Path(path_type=Path),
    metavar="MODEL",
    help="Folder to write.",
)
@click.option("--cell", type=click.Choice(["gru", "lstm", "rnn"]), default="gru")
@click.option("--recipe", type=click.Choice(["line"]), default="line", expose_value=False)
@click.option("--seed", type=options.SEED, default=0)
@click.option("--sheet", type=options.FILE, help="A grade sheet: samples, other names and groups.")
@click.option("--device", type=options.DEVICE, default="auto")
def train(
    inputs: Inputs, out: Path, cell: "Cell", seed: int, sheet: Path | None, device: "Device"
) -> None:
    """Train a model, check it and write it as a bundle.

    To add a grade, name the earlier data set or folder first and the new one after it.
    """
    if not (find_spec("torch") and find_spec("onnx")):
        raise SetupError("training needs the `train` extra: pip install '.[train]'")
    from sparkgrade.evaluation.text import card_text
    from sparkgrade.model.bundle import check_replaceable
    from sparkgrade.model.grade_sheet import GradeSheet
    from sparkgrade.readers.folders import is_data_set

    check_replaceable(out)
    grade_sheet = GradeSheet.load(sheet) if sheet else None
    # The first data set or folder is kept apart, so that the grades after it count as added.
    sources, first = inputs.sources(), inputs.paths[0]
    old = [source for source in sources if source.paths[0].is_relative_to(first)]
    new = [source for source in sources if not source.paths[0].is_relative_to(first)]
    apart = (first.is_dir() or is_data_set(first)) and new
    parts = inputs.data_sets(map(inputs.graded_spectra, [old, new] if apart else [sources]))

    from sparkgrade_training import pipeline

    name = out.resolve().name
    bundle = pipeline.train(
        parts, name=name, cell=cell, seed=seed, sheet=grade_sheet, device=device, progress=True
    )
    bundle.save(out)
    click.echo(f"{card_text(bundle.manifest.card)}\n\nWrote model {name} {bundle.version} to {out}")
