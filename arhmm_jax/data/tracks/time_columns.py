"""Which columns hold the time.

Under an unusual name a time is known by its looks, or steps would silently span its gaps.
"""

import re
from collections.abc import Hashable
from functools import cache
from typing import Literal

import numpy as np
import pandas as pd
from jaxtyping import Float

from arhmm_jax.data.tracks import columns, numerals
from arhmm_jax.data.tracks.dates import CLOCK, COMPACT, DATE
from arhmm_jax.data.tracks.numerals import Notation
from arhmm_jax.data.tracks.options import Options
from arhmm_jax.errors import InputError

Kind = Literal["stamp", "date", "clock", "number"]
"""A date with a time of day, either of them alone, or a number."""

_PARTS = ["year|yr", "month", "day", "hours?|hr", "minutes?|min", "seconds?|sec"]
DAY_OF_YEAR = ["julian(day|date)?|doy|yday|dayofyear"]
_COUNTERS = [".*(time|epoch|unix|elapsed|frame|seconds).*|positiont"]
_SAMPLE = 25
_LOOKS: list[tuple[Kind, str]] = [
    ("stamp", rf"{COMPACT}(Z|\.0)?$"),
    ("date", r"^(19|20)\d\d(0\d|1[0-2])([0-2]\d|3[01])(\.0)?$"),
    ("clock", r"^(1899-12-3[01]|190[04]-01-01)[ T]\d"),  # A spreadsheet's day zero.
    ("number", Notation(".", True).pattern),
    ("number", Notation(",", True).pattern),
    ("stamp", rf"(?=.*({DATE}))(?!.*[ T]0?0:00(:00)?(?![:.\d]*[1-9])).*{CLOCK}"),
    ("date", DATE),
    ("clock", f"^{CLOCK}"),
]


def _sample(cells: pd.Series) -> list[str]:
    head = cells.iloc[: 20 * _SAMPLE].dropna()
    return [
        str(cell).strip()[:60] for cell in (head if len(head) else cells.dropna()).iloc[:_SAMPLE]
    ]


def is_serial(cells: pd.Series) -> bool:
    """Whether a column that is called a date counts days as spreadsheets do, from 1954 to 2091."""
    if "date" not in columns.plain(cells.name):
        return False
    return {bool(re.fullmatch(r"[2-6]\d{4}([.,]\d*)?", cell)) for cell in _sample(cells)} == {True}


def kind_of(cells: pd.Series) -> Kind | None:
    """What a column's first cells mostly look like."""
    if cells.dtype.kind == "m":
        return "clock"
    if is_serial(cells):
        return "date" if all(re.fullmatch(r"\d+([.,]0*)?", c) for c in _sample(cells)) else "stamp"
    looks = [
        next((kind for kind, pattern in _LOOKS if re.search(pattern, cell, re.I)), None)
        for cell in _sample(cells)
    ]
    if "number" in looks and cells.dtype.kind in "fiu":
        return "number"
    kind = max(dict.fromkeys(looks), key=looks.count, default=None)
    return "stamp" if kind == "date" and "stamp" in looks else kind


def time_columns(frame: pd.DataFrame, options: Options) -> list[Hashable]:
    """One column; or a date, or year, month and day, then a time of day or its parts; or none."""
    if options.time is False:
        return []
    if options.time is not None:
        names = options.time if isinstance(options.time, list | tuple) else [options.time]
        if not 1 <= len(names) <= len(_PARTS):
            raise InputError(f"time is {options.time!r}. Give one column, or a date and a time.")
        found = [columns.named(frame.columns, name, "time") for name in names]
        clocks = [name for name in found if kind_of(frame[name]) == "clock"]
        return [name for name in found if name not in clocks] + clocks
    return _recognised(frame)


def _recognised(frame: pd.DataFrame) -> list[Hashable]:
    usual = columns.matching(frame.columns, [*columns.TIMES, *columns.DATES, "frame"])
    usual.sort(key=lambda name: not columns.says_utc(name))
    others = [c for c in frame.columns if c not in usual and frame[c].dtype.kind not in "fiub"]

    @cache
    def kind(name: Hashable) -> Kind | None:
        return kind_of(frame[name])

    def first(wanted: Kind, *, varying: bool) -> list[Hashable]:
        for name in (name for name in usual + others if kind(name) == wanted):
            sample = _sample(frame[name])
            # A date of birth or of release is the same in every row of its animal.
            if not varying or len(set(sample)) > (1 if name in usual else len(sample) // 2):
                return [name]
        return []

    year, month, day, *parts = (columns.usual(frame.columns, [part]) for part in _PARTS)
    hours = parts[: [*parts, None].index(None)]
    calendars = [year, month, day], [year, columns.usual(frame.columns, DAY_OF_YEAR)]
    calendar = next((names for names in calendars if None not in names), [])

    best = next((name for name in usual if kind(name)), None)
    if best is not None and kind(best) == "number":
        date = [name for name in usual if kind(name) == "date"][:1] or calendar
        if date and packed_seconds(frame[best]) is not None:
            return [*date, best]
        # Beside dates that tell all rows apart, or dates and hours, `T` is a temperature.
        dated = (name for name in usual if kind(name) in ("stamp", "date"))
        better = next((name for name in dated if frame[name].iloc[:_SAMPLE].is_unique), None)
        if better is None and not (date and hours):
            return [best]
        best = better
    if best is not None and kind(best) == "stamp":
        return [best]
    if stamp := first("stamp", varying=True):
        return stamp
    date = first("date", varying=False) or calendar
    clock = [best] if best is not None and kind(best) == "clock" else first("clock", varying=True)
    clock = clock or (hours if date else [])
    if clock or best is not None or len(date) > 1:
        return date + clock
    counters = [c for c in columns.matching(frame.columns, _COUNTERS) if _rises(frame[c])]
    return counters[:1] or first("date", varying=True) or usual[:1]


def _rises(cells: pd.Series) -> bool:
    """As a time does, and a time to the next fix does not."""
    if cells.dtype.kind in "mM":
        return False
    steps = np.diff(_as_numbers(cells.iloc[: 4 * _SAMPLE]))
    return bool((steps > 0).any() and (steps >= 0).mean() > 0.9 and (steps > 0).mean() > 0.05)


def _as_numbers(cells: pd.Series) -> Float[np.ndarray, " rows"]:
    return numerals.read_numbers([cells], None, ".")[0][0].values


def packed_seconds(cells: pd.Series) -> Float[np.ndarray, " rows"] | None:
    """The seconds since midnight, if all numbers are times of day like 1430 or 143005."""
    values = _as_numbers(cells)
    values[np.isinf(values)] = np.nan
    known = values[~np.isnan(values)]
    if len(known) == 0 or known.min() < 0 or np.ptp(known) < 100 or (known % 1).any():
        return None
    values = values * 100 if known.max() <= 2400 else values
    hours, minutes, seconds = values // 10_000, values // 100 % 100, values % 100
    if (hours > 24).any() or (minutes > 59).any() or (seconds > 59).any():
        return None
    return 3600 * hours + 60 * minutes + seconds
