"""Which elements' lines differ most between a piece and a grade."""

import numpy as np

from sparkgrade.arrays import Floats
from sparkgrade.spectra.elements import ELEMENT_LINES_NM, FURTHER_LINES_NM

# Added to the light, whose mean is 1, so that the ratio of two faint pixels says little.
_FLOOR = 0.3
_AROUND_PX = np.arange(-12, 13)
_CLEAR, _MUCH = np.log(1.2), np.log(1.5)
_MOST_NAMED = 3


def differences(light: Floats, usual: Floats, stitched_nm: Floats, grade: str) -> list[str]:
    """From two prepared spectra, the greatest difference first.

    Any one line may lie on another element's, so an element is judged by the median of its lines.
    """
    ratio = np.log((np.maximum(light, 0) + _FLOOR) / (np.maximum(usual, 0) + _FLOOR))
    # A hotter or colder plasma moves every line a little. An element has to stand out from that.
    bright = ratio[usual >= np.quantile(usual, 0.9)]
    least = max(_CLEAR, 3 * float(np.median(np.abs(bright - np.median(bright)))))
    width_nm, changes = float(np.median(np.diff(stitched_nm))), {}
    for element, lines_nm in (ELEMENT_LINES_NM | FURTHER_LINES_NM).items():
        distance_nm = np.abs(stitched_nm - np.array(lines_nm)[:, None])
        pixels = distance_nm.argmin(axis=1)[distance_nm.min(axis=1) < 2 * width_nm]
        if len(pixels) >= 2:
            beside = np.median(ratio.take(pixels[:, None] + _AROUND_PX, mode="clip"), axis=1)
            own = ratio[pixels] - beside
            # Of the two in the middle, the one nearer to no change.
            middle = np.sort(own)[[(len(own) - 1) // 2, len(own) // 2]]
            changes[element] = float(middle[np.abs(middle).argmin()])
    ranked = sorted(changes.items(), key=lambda item: -abs(item[1]))[:_MOST_NAMED]
    return [
        f"{element} lines are {'much ' * bool(abs(change) > _MUCH)}"
        f"{'stronger' if change > 0 else 'weaker'} than in {grade}"
        for element, change in ranked
        if abs(change) > least
    ]
