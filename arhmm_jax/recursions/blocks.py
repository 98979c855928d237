"""Loops over blocks of rows, each small enough for the work on it to stay in the cache."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int, PyTree

Carry = TypeVar("Carry")
Step = Callable[[Carry, Any], tuple[Carry, Any]]

ASKED_EVERY = 4
"""A loop that may stop early asks after so many blocks, as asking costs about as much as one."""


class Scanned(NamedTuple):
    """A loop after `n_done` blocks. The outputs of the others are zero."""

    n_done: Int[Array, ""] | int
    carry: Any
    outputs: Any = None


def take(blocks: PyTree[Array], index: Int[Array, ""] | int) -> PyTree[Array]:
    def one(x: Array) -> Array:
        return jax.lax.dynamic_index_in_dim(x, index, 0, False, allow_negative_indices=False)

    return jax.tree.map(one, blocks)


def scan_blocks(
    step: Step[Carry],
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
    return scan_on(step, Scanned(0, carry), blocks, n_used, reverse=reverse)[1:]


def scan_on(
    step: Step[Carry],
    done: Scanned,
    blocks: PyTree[Array],
    n_used: Int[Array, ""] | int,
    *,
    reverse: bool = False,
    until: Callable[[Carry], Bool[Array, ""]] | None = None,
) -> Scanned:
    """Take a loop further, to the last block in use or `until` its carry says so."""

    @jax.jit  # So that finding the shapes of the outputs and running the loop share one trace.
    def advance(carry: Carry, index: Int[Array, ""]) -> tuple[Carry, Any]:
        return step(carry, take(blocks, index))

    def body(now: Scanned) -> Scanned:
        def put(whole: Array, part: Array) -> Array:
            return jax.lax.dynamic_update_index_in_dim(
                whole, part, index, 0, allow_negative_indices=False
            )

        index = n_used - 1 - now.n_done if reverse else now.n_done
        carry, outputs = advance(now.carry, index)
        return Scanned(now.n_done + 1, carry, jax.tree.map(put, now.outputs, outputs))

    def goes_on(now: Scanned) -> Bool[Array, ""]:
        if until is None:
            return jnp.less(now.n_done, n_used)
        asks = now.n_done % ASKED_EVERY == 0
        ends = jax.lax.cond(asks, until, lambda _: False, now.carry)
        return (now.n_done < n_used) & ~in_whole_batch(ends)

    done = done._replace(n_done=jnp.zeros_like(n_used) + done.n_done)
    if done.outputs is None:
        capacity = len(jax.tree.leaves(blocks)[0])
        _, shapes = advance.eval_shape(done.carry, done.n_done)
        outputs = jax.tree.map(lambda s: jnp.zeros((capacity, *s.shape), s.dtype), shapes)
        done = done._replace(outputs=outputs)
    return jax.lax.while_loop(goes_on, body, done)


@jax.custom_batching.custom_vmap
def in_whole_batch(flag: Bool[Array, ""]) -> Bool[Array, ""]:
    """Keep a condition scalar under `vmap`, which would otherwise run both of its branches."""
    return flag


@in_whole_batch.def_vmap
def _(size: int, batched: list[bool], flags: Bool[Array, " batch"]) -> tuple[Array, bool]:
    return in_whole_batch(flags.all()), False
