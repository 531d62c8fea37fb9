"""Commands that work on data sets: `classify`, `evaluate` and `simulate`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sparkgrade.cli import options

if TYPE_CHECKING:
    from sparkgrade.model.classifier import Classifier
    from sparkgrade.model.result import Result
    from sparkgrade.spectra.dataset import DataSet

_FRAMES_AT_ONCE = 512


def _results(classifier: "Classifier", data: "DataSet") -> "Iterator[Result]":
    for start in range(0, len(data), _FRAMES_AT_ONCE):
        counts = data.counts[start : start + _FRAMES_AT_ONCE]
        yield from classifier.classify(counts, data.instrument.wavelength_nm)


@click.command()
@options.data_sets
@options.model
@click.option("--format", "form", type=click.Choice(["table", "json", "csv"]), default="table")
def classify(data: tuple[Path, ...], model: str, form: str) -> None:
    """Grade every frame of the data sets, in order."""
    from sparkgrade.cli import output
    from sparkgrade.model.classifier import Classifier
    from sparkgrade.spectra.dataset import DataSet

    classifier = Classifier.load(model)
    rows = (
        {**result, "file": click.format_filename(path), "frame": frame}
        for path in data
        for frame, result in enumerate(_results(classifier, DataSet.load(path)))
    )
    if form == "table":
        output.write_table(rows, max(len(str(path)) for path in data))
    elif form == "csv":
        output.write_csv(rows, classifier.grades)
    else:
        for row in rows:
            output.write_json_line(row)


@click.command()
@click.argument("data", type=options.FILE)
@options.model
@click.option("--format", "form", type=click.Choice(["table", "json"]), default="table")
def evaluate(data: Path, model: str, form: str) -> None:
    """Score a model on labelled frames."""
    import msgspec

    from sparkgrade.evaluation import scores, text
    from sparkgrade.model.classifier import Classifier
    from sparkgrade.spectra.dataset import DataSet

    classifier, frames = Classifier.load(model), DataSet.load(data)
    labels = frames.grade.tolist()
    scores.check_labelled(labels)
    evaluation = scores.evaluate(classifier, labels, list(_results(classifier, frames)))
    click.echo(
        msgspec.json.encode(evaluation) if form == "json" else text.evaluation_text(evaluation)
    )


@click.command()
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--alloy",
    "alloys",
    multiple=True,
    metavar="NAME[:EL=PERCENT,...]",
    help="A known alloy such as ZBG217a or 4130, or any composition, such as "
    "42CrMo4:C=0.42,Cr=1.05,Mn=0.75,Mo=0.22. May be repeated. [default: the nine reference steels]",
)
@click.option(
    "--days", type=click.IntRange(1), default=24, help="Each has a new heat of each alloy."
)
@click.option("--frames-per-heat", type=click.IntRange(1), default=25)
@click.option(
    "--max-shift-px", type=click.FloatRange(0, 100), default=1.0, help="Of each channel, by day."
)
@click.option("--seed", type=options.SEED, default=0, help="Two seeds share no heat and no day.")
@click.option("--force", is_flag=True, help="Overwrite OUT even if it is not a simulated data set.")
def simulate(
    out: Path,
    alloys: tuple[str, ...],
    days: int,
    frames_per_heat: int,
    max_shift_px: float,
    seed: int,
    force: bool,
) -> None:
    """Write simulated steel frames to OUT, a .npz data set."""
    from tqdm import tqdm

    from sparkgrade.errors import DataError
    from sparkgrade.simulator.alloys import REFERENCE_STEELS, parse_alloy
    from sparkgrade.simulator.campaign import heats
    from sparkgrade.spectra.dataset import DataSet, is_simulated

    if out.exists() and not force and not is_simulated(out):
        raise DataError(f"{out} exists and may hold measurements; choose another name, or --force")
    chosen = dict(map(parse_alloy, alloys)) or REFERENCE_STEELS
    campaign = heats(chosen, days, frames_per_heat, max_shift_px, seed)
    data = DataSet.join(list(tqdm(campaign, total=days * len(chosen), unit="heat", disable=None)))
    data.save(out)
    click.echo(f"Wrote {len(data)} simulated frames of {', '.join(chosen)} to {out}", err=True)
