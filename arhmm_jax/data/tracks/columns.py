"""Which column holds what. Names match in any case, with any punctuation and a unit in brackets."""

import re
from collections.abc import Hashable, Iterable
from functools import lru_cache
from typing import NamedTuple

from arhmm_jax.data.table import absent
from arhmm_jax.data.tracks.options import Options, option
from arhmm_jax.errors import InputError

# Patterns of plain names, the most trusted first.
_ID = "(id|name|no|nr|number|serial|serialnumber|localidentifier)?"
ANIMALS = [
    f"individual{_ID}",
    f"animal{_ID}",
    f"(bird|subject|indiv|ind|ring){_ID}",
    "deploy(ment)?id",
]
TRACKS = [f"(track|trip|trajectory){_ID}"]
TAGS = [f"(tag|collar|device|logger|ptt|platform|transmitter){_ID}", "name"]
_CLOCK = "(utc|gmt|gps|fix|acquisition)?"
TIMES = [
    f"{_CLOCK}(timestamp|datetime){_CLOCK}",
    f"{_CLOCK}time{_CLOCK}",
    "t",
    "(time|t)(s|sec|secs|ms)|seconds|epoch|unixtime",
]
DATES = [f"{_CLOCK}date{_CLOCK}"]
_BEFORE, _AFTER = "(location|gps|decimal)?", "(dd|deg|degrees|wgs|wgs84)?"
LONGITUDES = ["locationlong", "lon", f"{_BEFORE}(lon|long|lng|longitude){_AFTER}"]
LATITUDES = ["locationlat", "lat", f"{_BEFORE}(lat|latitude){_AFTER}"]
# A bare x and y come last: beside others they may be accelerations, or R's row numbers.
PLANAR = [
    (
        ["(utm)?east(ing)?|utm[xe]|x(utm|m|coord|coordinate|pos)|(pos|point|position)x|coordsx1"],
        ["(utm)?north(ing)?|utm[yn]|y(utm|m|coord|coordinate|pos)|(pos|point|position)y|coordsx2"],
    ),
    (["x"], ["y"]),
]
XS, YS = ([pattern for pair in PLANAR for pattern in pair[axis]] for axis in (0, 1))


@lru_cache(maxsize=4096)
def plain(name: Hashable) -> str:
    """`Location.Long (deg)` is `locationlong`."""
    return re.sub(r"\(.*?\)|\[.*?\]|[\W_]", "", str(name).lower())


def matching(columns: Iterable[Hashable], patterns: list[str]) -> list[Hashable]:
    """The columns with a usual name, the most trusted first."""
    found = (c for pattern in patterns for c in columns if re.fullmatch(pattern, plain(c)))
    return list(dict.fromkeys(found))


def usual(columns: Iterable[Hashable], patterns: list[str]) -> Hashable | None:
    """The column with the most trusted name. Of `x` and R's row numbers `X`, that is `x`."""
    found = matching(columns, patterns)
    alike = [column for column in found if plain(column) == plain(found[0])]
    if len(alike) > 1 and plain(found[0]) not in alike:
        raise InputError(f"The columns {alike} could each be meant. Name one, or rename the rest.")
    return plain(found[0]) if len(alike) > 1 else next(iter(found), None)


def named(columns: Iterable[Hashable], name: Hashable, role: str) -> Hashable:
    """The column that the user named for a role."""
    if not isinstance(name, Hashable):
        raise InputError(f"{role} is a {type(name).__name__}. Give the name of a column.")
    column = name if name in columns else usual(columns, [re.escape(plain(name)) or "-"])
    if column is None:
        raise absent(columns, repr(name), f"Give one of these as {role}.")
    return column


class Coordinates(NamedTuple):
    """The columns of the positions, or of steps and angles if there are no positions."""

    x: Hashable
    y: Hashable
    are_positions: bool = True

    @property
    def are_degrees(self) -> bool:
        return bool(matching([self.x], LONGITUDES) and matching([self.y], LATITUDES))


def _candidates(options: Options) -> list[tuple[list[str], list[str]]]:
    degrees = LONGITUDES, LATITUDES
    pairs = [*PLANAR, degrees] if options.lonlat is False else [degrees, *PLANAR]
    unnamed = options.x is None and options.y is None
    return [*pairs, (["step"], ["angle"])] if unnamed else pairs


def has_coordinates(names: Iterable[Hashable], options: Options) -> bool:
    """Whether a row of a file is its header."""
    return _has_coordinates(frozenset(map(plain, names)), options.x, options.y)


@lru_cache(maxsize=256)
def _has_coordinates(plains: frozenset[str], x: Hashable | None, y: Hashable | None) -> bool:
    return any(
        all(
            matching(plains, patterns) if name is None else plain(name) in plains
            for name, patterns in zip((x, y), pair, strict=True)
        )
        for pair in _candidates(Options(x=x, y=y))
    )


def has_times(names: Iterable[Hashable]) -> bool:
    return bool(matching(names, [".*(time|date).*|t|frame|year"]))


def says_utc(name: Hashable) -> bool:
    return bool(re.search(r"(utc|gmt)(?!\s*[-+]\s*\d)", str(name).lower()))


def has_role(name: Hashable, options: Options) -> bool:
    """Whether a column could be read for the id, the time or a coordinate."""
    usual = ["id", *ANIMALS, *TIMES, *DATES, *LONGITUDES, *LATITUDES, *XS, *YS]
    return bool(matching([name], usual)) or name in (options.id, options.time, options.x, options.y)


def coordinates(columns: Iterable[Hashable], options: Options) -> Coordinates:
    given_x, given_y = (
        None if name is None else named(columns, name, role)
        for name, role in [(options.x, "x"), (options.y, "y")]
    )
    if matching([given_x], LATITUDES) or matching([given_y], LONGITUDES):
        raise InputError("x is the longitude and y the latitude. Swap them.")
    for xs, ys in _candidates(options):
        if given_x is not None and given_y is not None:
            found = given_x, given_y
        elif (given_x is not None or matching(columns, xs)) and (
            given_y is not None or matching(columns, ys)
        ):
            x = usual(columns, xs) if given_x is None else given_x
            found = x, usual(columns, ys) if given_y is None else given_y
        else:
            continue
        if found[0] == found[1]:
            raise InputError(f"x and y are both {found[0]!r}. Give two columns.")
        return Coordinates(*found, are_positions=xs != ["step"])
    if matching(columns, ["geom(etry)?"]):
        remedy = "Read points in a column of geometries with GeoPandas, and pass that to prepare."
        raise absent(columns, "for x", remedy)
    role = "y" if given_x is not None or matching(columns, XS + LONGITUDES) else "x"
    remedy = f"Name the one that holds it with {option(role, 'COLUMN')}."
    raise absent(columns, f"for {role}", remedy)
