"""Which track each row belongs to."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Int
from pandas.api.extensions import ExtensionArray

from arhmm_jax.wording import as_label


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
    return ids.renamed([as_label(name) or None for name in ids.names.tolist()])
