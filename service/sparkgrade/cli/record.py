"""The `record` command."""

from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sparkgrade.cli import options

if TYPE_CHECKING:
    from sparkgrade.spectra.instrument import Instrument


@click.command()
@options.data_set_out
@click.option("--grade", required=True, help="What is under the spark.")
@click.option("--heat", default="")
@click.option("--day", help="[default: today]")
@click.option(
    "--frames", type=click.IntRange(1), help="Stop after this many good ones, not at Ctrl-C."
)
@options.url
@options.station
@click.option(
    "--wavelengths",
    type=options.FILE,
    help="Any spectrum file or data set of the instrument. With it no service is needed: "
    "frames are taken at --zmq.",
)
@options.channels
@click.option("--zmq", metavar="ENDPOINT", help="[default: tcp://127.0.0.1:5555]")
@click.option("--simulated", is_flag=True, help="The frames are not measurements.")
def record(
    out: Path,
    grade: str,
    heat: str,
    day: str | None,
    frames: int | None,
    url: str,
    station: str | None,
    wavelengths: Path | None,
    channels: tuple[int, ...] | None,
    zmq: str | None,
    simulated: bool,
) -> None:
    """Add live frames, with their grade, to the data set OUT.

    They are copied from a running service, unless --wavelengths is given.
    """
    import contextlib
    import signal

    from sparkgrade.cli.service import opened
    from sparkgrade.line.recording import Labels, Recording
    from sparkgrade.server import recorder
    from sparkgrade.server.settings import Listening, load
    from sparkgrade.text import tidy

    if not tidy(grade):
        raise click.BadParameter("is empty", param_hint="--grade")
    if (zmq or channels) and not wavelengths:
        raise click.UsageError("--zmq and --channels go with --wavelengths")
    labels = Labels(tidy(grade), tidy(heat), tidy(day or date.today().isoformat()))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.ExitStack() as stack:
        if wavelengths:
            instrument = _instrument_of(wavelengths, channels)
        else:
            tap = stack.enter_context(opened(url, "/v1/frames", station, timeout_s=None))
            instrument, served_simulated = recorder.tap_heading(tap)
            simulated |= served_simulated
        recording = stack.enter_context(Recording(out, instrument, labels, simulated, frames))
        with contextlib.suppress(KeyboardInterrupt):
            if wavelengths:
                recorder.listen(load(Listening, None, zmq=zmq), recording)
            else:
                recorder.follow_tap(tap, recording)


def _instrument_of(path: Path, channels: tuple[int, ...] | None) -> "Instrument":
    from sparkgrade.errors import DataError
    from sparkgrade.readers.folders import Source
    from sparkgrade.readers.options import ReadOptions
    from sparkgrade.readers.reading import read_source

    try:
        return read_source(Source((path,)), ReadOptions(channels=channels)).instrument
    except DataError as error:
        raise DataError(f"{path}: {error}") from None
