"""How bright each atomic line is in a shot: Saha-Boltzmann populations and self-absorption."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from sparkgrade.arrays import Array, Floats, Indices

ATOMIC_MASS = {
    "Fe": 55.845, "Al": 26.982, "C": 12.011, "Co": 58.933, "Cr": 51.996, "Cu": 63.546,
    "Mn": 54.938, "Mo": 95.95, "N": 14.007, "Ni": 58.693, "O": 15.999, "Si": 28.085,
    "Ti": 47.867, "V": 50.942, "W": 183.84,
}  # fmt: skip
ELEMENTS = tuple(ATOMIC_MASS)

_EV_PER_K = 8.617333e-5
_SAHA_CM3 = 4.8294e15  # 2 (2 pi m k / h^2)^1.5, per cm^3 and K^1.5
# Sets the column density: the strongest iron lines come out with an optical depth of about 3.
_OPACITY = 3e-17


@dataclass(frozen=True)
class Lines:
    """One value a line, except for the last three fields, which go by element."""

    wavelength_nm: Floats
    species: Indices
    """2 * element, plus 1 for the ion."""
    strength: Floats
    """g A of the upper level, per second."""
    lower_ev: Floats
    upper_ev: Floats
    ionisation_ev: Floats
    """(elements, 2)."""
    partition_k: Floats
    partition: Floats
    """(elements * 3 stages, temperatures), at `partition_k`."""


def _table(name: str) -> Array:
    with (files(__package__) / "atomic" / name).open(encoding="utf-8") as file:
        return np.genfromtxt(file, delimiter=",", names=True, dtype=None)


@cache
def atomic_lines() -> Lines:
    """The shipped NIST tables. Those by element are stored in the order of `ELEMENTS`."""
    lines, partition = _table("lines.csv"), _table("partition.csv")
    element = np.array([ELEMENTS.index(name) for name in lines["element"]])
    return Lines(
        wavelength_nm=lines["wavelength_air_nm"],
        species=2 * element + lines["ion_stage"] - 1,
        strength=lines["g_upper"] * lines["A_ki_per_s"],
        lower_ev=lines["E_lower_eV"],
        upper_ev=lines["E_upper_eV"],
        ionisation_ev=_table("ionization.csv")["ionization_energy_eV"].reshape(-1, 2),
        partition_k=np.unique(partition["T_K"]).astype(float),
        partition=partition["U"].reshape(3 * len(ELEMENTS), -1),
    )


def line_emission(
    atoms: Floats, temperature_k: Floats, electrons_cm3: Floats, thickness: Floats
) -> Floats:
    """Photons from each line, as (shots, lines), in arbitrary units.

    `atoms` is (shots, elements), each element's share of the atoms; the rest are (shots,).
    A higher `thickness` gives more light, and flattens the strong lines more.
    """
    lines = atomic_lines()
    per_ev = 1 / (_EV_PER_K * temperature_k[:, None])
    partition = np.array([np.interp(temperature_k, lines.partition_k, u) for u in lines.partition])
    partition = partition.T.reshape(len(atoms), len(ELEMENTS), 3)
    saha = (_SAHA_CM3 * temperature_k**1.5 / electrons_cm3)[:, None, None]
    steps = saha * np.exp(-lines.ionisation_ev * per_ev[..., None])
    # Each stage's population over its partition function, starting from the neutral atom.
    stages = np.concatenate([np.ones_like(steps[..., :1]), steps.cumprod(axis=-1)], axis=-1)
    stages *= (atoms / (stages * partition).sum(axis=-1))[..., None]
    emitters = stages[..., :2].reshape(len(atoms), -1)[:, lines.species]
    emitters *= thickness[:, None] * lines.strength
    upper, lower = np.exp(-lines.upper_ev * per_ev), np.exp(-lines.lower_ev * per_ev)
    depth = _OPACITY * lines.wavelength_nm**4 * emitters * (lower - upper) + 1e-12
    photons: Floats = emitters * upper * -np.expm1(-depth) / depth
    return photons
