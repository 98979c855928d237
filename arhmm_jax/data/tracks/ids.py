"""Which track each row belongs to."""

import unicodedata
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Int
from pandas.api.extensions import ExtensionArray

from arhmm_jax.data.tracks import columns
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


class Ids(NamedTuple):
    """Values in order of first appearance, and each row's position among them, or -1 for none."""

    names: ExtensionArray
    codes: Int[np.ndarray, " rows"]

    @staticmethod
    def of(cells: pd.Series) -> "Ids":
        if getattr(cells.dtype, "storage", None) != "pyarrow":
            codes, names = cells.array.factorize()
            return Ids(names, codes)
        # pandas would first copy the chunks into one.
        chunks = pc.dictionary_encode(pa.chunked_array(pa.array(cells))).chunks
        codes = np.concatenate([chunk.indices.fill_null(-1).to_numpy() for chunk in chunks])
        return Ids(pd.array(chunks[-1].dictionary, cells.dtype), codes)

    def renamed(self, names: Any) -> "Ids":
        """With other names, of which some may be the same, or missing."""
        merged = Ids.of(pd.Series(names))
        if np.array_equal(merged.codes, np.arange(len(names))):
            return Ids(merged.names, self.codes)
        return Ids(merged.names, np.append(merged.codes, -1)[self.codes])

    def of_rows(self, rows: Any) -> "Ids":
        return Ids(self.names, self.codes[rows])


def read_ids(frame: pd.DataFrame, column: Hashable | None, files: Ids | None) -> Ids:
    """`files` names each row's file, if it is from one. There ids are text, however spaced."""
    if column is None:
        return files or Ids(pd.Series([0]).array, np.zeros(len(frame), np.int32))
    ids = Ids.of(frame[column])
    if files is None:
        return ids
    names = pd.Series(ids.names).convert_dtypes().astype(str)
    return ids.renamed([unicodedata.normalize("NFC", name).strip() or None for name in names])
