"""Time stamps: reading them, and finding where a regular track is interrupted."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from arhmm_jax.data.table import refuse_cells

JITTER = 0.5
"""The share of the sampling interval by which the time between two fixes may differ from it."""


def read_times(frame: pd.DataFrame, column: Hashable, track: Hashable | None) -> pd.Series:
    """A column as numbers, durations or date-times. Text must put the year first (ISO 8601)."""
    cells = times = frame[column]
    if cells.dtype.kind not in "fiumM":
        times = pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce")
        as_numbers = pd.to_numeric(cells[times.isna()], errors="coerce")
        if as_numbers.notna().any() or times.isna().all():
            times = pd.to_numeric(cells, errors="coerce")
    remedy = (
        "Give every row a time, as a number or like 2024-06-30 12:00:00, or remove the column if "
        "the rows are regular and in order."
    )
    refuse_cells(frame, column, ~np.isfinite(elapsed(times)), remedy, track)
    return times


def elapsed(times: pd.Series) -> Float[np.ndarray, " rows"]:
    """Times as numbers: seconds for date-times and durations, else in their own unit."""
    if times.dtype.kind in "mM":
        times = (times - times.min()).dt.total_seconds()
    return times.to_numpy(np.float64, na_value=np.nan)


def gaps(
    frame: pd.DataFrame,
    column: Hashable,
    times: Float[np.ndarray, " rows"],
    first: Bool[np.ndarray, " rows"],
    track: Hashable | None,
) -> Bool[np.ndarray, " rows"]:
    """Which of the sorted rows follow a gap. Fixes that come too close together are refused."""
    if first.all():
        return first
    waits = np.where(first, np.nan, np.diff(times, prepend=np.nan))
    remedy = "Its track has another row with that time. Keep one of them."
    refuse_cells(frame, column, waits == 0, remedy, track)
    interval = np.nanquantile(waits, 0.5, method="lower")
    remedy = (
        f"That is too soon after the fix before it: they are usually {interval:.6g} apart. The "
        "model needs one sampling interval, so thin the tracks to one, or fit each rate by itself."
    )
    refuse_cells(frame, column, waits <= (1 - JITTER) * interval, remedy, track)
    return waits >= (1 + JITTER) * interval
