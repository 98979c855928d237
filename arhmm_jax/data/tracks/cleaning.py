"""Fixes that cannot be right: repeats, stand-ins for a failed fix, and jumps."""

from dataclasses import replace

import numpy as np

from arhmm_jax.data.geometry import PLANE, Surface
from arhmm_jax.data.table import Positions
from arhmm_jax.data.tracks.fixes import Fixes, Flags
from arhmm_jax.data.tracks.ledger import LISTED, Ledger
from arhmm_jax.data.tracks.options import option
from arhmm_jax.errors import InputError

STAND_INS = 0.0, -999.0, -9999.0
LONGEST_JUMP = 5
"""The most fixes in a row that a speed limit takes for errors, and not for the animal's path."""


def without_stand_ins(fixes: Fixes, surface: Surface, ledger: Ledger) -> Fixes:
    """Loggers write 0, 0 for a failed fix. That is a place only if the track comes near it."""
    alike = np.flatnonzero(fixes.x == fixes.y)
    for value in STAND_INS:
        suspects = alike[fixes.x[alike] == value]
        if len(suspects) and len(failed := _off_the_track(fixes, suspects, surface)):
            x, y = fixes.x.copy(), fixes.y.copy()
            x[failed] = y[failed] = np.nan
            fixes = replace(fixes, x=x, y=y)
            ledger.note(
                f"Taken as missing: {len(failed):,} at {value:g}, {value:g}, off the track."
            )
    return fixes


def _off_the_track(fixes: Fixes, suspects: Positions, surface: Surface) -> Positions:
    """Those of some fixes at one place that are far from the fixes before and after them."""
    points = surface.embed(fixes.x, fixes.y)
    distance = np.abs(points - points[:, suspects[:1]]).max(axis=0)
    rows = np.flatnonzero(distance > 0)
    moves = np.abs(np.diff(points[:, rows])).max(axis=0)
    moves = moves[(moves > 0) & (np.diff(fixes.runs[rows]) == 0)]
    if len(moves) < 2:
        return suspects[:0]
    around = rows[(np.searchsorted(rows, suspects) - np.array([[1], [0]])).clip(0, len(rows) - 1)]
    own = fixes.runs[around] == fixes.runs[suspects]
    far = np.full(len(suspects), max(10 * np.median(moves), 5 * np.quantile(moves, 0.9)))
    if surface is PLANE:  # Such tracks are often shifted so as to start at the origin.
        far[~own[0] | (around[0] > suspects)] = 100 * moves.max()
    return suspects[np.where(own, distance[around], np.inf).min(axis=0) > far]


def refuse_alternating(fixes: Fixes) -> None:
    """Refuse a track that keeps jumping away and back, as the fixes of several animals would."""
    head = fixes[: min(1000, np.searchsorted(fixes.runs, fixes.runs[0], "right"))]
    places = (head.x + 1j * head.y)[~np.isnan(head.x)]
    lags = range(1, min(len(places) // 10, 20))
    step, *further = [np.median(np.abs(places[lag:] - places[:-lag])) for lag in lags] or [0]
    if any(1e-6 * step < distance < 0.05 * step for distance in further):
        raise InputError(
            "The fixes jump away and back again and again, as if they were of several animals. "
            f"Name the column of ids with {option('id', 'COLUMN')}, or say id=False (--id none)."
        )


def without_missing(fixes: Fixes, ledger: Ledger) -> Fixes:
    missing = np.isnan(fixes.x)
    ledger.leave_out("without a position", missing.sum())
    return fixes.without(missing)


def without_duplicates(fixes: Fixes, ledger: Ledger) -> Fixes:
    """Keep the first of the fixes at one time and place. One without a position is a repeat too."""
    again = fixes.waits == 0
    if not again.any():
        return fixes
    rows = np.flatnonzero(again | np.roll(again, -1))
    moment, x, y = np.cumsum(~again[rows]), fixes.x[rows], fixes.y[rows]
    missing = np.isnan(x) & np.isnan(y)
    order = np.lexsort([y, x, missing, moment])
    rows, moment, x, y, missing = (a[order] for a in (rows, moment, x, y, missing))
    same = np.logical_and(*((z[1:] == z[:-1]) | np.isnan(z[1:]) for z in (x, y)))
    unwanted = np.zeros(len(fixes), bool)
    unwanted[rows[1:][(moment[1:] == moment[:-1]) & same]] = True
    ledger.leave_out("repeated", unwanted.sum())
    return fixes.without(unwanted)


def without_conflicts(fixes: Fixes, ledger: Ledger) -> Fixes:
    """Refuse two positions at one time, or leave out both."""
    again = fixes.waits == 0
    if not again.any():
        return fixes
    both = again | np.roll(again, -1)
    places = ledger.places(fixes.rows[np.flatnonzero(both)[: LISTED - 1]].tolist())
    more = f", as have {both.sum() - 2:,} more ({'; '.join(places[2:])}; ...)" if places[2:] else ""
    finding = f"{places[0]} and {places[1]} have the same track and time but different positions"
    remedy = "Keep one of them."
    if both.mean() > 0.2:
        remedy = (
            "So many suggest that the ids or the times were not found (name them with id= and "
            "time=), or that the times have lost their seconds or dates, as in a spreadsheet."
        )
    ledger.reject(f"The fixes in {finding}{more}.", remedy)
    ledger.leave_out("in conflict", both.sum())
    return fixes.without(both)


def without_jumps(fixes: Fixes, surface: Surface, limit: float, ledger: Ledger) -> Fixes:
    """Make missing the few fixes between two steps that are too fast, the fewest first.

    A step that is still too fast then, as after a relocation, starts a new run.
    """
    known = np.flatnonzero(~np.isnan(fixes.x))
    if len(known) == 0:
        return fixes
    left = fixes[known]
    steps = surface.steps_and_angles(left.x, left.y, left.first)[0]
    fast = np.roll(steps, 1) / left.waits > limit
    for longest in [1, *range(1, LONGEST_JUMP + 1)]:
        strays = _strays(left.first, fast, longest)
        if strays.any():
            joins = np.flatnonzero(np.roll(strays, 1)[~strays])
            left, known, fast = left[~strays], known[~strays], fast[~strays]
            fast[joins] = _too_fast(left, joins, surface, limit)
    x, y = np.full((2, len(fixes)), np.nan)
    x[known], y[known] = left.x, left.y
    if n_strays := np.count_nonzero(~np.isnan(fixes.x)) - len(known):
        ledger.note(f"Taken as missing: {n_strays:,} beyond the speed limit.")
    if fast.any():
        ledger.note(f"Jumps that did not return, and so start a segment: {fast.sum():,}.")
    return replace(fixes, x=x, y=y).cut_before(known[fast])


def _strays(first: Flags, fast: Flags, longest: int) -> Flags:
    """Short stretches with a jump at both ends, or at one end that leads to a longer stretch."""
    starts = np.flatnonzero(first | fast)
    sizes = np.diff(starts, append=len(first))
    enters, leaves = fast[starts], np.roll(fast[starts], -1)
    shorter = (enters & (sizes < np.roll(sizes, 1))) | (leaves & (sizes < np.roll(sizes, -1)))
    return ((sizes <= longest) & ((enters & leaves) | shorter)).repeat(sizes)


def _too_fast(fixes: Fixes, rows: Positions, surface: Surface, limit: float) -> Flags:
    """Whether the steps into these rows are."""
    if len(rows) == 0:
        return np.zeros(0, bool)
    pairs = np.stack([rows - 1, rows], axis=1).ravel()
    return surface.legs(fixes.x[pairs], fixes.y[pairs])[0][::2] / fixes.waits[rows] > limit
