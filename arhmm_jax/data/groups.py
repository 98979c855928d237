"""A table cut into the members of a batch."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import pandas as pd

from arhmm_jax.data.responses import (
    Responses,
    read_responses,
    response_columns,
    table_for,
)
from arhmm_jax.data.table import Positions, absent, find_column, group_codes, rows_by_group
from arhmm_jax.errors import InputError
from arhmm_jax.model.families.categorical import Categorical
from arhmm_jax.model.families.random_walk import RandomWalk
from arhmm_jax.model.hmm import HMM

By = str | list[str]


@dataclass(frozen=True)
class Groups:
    """The groups of a table's rows, in order of first appearance.

    Attributes:
        model: Names the columns to read.
        table: The user's table.
        keys: A row for each group, with its values in the columns that make the groups.
        rows: Each group's rows, under its label: its value, or a tuple if `by` is a list.
    """

    model: HMM
    table: pd.DataFrame
    by: By
    keys: pd.DataFrame
    rows: dict[Hashable, Positions]

    @classmethod
    def of(cls, model: HMM, tracks: Any, by: By) -> Self:
        table = table_for(model, tracks)
        names = list(by) if isinstance(by, list | tuple) else [by]
        if not names:
            raise InputError("by is empty. Name the column whose values make the groups.")
        columns = list(dict.fromkeys(_column(table, name) for name in names))
        keys = table[columns]
        if any(keys[column].hasnans for column in columns):
            # The rows that pad a gap have nothing of their own, and stay with the one before them.
            padding = table[response_columns(model)].isna().all(axis=1).to_numpy()
            keys = keys.apply(lambda cells: cells.mask(cells.isna() & padding, cells.ffill().array))
        rows = rows_by_group(group_codes(keys, columns))
        keys = keys.iloc[[own[0] for own in rows]].reset_index(drop=True)
        labels = [
            key if isinstance(by, list | tuple) else key[0]
            for key in keys.itertuples(index=False, name=None)
        ]
        return cls(model, table, by, keys, dict(zip(labels, rows, strict=True)))

    def read(self, label: Hashable, model: HMM, *, adapt: bool) -> tuple[HMM, Responses]:
        """One group, as `read_responses` would read it alone."""
        rows = self.rows[label]
        if self._whole is None:
            return read_responses(model, self.table.iloc[rows], adapt=adapt)
        return self._whole.part(rows).completed(model, adapt=adapt)

    @cached_property
    def _whole(self) -> Responses | None:
        """All groups read at once, unless some cell is unreadable, which must fail only its own, or
        a row's value depends on the others."""
        if any(isinstance(family, Categorical | RandomWalk) for family in self.model.families):
            return None
        try:
            return Responses.of(self.model, self.table)[1]
        except InputError:
            return None


def _column(table: pd.DataFrame, name: Any) -> Hashable:
    if not isinstance(name, Hashable):
        raise InputError(f"by holds a {type(name).__name__}. Give the name of a column, or a list.")
    column = name if name in table.columns else find_column(table, str(name).lower())
    if column is None:
        raise absent(
            table.columns, repr(name), "Name the one whose values make the groups, with by=."
        )
    return column
