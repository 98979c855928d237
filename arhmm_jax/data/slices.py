"""Work on long columns, in slices that stay in the cache and on all cores."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import pyarrow as pa

SLICE_ROWS = 2**16

T = TypeVar("T")


def in_slices(work: Callable[[slice], T], n_rows: int) -> list[T]:
    """Call `work` on consecutive slices of the rows, of which there is at least one."""
    if n_rows <= SLICE_ROWS:
        return [work(slice(0, n_rows))]
    slices = [slice(i, min(i + SLICE_ROWS, n_rows)) for i in range(0, n_rows, SLICE_ROWS)]
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        return list(threads.map(work, slices))


def cast(text: pa.ChunkedArray, to: pa.DataType, dtype: str) -> np.ndarray | None:
    """Text in the plain spelling of its type, as NumPy has it; None if any cell is not."""
    values = np.empty(len(text), dtype)

    def convert(rows: slice) -> None:
        values[rows] = text[rows].cast(to).to_numpy()

    try:
        text[:64].cast(to)  # A cast that fails is slow to say so.
        in_slices(convert, len(text))
    except pa.ArrowInvalid:
        return None
    return values
