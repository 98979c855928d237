"""Which track each row belongs to."""

import unicodedata
from collections.abc import Hashable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Int

from arhmm_jax.data.tracks import columns
from arhmm_jax.data.tracks.numerals import as_text
from arhmm_jax.data.tracks.options import Options

_SAMPLE = 1000


def id_columns(frame: pd.DataFrame, options: Options) -> tuple[Hashable | None, list[Hashable]]:
    """The column of ids, and those that cut a track further, such as each animal's trips."""
    segment = columns.matching(frame.columns, ["segment"])[:1]
    if options.id is False:
        return None, segment
    if options.id is not None:
        return columns.named(frame.columns, options.id, "id"), segment

    def usable(patterns: list[str]) -> list[Hashable]:
        return [c for c in columns.matching(frame.columns, patterns) if _names_tracks(frame[c])]

    trips = usable(columns.TRACKS)[:1]
    if found := usable(["id"]):
        return columns.usual(found, ["id"]), segment
    for patterns in (columns.ANIMALS, columns.TAGS):
        if found := usable(patterns):
            return found[0], segment + trips
    return next(iter(trips), None), segment


def _names_tracks(cells: pd.Series) -> bool:
    """An empty column does not, nor one that numbers the fixes."""
    head = cells.iloc[:_SAMPLE].dropna()
    if len(head) and not head.is_unique:
        return True
    known = cells.dropna()
    return 0 < len(known) < 4 or not known.is_unique


def codes(cells: pd.Series) -> Int[np.ndarray, " rows"]:
    """Number the values in order of first appearance, with -1 for a missing one."""
    if getattr(cells.dtype, "storage", None) != "pyarrow":
        return cells.array.factorize()[0]
    return _encoded(pa.chunked_array(pa.array(cells)))[0]


def read_ids(
    frame: pd.DataFrame, column: Hashable | None, files: pd.Categorical | None
) -> tuple[pd.Series, Int[np.ndarray, " rows"]]:
    """Each row's id and its code. `files` names each row's file, if it is from one."""
    if column is not None:
        return (frame[column], codes(frame[column])) if files is None else _tidied(frame[column])
    if files is None:
        return pd.Series(0, frame.index), np.zeros(len(frame), np.int32)
    return pd.Series(files.categories.array.take(files.codes), frame.index), files.codes


def _tidied(cells: pd.Series) -> tuple[pd.Series, Int[np.ndarray, " rows"]]:
    """A file's ids as text, without stray spaces and with accents in one form; and their codes."""
    text = as_text(cells.convert_dtypes() if cells.dtype.kind == "f" else cells)
    numbers, names = _encoded(text)
    tidy = [unicodedata.normalize("NFC", name).strip() or None for name in names]
    if tidy != names:
        text = pa.chunked_array(
            [pa.array([*tidy, None], pa.large_string()).take(numbers % (len(tidy) + 1))]
        )
        numbers = _encoded(text)[0]
    return text.to_pandas().set_axis(cells.index), numbers


def _encoded(values: pa.ChunkedArray) -> tuple[Int[np.ndarray, " rows"], list]:
    encoded = pc.dictionary_encode(values)
    indices = [chunk.indices.fill_null(-1).to_numpy() for chunk in encoded.chunks]
    return np.concatenate(indices), encoded.chunks[-1].dictionary.to_pylist()
