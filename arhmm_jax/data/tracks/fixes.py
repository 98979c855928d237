"""Fixes as arrays, in the order of their tracks and times."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import pairwise, starmap
from typing import Self

import numpy as np
from jaxtyping import Bool, Float

from arhmm_jax.data.slices import SLICE_ROWS, on_all_cores
from arhmm_jax.data.table import Positions, first_rows

Flags = Bool[np.ndarray, " rows"]
Values = Float[np.ndarray, " rows"]

ADDED = -1


@dataclass(frozen=True)
class Fixes:
    """Fixes, of which a missing one has NaN for `x` and `y`.

    Attributes:
        rows: Where each is in the table, or `ADDED`.
        runs: A number that changes between two fixes which nothing may join.
        clock: The time, as a `Timescale` counts it.
    """

    rows: Positions
    runs: Positions
    clock: Values
    x: Values
    y: Values

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: Flags | Positions | slice) -> "Fixes":
        if isinstance(which, slice):  # Views are not worth starting threads for.
            return Fixes(*(getattr(self, field.name)[which] for field in fields(self)))
        return self.map(lambda column, _: column[which])

    def map(self, change: Callable[[np.ndarray, str], np.ndarray]) -> "Fixes":
        """Change each array, given with its name."""
        names = [field.name for field in fields(self)]
        return Fixes(
            *on_all_cores(lambda name: change(getattr(self, name), name), names, len(self))
        )

    @cached_property
    def first(self) -> Flags:
        return first_rows(self.runs)

    @cached_property
    def waits(self) -> Values:
        """The time since the fix before, which is infinite for the first of a run."""
        waits = np.empty(len(self))
        np.subtract(self.clock[1:], self.clock[:-1], out=waits[1:])
        waits[self.first] = np.inf
        return waits

    @staticmethod
    def in_order(runs: Positions, clock: Values, x: Values, y: Values) -> "Fixes":
        """A table's rows, sorted by run and time. Ties keep their order."""
        rows = None
        if (runs[1:] < runs[:-1]).any():
            rows, sizes = _stable_order(runs), np.bincount(runs)
            runs, clock = np.arange(len(sizes), dtype=runs.dtype).repeat(sizes), clock[rows]
        if ((clock[1:] < clock[:-1]) & (runs[1:] == runs[:-1])).any():
            by_time = _order_within(runs, clock)
            rows, clock = by_time if rows is None else rows[by_time], clock[by_time]
        if rows is None:
            return Fixes(np.arange(len(runs)), runs, clock, x, y)
        x, y = on_all_cores(lambda values: values[rows], [x, y], len(rows))
        return Fixes(rows, runs, clock, x, y)

    def without(self, unwanted: Flags) -> "Fixes":
        return self[~unwanted] if unwanted.any() else self

    def cut_before(self, rows: Flags | Positions) -> Self:
        first = self.first.copy()
        first[rows] = True
        return replace(self, runs=numbered(first, np.int32))


def numbered(first: Flags, dtype: type = np.int64) -> Positions:
    """Number the runs that begin at `first`, from 0."""
    starts = np.flatnonzero(first)
    return np.arange(len(starts), dtype=dtype).repeat(np.diff(starts, append=len(first)))


def _order_within(runs: Positions, clock: Values) -> Positions:
    """Sort rising runs by time, a few at once, which stay in the cache."""
    order = np.empty(len(runs), np.int64)

    def sort(rows: slice) -> None:
        by_time = np.argsort(clock[rows], kind="stable")
        order[rows] = rows.start + by_time[_stable_order(runs[rows][by_time])]

    starts = np.flatnonzero(first_rows(runs))
    edges = [*starts[first_rows(starts // SLICE_ROWS)], len(runs)]
    on_all_cores(sort, [*starmap(slice, pairwise(edges))], len(runs))
    return order


def _stable_order(codes: Positions) -> Positions:
    """Narrow integers get NumPy's radix sort."""
    return np.argsort(codes.astype(np.min_scalar_type(codes.max())), kind="stable")
