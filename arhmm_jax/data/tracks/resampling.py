"""From fixes at any times to fixes at an interval: by choosing, averaging or interpolating."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from arhmm_jax.data.geometry import Surface
from arhmm_jax.data.table import Positions, first_rows
from arhmm_jax.data.tracks import schedule
from arhmm_jax.data.tracks.fixes import ADDED, Fixes, Flags, numbered
from arhmm_jax.data.tracks.gaps import require_room

NEAR = 0.1, 0.2
"""The share of the interval by which the nearest fix may miss its time, where fixes are dense and
where they are not."""

OFF_CENTRE = 0.1
"""A block's mean counts if the mean time of its fixes is this near to the block's middle."""


class Blocks(NamedTuple):
    """The rows of the table that were averaged, block after block, and how many each has."""

    rows: Positions
    sizes: Positions

    def without(self, unwanted: Flags) -> "Blocks":
        return Blocks(self.rows[~unwanted.repeat(self.sizes)], self.sizes[~unwanted])


def skipped(fixes: Fixes, interval: float, tolerance: float) -> Flags:
    """The fixes passed over in going from each to the one nearest an interval later.

    If there is none, the next is a whole number of intervals later, or else the first there is.
    """
    # One rising clock for all runs. Long gaps shrink by whole intervals.
    waits = np.where(fixes.first, 3, fixes.waits / interval)
    clock = np.cumsum(np.where(waits > 3, 3 + waits % 1, waits))
    n, here = len(fixes), np.flatnonzero(np.append(waits[1:] < 1, False))
    clock = np.append(clock, clock[-1] + 3)
    earliest = np.searchsorted(clock, clock[here] + (1 - tolerance))
    due = clock[here] + np.ceil(clock[earliest] - clock[here] - tolerance)
    after = np.minimum(np.searchsorted(clock, due), n)
    nearest = after - (due - clock[after - 1] <= clock[after] - due)
    following = np.where(np.abs(clock[nearest] - due) <= tolerance, nearest, earliest)
    starts = np.append(np.flatnonzero(fixes.first), n)
    following = np.minimum(following, starts[np.searchsorted(starts, here, "right")])

    here, following = here[following > here + 1], following[following > here + 1]
    onward, taken, i = np.searchsorted(here, following).item, [], 0
    while i < len(here):
        taken.append(i)
        i = onward(i)
    edges = np.zeros(n + 1, np.int8)
    edges[here[taken] + 1], edges[following[taken]] = 1, -1
    return np.cumsum(edges[:-1], dtype=np.int8) > 0


def block_means(
    fixes: Fixes, surface: Surface, interval: float, wait: float
) -> tuple[Fixes, Blocks, float]:
    """Average whole blocks from the start of each run. Also returns the share that are uneven."""
    run = numbered(fixes.first)
    place, own_wait = _in_blocks(fixes, run, interval, wait)
    ends = place[np.roll(fixes.first, -1)] + own_wait

    known = np.flatnonzero(~np.isnan(fixes.x))
    fixes, place, run = fixes[known], place[known], run[known]
    block = np.floor(place + 1e-6)
    heads = np.flatnonzero(first_rows(block) | first_rows(run))
    sizes = np.diff(heads, append=len(fixes))
    centred = np.abs(np.add.reduceat(place - block, heads) / sizes - 0.5) <= OFF_CENTRE + 1e-6
    inside = block[heads] + 1 <= ends[run[heads]] + 1e-6
    whole, uneven = inside & centred, (inside & ~centred).sum() / max(inside.sum(), 1)
    x, y = surface.unembed(np.add.reduceat(surface.embed(fixes.x, fixes.y), heads, axis=1) / sizes)
    # The mean of equal positions must be that position, or standing still would become tiny steps.
    still = np.logical_and(
        *(
            np.minimum.reduceat(z, heads) == np.maximum.reduceat(z, heads)
            for z in (fixes.x, fixes.y)
        )
    )
    head = fixes[heads]
    x, y = np.where(still, head.x, x), np.where(still, head.y, y)
    late = (place - block)[heads] - own_wait[run[heads]] / 2
    means = Fixes(head.rows, head.runs, head.clock - late * interval, x, y)
    return means[whole], Blocks(fixes.rows, sizes).without(~whole), float(uneven)


def _in_blocks(
    fixes: Fixes, run: Positions, interval: float, wait: float
) -> tuple[Float[np.ndarray, " rows"], Float[np.ndarray, " runs"]]:
    """Each fix's time since half a wait before its run began, and each run's wait, in intervals.

    Where nearly a whole number of a run's regular waits make the interval, its blocks have that
    many: 30 for a second of video at 29.97 Hz. Elsewhere they go by the clock.
    """
    starts = np.flatnonzero(fixes.first)
    sizes = np.diff(starts, append=len(fixes))
    waits = np.where(fixes.first, np.nan, fixes.waits)
    n_steps, pace = schedule.paces(fixes, schedule.off_schedule(fixes, wait, schedule.JITTER))
    if not (is_regular := 3 * n_steps >= 2 * (sizes - 1)).all():
        pace = np.where(is_regular, pace, pd.Series(waits).groupby(run).median())
    pace = np.where(pace > 0, np.minimum(pace, interval), wait)
    count = np.round(interval / pace)
    by_count = is_regular & (np.abs(count * pace / interval - 1) < 0.02)
    slots = np.cumsum(np.round(np.nan_to_num(waits / pace[run])))
    counted = (slots - slots[starts][run]) / count[run]
    timed = (fixes.clock - fixes.clock[starts][run]) / interval
    own_wait = np.where(by_count, 1 / count, pace / interval)
    return np.where(by_count[run], counted, timed) + own_wait[run] / 2, own_wait


def interpolated(fixes: Fixes, surface: Surface, interval: float) -> Fixes:
    """Fixes on straight lines, at the interval from each run's start.

    Each stands for the row of the nearest fix within half an interval, if there is one.
    """
    starts = np.flatnonzero(fixes.first)
    run = numbered(fixes.first)
    place = (fixes.clock - fixes.clock[starts][run]) / interval
    sizes = np.floor(place[np.append(starts[1:], len(fixes)) - 1] + 1e-6) + 1
    require_room(sizes.sum() - len(fixes), len(fixes), "Give a longer interval.")
    sizes = sizes.astype(np.int64)
    offsets = np.cumsum(sizes + 1) - (sizes + 1)
    place += offsets[run]
    own = np.arange(len(starts)).repeat(sizes)
    wanted = np.arange(len(own)) + own

    before = np.searchsorted(place, wanted + 1e-6, "right") - 1
    after = np.minimum(before + 1, len(fixes) - 1)
    since, until = wanted - place[before], place[after] - wanted
    stays = (since < 1e-6) | (
        (fixes.x[before] == fixes.x[after]) & (fixes.y[before] == fixes.y[after])
    )
    share = np.divide(since, since + until, out=np.zeros(len(own)), where=~stays)
    points = surface.embed(fixes.x, fixes.y)
    x, y = surface.unembed(points[:, before] + share * (points[:, after] - points[:, before]))
    x, y = np.where(stays, fixes.x[before], x), np.where(stays, fixes.y[before], y)

    nearest = np.where((since <= until) | (after == before), before, after)
    rows = np.where(np.floor(place[nearest] + 0.5) == wanted, fixes.rows[nearest], ADDED)
    clock = fixes.clock[starts][own] + (wanted - offsets[own]) * interval
    return Fixes(rows, fixes.runs[starts][own], clock, x, y)
