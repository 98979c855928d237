"""A user's table: finding its columns, reading numbers from them, and pointing at its cells."""

import re
from collections.abc import Hashable, Iterable, Sequence
from itertools import islice
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from arhmm_jax.errors import InputError
from arhmm_jax.wording import as_label

Positions = Int[np.ndarray, " rows"]


def as_frame(table: Any) -> pd.DataFrame:
    """Convert a table of another library, or a dict of columns, to a DataFrame with rows."""
    if isinstance(table, str | PathLike):
        raise InputError(f"{str(table)!r} is not a table. Read the file with read_tracks first.")
    if type(table).__name__ == "LazyFrame":
        table = table.collect()
    if hasattr(table, "to_pandas"):
        table = table.to_pandas()
    if not isinstance(table, pd.DataFrame):
        try:
            table = pd.DataFrame(table)
        except (TypeError, ValueError) as error:
            kind = type(table).__name__
            raise InputError(
                f"The data, a {kind}, are no table ({error}). Give a DataFrame."
            ) from None
    if len(table) == 0:
        raise InputError("The table has no rows. Check the file, or the filter that produced it.")
    if not table.columns.is_unique:
        name = table.columns[table.columns.duplicated()][0]
        raise InputError(f"There are several columns called {name!r}. Rename or drop all but one.")
    return table


def find_column(frame: pd.DataFrame, name: str) -> Hashable | None:
    """The column of that name, failing that in any case and with stray spaces."""
    matches = [own for own in frame.columns.tolist() if str(own).strip().lower() == name]
    if name in matches:
        return name
    if len(matches) > 1:
        raise InputError(f"The columns {matches} differ only in spelling. Rename all but one.")
    return matches[0] if matches else None


def shown(cell: Any) -> str:
    if isinstance(cell, str):
        return repr(cell if len(cell) <= 60 else f"{cell[:57]}...")
    return "empty" if pd.isna(cell) is True else str(cell)


def absent(columns: Iterable[Hashable], what: str, remedy: str) -> InputError:
    names = ", ".join(map(shown, islice(columns, 30)))
    return InputError(f"There is no column {what}. The columns are {names}. {remedy}")


def refuse_cells(
    frame: pd.DataFrame,
    column: Hashable,
    bad: Bool[np.ndarray, " rows"],
    remedy: str,
    track: Hashable | None,
) -> None:
    """If any row is `bad`, raise an error that names the first by column, track and index."""
    if not bad.any():
        return
    row, count = int(bad.argmax()), int(bad.sum())
    value = shown(frame[column].iloc[row])
    place = f"{frame.index.name or 'row'} {frame.index[row]}"
    if track is not None and track != column:
        place = f"track {frame[track].iloc[row]}, {place}"
    more = f", the first of {count:,} such rows" if count > 1 else ""
    raise InputError(f"Column {column!r} is {value} in {place}{more}. {remedy}")


def numbers(
    frame: pd.DataFrame, column: Hashable, track: Hashable | None
) -> Float[np.ndarray, " rows"]:
    """A column as float64, with NaN where it is empty."""
    cells = frame[column]
    if cells.dtype.kind in "mM":
        raise InputError(f"Column {column!r} holds times. Give a column of numbers.")
    if cells.dtype.kind not in "fiu":
        parsed = pd.to_numeric(cells.astype(object), errors="coerce")
        remedy = "That is not a number. Correct it, or leave it empty if it is missing."
        refuse_cells(frame, column, (parsed.isna() & cells.notna()).to_numpy(), remedy, track)
        cells = parsed
    return cells.to_numpy(np.float64, copy=True, na_value=np.nan)


def labels(cells: pd.Series) -> pd.Categorical:
    """A column as the names of its categories, sorted unless it has an order of its own."""
    codes, found = cells.array.factorize()
    names = [as_label(value) for value in found.tolist()]
    if isinstance(cells.dtype, pd.CategoricalDtype):
        present = {*names} - {""}
        levels = [
            name for name in dict.fromkeys(map(as_label, cells.cat.categories)) if name in present
        ]
    else:
        levels = sorted({*names} - {""}, key=_with_numbers_in_order)
    merged = np.append(
        pd.Index(levels, dtype=object).get_indexer(pd.Index(names, dtype=object)), -1
    )
    return pd.Categorical.from_codes(merged[codes], pd.Index(levels, dtype=object), validate=False)


def _with_numbers_in_order(name: str) -> tuple[str, str]:
    return re.sub(r"(?<![.\d])\d+", lambda digits: digits[0].zfill(20), name.casefold()), name


def sequences(frame: pd.DataFrame) -> tuple[Int[np.ndarray, " rows"], Hashable | None]:
    """A number for each row's segment, and the column that names the tracks."""
    keys = [key for name in ("id", "segment") if (key := find_column(frame, name)) is not None]
    return group_codes(frame, keys), keys[0] if keys else None


def group_codes(frame: pd.DataFrame, columns: Sequence[Hashable]) -> Int[np.ndarray, " rows"]:
    """Number the rows by their values in `columns`, in order of first appearance."""
    groups = np.zeros(len(frame), np.int64)
    for position, column in enumerate(columns):
        cells: Any = frame[column].values
        codes, labels = pd.factorize(cells)
        refuse_cells(frame, column, codes < 0, "Fill it in, or drop the row.", None)
        groups = pd.factorize(groups * len(labels) + codes)[0] if position else codes
    return groups


def rows_by_group(codes: Int[np.ndarray, " rows"]) -> list[Positions]:
    return np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])


def first_rows(groups: Int[np.ndarray, " rows"]) -> Bool[np.ndarray, " rows"]:
    """Where each run of equal values begins."""
    first = np.ones(len(groups), bool)
    np.not_equal(groups[1:], groups[:-1], out=first[1:])
    return first


def with_columns_first(frame: pd.DataFrame, columns: dict[str, Any]) -> pd.DataFrame:
    """Put `columns` before those of `frame`, which are renamed where they would be overwritten."""
    names = {}
    for name in columns.keys() & set(frame.columns):
        names[name] = f"{name}_input"
        while names[name] in frame.columns:
            names[name] += "_"
    leading = pd.DataFrame(columns, frame.index, copy=False)
    return pd.concat([leading, frame.rename(columns=names)], axis=1)
