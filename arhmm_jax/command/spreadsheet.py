"""A table as CSV that a spreadsheet can open safely."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from arhmm_jax.data.tracks.numerals import Notation, as_text


def write_table(table: pd.DataFrame, path: Path) -> None:
    names = _never_formulas(as_text(table.columns.to_series())).to_pylist()
    with path.open("wb") as file:
        csv.write_csv(pa.table([_column(table[name]) for name in table], names), file)


def _column(cells: pd.Series) -> pa.Array | pa.ChunkedArray:
    if cells.dtype.kind == "M":
        return _stamps(cells)
    if cells.dtype.kind == "m":
        cells = cells.dt.total_seconds()
    return pa.array(cells) if cells.dtype.kind in "fiub" else _never_formulas(as_text(cells))


def _never_formulas(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Put an apostrophe before text that a spreadsheet would run."""
    runs = pc.match_substring_regex(text, r"^[\s\pZ]*[=+@-]")
    if not pc.any(runs).as_py():
        return text
    is_number = pc.match_substring_regex(text, Notation().pattern)
    return pc.if_else(pc.and_not(runs, is_number), pc.utf8_replace_slice(text, 0, 0, "'"), text)


def _stamps(times: pd.Series) -> pa.Array:
    """In their own zone, with as many decimals as they need."""
    wall = times.dt.tz_localize(None).astype("datetime64[us]")
    unit = next(u for u in ("s", "ms", "us") if wall.dt.floor(u).equals(wall))
    text = pa.array(wall.dt.as_unit(unit)).cast(pa.string())
    if times.dt.tz is None:
        return text
    codes, ahead = pd.factorize((wall - times.dt.tz_convert(None)).dt.total_seconds() // 60)
    offsets = [f"{'-' if m < 0 else '+'}{abs(m) // 60:02.0f}:{abs(m) % 60:02.0f}" for m in ahead]
    return pc.binary_join_element_wise(
        text, pa.array([*offsets, ""]).take(codes % (len(offsets) + 1)), ""
    )
