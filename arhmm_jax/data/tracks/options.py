"""The options of `prepare` and `read_tracks`, checked before any work is done."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from datetime import timedelta
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from arhmm_jax.errors import InputError, one_of

Duration = str | float | timedelta | np.timedelta64
Resample = Literal["mean", "nearest", "linear"]
DateOrder = Literal["dmy", "mdy", "ymd"]


@dataclass(frozen=True)
class Options:
    """As `prepare` describes them."""

    id: Hashable | None = None
    time: Hashable | list[Hashable] | None = None
    x: Hashable | None = None
    y: Hashable | None = None
    lonlat: bool | None = None
    interval: Duration | None = None
    resample: Resample | None = None
    max_gap: Duration | None = None
    max_speed: float | None = None
    tz: Any = None
    date_order: DateOrder | None = None
    decimal: Literal[".", ","] | None = None
    drop_bad: bool = False
    quiet: bool = False

    def __post_init__(self) -> None:
        choices = {
            "resample": ("mean", "nearest", "linear"),
            "date_order": ("dmy", "mdy", "ymd"),
            "decimal": (".", ","),
        }
        for name, allowed in choices.items():
            if getattr(self, name) is not None:
                one_of(name, getattr(self, name), *allowed)
        for name in ("lonlat", "drop_bad"):
            if getattr(self, name) not in (None, True, False):
                raise InputError(f"{name} is {getattr(self, name)!r}. Give True or False.")
        if self.resample and self.interval is None:
            raise InputError(f"resample needs an interval, such as {option('interval', '1h')}.")
        if (interval := self.duration("interval")) is not None and not 0 < interval < np.inf:
            raise InputError(f"interval is {self.interval!r}. Give a finite duration above 0.")
        self.duration("max_gap")
        speed = self.max_speed
        if speed is not None and not (isinstance(speed, Real) and float(speed) > 0):
            raise InputError(f"max_speed is {speed!r}. Give a number above 0.")
        try:
            pd.Timestamp(0, tz=self.tz)
        except (KeyError, TypeError, ValueError, OSError):
            raise InputError(f"tz is {self.tz!r}. Give a zone such as 'Europe/Berlin'.") from None

    def to_repeat(self) -> dict[str, Any]:
        """Those that decide what a step and an hour are, as plain data."""
        given = {
            name: getattr(self, name)
            for name in ("interval", "resample", "max_gap", "max_speed", "tz")
        }
        return {
            name: float(value)
            if isinstance(value, Real) and not isinstance(value, np.timedelta64)
            else str(value)
            for name, value in given.items()
            if value is not None
        }

    def duration(self, name: str, per_second: float | None = 1) -> float | None:
        """An option in the unit of the times, so many of which make a second."""
        value = getattr(self, name)
        if value is None:
            return None
        try:
            has_unit = isinstance(value, np.timedelta64) or pd.isna(pd.to_numeric(value, "coerce"))
        except TypeError:
            has_unit = True
        try:
            length = _seconds(value) if has_unit else float(value)
        except (TypeError, ValueError, OverflowError):
            length = np.nan
        if not length >= 0 or isinstance(value, bool):
            raise InputError(f"{name} is {value!r}. Give a duration such as '30s', '5min' or '2h'.")
        if not has_unit:
            return length
        if per_second is None:
            raise InputError(
                f"{name} is {value!r}, but there is no column of times in a known unit. Name one "
                f"with {option('time', 'COLUMN')}, or give {name} as a number of rows or frames."
            )
        return length * per_second


def _seconds(duration: Any) -> float:
    if isinstance(duration, str):  # pandas wants 1D but 1h.
        duration = re.sub(r"(?<![a-z])d\b", "D", duration.lower())
        duration = re.sub(r"^\.", "0.", duration)
    return pd.Timedelta(duration) / pd.Timedelta(seconds=1)


def option(name: str, value: object) -> str:
    """An option as messages suggest it, for Python and for the command."""
    flag = f"--{name.replace('_', '-')}"
    if isinstance(value, bool):
        return f"{name}={value} ({flag if value else '--planar'})"
    return f"{name}={value!r} ({flag} {value})"
