"""Reading all that a user names as DATA, in order, on every core."""

import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from tqdm import tqdm

from sparkgrade import limits
from sparkgrade.errors import DataError
from sparkgrade.readers.file import read_file
from sparkgrade.readers.folders import Source, is_data_set, joined_by_tag, labelled_by, sources_of
from sparkgrade.readers.options import ReadOptions
from sparkgrade.readers.spectra import Spectra
from sparkgrade.spectra.dataset import LABELS, DataSet

# Starting processes pays from about this much.
_BYTES_FOR_PROCESSES = 30 * 2**20
_FILES_IN_A_JOB = 32
_MOST_PROCESSES = 8


@dataclass
class Reader:
    """A file that cannot be read does not stop the others; it is noted in `problems`."""

    options: ReadOptions = field(default_factory=ReadOptions)
    label_sheet: Path | None = None
    channel_tags: tuple[str, ...] = ()
    problems: list[str] = field(default_factory=list)

    def sources(self, paths: Iterable[Path]) -> list[Source]:
        sources = [s for p in paths for s in (sources_of(p) if p.is_dir() else [Source((p,))])]
        if sheet := self.label_sheet:
            own = sheet.resolve()
            sources = [
                s for s in sources if s.paths[0].name != own.name or s.paths[0].resolve() != own
            ]
        if self.channel_tags:
            sources = list(joined_by_tag(sources, self.channel_tags))
        return list(labelled_by(sheet, sources)) if sheet else sources

    def read(self, sources: list[Source]) -> Iterator[tuple[Source, Spectra]]:
        outcomes = zip(sources, _outcomes(sources, self.options), strict=True)
        for source, outcome in tqdm(outcomes, "Reading", len(sources), unit="file", delay=1):
            if isinstance(outcome, str):
                self.note(source, outcome)
            else:
                yield source, outcome

    def note(self, source: Source, cause: str) -> None:
        self.problems.append(f"{source.name}: {cause}")


def read_source(
    source: Source, options: ReadOptions, most_bytes: int = limits.DATA_SET_BYTES
) -> Spectra:
    """`most_bytes` limits what a data set may unpack to."""
    if source.problem:
        raise DataError(source.problem)
    if is_data_set(source.paths[0]):
        data = DataSet.read(source.paths[0], most_bytes)
        labels = {kind: getattr(data, kind).tolist() for kind in LABELS}
        spectra = Spectra(data.counts, data.instrument, [None] * len(data), labels, data.simulated)
    else:
        spectra, *more = parts = [read_file(path, options) for path in source.paths]
        if any(len(part.counts) != len(spectra.counts) for part in more):
            raise DataError("the files of its channels hold different numbers of spectra")
        if more:
            channels = [channel for part in parts for channel in part.channels()]
            spectra = Spectra.of(channels, spectra.columns, spectra.labels)
    # A label inside a file is that frame's own, so it goes before its folder's.
    blank = [""] * len(spectra.counts)
    labels = {
        kind: [own or source.labels.get(kind, "") for own in spectra.labels.get(kind, blank)]
        for kind in LABELS
    }
    return replace(spectra, labels=labels)


def _read_some(sources: list[Source], options: ReadOptions) -> list[Spectra | str]:
    outcomes: list[Spectra | str] = []
    for source in sources:
        try:
            outcomes.append(read_source(source, options))
        except DataError as error:
            outcomes.append(str(error))
    return outcomes


def _outcomes(sources: list[Source], options: ReadOptions) -> Iterator[Spectra | str]:
    processes = min(os.cpu_count() or 1, _MOST_PROCESSES)
    first = sources[0].paths[0] if sources else Path()
    size = first.stat().st_size if first.is_file() else 0
    many = len(sources) > _FILES_IN_A_JOB and size * len(sources) > _BYTES_FOR_PROCESSES
    if processes == 1 or not many or is_data_set(first):
        for source in sources:
            yield from _read_some([source], options)
        return
    context, quiet = multiprocessing.get_context("spawn"), (signal.SIGINT, signal.SIG_IGN)
    with ProcessPoolExecutor(processes, context, signal.signal, quiet) as pool:
        # Only a few jobs run ahead, so that memory does not fill when the caller is slower.
        jobs: deque[Future[list[Spectra | str]]] = deque()
        for start in range(0, len(sources), _FILES_IN_A_JOB):
            jobs.append(pool.submit(_read_some, sources[start : start + _FILES_IN_A_JOB], options))
            if len(jobs) > 2 * processes:
                yield from jobs.popleft().result()
        while jobs:
            yield from jobs.popleft().result()
