"""The columns that formulas name, as numbers or categories with nothing missing."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from arhmm_jax.data.table import absent, labels, numbers, refuse_cells
from arhmm_jax.errors import InputError
from arhmm_jax.model.basis import Covariate
from arhmm_jax.wording import counted

Values = Float[np.ndarray, " rows"] | pd.Categorical


def column(table: pd.DataFrame, name: str) -> pd.Series | None:
    """`hour` and `yday` are taken from the times, unless the table has its own."""
    if name in table.columns:
        return table[name]
    if name not in ("hour", "yday") or "time" not in table or table["time"].dtype.kind != "M":
        return None
    wall = table["time"].dt.tz_localize(None)
    days = (wall - wall.dt.normalize()) / pd.Timedelta(days=1)
    return (24 * days if name == "hour" else wall.dt.dayofyear + days).rename(name)


def required(table: pd.DataFrame, name: str) -> pd.Series:
    cells = column(table, name)
    if cells is None:
        remedy = "A formula names it. Put a name in `backticks` if it has spaces or hyphens."
        if "id" in table.columns and "id" in name.lower():
            remedy = "In prepared tracks, the column that names them is called id."
        raise absent(table.columns, repr(name), remedy)
    return cells


def holds_categories(cells: pd.Series) -> bool:
    """Text is categories, unless most of it is measurements, which a stray cell has kept text."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return True
    kind = pd.api.types.infer_dtype(cells)
    if kind not in ("string", "mixed", "mixed-integer"):
        return kind == "boolean"
    distinct = pd.to_numeric(
        pd.Series(cells.dropna().unique()[:1000], dtype=object), errors="coerce"
    )
    is_measured = distinct.count() > 20 or (distinct % 1 > 0).any() or distinct.hasnans
    return not (is_measured and distinct.count() >= max(0.7 * len(distinct), 3))


def read(table: pd.DataFrame, name: str, is_category: bool, track: Hashable | None) -> Values:
    """Times count in days since 1970, and durations in days."""
    cells = required(table, name)
    if is_category:
        return labels(cells)
    if cells.dtype.kind == "M":
        cells = (cells.dt.tz_convert(None) if cells.dt.tz else cells) - pd.Timestamp(0)
    if cells.dtype.kind == "m":
        cells = cells.dt.total_seconds() / 86400
    return numbers(table.assign(**{name: cells}), name, track)


def filled(
    values: Values,
    name: str,
    animals: Int[np.ndarray, " rows"],
    table: pd.DataFrame,
    track: Hashable | None,
) -> tuple[Values, list[str]]:
    """Give each empty row its animal's last value, or before the first that one, and say so."""
    missing = pd.isna(values)
    if not missing.any():
        return values, []
    note = (
        f"{name!r} is missing in {counted(int(missing.sum()), 'row')} ({missing.mean():.1%}). Each "
        "has its track's last known value, or the first if none came before."
    )
    return values.take(sources(pd.Series(values, name=name), animals, table, track)), [note]


def sources(
    cells: pd.Series, animals: Int[np.ndarray, " rows"], table: pd.DataFrame, track: Hashable | None
) -> Int[np.ndarray, " rows"]:
    """The row that each row takes its value from."""
    source = pd.Series(np.where(cells.isna(), np.nan, np.arange(len(cells))))
    source = source.groupby(animals).ffill().groupby(animals).bfill()
    remedy = "This track has no value, and none is taken from another. Fill it in, or drop it."
    frame = table.assign(**{str(cells.name): cells.array})
    refuse_cells(frame, cells.name, source.isna().to_numpy(), remedy, track)
    return source.to_numpy().astype(np.intp)


def described(name: str, values: Values, names_groups: bool, period: float | None) -> Covariate:
    """A typical value is the mean, or the commonest where only some values are possible. In a cycle
    it is the observed one next to the circular mean: midnight for a bat, and not noon."""
    if isinstance(values, pd.Categorical):
        levels = tuple(values.categories)
        return Covariate(name, levels[np.bincount(values.codes).argmax()], levels)
    if not np.isfinite(values).all():
        raise InputError(
            f"Column {name!r} is infinite in some rows. Correct them, or leave them empty."
        )
    low, high = float(values.min()), float(values.max())
    typical: Any = values.mean()
    if names_groups or ((values == low) | (values == high)).all():
        typical = pd.Series(values).mode()[0]
    elif period:
        on_circle = np.exp(2j * np.pi * np.append(values, typical) / period)
        # The plain mean decides where the values lie all round.
        middle = on_circle[:-1].mean() + 0.1 * on_circle[-1]
        typical = values[np.abs(on_circle[:-1] - middle).argmin()]
    return Covariate(name, float(typical), None, low, high)
