"""Where each of a model's numbers lies in the vector that an optimiser moves.

The vector holds the chain's logits. Then comes, for each response, a table with a row per state and
a column per lag and per other parameter, and last each regression's coefficients. Every state has
the largest order, and bounds hold the lags beyond its own at 0, so that all orders share one
compiled program. The slot of a parameter that is fixed or shared holds the value itself.
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped

from arhmm_jax.model.constraints import Constraints
from arhmm_jax.model.family import Family
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.names import CHAIN, Cell
from arhmm_jax.model.parameters import FAR, Held, Parameter
from arhmm_jax.model.regression import Size

Mask = Bool[np.ndarray, " coordinates"]
Indices = Int[np.ndarray, "..."]


class Parts(NamedTuple):
    """A vector, cut along its last axis. `effects` are by state, predictor and column."""

    logits: Any
    tables: list[Any]
    effects: list[Any]


class Span(NamedTuple):
    """A parameter's columns in its table, and which of their slots hold values, if any do."""

    parameter: Parameter
    columns: slice | int
    held: Held | None


@dataclass(frozen=True)
class Slots:
    """The layout of the vector for models of one shape.

    Attributes:
        columns: For each response, the parameter that each column of its table belongs to.
        sizes: For each regression, its target and its size.
    """

    n_states: int
    n_logits: int
    responses: tuple[str, ...]
    columns: tuple[tuple[Parameter, ...], ...]
    sizes: tuple[tuple[str, Size], ...]
    constraints: Constraints

    @staticmethod
    def of(model: HMM) -> "Slots":
        n = model.n_states
        n_logits = (n + (model.initial_rule == "estimated")) * (n - 1)
        columns = tuple(map(table_columns, model.families))
        sizes = tuple((regression.target, regression.size) for regression in model.regressions)
        constraints = model.constraints.canonical()
        return _interned(Slots(n, n_logits, model.responses, columns, sizes, constraints))

    @cached_property
    def _shapes(self) -> list[tuple[int, ...]]:
        tables = [(self.n_states, len(own)) for own in self.columns]
        effects = [(self.n_states, size.n_predictors, size.n_columns) for _, size in self.sizes]
        return [(self.n_logits,), *tables, *effects]

    @cached_property
    def size(self) -> int:
        return sum(map(math.prod, self._shapes))

    def split(self, vector: Any) -> Parts:
        parts, stop = [], 0
        for shape in self._shapes:
            start, stop = stop, stop + math.prod(shape)
            parts.append(vector[..., start:stop].reshape(*vector.shape[:-1], *shape))
        return Parts(parts[0], parts[1 : 1 + len(self.columns)], parts[1 + len(self.columns) :])

    @cached_property
    def indices(self) -> Parts:
        return self.split(np.arange(self.size))

    @property
    def moves(self) -> Indices:
        """The slots of the logits of the moves out of each state."""
        n = self.n_states
        return np.arange(n * (n - 1)).reshape(n, n - 1)

    @cached_property
    def spans(self) -> list[list[Span]]:
        """For each response, its parameters in their order."""
        found: list[list[Span]] = []
        for columns, table in zip(self.columns, self.indices.tables, strict=True):
            found.append([])
            for parameter in dict.fromkeys([Family.phi, *columns]):
                start = columns.index(parameter) if parameter in columns else 0
                own = slice(start, start + columns.count(parameter)) if parameter.is_row else start
                held = self.held[table[:, own]]
                found[-1].append(Span(parameter, own, held if held.any() else None))
        return found

    def slot(self, cell: Cell) -> int | None:
        """None for a lag beyond the orders, and for the first category, which takes the rest."""
        if cell.part == CHAIN:
            return int(self.moves[cell.state, cell.predictor])
        response = self.responses.index(cell.part)
        own = [i for i, p in enumerate(self.columns[response]) if p.name == cell.parameter]
        column = cell.position - (self.columns[response][own[0]].n_implied if own else 0)
        if not 0 <= column < len(own):
            return None
        return int(self.indices.tables[response][cell.state, own[column]])

    def cells(self, chosen: Mask) -> list[Cell]:
        """The responses' numbers that these slots belong to."""
        return [
            Cell(response, p.name, state, column - columns.index(p) + p.n_implied)
            for response, columns, table in zip(
                self.responses, self.columns, self.split(chosen).tables, strict=True
            )
            for state, column in np.argwhere(table).tolist()
            for p in [columns[column]]
        ]

    @cached_property
    def held(self) -> Mask:
        """The slots that hold a value. A shared transition's holds the logit that it copies."""
        held, constraints = np.zeros(self.size, bool), self.constraints
        cells = [*dict(constraints.fixed), *(cell for cell in constraints.followers if cell.part)]
        held[[slot for slot in map(self.slot, cells) if slot is not None]] = True
        return held

    @cached_property
    def ties(self) -> tuple[Indices, Indices]:
        """The slots that copy another, and those others. Coefficients follow their parameter."""
        pairs, effects = {}, dict(zip(dict(self.sizes), self.indices.effects, strict=True))
        for cells in self.constraints.followers.items():
            follower, leader = map(self.slot, cells)
            if follower is not None and leader is not None:
                pairs[follower] = leader
            if cells[0].target in effects:
                rows = (
                    effects[c.target][c.state, c.predictor if c.part == CHAIN else ...]
                    for c in cells
                )
                pairs.update(zip(*(row.ravel().tolist() for row in rows), strict=True))
        return np.array(list(pairs), int), np.array(list(pairs.values()), int)

    @cached_property
    def levels(self) -> tuple[Indices, Indices]:
        """For a random effect of the grouping, its level and the slot of that effect in the first
        level. Other slots have -1 and themselves."""
        levels = np.full(self.size, -1)
        for own, (_, size) in zip(self.split(levels).effects, self.sizes, strict=True):
            own[..., size.n_dense :] = np.tile(np.arange(size.n_levels), size.n_grouped)
        return levels, np.arange(self.size) - np.maximum(levels, 0)

    def bounds(self, model: HMM) -> Float[np.ndarray, "2 coordinates"]:
        """The lower and the upper bounds that give `model` its orders, formulas and constraints."""
        pairs = [(-FAR, FAR)] * self.n_logits
        for columns, own in zip(self.columns, model.orders, strict=True):
            for order in own:
                pairs += [
                    (0.0, 0.0) if p is Family.phi and i >= order else p.bounds
                    for i, p in enumerate(columns)
                ]
        effects = [np.reshape(regression.bounds, (2, -1)) for regression in model.regressions]
        bounds = np.concatenate([np.array(pairs).T, *effects], axis=1)
        bounds[:, self.ties[0]] = 0
        for cell, value in model.constraints.fixed:
            if (slot := self.slot(cell)) is not None:
                bounds[:, slot] = value
        return bounds

    def from_effects(self, effects: list[np.ndarray]) -> Float[np.ndarray, " coordinates"]:
        """A vector with these entries for the regressions' coefficients, and 0 elsewhere."""
        flat = [own.ravel() for own in effects]
        return np.concatenate([np.zeros(self.size - sum(map(len, flat))), *flat])

    def of_kind(self, kind: type[Parameter]) -> Mask:
        """Which slots are the coordinates of this kind of parameter."""
        if kind not in self._kinds:
            mask = np.zeros(self.size, bool)
            for table, columns in zip(self.split(mask).tables, self.columns, strict=True):
                table[:] = [isinstance(parameter, kind) for parameter in columns]
            self._kinds[kind] = mask & ~self.held
        return self._kinds[kind]

    @cached_property
    def _kinds(self) -> dict[type, Mask]:
        return {}

    def from_cells(self, cells: Shaped[np.ndarray, "*responses_and_states"] | bool) -> np.ndarray:
        """For each slot of a table the value of its response and state, and 0 for the others."""
        chosen = np.broadcast_to(cells, (len(self.columns), self.n_states))
        vector = np.zeros(self.size, chosen.dtype)
        for table, own in zip(self.split(vector).tables, chosen, strict=True):
            table[:] = own[:, None]
        return vector


@cache
def _interned(slots: Slots) -> Slots:
    """Equal ones are one object, so that they work out their masks once."""
    return slots


def table_columns(family: Family) -> tuple[Parameter, ...]:
    """The parameter that each column of a response's table belongs to."""
    return tuple(p for p in family.parameters().values() for _ in range(p.n_columns(family)))
