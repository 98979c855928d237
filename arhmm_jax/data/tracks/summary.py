"""What was done to the data, in a few lines."""

from typing import Any

import numpy as np
import pandas as pd

from arhmm_jax.data.table import first_rows
from arhmm_jax.data.tracks.fixes import ADDED
from arhmm_jax.data.tracks.ledger import Ledger
from arhmm_jax.data.tracks.records import Records
from arhmm_jax.data.tracks.regular import Regular
from arhmm_jax.data.tracks.timescale import Timescale
from arhmm_jax.wording import counted


def summary(
    tracks: pd.DataFrame,
    records: Records,
    regular: Regular,
    scale: Timescale,
    ledger: Ledger,
    source: str,
    n_read: int,
) -> dict[str, Any]:
    """Plain data, so that a table which carries them can still be saved and concatenated."""
    fixes, step = regular.fixes, tracks["step"].to_numpy()
    n_tracks = np.count_nonzero(first_rows(records.tracks[fixes.rows[fixes.first]]))
    facts: dict[str, Any] = {
        "rows_read": n_read,
        "tracks": int(n_tracks),
        "interval": regular.interval if scale.times is not None else None,
        "segments": int(np.count_nonzero(fixes.first)),
        "rows_added": int(np.count_nonzero(fixes.rows == ADDED)),
        "left_out": dict(ledger.left_out),
        "steps": int(np.count_nonzero(step >= 0)),
        "zero_steps": int(np.count_nonzero(step == 0)),
    }
    used = (
        f"{role} {' + '.join(map(repr, names))}" for role, names in records.used.items() if names
    )
    padding = "no padding"
    if facts["rows_added"]:
        padding = f"{counted(facts['rows_added'], 'row')} added"
        padding += f" in {counted(regular.n_gaps, 'short gap')}" if regular.n_gaps else ""
    lines = [
        f"Read {counted(n_read, 'row')}{source}: {counted(facts['tracks'], 'track')} of "
        f"{records.surface or 'steps and angles'}.",
        f"Columns: {', '.join(used)}." if records.surface else "",
        f"{_interval(regular, scale)}: {counted(facts['segments'], 'segment')}, {padding}.",
        _left_out(ledger),
        *ledger.notes,
        _unused(regular, step) if records.surface else "",
        f"{counted(facts['steps'], 'step')}, of which {facts['zero_steps']:,} "
        f"{'is' if facts['zero_steps'] == 1 else 'are'} zero.",
    ]
    return facts | {"summary": "\n".join(filter(None, lines))}


def _interval(regular: Regular, scale: Timescale) -> str:
    method = f", {regular.method}" if regular.method else ""
    if scale.times is None:
        return f"No times, so rows are taken as regular and in order{method}"
    if regular.interval is None:
        return "No interval"
    rate = ""
    if regular.interval < 0.95:
        rate = f" ({1 / regular.interval:.3g} Hz{'' if scale.is_dated else ', if in seconds'})"
    return f"Interval {scale.spelled(regular.interval)}{rate}{method}"


def _unused(regular: Regular, step: np.ndarray) -> str:
    if not regular.n_gaps:
        return ""
    placed, stepless = ~np.isnan(regular.fixes.x), np.isnan(step)
    share = np.count_nonzero(placed & stepless & np.roll(stepless, 1)) / max(placed.sum(), 1)
    if share < 0.15:
        return ""
    return f"{share:.0%} of the fixes have a gap on both sides. A longer interval may suit better."


def _left_out(ledger: Ledger) -> str:
    if not ledger.left_out:
        return "No rows left out."
    return f"Rows left out: {ledger.reasons}."
