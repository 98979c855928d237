"""Sums of per-row scores and of their outer products, and their places in the information matrix.

The scores of a response, or of the moves out of a state, come as `terms` for each state, direction
and row. The last direction is 1 in every row, so the outer products also sum the scores.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from arhmm_jax.linalg import outer_sums
from arhmm_jax.model.encoded import Design
from arhmm_jax.model.regression import Size

Terms = Float[Array, "states directions rows"]
Vector = Float[Array, " coordinates"]
Matrix = Float[Array, "coordinates coordinates"]


class Places(NamedTuple):
    """The slot of each direction, and for the grouping's random effects that in each level."""

    dense: Int[np.ndarray, "states dense"]
    grouped: Int[np.ndarray, "levels states grouped"]

    @staticmethod
    def of(table: np.ndarray, effects: Sequence[tuple[np.ndarray, Size]]) -> "Places":
        """From the slots of a table, and of the coefficients of its regressions."""
        n, n_levels = len(table), max((size.n_levels for _, size in effects), default=0)
        dense = [slots[..., : size.n_dense].reshape(n, -1) for slots, size in effects]
        grouped = [
            s[..., size.n_dense :].reshape(n, -1, n_levels) for s, size in effects if size.n_grouped
        ]
        by_level = np.concatenate([np.zeros((n, 0, n_levels), int), *grouped], axis=1)
        return Places(np.concatenate([*dense, table], axis=1), np.moveaxis(by_level, -1, 0))


class Moments(NamedTuple):
    """`grouped` pairs each level's directions with its own, and then with the dense ones."""

    dense: Float[Array, "states dense+1 dense+1"]
    grouped: Float[Array, "levels states grouped grouped+dense+1"] | None

    @staticmethod
    def empty(places: Places) -> "Moments":
        (n, width), n_grouped = places.dense.shape, places.grouped.shape[-1]
        grouped = jnp.zeros((*places.grouped.shape, n_grouped + width + 1)) if n_grouped else None
        return Moments(jnp.zeros((n, width + 1, width + 1)), grouped)

    def plus(self, terms: Terms, effects: Sequence[tuple[Terms, Design]]) -> "Moments":
        """Add a block. `effects` holds each regression's scores by predictor, and its design."""

        def times(scores: Terms, columns: Float[Array, "columns rows"]) -> Terms:
            return (scores[:, :, None] * columns).reshape(len(scores), -1, scores.shape[-1])

        terms = jnp.concatenate([*(times(s, design.dense) for s, design in effects), terms], 1)
        grouped = self.grouped
        if grouped is not None:
            own = jnp.concatenate([times(s, design.grouped) for s, design in effects], axis=1)
            products = own[:, :, None] * jnp.concatenate([own, terms], axis=1)[:, None]
            level = next(design.level for _, design in effects if len(design.grouped))
            grouped = grouped.at[level].add(jnp.moveaxis(products, -1, 0), mode="promise_in_bounds")
        return Moments(self.dense + outer_sums(terms, terms), grouped)

    @property
    def sums(self) -> Float[Array, "states dense"]:
        return self.dense[:, -1, :-1]

    @property
    def squares(self) -> Float[Array, "states dense dense"]:
        return self.dense[:, :-1, :-1]

    def added_to(
        self, gradient: Vector, information: Matrix, places: Places
    ) -> tuple[Vector, Matrix]:
        def add(matrix: Matrix, rows: Any, columns: Any, values: Array) -> Matrix:
            return matrix.at[rows[..., :, None], columns[..., None, :]].add(values)

        gradient = gradient.at[places.dense].add(self.sums)
        information = add(information, places.dense, places.dense, self.squares)
        if self.grouped is not None:
            slots, n_grouped = places.grouped, places.grouped.shape[-1]
            own, cross = self.grouped[..., :n_grouped], self.grouped[..., n_grouped:-1]
            gradient = gradient.at[slots].add(self.grouped[..., -1])
            information = add(information, slots, slots, own)
            information = add(information, slots, places.dense, cross)
            information = add(information, places.dense, slots, cross.mT)
        return gradient, information


def block_diagonal(stacks: list[Float[Array, "_ size size"]]) -> Matrix:
    """Set stacks of square blocks along a diagonal, with a single gather."""
    size = sum(stack.shape[0] * stack.shape[1] for stack in stacks)
    source = np.zeros((size, size), np.int32)
    position, start = 1, 0
    for stack in stacks:
        count, width, _ = stack.shape
        for _ in range(count):
            block = np.s_[start : start + width]
            source[block, block] = position + np.arange(width**2).reshape(width, width)
            position, start = position + width**2, start + width
    entries = jnp.concatenate([jnp.zeros(1), *(stack.ravel() for stack in stacks)])
    return entries.at[source].get(mode="promise_in_bounds")
