import numpy as np
import pytest

from sparkgrade.errors import DataError
from sparkgrade.simulator.alloys import parse_alloy
from sparkgrade.simulator.campaign import simulate
from sparkgrade.simulator.plasma import ELEMENTS, atomic_lines, line_emission


def iron(temperature_k=9000.0, electrons_cm3=1e17, thickness=1e-6):
    atoms = np.array([[element == "Fe" for element in ELEMENTS]], float)
    return line_emission(atoms, *np.array([[temperature_k], [electrons_cm3], [thickness]]))[0]


def line_at(nm):
    lines = atomic_lines()
    return np.argmin(np.abs(lines.wavelength_nm - nm) + (lines.species > 1))


def test_two_thin_lines_follow_boltzmann():
    lines, a, b = atomic_lines(), line_at(371.9934), line_at(404.5812)
    kt_ev = 9000 / 11604.5
    expected = lines.strength[a] / lines.strength[b] * np.exp((4.5485 - 3.3320) / kt_ev)
    assert iron()[a] / iron()[b] == pytest.approx(expected, rel=1e-3)


def test_twice_the_electrons_halve_the_ions_against_the_atoms():
    ion, atom = line_at(259.9395), line_at(371.9934)
    thin, dense = iron(), iron(electrons_cm3=2e17)
    assert (dense[ion] / dense[atom]) / (thin[ion] / thin[atom]) == pytest.approx(0.5, rel=1e-3)


def test_self_absorption_flattens_a_resonance_line_more_than_a_weak_one():
    kept = iron(thickness=1) / (1e6 * iron() + 1e-30)
    assert kept[line_at(248.3271)] < 0.4 < 0.9 < kept[line_at(495.7596)]


@pytest.mark.parametrize(
    ("element", "nm"),
    [
        ("Al", 396.152),
        ("Cr", 425.433),
        ("Cu", 324.754),
        ("Mn", 403.076),
        ("Mo", 379.825),
        ("Ni", 341.476),
        ("V", 437.923),
    ],
)
def test_an_element_shows_at_its_line_in_the_papers_table(element, nm):
    data = simulate(
        {"without": {}, "with": {element: 3}}, days=1, frames_per_heat=20, max_shift_px=0
    )
    without, added = data.counts.reshape(2, 20, -1).mean(axis=1)
    pixel = np.abs(data.instrument.wavelength_nm - nm).argmin()
    assert added[pixel] > without[pixel] + 300


def test_a_seed_repeats_and_two_seeds_share_no_heat_or_day():
    first, again, other = (simulate(days=2, frames_per_heat=1, seed=seed) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.counts, again.counts)
    assert (first.counts.shape, first.counts.dtype, first.simulated) == (
        (18, 6144),
        np.uint16,
        True,
    )
    assert not {*first.heat, *first.day} & {*other.heat, *other.day}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x:Zr=1", "no lines for Zr"),
        ("x:Cr=101", "100 %"),
        ("x:Cr=nan", "100 %"),
        ("x:Cr", "not a composition"),
    ],
)
def test_an_impossible_composition_is_refused(text, message):
    with pytest.raises(DataError, match=message):
        simulate(dict([parse_alloy(text)]))
