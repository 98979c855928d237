"""What was done to the data, in a few lines."""

import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from arhmm_jax.data.table import Positions, shown
from arhmm_jax.data.tracks.fixes import ADDED
from arhmm_jax.data.tracks.ledger import LISTED, Ledger
from arhmm_jax.data.tracks.options import option
from arhmm_jax.data.tracks.records import Records
from arhmm_jax.data.tracks.regular import ALONE, Regular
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
    starts = fixes.rows[fixes.first]
    kept = np.unique(records.ids.codes[starts])
    facts: dict[str, Any] = {
        "rows_read": n_read,
        "tracks": len(kept),
        "interval": regular.interval if scale.times is not None else None,
        "segments": len(starts),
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
        *_notes_on_ids(pd.Series(records.ids.names), kept),
        _unused(regular, step, ledger.left_out[ALONE]) if records.surface else "",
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
    if regular.interval < 0.95 and scale.per_second == 1:
        rate = f" ({1 / regular.interval:.3g} Hz{'' if scale.is_dated else ', if in seconds'})"
    return f"Interval {scale.spelled(regular.interval)}{rate}{method}"


def _notes_on_ids(ids: pd.Series, kept: Positions) -> list[str]:
    """Ids that are alike may be typing errors, or ring codes in which the case counts."""
    notes = []
    if len(lost := ids.drop(kept)):
        listed = ", ".join(map(shown, lost.iloc[:LISTED])) + ", ..." * (len(lost) > LISTED)
        notes.append(f"Nothing is left of {counted(len(lost), 'track')}: {listed}.")
    seen: dict[str, str] = {}
    for name in filter(lambda name: isinstance(name, str), ids.tolist()):
        key = unicodedata.normalize("NFKC", name).casefold().strip(" .\0")
        if seen.setdefault(key, name) != name:
            return [*notes, f"The ids {seen[key]!r} and {name!r} are alike, but were kept apart."]
    return notes


def _unused(regular: Regular, step: np.ndarray, n_alone: int) -> str:
    if not (regular.n_gaps or n_alone):
        return ""
    placed, stepless = ~np.isnan(regular.fixes.x), np.isnan(step)
    n_unused = n_alone + np.count_nonzero(placed & stepless & np.roll(stepless, 1))
    share = n_unused / max(n_alone + placed.sum(), 1)
    if share < 0.15:
        return ""
    return (
        f"{share:.0%} of the fixes have a gap on both sides. To use them, give a longer interval "
        f"with {option('resample', 'nearest')}."
    )


def _left_out(ledger: Ledger) -> str:
    if not ledger.left_out:
        return "No rows left out."
    return f"Rows left out: {ledger.reasons}."
