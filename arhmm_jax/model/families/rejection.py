"""Rejection sampling for many rows at once."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

LANES = 4096

Rows = Float[Array, " rows"]


def first_accepted(
    propose: Callable[[Rows, Rows, Rows, Rows], tuple[Rows, Bool[Array, " rows"]]],
    key: PRNGKeyArray,
    parameter: Rows,
) -> Rows:
    """Call `propose` with each row's parameter and three fresh uniforms, until it is not rejected.

    A lane whose draw is accepted takes the next row that waits, so a few unlucky rows do not make
    all others draw again.
    """
    n_rows, n_lanes, dtype = len(parameter), min(len(parameter), LANES), parameter.dtype

    def attempt(state: tuple[Array, Array, Array, Rows]) -> tuple[Array, Array, Array, Rows]:
        count, rows, n_taken, draws = state
        own = jax.random.fold_in(key, count)
        uniforms = jax.random.uniform(own, (3, n_lanes), dtype, jnp.finfo(dtype).tiny)
        if n_rows == n_lanes:
            proposal, rejected = propose(parameter, *uniforms)
            draws, following = jnp.where(rows < n_rows, proposal, draws), n_taken
        else:
            proposal, rejected = propose(parameter.at[rows].get(mode="clip"), *uniforms)
            draws = draws.at[rows].set(proposal, mode="drop")
            following = n_taken + jnp.cumsum(~rejected) - 1
        return count + 1, jnp.where(rejected, rows, following), n_taken + (~rejected).sum(), draws

    start = jnp.array(0), jnp.arange(n_lanes), jnp.array(n_lanes), jnp.zeros_like(parameter)
    return jax.lax.while_loop(lambda state: state[1].min() < n_rows, attempt, start)[3]
