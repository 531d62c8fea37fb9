"""Drawing spectra with their channels, peaks and element lines."""

from collections.abc import Sequence

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sparkgrade.arrays import Array
from sparkgrade.spectra.elements import ELEMENT_LINES_NM
from sparkgrade.spectra.instrument import Instrument
from sparkgrade.spectra.statistics import normalise, peak_starts

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
"""Told apart with any common colour blindness."""


def draw_spectra(
    frames: Sequence[tuple[str, Instrument, Array]], range_nm: tuple[float, float] | None = None
) -> Figure:
    """One panel for each title, instrument and frame."""
    # A dollar sign in a file's name is not mathematics.
    with mpl.rc_context({"text.parse_math": False, "font.size": 9}):
        figure = Figure((13, 1.6 + 2 * len(frames)), layout="constrained")
        key, *panels = figure.subplots(
            len(frames) + 1, sharex=True, height_ratios=[0.6] + [1] * len(frames)
        )
        axis_nm = np.concatenate([instrument.wavelength_nm for _, instrument, _ in frames])
        low, high = range_nm or (axis_nm.min(), axis_nm.max())
        for panel, (title, instrument, counts) in zip(panels, frames, strict=True):
            _draw_frame(panel, instrument, counts.astype(float), low, high)
            panel.set_title(title, loc="left", fontsize=9)
        draw_element_key(key, panels, low, high)
        panels[-1].set(xlabel="Wavelength (nm)", xlim=(low, high))
        figure.legend(
            *panels[0].get_legend_handles_labels(),
            loc="outside lower center",
            ncols=9,
            frameon=False,
        )
    return figure


def _draw_frame(
    panel: Axes, instrument: Instrument, counts: Array, low: float, high: float
) -> None:
    nm = instrument.wavelength_nm
    shown = np.where((nm >= low) & (nm <= high), counts, np.nan)
    for number, channel in enumerate(instrument.channels):
        colour = COLOURS[number % len(COLOURS)]
        panel.plot(nm[channel], shown[channel], color=colour, lw=0.6, label=f"channel {number + 1}")
    order = instrument.stitch_order
    if np.isfinite(counts).all():
        peaks = order[peak_starts(normalise(counts[None, order])[0])]
        panel.plot(nm[peaks], shown[peaks], "kv", ms=4, label="peak of 0.8 or more")
    panel.set_ylabel("Counts")


def draw_element_key(key: Axes, panels: Sequence[Axes], low: float, high: float) -> None:
    """A row of ticks for each element, so that no two names can overlap."""
    for row, lines in enumerate(ELEMENT_LINES_NM.values()):
        inside = [nm for nm in lines if low <= nm <= high]
        key.plot(inside, [row] * len(inside), "k|", ms=7)
        for panel in panels:
            panel.vlines(
                inside, 0, 1, "0.88", lw=0.6, zorder=0, transform=panel.get_xaxis_transform()
            )
    key.set_yticks(range(len(ELEMENT_LINES_NM)), list(ELEMENT_LINES_NM))
    key.set_ylim(len(ELEMENT_LINES_NM) - 0.4, -0.6)
    key.grid(axis="y", color="0.92")
    key.set_title("Element lines", loc="left", fontsize=9)
