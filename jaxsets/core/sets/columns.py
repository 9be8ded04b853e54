"""What the names of a table's columns say, in a file and in a data frame alike.

Every name here has been through `plain_name`. ``advice`` ends an error with the caller's way out.
"""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

#: For each system of coordinates, the names of each axis.
SYSTEMS = (
    ({"x"}, {"y"}, {"z"}),
    ({"easting", "eastings", "east"}, {"northing", "northings", "north"}, {"elevation"}),
    ({"longitude", "lon", "lng", "long"}, {"latitude", "lat"}, {"altitude"}),
    ({"utm e"}, {"utm n"}, {"z", "elevation", "altitude"}),
)
AXES = {name for system in SYSTEMS for axis in system for name in axis}

BIRTH, DEATH = {"birth", "births"}, {"death", "deaths"}
#: These mean other things too, so they count only as a pair of whole names.
LOOSE_BIRTH, LOOSE_DEATH = {"b", "start"}, {"d", "end"}
DIMENSION = {"dimension", "dimensions", "dim", "degree", "homology"}
LIFETIME = {"persistence", "lifetime"}

# These two match a name whose spaces and punctuation are gone, as "turbineid".
LABEL = re.compile(
    r"(turbine|wtg?|wea|point|station|site|object|node|vertex|set|layout|cloud|diagram|group)?"
    r"(id|idx|index|no|nr|num|number|name|label|key)?"
)
ROW_NAME = re.compile(r"[fgou]id|(row|serial)(id|index|no|number|names?)|(unnamed|level)[0-9]+")
#: Last words of a label such as ``mast_no``, and of a quantity such as ``atomic_number``.
DOUBTFUL = {"no", "nr", "num", "number", "idx", "index", "key", "code", "name", "label"}

UNIT = re.compile(r"[(\[][^()\[\]]{0,20}[)\]]")
AFFIX = re.compile(r"utm[0-9]*|coord(?:inate)?s?|pos(?:ition)?")
NUMBERED = re.compile(r"(\D*)([0-9]{1,6})")
# "12 m", "$5", "1'000", "E 424000", "x=1" and "POINT (1 2)" hold numbers. "T1" and dates do not.
HOLDS_NUMBER = re.compile(
    r"(?!\d{1,4}([-/.])\d\d?\1\d{1,4}(?!\d)|\d\d?:\d\d)"
    r"(?:[\W_]*+(?:\d|inf(?:inity)?$|\w=|[a-z]{1,3}\W*+(?:\d++[.,]\d|\d{5}))|.*\d[ ,;|]++-?\d)",
    re.I,
)


class BarColumns(NamedTuple):
    """Where a diagram's columns are, if they are named."""

    birth: int | None
    death: int | None
    dimension: int | None
    lifetime: int | None

    @property
    def chosen(self) -> list[int]:
        """Birth, death and perhaps the dimension; nothing without both of the first two."""
        if self.birth is None or self.death is None:
            return []
        return [self.birth, self.death, *([] if self.dimension is None else [self.dimension])]


def plain_name(heading: str) -> str:
    """A column's name without its case, padding and unit."""
    return UNIT.sub("", heading).strip().casefold()


def describe(names: Sequence[str], column: int) -> str:
    """For a message, and as the caller would name it."""
    return repr(names[column][:40]) if names[column] else str(column)


def find(
    names: Sequence[str], wanted: Collection[str], advice: str, *, by_word: bool = False
) -> int | None:
    """The one column with a wanted name. By word, ``x_m`` counts as x where none is just x."""
    found = _matching(names, wanted, by_word=False) or _matching(names, wanted, by_word=by_word)
    if len(found) > 1:
        raise ValueError(
            f"Columns {found[0]} and {found[1]} are {describe(names, found[0])} and "
            f"{describe(names, found[1])}. {advice}"
        )
    return found[0] if found else None


def axis_columns(names: Sequence[str], advice: str) -> list[int]:
    """The columns of the one system that has two axes or more, in the order of its axes."""
    for by_word in (False, True):
        systems = []
        for system in SYSTEMS:
            matches = [tuple(_matching(names, axis, by_word=by_word)) for axis in system]
            if len(set(matches) - {()}) > 1 and (matches[0] or matches[1]):
                # Beside plain x and y, z_score is no axis. Beside plain y and z, x_m is.
                axes = [
                    find(names, axis, advice, by_word=by_word or k < 2)
                    for k, axis in enumerate(system)
                ]
                systems.append([column for column in axes if column is not None])
        if len(systems) > 1:
            first, second = (", ".join(describe(names, k) for k in found) for found in systems[:2])
            raise ValueError(f"It has both {first} and {second}. {advice}")
        if systems:
            return systems[0]
    return []


def in_order(names: Sequence[str], columns: Sequence[int]) -> list[int]:
    """Columns without axes' names: ``x2, x1`` by number, ``N, E`` east first, others as given."""
    numbered = {k: found for k in columns if (found := NUMBERED.fullmatch(names[k]))}
    if len(numbered) == len(columns) and len({found[1] for found in numbered.values()}) == 1:
        return sorted(columns, key=lambda k: int(numbered[k][2]))
    east, north = ([k for k in columns if letter in _words(names[k])] for letter in "en")
    if len(columns) <= 3 and len(east) == len(north) == 1:
        return list(dict.fromkeys([*east, *north, *columns]))
    return list(columns)


def bar_columns(names: Sequence[str], advice: str) -> BarColumns:
    """By word, so that ``birth_time`` and ``homology dimension`` count."""
    birth, death = (find(names, end, advice, by_word=True) for end in (BIRTH, DEATH))
    if birth is None or death is None:
        first = find(names, LOOSE_BIRTH, advice) if birth is None else birth
        second = find(names, LOOSE_DEATH, advice) if death is None else death
        if first is not None and second is not None:
            birth, death = first, second
    rest = ["" if k in (birth, death) else name for k, name in enumerate(names)]
    dimension = find(rest, DIMENSION, advice, by_word=True)
    return BarColumns(birth, death, dimension, find(rest, LIFETIME, advice))


def is_label(name: str) -> bool:
    """Whether a column of this name tells rows or sets apart."""
    joined = re.sub(r"[\W_]+", "", name)
    known = LABEL.fullmatch(joined) or ROW_NAME.fullmatch(joined)
    return bool(name) and (bool(known) or "id" in _words(name))


def may_be_label(name: str) -> bool:
    """Whether whole numbers under this name could be labels as well as measurements."""
    return not DOUBTFUL.isdisjoint(_words(name)[-1:])


def are_whole(values: np.ndarray) -> bool:
    """As labels are. A missing value does not count against it."""
    return not (values > np.floor(values)).any()


def counts_rows(values: np.ndarray) -> bool:
    """Whether these are whole numbers that go up by one, too long to do so by chance."""
    return len(values) > 2 and are_whole(values) and bool((values[1:] == values[:-1] + 1).all())


def refuse_groups(names: Sequence[str], column: int, cells: np.ndarray, advice: str) -> None:
    """Rows of different sets must not be joined unasked, as by leaving out this column."""
    distinct, runs = len(set(cells)), 1 + (cells[1:] != cells[:-1]).sum()
    if not 1 < distinct < len(cells) or (cells == "").any():
        return
    if runs == distinct <= len(cells) / 2 or is_label(names[column]):
        name = describe(names, column)
        raise ValueError(
            f"Column {name} divides the rows into {distinct} groups. {advice.format(column=name)}"
        )


def _matching(names: Sequence[str], wanted: Collection[str], *, by_word: bool) -> list[int]:
    return [
        k
        for k, name in enumerate(names)
        if any(word in wanted for word in (_words(name) if by_word else [name]))
    ]


def _words(name: str) -> list[str]:
    """``xcoord`` is two words. E and N are axes only beside UTM."""
    words = re.findall(r"[^\W_]+", AFFIX.sub(r" \g<0> ", name))
    return [f"utm {word}" if word in ("e", "n") and "utm" in name else word for word in words]
