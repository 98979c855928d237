"""Rejection sampling for many rows at once."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

Rows = Float[Array, " rows"]


def first_accepted(
    propose: Callable[[Rows, Rows, Rows], tuple[Rows, Bool[Array, " rows"]]],
    key: PRNGKeyArray,
    like: Rows,
) -> Rows:
    """Call `propose` with three fresh uniforms per row, until no row's draw is rejected."""

    def attempt(state: tuple[Array, Rows, Array]) -> tuple[Array, Rows, Array]:
        count, draws, pending = state
        tiny = jnp.finfo(like.dtype).tiny
        uniforms = jax.random.uniform(
            jax.random.fold_in(key, count), (3, len(like)), like.dtype, tiny
        )
        proposal, rejected = propose(*uniforms)
        return count + 1, jnp.where(pending, proposal, draws), pending & rejected

    start = jnp.array(0), jnp.zeros_like(like), jnp.ones(len(like), bool)
    return jax.lax.while_loop(lambda state: state[2].any(), attempt, start)[1]
