"""From sorted fixes to rows at one interval, as the options ask."""

from typing import NamedTuple

import numpy as np

from arhmm_jax.data.geometry import Surface
from arhmm_jax.data.tracks import gaps, resampling, schedule
from arhmm_jax.data.tracks.cleaning import without_missing
from arhmm_jax.data.tracks.fixes import ADDED, Fixes
from arhmm_jax.data.tracks.ledger import Ledger
from arhmm_jax.data.tracks.options import Options, option
from arhmm_jax.data.tracks.timescale import Timescale
from arhmm_jax.errors import InputError

ALONE = "alone in a segment"
_BETWEEN = "between the times due"


class Regular(NamedTuple):
    """Rows at one interval, in which each run is a segment.

    Attributes:
        method: How they were resampled, if they were.
        blocks: What each row that was not added is the mean of, if it is one.
        n_gaps: How many gaps were padded.
    """

    fixes: Fixes
    interval: float | None
    method: str | None = None
    blocks: resampling.Blocks | None = None
    n_gaps: int = 0


def regular(
    fixes: Fixes, surface: Surface | None, scale: Timescale, options: Options, ledger: Ledger
) -> Regular:
    waits = schedule.sample_of_waits(fixes)
    if len(waits) == 0:
        return Regular(fixes, None)
    wait = schedule.usual_wait(waits)
    asked = options.duration("interval", scale.per_second)
    interval = asked or wait
    max_gap = options.duration("max_gap", scale.per_second)
    if max_gap is None:
        max_gap = gaps.LONGEST_PADDED * max(interval, wait)
    elif 0 < max_gap < 0.98 * interval:
        raise InputError(
            f"max_gap is {options.max_gap!r}, less than the interval of {scale.spelled(interval)}. "
            "Give the longest wait to pad as a duration, or 0 to pad none."
        )

    tolerance = schedule.JITTER
    if options.resample == "linear":
        result = _interpolated(fixes, surface, interval, max(max_gap, 1.4 * wait), ledger)
    elif options.resample == "nearest":
        tolerance = float(np.clip(wait / interval, *resampling.NEAR))
        fixes = _thinned(without_missing(fixes, ledger), interval, tolerance, _BETWEEN, ledger)
        result = Regular(fixes, interval, "nearest fixes")
    elif interval > 1.45 * wait:
        result = _averaged(fixes, surface, interval, wait, max_gap, options, ledger)
    else:
        if asked is None:
            _require_regular(fixes, waits, interval, scale, ledger)
        fixes = _thinned(fixes, interval, tolerance, "too soon after another", ledger)
        result = Regular(fixes, interval)

    fixes = gaps.cut_at_long_gaps(result.fixes, interval, tolerance, max_gap)
    if asked and not schedule.keeps_to(fixes, interval, tolerance):
        raise InputError(
            f"The fixes give no steps of {scale.spelled(interval)}: they are usually "
            f"{scale.spelled(wait)} apart. Give a multiple of that as the interval, or interpolate "
            f"with {option('resample', 'linear')}."
        )
    result = _without_isolated(result._replace(fixes=fixes), surface, ledger)
    fixes, n_gaps = gaps.padded(result.fixes, interval, tolerance, ledger.place)
    return result._replace(fixes=fixes, n_gaps=n_gaps)


def _require_regular(
    fixes: Fixes, waits: np.ndarray, interval: float, scale: Timescale, ledger: Ledger
) -> None:
    if found := schedule.irregularity(fixes, waits, interval, scale.spelled, ledger.place):
        finding, suggested = found
        raise InputError(
            f"{finding} The model needs one. Choose it, such as "
            f"{option('interval', scale.spelled(suggested).replace(' ', ''))}, with "
            f"{option('resample', 'nearest')} to use the fixes that fit it, or 'linear' to "
            "interpolate. If a track holds several animals, name their column with id=."
        )


def _thinned(fixes: Fixes, interval: float, tolerance: float, why: str, ledger: Ledger) -> Fixes:
    soon = fixes.waits < (1 - tolerance) * interval
    if not soon.any():
        return fixes
    n_before = len(fixes)
    fixes = fixes.without((soon | np.roll(soon, -1)) & np.isnan(fixes.x))
    if len(fixes):
        fixes = fixes.without(resampling.skipped(fixes, interval, tolerance))
    ledger.leave_out(why, n_before - len(fixes))
    return fixes


def _interpolated(
    fixes: Fixes, surface: Surface | None, interval: float, max_gap: float, ledger: Ledger
) -> Regular:
    assert surface is not None
    fixes = without_missing(fixes, ledger)
    made = resampling.interpolated(
        fixes.cut_before(fixes.waits > 1.02 * max_gap), surface, interval
    )
    ledger.leave_out(_BETWEEN, len(fixes) - np.count_nonzero(made.rows != ADDED))
    return Regular(made, interval, "interpolated")


def _averaged(
    fixes: Fixes,
    surface: Surface | None,
    interval: float,
    wait: float,
    max_gap: float,
    options: Options,
    ledger: Ledger,
) -> Regular:
    assert surface is not None
    fixes = fixes.cut_before(fixes.waits > 1.02 * max(max_gap, interval))
    means, blocks, uneven = resampling.block_means(fixes, surface, interval, wait)
    if uneven > 0.3 or 2 * len(blocks.rows) < np.count_nonzero(~np.isnan(fixes.x)):
        raise InputError(
            f"Many fixes are in no block of {options.interval!r} that they fill evenly, so block "
            f"means would not be evenly spaced. Use {option('resample', 'nearest')}, or a shorter "
            "interval."
        )
    ledger.leave_out("in no whole block", len(fixes) - len(blocks.rows))
    return Regular(means, interval, "block means", blocks)


def _without_isolated(result: Regular, surface: Surface | None, ledger: Ledger) -> Regular:
    """A segment of one fix has no step, so any state given to it would be made up."""
    alone = result.fixes.first & np.roll(result.fixes.first, -1)
    if surface is None or not alone.any():
        return result
    blocks = result.blocks
    ledger.leave_out(ALONE, blocks.sizes[alone].sum() if blocks else alone.sum())
    return result._replace(
        fixes=result.fixes.without(alone), blocks=blocks and blocks.without(alone)
    )
