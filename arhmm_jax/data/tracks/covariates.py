"""The columns that travel with the fixes: their types in a file, and their values in new rows."""

import re
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Float

from arhmm_jax.data.table import Positions
from arhmm_jax.data.tracks import numerals
from arhmm_jax.data.tracks.columns import matching
from arhmm_jax.data.tracks.ledger import Ledger

_DIRECTIONS = [".*(heading|bearing|course|direction|azimuth|aspect|yaw).*|cog"]
_NUMERIC = re.compile(r"[-+\N{MINUS SIGN}]?[\d\s.,'’]+(e[-+]?\d+)?|[-+]?inf(inity)?")
_SAMPLE = 200


def typed(cells: pd.Series, decimal: str | None, ledger: Ledger) -> pd.Series:
    """A file's column as numbers or truth values, if all of it is. Codes like 007 stay text."""
    text = numerals.as_text(cells)
    known = text if text[:_SAMPLE].null_count == 0 else text.drop_null()
    sample = {cell.strip().lower() for cell in known[:_SAMPLE].to_pylist()} - {*numerals.MISSING}
    values = None
    if sample and sample <= {"true", "false"}:
        values = _truth_values(text)
    elif 2 * sum(bool(_NUMERIC.fullmatch(cell)) for cell in sample) >= len(sample):
        values = _numbers(cells, text, decimal, ledger)
    if values is None:
        values = pc.utf8_trim_whitespace(text).to_pandas().array
    return pd.Series(values, cells.index, copy=False)


def _truth_values(text: pa.ChunkedArray) -> Any:
    try:
        values = numerals.stripped(text).cast(pa.bool_())
    except pa.ArrowInvalid:
        return None
    return pd.array(values.to_numpy(), "boolean") if values.null_count else values.to_numpy()


def _numbers(cells: pd.Series, text: pa.ChunkedArray, decimal: str | None, ledger: Ledger) -> Any:
    notation = numerals.notation_of([text], decimal)
    values, bad = numerals.numbers(text, notation or numerals.Notation())
    if bad.any():
        if notation is None or bad.sum() < np.isfinite(values).sum():
            ledger.note(f"{ledger.finding(cells, bad)} The column is kept as text.")
        return None
    if _has_fractions(values):
        return values
    text = pc.ascii_trim_whitespace(text)
    padded = text.filter(pc.and_(pc.starts_with(text, "0"), pc.not_equal(text, "0")))
    if pc.any(pc.match_substring_regex(padded, r"^0\d+$")).as_py():
        return None
    if (np.abs(values) < 2**53).all():
        return values.astype(np.int64)
    if (np.abs(values[np.isfinite(values)]) < 2**53).all():
        return values
    return numerals.whole_numbers(text)


def _has_fractions(values: Float[np.ndarray, " rows"]) -> bool:
    return any((part > np.floor(part)).any() for part in (values[:_SAMPLE], values))


def averaged(frame: pd.DataFrame, rows: Positions, sizes: Positions) -> dict[Hashable, np.ndarray]:
    """The columns that hold fractions, but not directions, as means of `rows` in blocks."""
    means: dict[Hashable, np.ndarray] = {}
    starts = np.cumsum(sizes) - sizes
    for name in frame.columns.difference(matching(frame.columns, _DIRECTIONS), sort=False):
        if frame[name].dtype.kind == "f":
            values = frame[name].to_numpy(np.float64, na_value=np.nan)[rows]
            known = np.isfinite(values)
            if _has_fractions(values):
                total = np.add.reduceat(np.where(known, values, 0), starts)
                count = np.add.reduceat(known, starts, dtype=float)
                means[name] = total / np.where(count, count, np.nan)
    return means


def with_added_rows(
    cells: pd.Series, added: Bool[np.ndarray, " rows"], first: Bool[np.ndarray, " rows"]
) -> pd.Series:
    """Empty the `added` rows, unless the column never changes but in a track's `first` row."""

    def changes(values: Any) -> bool:
        differs = pd.array(values[1:] != values[:-1], "boolean").to_numpy(bool, na_value=True)
        return bool((differs & ~first[1 : len(values)]).any())

    is_comparable = pd.api.types.infer_dtype(cells.iloc[:_SAMPLE]) not in ("mixed", "unknown-array")
    if is_comparable and not changes(cells.array[:_SAMPLE]) and not changes(cells.array):
        return cells
    return (cells.convert_dtypes() if cells.dtype.kind in "biu" else cells).mask(added)
