"""A measuring campaign: each day, a new heat of every grade, and a run of shots on each heat.

The spreads here make the data about as hard as the paper's (see docs/simulator.md). They were
fixed before any network was tuned: making them smaller would flatter every figure.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from sparkgrade.arrays import Array, Floats
from sparkgrade.errors import DataError
from sparkgrade.simulator.alloys import REFERENCE_STEELS, Composition
from sparkgrade.simulator.detector import INSTRUMENT, Detector
from sparkgrade.simulator.plasma import ATOMIC_MASS, ELEMENTS, atomic_lines, line_emission
from sparkgrade.spectra.dataset import DataSet

_TEMPERATURE_K = 9000.0
_ELECTRONS_CM3 = 1e17
_COUNTS_PER_PHOTON = 2.7
_CONTINUUM_COUNTS = 500.0
# Atoms from the air and from the tungsten electrode, for each atom of the piece.
_SURROUNDINGS = {"N": 0.4, "O": 0.1, "W": 0.004}
# Standard deviations of the logarithm.
_HEAT_SPREAD = 0.04
_SHOT_SEGREGATION = 0.03
_SHOT_TEMPERATURE, _SHOT_ELECTRONS, _SHOT_THICKNESS, _SHOT_SURROUNDINGS = 0.05, 0.2, 0.2, 0.3
_SHOT_COLLECTION = 0.15
# Scrap brings a trace of every alloying element into a heat, in per cent.
_TRACE_PERCENT = 0.002
_SHOTS_AT_ONCE = 256


def simulate(
    alloys: Mapping[str, Composition] = REFERENCE_STEELS,
    *,
    days: int = 24,
    frames_per_heat: int = 25,
    max_shift_px: float = 1.0,
    seed: int = 0,
) -> DataSet:
    """Labelled frames of `alloys`. Two seeds share no heat and no day."""
    return DataSet.join(list(heats(alloys, days, frames_per_heat, max_shift_px, seed)))


def heats(
    alloys: Mapping[str, Composition], days: int, frames: int, max_shift_px: float, seed: int
) -> Iterator[DataSet]:
    """The campaign in the order taken, one heat at a time."""
    nominal = {grade: _percent(grade, composition) for grade, composition in alloys.items()}
    for day in range(1, days + 1):
        rng = np.random.default_rng([seed, day])
        detector = Detector(rng, max_shift_px)
        day_name = f"S{seed}-D{day}"
        for grade, percent in nominal.items():
            melt = percent * rng.lognormal(0, _HEAT_SPREAD, percent.shape)
            melt += rng.exponential(_TRACE_PERCENT, percent.shape)
            runs = np.diff([*range(0, frames, _SHOTS_AT_ONCE), frames])
            counts = np.concatenate([_shoot(melt, shots, detector, rng) for shots in runs])
            name, heat, date = (
                np.full(frames, t) for t in (grade, f"{day_name}-{grade}", day_name)
            )
            yield DataSet(counts, INSTRUMENT, name, heat, date, simulated=True)


def missed_shots(frames: int, seed: int = 0) -> Array:
    """(frames, pixels) of shots that made no plasma."""
    rng = np.random.default_rng([seed, 0])
    no_lines = np.zeros((frames, len(atomic_lines().wavelength_nm)))
    return Detector(rng, 0).record(no_lines, np.zeros(frames), np.zeros(1), rng)


def _percent(grade: str, composition: Composition) -> Floats:
    if unknown := sorted(set(composition) - set(ELEMENTS)):
        raise DataError(
            f"{grade}: there are no lines for {', '.join(unknown)}; the simulator knows "
            f"{', '.join(ELEMENTS)}"
        )
    percent = np.array([composition.get(element, 0) for element in ELEMENTS], float)
    if not ((percent >= 0).all() and percent.sum() <= 100.001):
        raise DataError(f"{grade}: shares must not be negative or add up to more than 100 %")
    percent[ELEMENTS.index("Fe")] += max(100 - percent.sum(), 0)
    return percent


def _shoot(percent: Floats, shots: int, detector: Detector, rng: np.random.Generator) -> Array:
    def vary(spread: float, *shape: int) -> Floats:
        # The spark is regulated: a shot does not stray past three deviations.
        factors: Floats = np.exp(spread * rng.standard_normal((shots, *shape)).clip(-3, 3))
        return factors

    atoms = percent / np.array([*ATOMIC_MASS.values()]) * vary(_SHOT_SEGREGATION, len(ELEMENTS))
    atoms /= atoms.sum(axis=1, keepdims=True)
    for element, share in _SURROUNDINGS.items():
        atoms[:, ELEMENTS.index(element)] += share * vary(_SHOT_SURROUNDINGS)
    temperature_k = _TEMPERATURE_K * vary(_SHOT_TEMPERATURE)
    density, thickness = vary(_SHOT_ELECTRONS), vary(_SHOT_THICKNESS)
    collected = vary(_SHOT_COLLECTION)[:, None]
    lines = line_emission(atoms, temperature_k, _ELECTRONS_CM3 * density, thickness)
    # Free electrons give the continuum, and their collisions give the lines their wings.
    colour = np.exp(1.4388e7 / temperature_k[:, None] * (1 / 400 - 1 / INSTRUMENT.wavelength_nm))
    continuum = _CONTINUUM_COUNTS * (density**2 * thickness)[:, None] * colour
    wing_share = density / (density + 3)
    return detector.record(
        _COUNTS_PER_PHOTON * collected * lines, wing_share, collected * continuum, rng
    )
