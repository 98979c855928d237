"""The table of tracks: regular rows with their steps, angles, labels and other columns."""

from typing import Any

import numpy as np
import pandas as pd

from arhmm_jax.data.geometry import GLOBE, Surface
from arhmm_jax.data.slices import on_all_cores
from arhmm_jax.data.table import Positions, first_rows, with_columns_first
from arhmm_jax.data.tracks import covariates
from arhmm_jax.data.tracks.fixes import ADDED, Fixes, Flags, numbered
from arhmm_jax.data.tracks.records import Records
from arhmm_jax.data.tracks.regular import Regular
from arhmm_jax.data.tracks.timescale import Timescale


def assembled(
    records: Records, regular: Regular, scale: Timescale, labels: pd.Index
) -> pd.DataFrame:
    """`labels` is the index of the user's table."""
    fixes = regular.fixes
    added, rows = fixes.rows == ADDED, fixes.rows
    if added.any():
        # An added row copies the one before it, and then forgets what was that row's own.
        rows, own = rows.copy(), np.flatnonzero(added[1:] > added[:-1])
        rows[added] = rows[own[np.searchsorted(own, np.flatnonzero(added)) - 1]]
    untouched = len(rows) == len(records) and not added.any() and (rows[1:] > rows[:-1]).all()

    def taken(table: Any) -> Any:
        if untouched:
            return table.reset_index(drop=True)
        if isinstance(table, pd.Series):
            return pd.Series(table.array.take(rows), copy=False)
        columns = on_all_cores(lambda name: taken(table[name]), list(table.columns), len(rows))
        return pd.DataFrame(dict(zip(table, columns, strict=True)), range(len(rows)), copy=False)

    segments = numbered(fixes.first)
    if scale.times is None:
        times: Any = np.arange(len(fixes)) - np.flatnonzero(fixes.first)[segments]
    else:
        made = added | (regular.method == "interpolated")
        times = taken(scale.times)
        if made.any():
            times = _with_made_times(times.copy(deep=untouched), made, scale, fixes.clock)
    tracks_of_segments = records.ids.codes[rows[fixes.first]]
    ids = records.ids.names.take(tracks_of_segments).take(segments)
    columns = {"id": ids, "segment": segments, "time": times}
    columns |= _movement(fixes, records.surface)

    others = taken(records.others)
    if regular.blocks is not None:
        block = np.cumsum(~added) - 1
        for name, means in covariates.averaged(records.others, *regular.blocks).items():
            others[name] = means[block]
        columns["n_fixes"] = regular.blocks.sizes[block] * ~added
    if added.any():
        first = fixes.first.copy()
        first[fixes.first] = first_rows(tracks_of_segments)
        emptied = {name: covariates.with_added_rows(others[name], added, first) for name in others}
        others = pd.DataFrame(emptied, others.index, copy=False)

    numbers = rows if len(records) == len(labels) else records.others.index.to_numpy()[rows]
    if not labels.is_unique:
        columns["row"] = np.where(added, ADDED, numbers)
    tracks = with_columns_first(others, columns)
    is_whole = untouched and len(rows) == len(labels)
    tracks.index = labels if is_whole else _index(labels, numbers, added)
    return tracks


def _movement(fixes: Fixes, surface: Surface | None) -> dict[str, Any]:
    """`lon` and `lat` repeat `x` and `y`, which says that they are degrees wherever they go."""
    x, y = fixes.x, fixes.y
    if surface is None:
        return {"step": x, "angle": y}
    step, angle = surface.steps_and_angles(x, y, fixes.first)
    degrees = {"lon": x.copy(), "lat": y.copy()} if surface is GLOBE else {}
    return {"x": x, "y": y, "step": step, "angle": angle} | degrees


def _with_made_times(
    times: pd.Series, made: Flags, scale: Timescale, clock: np.ndarray
) -> pd.Series:
    values = scale.times_at(clock[made])
    if not scale.is_dated and (values != values.round()).any():
        times = times.astype(float)
    elif scale.is_dated and times.dt.unit in ("s", "ms"):
        times = times.dt.as_unit("us")
    times.array[made] = values.astype(times.dtype).array
    return times


def _index(labels: pd.Index, numbers: Positions, added: Flags) -> pd.Index:
    """The user's labels, and for added rows negative numbers that are none of theirs.

    `numbers` are overwritten where rows were added.
    """
    if labels.equals(pd.RangeIndex(len(labels))):
        numbers[added] = -1 - np.arange(added.sum())
        return pd.Index(numbers, name=labels.name, copy=False)
    if not added.any():
        return labels.take(numbers)
    lowest = min(labels.min(), 0) if labels.dtype.kind in "if" else 0
    dtype = {"i": np.int64, "u": np.int64, "f": float}.get(labels.dtype.kind, object)
    index = labels.take(numbers).to_flat_index().to_numpy(dtype, copy=True)
    index[added] = lowest - 1 - np.arange(added.sum())
    return pd.Index(index, dtype=dtype, name=labels.name, tupleize_cols=False, copy=False)
