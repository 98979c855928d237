"""What a model reads of a table besides plain numbers: categories, moves and known states."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from jaxtyping import Complex, Int, Int8

from arhmm_jax.data.geometry import surface_of
from arhmm_jax.data.table import absent, first_rows, labels, numbers, refuse_cells
from arhmm_jax.errors import InputError
from arhmm_jax.model.families.categorical import MAX_CATEGORIES, Categorical
from arhmm_jax.model.family import Column
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.modules import replaced
from arhmm_jax.wording import listed

Segments = Int[np.ndarray, " rows"]


def categories(
    family: Categorical, table: pd.DataFrame, response: str, track: Hashable | None
) -> tuple[Categorical, Column]:
    """The family with its categories decided, and each row's number among them."""
    own = labels(table[response])
    if family.categories is None:
        if not 2 <= len(own.categories) <= MAX_CATEGORIES:
            raise InputError(
                f"Column {response!r} has {len(own.categories):,} different values, and a "
                f"categorical response has 2 to {MAX_CATEGORIES}."
            )
        family = replaced(family, categories=tuple(own.categories))
    names = list(family.categories or ())
    codes = own.set_categories(names).codes
    remedy = f"The model does not have that category. It has {listed(names)}."
    refuse_cells(table, response, (codes < 0) & (own.codes >= 0), remedy, track)
    return family, np.where(codes < 0, np.nan, codes.astype(float))


def moves(
    table: pd.DataFrame, segments: Segments, track: Hashable | None
) -> Complex[np.ndarray, " rows"]:
    """From each fix to the next of its segment."""
    order = np.argsort(segments, kind="stable")
    x, y = (numbers(table, name, track) for name in "xy")
    for name, values in ("x", x), ("y", y):
        refuse_cells(table, name, np.isinf(values), "Correct it, or leave it empty.", track)
    result = np.empty(len(x), complex)
    result[order] = surface_of(table).moves(x[order], y[order], first_rows(segments[order]))
    return result


def known_states(
    model: HMM, table: pd.DataFrame, segments: Segments, track: Hashable | None, *, required: bool
) -> Int8[np.ndarray, " rows"] | None:
    """Each row's state, or -1. Tracks that are only decoded need not have the column."""
    name = model.constraints.known_states
    if name is None:
        return None
    if name not in table.columns:
        if required:
            raise absent(table.columns, repr(name), "known_states names it.")
        return np.full(len(table), -1, np.int8)
    own = labels(table[name])
    known = own.set_categories(list(map(str, range(model.n_states)))).codes
    remedy = (
        f"States are numbered from 0 to {model.n_states - 1}. Map the labels to those numbers, and "
        "leave the other rows empty."
    )
    refuse_cells(table, name, (known < 0) & (own.codes >= 0), remedy, track)
    if forbidden := model.constraints.forbidden:
        before = pd.Series(known).groupby(segments).shift().to_numpy()
        for cell in forbidden:
            remedy = (
                f"The row before is in state {cell.state}, and '{cell}' is forbidden. Change one."
            )
            refuse_cells(
                table, name, (before == cell.state) & (known == cell.position), remedy, track
            )
    return known
