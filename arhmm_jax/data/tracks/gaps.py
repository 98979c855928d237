"""Gaps: a short one is padded with missing fixes, and a long one starts a segment."""

from collections.abc import Callable

import numpy as np

from arhmm_jax.data.table import Positions
from arhmm_jax.data.tracks.fixes import ADDED, Fixes
from arhmm_jax.data.tracks.schedule import off_schedule
from arhmm_jax.errors import InputError

LONGEST_PADDED = 10
"""By default, the most intervals between two fixes of one segment."""

MAX_ADDED_ROWS = 20_000_000
"""The rows that padding or interpolation may add, unless more than that were read."""


def require_room(n_added: float, n_rows: int, remedy: str | Callable[[], str]) -> None:
    if n_added > (limit := max(MAX_ADDED_ROWS, n_rows)):
        advice = remedy if isinstance(remedy, str) else remedy()
        raise InputError(
            f"That would add {n_added:,.0f} rows, and the limit is {limit:,}. {advice}"
        )


def _gaps(fixes: Fixes, interval: float, tolerance: float) -> tuple[Positions, np.ndarray]:
    """The rows after a gap, and the number of intervals in each."""
    rows = off_schedule(fixes, interval, tolerance)
    rows = rows[~fixes.first[rows]]
    return rows, np.maximum(np.round(fixes.waits[rows] / interval), 2)


def cut_at_long_gaps(fixes: Fixes, interval: float, tolerance: float, max_gap: float) -> Fixes:
    rows, lengths = _gaps(fixes, interval, tolerance)
    long = (fixes.waits[rows] > interval) & (lengths * interval > 1.02 * max_gap)
    return fixes.cut_before(rows[long]) if long.any() else fixes


def padded(
    fixes: Fixes, interval: float, tolerance: float, place: Callable[[int], str]
) -> tuple[Fixes, int]:
    """The fixes with missing ones spread evenly over each gap, and the number of gaps."""
    rows, lengths = _gaps(fixes, interval, tolerance)
    if len(rows) == 0:
        return fixes, 0

    def remedy() -> str:
        before, after = fixes.rows[rows[lengths.argmax()] - np.array([1, 0])]
        return (
            f"The longest gap is from {place(before)} to {place(after)}. Correct a wrong date "
            "there, or lower max_gap."
        )

    require_room((lengths - 1).sum(), len(fixes), remedy)
    counts = lengths.astype(np.int64) - 1
    before = rows.repeat(counts)
    left = np.cumsum(counts).repeat(counts) - np.arange(len(before))
    clock = fixes.clock[before] - left * (fixes.waits[rows] / lengths).repeat(counts)
    clock = clock.round(max(1 - int(np.floor(np.log10(interval))), 0))
    fillers = {"rows": ADDED, "runs": fixes.runs[before], "clock": clock, "x": np.nan, "y": np.nan}
    return fixes.map(lambda column, name: np.insert(column, before, fillers[name])), len(rows)
