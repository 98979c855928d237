"""Draws from a model."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from arhmm_jax.model.family import Family, Features
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.likelihood import log_chain

States = Int[Array, " rows"]


def sample(
    model: HMM, key: PRNGKeyArray, n_steps: int
) -> tuple[States, dict[str, Float[Array, " rows"]]]:
    """Draw one sequence: its states, and each response by name.

    A pure function, which can be jitted, and vmapped over keys or models. The lags before the first
    row are the steady-state mean of its state. `initial="per_track"` starts from a uniform draw.
    Like `jax.random`, it draws in JAX's current precision.
    """
    model.require_values()
    return _sample(model, key, n_steps)


@partial(jax.jit, static_argnames="n_steps")
def _sample(model: HMM, key: PRNGKeyArray, n_steps: int) -> tuple[States, dict[str, Array]]:
    chain_key, *keys = jax.random.split(key, 1 + len(model.families))
    states = _states(model, chain_key, n_steps)
    draws = [_response(f, key, states) for f, key in zip(model.families, keys, strict=True)]
    return states, dict(zip(model.responses, draws, strict=True))


def _states(model: HMM, key: PRNGKeyArray, n_steps: int) -> States:
    # The initial distribution is the row of an extra state, which the chain starts in and leaves.
    thresholds = jnp.exp(jnp.vstack(log_chain(model))).cumsum(axis=1)
    thresholds /= thresholds[:, -1:]

    def step(state: Array, uniform: Array) -> tuple[Array, Array]:
        state = jnp.sum(thresholds[state, :-1] <= uniform)
        return state, state

    return jax.lax.scan(step, jnp.array(model.n_states), jax.random.uniform(key, (n_steps,)))[1]


def _response(family: Family, key: PRNGKeyArray, states: States) -> Float[Array, " rows"]:
    rows = family.at(states)

    def step(lags: list[Features], row: tuple[Family, Array]) -> tuple[list[Features], Array]:
        own, noise = row
        value = own.respond(own.centre(lags), noise)
        return [own.embed(value), *lags][: family.n_lags], value

    lags = [family.embed(rows.mean[0])] * family.n_lags
    return jax.lax.scan(step, lags, (rows, rows.noise(key)))[1]
