"""The columns that a model reads, checked and with each segment's rows together."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from arhmm_jax.data.table import (
    absent,
    as_frame,
    find_column,
    first_rows,
    group_codes,
    numbers,
    refuse_cells,
)
from arhmm_jax.errors import InputError
from arhmm_jax.model.family import Column, Family
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.modules import replaced


@dataclass(frozen=True)
class Responses:
    """A model's data in NumPy.

    Attributes:
        values: Each response, with NaN where it is missing.
        first: Whether a row is the first of its segment.
        source: Each row's position in the user's table, unless the order is unchanged.
        frame: The user's table.
    """

    values: dict[str, Float[np.ndarray, " rows"]]
    first: Bool[np.ndarray, " rows"]
    source: Int[np.ndarray, " rows"] | None
    frame: pd.DataFrame

    def in_users_order(self, rows: np.ndarray) -> np.ndarray:
        """Take a result with an entry per row, and perhaps padding, back to the user's rows."""
        rows = rows[: len(self.first)]
        return rows if self.source is None else rows[np.argsort(self.source)]


def read_responses(model: HMM, tracks: Any, *, adapt: bool = False) -> tuple[HMM, Responses]:
    """Check a table against a model. With `adapt`, the model first decides what it left open."""
    if not isinstance(model, HMM):
        raise InputError(f"model is a {type(model).__name__}. Give an HMM, then the tracks.")
    frame = as_frame(tracks)
    keys = [find_column(frame, [name]) for name in ("id", "segment")]
    keys = [key for key in keys if key is not None]
    track = keys[0] if keys else None

    values, families = {}, []
    for response, family in model.emissions.items():
        if response not in frame.columns:
            remedy = "Name one of these in the model, or make steps and angles with prepare."
            raise absent(frame, repr(response), remedy)
        x = values[response] = numbers(frame, response, track)
        family = family.adapted_to(x) if adapt else family
        refuse_outside(family, x, frame, response, track)
        families.append(family)

    groups, source = group_codes(frame, keys), None
    if (groups[1:] < groups[:-1]).any():
        source = np.argsort(groups, kind="stable")
        groups, values = groups[source], {name: x[source] for name, x in values.items()}
    responses = Responses(values, first_rows(groups), source, frame.copy(deep=False))
    return replaced(model, families=tuple(families)), responses


def refuse_outside(
    family: Family, x: Column, frame: pd.DataFrame, column: Hashable, track: Hashable | None
) -> None:
    """Raise an error at the first of a column's values `x` that `family` cannot take."""
    infinite = np.isinf(x), "Correct it, or set it to NaN if it is missing."
    for bad, remedy in [infinite, *family.refusals(x)]:
        refuse_cells(frame, column, bad, remedy, track)
