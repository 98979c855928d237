"""Which column names the tracks. Its name alone cannot tell: `ID` often numbers the fixes."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from arhmm_jax.data.tracks import columns
from arhmm_jax.data.tracks.ids import Ids
from arhmm_jax.data.tracks.options import Options

_SAMPLE = 500


def id_columns(
    frame: pd.DataFrame, options: Options, files: Ids | None
) -> tuple[Hashable | None, list[Hashable]]:
    """The column of ids, and those that cut a track further, such as each animal's trips."""
    segment = columns.matching(frame.columns, ["segment"])[:1]
    if options.id is False:
        return None, segment
    if options.id is not None:
        return columns.named(frame.columns, options.id, "id"), segment
    named_by_file = files is not None and len(files.names) > 1

    def usable(patterns: list[str], within: list[np.ndarray]) -> list[Hashable]:
        found = columns.matching(frame.columns, patterns)
        return [name for name in found if _names_tracks(frame[name], within)]

    animals, trips, tags = (usable(p, []) for p in (columns.ANIMALS, columns.TRACKS, columns.TAGS))
    within = [Ids.of(frame[name]).codes for name in (animals + tags)[:1]] if _has_id(frame) else []
    if found := usable(["id"], within or ([files.codes] if files and named_by_file else [])):
        return columns.usual(found, ["id"]), segment
    # A track's name stands for its animal, but its number may start again with each.
    names = [name for name in trips if _numbers(frame[name]) is None]
    id = next(iter(animals + names + tags), None)
    if id is None and not named_by_file:
        return next(iter(trips), None), segment
    return id, segment + [name for name in trips if name != id and _lasts(frame[name])][:1]


def _has_id(frame: pd.DataFrame) -> bool:
    return bool(columns.matching(frame.columns, ["id"]))


def _numbers(cells: pd.Series) -> np.ndarray | None:
    try:
        return np.array(cells.iloc[:_SAMPLE].dropna().tolist(), float)
    except (TypeError, ValueError):
        return None


def _lasts(cells: pd.Series) -> bool:
    """Whether values stay for many rows, as a trip's number does and a compass track does not."""
    head = cells.iloc[:_SAMPLE]
    return 2 * head.nunique() <= len(head)


def _names_tracks(cells: pd.Series, within: list[np.ndarray]) -> bool:
    """An empty column does not, nor one that numbers the fixes, perhaps `within` each group."""
    numbers = _numbers(cells)
    counts_up = numbers is not None and len(numbers) > 3 and (np.diff(numbers) == 1).mean() > 0.8
    if not counts_up and cells.iloc[:_SAMPLE].notna().any() and _lasts(cells):
        return True
    codes = Ids.of(cells).codes.astype(np.int64)
    known = codes >= 0
    if counts_up and within:
        codes += (codes.max() + 1) * within[0].astype(np.int64)
    # A few rows may have been saved twice.
    rows_per_value = known.sum() / max(len(pd.unique(codes[known])), 1)
    return bool(0 < known.sum() < 4 or rows_per_value >= (3 if counts_up else 1.5))
