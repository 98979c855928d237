"""Loops over blocks of rows, each small enough for the work on it to stay in the cache."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PyTree

Carry = TypeVar("Carry")


def take(blocks: PyTree[Array], index: Int[Array, ""] | int) -> PyTree[Array]:
    def one(x: Array) -> Array:
        return jax.lax.dynamic_index_in_dim(x, index, 0, False, allow_negative_indices=False)

    return jax.tree.map(one, blocks)


def scan_blocks(
    step: Callable[[Carry, Any], tuple[Carry, Any]],
    carry: Carry,
    blocks: PyTree[Array],
    n_used: Int[Array, ""] | None = None,
    *,
    reverse: bool = False,
) -> tuple[Carry, Any]:
    """`lax.scan` over the first axis, or over its first `n_used` entries.

    A traced `n_used` lets data of many lengths share a compiled program at no cost for the unused
    blocks, whose outputs are zero. It rules out reverse-mode differentiation.
    """
    if n_used is None:
        return jax.lax.scan(step, carry, blocks, reverse=reverse)

    def advance(carry: Carry, index: Int[Array, ""] | int) -> tuple[Carry, Any]:
        return step(carry, take(blocks, index))

    # Jitted, so that finding the shapes of the outputs and running the loop share one trace.
    traced = jax.jit(advance)

    def body(count: Int[Array, ""], state: tuple[Carry, Any]) -> tuple[Carry, Any]:
        def put(whole: Array, part: Array) -> Array:
            return jax.lax.dynamic_update_index_in_dim(
                whole, part, index, 0, allow_negative_indices=False
            )

        index = n_used - 1 - count if reverse else count
        carry, outputs = traced(state[0], index)
        return carry, jax.tree.map(put, state[1], outputs)

    capacity = len(jax.tree.leaves(blocks)[0])
    _, shapes = traced.eval_shape(carry, n_used)
    outputs = jax.tree.map(lambda s: jnp.zeros((capacity, *s.shape), s.dtype), shapes)
    return jax.lax.fori_loop(jnp.zeros_like(n_used), n_used, body, (carry, outputs))
