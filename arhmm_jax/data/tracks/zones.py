"""From what a clock showed to instants, through the hours that clocks skip and repeat."""

from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int

from arhmm_jax.data.tracks import schedule
from arhmm_jax.data.tracks.fixes import Fixes
from arhmm_jax.data.tracks.ledger import Ledger
from arhmm_jax.data.tracks.options import option
from arhmm_jax.errors import InputError

_CHANGING_ZONES = [
    "Europe/Berlin",
    "Europe/London",
    "Europe/Helsinki",
    "America/New_York",
    "America/Santiago",
    "Australia/Sydney",
    "Pacific/Auckland",
]
"""Between them, these repeat the same hours as nearly every zone that changes its clocks."""


def instants(
    wall: pd.Series, tz: Any, tracks: Int[np.ndarray, " rows"], ledger: Ledger
) -> np.ndarray:
    """Local times in UTC. In an hour that came twice, the order of a track's rows tells which."""

    def in_utc(summer: bool) -> np.ndarray:
        local = wall.dt.tz_localize(tz, ambiguous=np.full(len(wall), summer), nonexistent="NaT")
        return local.dt.tz_convert(None).to_numpy()

    one, other = in_utc(True), in_utc(False)
    earlier, later = np.minimum(one, other), np.maximum(one, other)
    remedy = f"Clocks in {tz} skipped that time. Check the zone: a logger may keep to UTC all year."
    ledger.reject_cells(wall, np.isnat(earlier) & wall.notna().to_numpy(), remedy)
    twice = earlier < later
    unclear = np.zeros(len(wall), bool)
    affected = np.flatnonzero(np.isin(tracks, tracks[twice]) & ~np.isnat(earlier))
    for rows in pd.Series(affected).groupby(tracks[affected]).indices.values():
        own = affected[rows]
        chosen, unclear[own] = _in_order(earlier[own].view(np.int64), later[own].view(np.int64))
        earlier[own] = chosen.view(earlier.dtype)
    remedy = (
        f"Clocks in {tz} showed that time twice, and the order of the rows does not tell which is "
        "meant. Give the rows as they were recorded, or the times in UTC."
    )
    ledger.reject_cells(wall, unclear, remedy)
    earlier[unclear] = None
    return earlier


def _in_order(
    earlier: Int[np.ndarray, " rows"], later: Int[np.ndarray, " rows"]
) -> tuple[Int[np.ndarray, " rows"], Bool[np.ndarray, " rows"]]:
    """Give each fix the instant that follows the one before it best; and say where none does."""
    waits, twice = np.diff(earlier), earlier < later
    if (waits < 0).sum() > (waits > 0).sum():
        chosen, unclear = _in_order(earlier[::-1], later[::-1])
        return chosen[::-1], unclear[::-1]
    usual = np.median(waits[waits > 0]) if (waits > 0).any() else 0
    chosen = earlier.copy()
    for row in np.flatnonzero(twice[1:]) + 1:
        soon, late = earlier[row] - chosen[row - 1], later[row] - chosen[row - 1]
        if soon < 0 or abs(late - usual) < abs(soon - usual):
            chosen[row] = later[row]
    waits = np.diff(chosen)[twice[1:] | twice[:-1]]
    crowded = (waits > 0) & (waits < usual / 2)
    return chosen, twice & ((waits < 0).any() or crowded.sum() > 1)


def refuse_repeated_hour(fixes: Fixes, times: pd.Series, ledger: Ledger) -> None:
    """Refuse times without a zone that crowd together in an hour which some clocks repeated.

    Sorting would shuffle the fixes of the two hours into each other.
    """
    waits = schedule.sample_of_waits(fixes)
    interval = schedule.usual_wait(waits) if len(waits) else 0
    crowded = fixes.rows[fixes.waits < (1 - schedule.JITTER) * interval]
    if len(crowded) == 0:
        return
    wall = times.iloc[crowded].set_axis(crowded).dt.tz_localize(None)
    wall = wall[(wall.dt.day_of_week >= 5) & ((wall.dt.hour < 4) | (wall.dt.hour == 23))]
    for zone in _CHANGING_ZONES if len(wall) else []:
        twice = wall.dt.tz_localize(zone, ambiguous="NaT", nonexistent="shift_forward").isna()
        stands_out = 2 * twice.sum() >= len(crowded) or 10 * len(crowded) < len(fixes)
        if stands_out and twice.sum() >= max(1, 1200 / interval):
            raise InputError(
                f"Fixes crowd together at {wall[twice].iloc[0]} in "
                f"{ledger.place(wall.index[twice][0])}, as local times do when clocks go back. "
                f"Give their time zone, such as {option('tz', 'Europe/Berlin')}, or 'UTC' if the "
                "logger's clock never changes."
            )
