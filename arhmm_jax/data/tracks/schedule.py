"""The sampling interval, and whether the fixes keep to it.

Each wait is judged by itself, and not against a grid, so a clock that drifts costs nothing.
"""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float

from arhmm_jax.data.table import Positions
from arhmm_jax.data.tracks.fixes import Fixes

JITTER = 0.4
"""The share of the interval by which the duration of a step may differ from it."""

CLOSE = 0.25
"""Regular tracks have two thirds of their short waits this near to a whole number of intervals."""

WINDOW, OTHER_RATE = 16, 0.1
"""Over so many steps or more, a rate that is off by this share beyond its jitter is another."""

_STRETCHES, _STRETCH = 200, 101


def sample_of_waits(fixes: Fixes) -> Float[np.ndarray, " waits"]:
    """Positive waits, from stretches all over the fixes."""
    waits = fixes.waits
    if len(waits) > _STRETCHES * _STRETCH:
        starts = np.linspace(0, len(waits) - _STRETCH, _STRETCHES).astype(int)
        sample = waits[(starts[:, None] + np.arange(_STRETCH)).ravel()]
        waits = sample if np.isfinite(sample).any() else waits
    return waits[np.isfinite(waits) & (waits > 0)]


def usual_wait(waits: Float[np.ndarray, " waits"]) -> float:
    """The mean of the waits around the commonest, which undoes the rounding of time stamps."""
    waits = np.sort(waits)
    near = np.searchsorted(waits, waits * 1.2, "right") - np.searchsorted(waits, waits / 1.2)
    interval = waits[near.argmax()]
    # Waits of 2 and 3 that are about as common are a rounded 2.5.
    longer = np.count_nonzero(np.abs(waits / interval - 1.5) < 1e-3)
    if 3 * longer > near.max():
        interval *= 1.25
    for _ in range(3):
        interval = waits[np.abs(waits / interval - 1) <= JITTER].mean()
    return float(interval)


def off_schedule(fixes: Fixes, interval: float, tolerance: float) -> Positions:
    """The rows that do not end a step: the first of each run, and those too early or too late."""
    slack = interval * (tolerance + 1e-6)
    return np.flatnonzero((fixes.waits < interval - slack) | (fixes.waits > interval + slack))


def paces(fixes: Fixes, odd: Positions) -> tuple[Positions, Float[np.ndarray, " runs"]]:
    """Each run's number of steps, and their mean duration or 0. `odd` are off schedule."""
    lasts = np.append(odd[1:], len(fixes)) - 1
    runs = np.flatnonzero(fixes.first[odd])
    n_steps = np.add.reduceat(lasts - odd, runs)
    spans = np.add.reduceat(fixes.clock[lasts] - fixes.clock[odd], runs)
    return n_steps, spans / np.maximum(n_steps, 1)


def keeps_to(fixes: Fixes, interval: float, tolerance: float) -> bool:
    """Whether there are steps, and they last the interval on average."""
    if len(fixes) == 0:
        return False
    n_steps, pace = paces(fixes, off_schedule(fixes, interval, tolerance))
    return abs(n_steps @ pace / max(n_steps.sum(), 1) / interval - 1) <= OTHER_RATE


def irregularity(
    fixes: Fixes,
    waits: Float[np.ndarray, " waits"],
    interval: float,
    spelled: Callable[[float], str],
    place: Callable[[int], str],
) -> tuple[str, float] | None:
    """If the fixes have no one interval: a sentence on how, and an interval that might do."""
    short = waits[waits < 3.5 * interval] / interval
    if np.mean(np.abs(short - np.maximum(np.round(short), 1)) <= CLOSE) < 2 / 3:
        low, lower, median, upper, high = np.quantile(waits, [0.05, 0.25, 0.5, 0.75, 0.95])
        return (
            f"The fixes have no regular interval. Half of the waits between them are from "
            f"{spelled(lower)} to {spelled(upper)}, around {spelled(median)}, and nine in ten from "
            f"{spelled(low)} to {spelled(high)}."
        ), upper if upper > 1.3 * median else median
    if (other := _other_rate(fixes, waits, interval)) is not None:
        row, rate, usual = other
        return (
            f"The fixes have several intervals. Most are {spelled(usual)} apart, but those from "
            f"{place(fixes.rows[row])} are {spelled(rate)} apart."
        ), max(usual, rate)
    # Jitter makes a long wait follow a short one. A rate for the day and one for the night do not.
    off = waits[np.abs(waits / interval - 1) <= JITTER] / interval - 1
    if len(off) > 3 * WINDOW and off.std() > OTHER_RATE and off[1:] @ off[:-1] > 0.3 * (off @ off):
        lower, upper = interval * (1 + np.quantile(off, [0.1, 0.9]))
        return (
            f"The fixes have several intervals. For a while they are {spelled(lower)} apart, and "
            f"then {spelled(upper)}."
        ), upper
    return None


def _other_rate(
    fixes: Fixes, waits: Float[np.ndarray, " waits"], interval: float
) -> tuple[int, float, float] | None:
    """A run that never keeps to the interval, or a run or stretch so near it as to pass for it.

    Returns its first row, its interval, and the usual one.
    """
    odd, starts = off_schedule(fixes, interval, JITTER), np.flatnonzero(fixes.first)
    sizes = np.diff(starts, append=len(fixes))
    n_steps, pace = paces(fixes, odd)
    for run in np.flatnonzero((sizes > WINDOW) & (20 * n_steps < sizes)):
        return starts[run], np.median(fixes.waits[starts[run] :][1 : sizes[run]]), interval

    edges = np.arange(0, len(fixes), WINDOW)
    unbroken = np.flatnonzero(np.diff(np.searchsorted(odd, edges, "right")) == 0)
    if len(unbroken) == 0:
        return None
    windows = np.diff(fixes.clock[edges])[unbroken] / WINDOW
    usual = np.quantile(windows[:: len(windows) // 10_000 + 1], 0.5, method="lower")
    jitter = np.diff(waits[np.abs(waits / interval - 1) <= JITTER]).std() / 2**0.5
    long = n_steps >= WINDOW
    for rows, rates, n in [
        (starts[long], pace[long], n_steps[long]),
        (edges[unbroken], windows, np.array(WINDOW)),
    ]:
        excess = np.abs(rates - usual) - OTHER_RATE * usual - 6 * jitter / np.sqrt(n)
        if (excess > 0).any():
            return rows[excess.argmax()], rates[excess.argmax()], usual
    return None
