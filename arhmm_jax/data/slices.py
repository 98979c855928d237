"""Work on long columns, in slices that stay in the cache and on all cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import pyarrow as pa

SLICE_ROWS = 2**16

S = TypeVar("S")
T = TypeVar("T")


def on_all_cores(work: Callable[[S], T], items: Sequence[S], n_rows: int) -> list[T]:
    """Do `work` for each item, on threads if so many rows in all are worth starting them."""
    if n_rows <= SLICE_ROWS:
        return [work(item) for item in items]
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        return list(threads.map(work, items))


def in_slices(work: Callable[[slice], T], n_rows: int) -> list[T]:
    """Do `work` for consecutive slices of the rows, of which there is at least one."""
    starts = range(0, max(n_rows, 1), SLICE_ROWS)
    return on_all_cores(work, [slice(i, min(i + SLICE_ROWS, n_rows)) for i in starts], n_rows)


def holds(text: pa.ChunkedArray, characters: str) -> bool:
    """Whether any cell of large strings holds one of these ASCII characters, at memory speed."""
    for chunk in text.chunks:
        _, offsets, data = chunk.buffers()
        if data and len(chunk):
            ends = np.frombuffer(offsets, np.int64, len(chunk) + 1, 8 * chunk.offset)
            content = data[ends[0] : ends[-1]].to_pybytes()
            if any(code in content for code in characters.encode()):
                return True
    return False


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
