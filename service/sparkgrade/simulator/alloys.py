"""Compositions, in per cent by mass. Iron makes up the balance."""

from collections.abc import Mapping

from sparkgrade.errors import DataError

Composition = Mapping[str, float]


def _reference(*percent: float) -> Composition:
    # The certificates list neither carbon nor silicon. All nine get the same, so that neither
    # tells them apart.
    listed = zip(("Al", "Cr", "Cu", "Mn", "Mo", "Ni", "V"), percent, strict=True)
    return {"C": 0.4, "Si": 0.27, **dict(listed)}


def _steel(**percent: float) -> Composition:
    return {"Si": 0.27, "Al": 0.02, "Cu": 0.04, "Ni": 0.03, **percent}


REFERENCE_STEELS: Mapping[str, Composition] = {
    "ZBG021a": _reference(0.872, 1.510, 0.029, 0.443, 0.175, 0.025, 0),
    "ZBG214a": _reference(0.017, 1.040, 0.029, 0.387, 0.016, 0.025, 0),
    "ZBG216a": _reference(0, 0.034, 0.036, 0.858, 0, 0.0086, 0.002),
    "ZBG217a": _reference(0, 4.020, 0.092, 0.232, 0.013, 0.076, 1.180),
    "ZBG235": _reference(0, 4.100, 0.059, 0.184, 1.080, 0.068, 4.050),
    "ZBG247": _reference(0.032, 0.126, 0.056, 1.160, 0.006, 0.017, 0.096),
    "ZBG251": _reference(0.011, 0.034, 0.017, 0.568, 0, 0.012, 0.003),
    "ZBG224": _reference(0, 0.151, 0.018, 1.210, 0, 0.018, 0),
    "ZBG234a": _reference(0, 4.210, 0.114, 0.284, 3.080, 0.146, 1.520),
}
"""The nine certified steels of the paper's Table 1, which the shipped models know."""

OTHER_ALLOYS: Mapping[str, Composition] = {
    "4130": _steel(C=0.30, Mn=0.50, Cr=0.95, Mo=0.20),
    "4340": _steel(C=0.40, Mn=0.70, Cr=0.80, Mo=0.25, Ni=1.80),
    "5160": _steel(C=0.60, Mn=0.87, Cr=0.80),
    "52100": _steel(C=1.00, Mn=0.35, Cr=1.45),
    "A2": _steel(C=1.00, Mn=0.70, Cr=5.10, Mo=1.15, V=0.30),
    "H13": _steel(C=0.40, Si=1.00, Mn=0.35, Cr=5.20, Mo=1.40, V=1.00),
    "304": _steel(C=0.05, Si=0.50, Mn=1.50, Cr=18.5, Ni=8.5),
    "Al6061": {"Al": 98.5, "Si": 0.6, "Cu": 0.28, "Cr": 0.2, "Mn": 0.08},
    "Ti6Al4V": {"Ti": 89.8, "Al": 6.0, "V": 4.0},
}
"""Nominal compositions of alloys that the shipped models were not taught."""


def parse_alloy(text: str) -> tuple[str, Composition]:
    """A known alloy's name, or `NAME:Cr=1.05,Mn=0.75`."""
    known = {**REFERENCE_STEELS, **OTHER_ALLOYS}
    if text in known:
        return text, known[text]
    name, _, shares = text.rpartition(":")
    try:
        pairs = [share.split("=") for share in shares.split(",")]
        composition = {element.strip().capitalize(): float(percent) for element, percent in pairs}
    except ValueError:
        name = ""
    if not name:
        raise DataError(
            f"{text!r} is not a composition such as 42CrMo4:C=0.42,Cr=1.05,Mn=0.75,Mo=0.22, nor "
            f"one of {', '.join(known)}"
        )
    return name, composition
