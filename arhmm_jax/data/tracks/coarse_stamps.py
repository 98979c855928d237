"""Time stamps that are nearly as coarse as the interval, such as hundredths at 60 frames a second.

Their waits of one and two units look like steps and gaps, but the animal gets as far in either.
"""

from dataclasses import replace

import numpy as np

from arhmm_jax.data.tracks import schedule
from arhmm_jax.data.tracks.fixes import Fixes

_SAMPLE = 5000


def evened(fixes: Fixes) -> Fixes:
    """Spread such fixes evenly between their true gaps. Others are returned as they are."""
    head = fixes[:_SAMPLE]
    waits = schedule.sample_of_waits(head)
    if len(waits) < 30:
        return fixes
    unit = np.quantile(waits, 0.02, method="lower")
    one, two = (np.abs(head.waits / unit - count) < 1e-3 for count in (1, 2))
    # From an interval of 1.5 units, short waits never follow each other and a gap has three.
    if (one | two).sum() < 0.9 * len(waits) or not two.any() or (one[1:] & one[:-1]).any():
        return fixes
    moves = np.hypot(np.diff(head.x), np.diff(head.y))
    short, long = (moves[kind[1:] & (moves > 0)] for kind in (one, two))
    if min(len(short), len(long)) < 10 or np.median(long) > 1.2 * np.median(short):
        return fixes
    after_gap = fixes.waits > 2.5 * unit
    ends = np.flatnonzero(after_gap | np.roll(after_gap, -1))
    return replace(fixes, clock=np.interp(np.arange(len(fixes)), ends, fixes.clock[ends]))
