"""The columns that a model reads, checked and with each segment's rows together."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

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

Positions = Int[np.ndarray, " rows"]


class Observations(NamedTuple):
    """Each response, with NaN where it is missing, and whether a row is its segment's first."""

    values: dict[str, Float[np.ndarray, " rows"]]
    first: Bool[np.ndarray, " rows"]


@dataclass(frozen=True)
class Responses:
    """A model's data in NumPy, in the order of the user's rows.

    Attributes:
        values: Each response.
        segments: A number for each row's segment.
        table: The user's table.
        track: Its column that names the tracks, if any.
        rows: The rows of the table that these are, unless they are all.
    """

    values: dict[str, Float[np.ndarray, " rows"]]
    segments: Int[np.ndarray, " rows"]
    table: pd.DataFrame
    track: Hashable | None
    rows: Positions | None = None

    @classmethod
    def of(cls, model: HMM, table: pd.DataFrame) -> Self:
        """Read the numbers, without yet asking whether the model can take them."""
        keys = [find_column(table, [name]) for name in ("id", "segment")]
        keys = [key for key in keys if key is not None]
        track = keys[0] if keys else None
        values = {response: numbers(table, response, track) for response in model.responses}
        return cls(values, group_codes(table, keys), table, track)

    def part(self, rows: Positions) -> Self:
        values = {response: x[rows] for response, x in self.values.items()}
        return replace(self, values=values, segments=self.segments[rows], rows=rows)

    @cached_property
    def frame(self) -> pd.DataFrame:
        return self.table if self.rows is None else self.table.iloc[self.rows]

    @cached_property
    def source(self) -> Positions | slice:
        """The order that brings each segment's rows together."""
        if (self.segments[1:] >= self.segments[:-1]).all():
            return np.s_[:]
        return np.argsort(pd.factorize(self.segments)[0], kind="stable")

    @cached_property
    def observations(self) -> Observations:
        values = {response: x[self.source] for response, x in self.values.items()}
        return Observations(values, first_rows(self.segments[self.source]))

    def in_users_order(self, rows: np.ndarray) -> np.ndarray:
        """Take a result with an entry per observation back to the user's rows."""
        if isinstance(self.source, slice):
            return rows
        ordered = np.empty_like(rows)
        ordered[self.source] = rows
        return ordered

    def checked(self, model: HMM, *, adapt: bool = False) -> HMM:
        """Refuse what `model` cannot take. With `adapt`, it first decides what it left open."""
        families = []
        for response, family in model.emissions.items():
            x = self.values[response]
            families.append(family.adapted_to(x) if adapt else family)
            for bad, remedy in outside(families[-1], x):
                refuse_cells(self.frame, response, bad, remedy, self.track)
        return replaced(model, families=tuple(families))


def read_responses(model: HMM, tracks: Any, *, adapt: bool = False) -> tuple[HMM, Responses]:
    """Check a table against a model, which is returned as `Responses.checked` leaves it."""
    responses = Responses.of(model, table_for(model, tracks))
    return responses.checked(model, adapt=adapt), responses


def table_for(model: HMM, tracks: Any) -> pd.DataFrame:
    """`tracks` as a frame of its own, which has the model's columns."""
    if not isinstance(model, HMM):
        raise InputError(f"model is a {type(model).__name__}. Give an HMM, then the tracks.")
    frame = as_frame(tracks)
    for response in model.responses:
        if response not in frame.columns:
            remedy = "Name one of these in the model, or make steps and angles with prepare."
            raise absent(frame.columns, repr(response), remedy)
    return frame.copy(deep=False)


def outside(family: Family, x: Column) -> list[tuple[Bool[np.ndarray, " rows"], str]]:
    """Each kind of value in `x` that `family` cannot take: its rows, and the remedy."""
    infinite = np.isinf(x), "Correct it, or set it to NaN if it is missing."
    return [(bad, remedy) for bad, remedy in [infinite, *family.refusals(x)] if bad.any()]
