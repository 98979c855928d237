"""Times as plain numbers, and back."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float

_UNITS = {
    "ms|msec|milli.*": 1e3,
    "s|secs?|seconds?": 1.0,
    "mins?|minutes?": 1 / 60,
    "h|hrs?|hours?": 1 / 3600,
    "days?": 1 / 86400,
    "frame.*": None,
}


@dataclass(frozen=True)
class Timescale:
    """A clock that counts from the first of `times`: in seconds, or in the unit of numbers.

    Without times it counts rows.
    """

    times: pd.Series | None

    @cached_property
    def is_dated(self) -> bool:
        return self.times is not None and self.times.dtype.kind in "mM"

    @cached_property
    def per_second(self) -> float | None:
        """Numbers are seconds, unless their name says, or their size shows a count since 1970."""
        if self.times is None or self.is_dated:
            return None if self.times is None else 1.0
        words = re.findall("[a-z]+", str(self.times.name).lower())
        for unit, per_second in _UNITS.items():
            if any(re.fullmatch(unit, word) for word in words):
                return per_second
        size = abs(float(self.times.iloc[0]))
        return 1000.0 ** sum(size > limit for limit in (1e11, 1e14, 1e17))

    def clock(self, n_rows: int) -> Float[np.ndarray, " rows"]:
        if self.times is None:
            return np.arange(n_rows, dtype=float)
        values: Any = self.times.array
        ticks = values.asi8 if self.is_dated else self.times.to_numpy()
        clock = np.subtract(ticks, ticks[0], out=np.empty(len(ticks)))
        if self.is_dated:
            clock /= np.timedelta64(1, "s") / np.timedelta64(1, values.unit)
        return clock

    def times_at(self, clock: Float[np.ndarray, " rows"]) -> Any:
        assert self.times is not None
        since = np.round(clock * 1e6).astype("timedelta64[us]") if self.is_dated else clock
        return pd.Series(since) + self.times.iloc[0]

    def spelled(self, duration: float) -> str:
        """A duration as `interval=` takes it."""
        if not self.is_dated:
            return f"{float(f'{duration:.4g}'):g}"
        counts = {"days": duration / 86400, "h": duration / 3600, "min": duration / 60}
        counts = {unit: n for unit, n in counts.items() if unit != "days" or n > 1.5}
        neat = (u for u, n in counts.items() if n >= 5 or abs(n / max(round(n), 1) - 1) < 0.005)
        unit = next(neat, "s")
        return f"{float(f'{counts.get(unit, duration):.3g}'):g} {unit}"
