"""Which columns of a table are spectra of the sample, going by their names."""

import re
from fnmatch import fnmatchcase

from sparkgrade.errors import DataError

_UNITS = re.compile(r"\[.*?\]|\(.*?\)")
_FILLER = re.compile(r"\b(spectrum|spectra|intensity|counts?|data|signal|value|of|all)\b|[\W_]")
_AUXILIARY = re.compile(r"(dark|dunkel|background|bkg|bg|ref|reference|referenz|white|blank)+\d*")
_SUMMARY = re.compile(
    r"mean|median|average|avg|mittelwert|sum|total|min|minimum|max|maximum|var|variance"
    r"|(std?|standard)?(dev|deviation|err|error)|std|sd|rsd|sem|sigma|uncertainty"
)
_INDEX = re.compile(
    r"(pixel|px|index|row|column|roi)(no|nr|number|index)?|no|nr|wavenumber|ramanshift"
)
_DERIVED = re.compile(
    r"transmi|reflect|absorb|subtracted|^tr\d*$|irradiance|corrected|processed|normali[sz]ed|smooth"
)
_SAMPLE = re.compile(r"sample|scope|raw|probe")


def without_units(name: str) -> str:
    return _UNITS.sub(" ", name)


def _essence(name: str) -> str:
    return _FILLER.sub("", without_units(name).lower().replace("_", " "))


def choose(names: list[str], numbers: list[int], wanted: str | None) -> list[int]:
    """Indices into `names`. `numbers` gives each one's place in the file, counted from 1."""
    everything = range(len(names))
    listed = ", ".join(repr(name) for name in names[:8]) + (", ..." if len(names) > 8 else "")
    if wanted is not None:
        pattern = wanted.lower().replace("[", "[[]")
        chosen = [at for at in everything if fnmatchcase(names[at].lower(), pattern)]
        chosen = chosen or [at for at in everything if str(numbers[at]) == wanted]
        if not chosen:
            raise DataError(f"--column {wanted!r} is none of its spectra: {listed}")
        return chosen
    essence = [_essence(name) for name in names]

    def having(pattern: re.Pattern[str], whole: bool = True) -> set[int]:
        test = pattern.fullmatch if whole else pattern.search
        return {at for at in everything if test(essence[at])}

    auxiliary, summary = having(_AUXILIARY), having(_SUMMARY)
    rest = set(everything) - auxiliary - summary - having(_INDEX)
    derived = rest & having(_DERIVED, whole=False)
    if not rest:
        # A mean is left out only where the spectra that it was made from are there.
        rest = {at for at in summary if re.match("mean|av|mittel|sum|total", essence[at])}
        settled = len(rest) == 1
    elif auxiliary or (derived and derived != rest):
        rest = ((rest - derived) & having(_SAMPLE, whole=False)) or rest - derived
        settled = len({re.sub(r"\d", "", essence[at]) for at in rest}) == 1
    else:
        settled = True
    if not settled:
        raise DataError(f"it is not clear which of {listed} is the sample; name it with --column")
    return sorted(rest)


def mentions_other_columns(line: str) -> bool:
    words = re.findall("[a-z]+", line.lower())
    return any(_AUXILIARY.fullmatch(word) or _SUMMARY.fullmatch(word) for word in words)
