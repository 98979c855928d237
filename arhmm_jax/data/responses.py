"""The columns that a model reads, checked and with each segment's rows together."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int, Int8

from arhmm_jax.data import readings
from arhmm_jax.data.regressors import read_regressors
from arhmm_jax.data.table import (
    Positions,
    absent,
    as_frame,
    first_rows,
    group_codes,
    numbers,
    refuse_cells,
    sequences,
)
from arhmm_jax.errors import InputError
from arhmm_jax.model.encoded import Design
from arhmm_jax.model.families.categorical import Categorical
from arhmm_jax.model.families.random_walk import RandomWalk
from arhmm_jax.model.family import Column, Family, Refusals
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.modules import replaced


class Observations(NamedTuple):
    """Each response, with NaN where it is missing, and whether a row is its segment's first. Then
    each regression's design, and the states that are known, with -1 for the others."""

    values: dict[str, Float[np.ndarray, " rows"]]
    first: Bool[np.ndarray, " rows"]
    designs: Mapping[str, Design] = {}
    known: Int8[np.ndarray, " rows"] | None = None

    def at(self, rows: Positions | slice) -> "Observations":
        return Observations(
            {response: x[rows] for response, x in self.values.items()},
            self.first[rows],
            {name: Design(*(x[..., rows] for x in own)) for name, own in self.designs.items()},
            None if self.known is None else self.known[rows],
        )


@dataclass(frozen=True)
class Responses:
    """A model's data in NumPy, in the order of the user's rows.

    Attributes:
        values: Each response.
        segments: A number for each row's segment.
        table: The user's table.
        track: Its column that names the tracks, if any.
        rows: The rows of the table that these are, unless they are all.
        notes: What had to be done to the covariates.
    """

    values: dict[str, Float[np.ndarray, " rows"]]
    segments: Int[np.ndarray, " rows"]
    table: pd.DataFrame
    track: Hashable | None
    rows: Positions | None = None
    designs: Mapping[str, Design] = field(default_factory=dict)
    known: Int8[np.ndarray, " rows"] | None = None
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, model: HMM, table: pd.DataFrame) -> tuple[HMM, Self]:
        """Read the responses, without yet asking whether the model can take them."""
        segments, track = sequences(table)
        families, values = [], {}
        for response, family in model.emissions.items():
            if isinstance(family, Categorical):
                family, values[response] = readings.categories(family, table, response, track)
            elif isinstance(family, RandomWalk):
                values[response] = readings.moves(table, segments, track)
            else:
                values[response] = numbers(table, response, track)
            families.append(family)
        return replaced(model, families=tuple(families)), cls(values, segments, table, track)

    def part(self, rows: Positions) -> Self:
        values = {response: x[rows] for response, x in self.values.items()}
        return replace(self, values=values, segments=self.segments[rows], rows=rows)

    @cached_property
    def frame(self) -> pd.DataFrame:
        return self.table if self.rows is None else self.table.iloc[self.rows]

    @property
    def animals(self) -> Int[np.ndarray, " rows"]:
        """A number for each row's track, in order of first appearance."""
        return group_codes(self.frame, [] if self.track is None else [self.track])

    @cached_property
    def source(self) -> Positions | slice:
        """The order that brings each segment's rows together."""
        if (self.segments[1:] >= self.segments[:-1]).all():
            return np.s_[:]
        return np.argsort(pd.factorize(self.segments)[0], kind="stable")

    @cached_property
    def observations(self) -> Observations:
        unsorted = Observations(
            self.values, np.zeros(len(self.segments), bool), self.designs, self.known
        )
        return unsorted.at(self.source)._replace(first=first_rows(self.segments[self.source]))

    def in_users_order(self, rows: np.ndarray) -> np.ndarray:
        """Take a result with an entry per observation back to the user's rows."""
        if isinstance(self.source, slice):
            return rows
        ordered = np.empty_like(rows)
        ordered[self.source] = rows
        return ordered

    def completed(self, model: HMM, *, adapt: bool) -> tuple[HMM, Self]:
        """Refuse what `model` cannot take, and add its covariates and known states.

        With `adapt`, the model first decides from these rows what it left open.
        """
        families = []
        for response, family in model.emissions.items():
            x = self.values[response]
            families.append(family.adapted_to(x) if adapt else family)
            for bad, remedy in outside(families[-1], x):
                refuse_cells(self.frame, response, bad, remedy, self.track)
        model = replaced(model, families=tuple(families))
        if not model.regressions and model.constraints.known_states is None:
            return model, self
        where = self.frame, self.segments, self.track
        known = readings.known_states(model, *where, required=adapt)
        if adapt and known is not None:
            labelled = tuple(np.unique(known[known >= 0]).tolist())
            model = replaced(model, constraints=model.constraints._replace(labelled=labelled))
        model, (built, notes) = read_regressors(model, *where, self.values if adapt else None)
        designs = {name: own.design for name, own in built.items()}
        return model, replace(self, designs=designs, known=known, notes=notes)


def read_responses(model: HMM, tracks: Any, *, adapt: bool = False) -> tuple[HMM, Responses]:
    """Check a table against a model, which is returned as `Responses.completed` leaves it."""
    model, responses = Responses.of(model, table_for(model, tracks))
    return responses.completed(model, adapt=adapt)


def response_columns(model: HMM) -> list[str]:
    own = (["x", "y"] if isinstance(f, RandomWalk) else [r] for r, f in model.emissions.items())
    return [name for names in own for name in names]


def table_for(model: HMM, tracks: Any) -> pd.DataFrame:
    """`tracks` as a frame of its own, which has the model's columns."""
    if not isinstance(model, HMM):
        raise InputError(f"model is a {type(model).__name__}. Give an HMM, then the tracks.")
    frame = as_frame(tracks)
    for name in response_columns(model):
        if name not in frame.columns:
            remedy = "Name one of these in the model, or make steps and angles with prepare."
            if name not in model.responses:
                remedy = "A random walk needs positions, as prepare returns them."
            raise absent(frame.columns, repr(name), remedy)
    return frame.copy(deep=False)


def outside(family: Family, x: Column) -> Refusals:
    """Each kind of value in `x` that `family` cannot take: its rows, and the remedy."""
    infinite = np.isinf(x), "Correct it, or set it to NaN if it is missing."
    return [(bad, remedy) for bad, remedy in [infinite, *family.refusals(x)] if bad.any()]
