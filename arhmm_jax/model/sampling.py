"""Draws from a model."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from arhmm_jax.errors import InputError
from arhmm_jax.model.encoded import Design
from arhmm_jax.model.family import Family, Features
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.names import CHAIN, TPM, target
from arhmm_jax.model.terms import Eta, log_chain, predictors

States = Int[Array, " rows"]
Restart = Bool[Any, " rows"] | None


class Newcomers(NamedTuple):
    """A random effect of animals that were not fitted: its sd, what it multiplies in each row, and
    whose row that is."""

    sd: Float[Any, "states predictors"]
    values: Float[Any, " rows"]
    animal: Int[Any, " rows"]


class Setting(NamedTuple):
    """Where segments start, each regression's design and new random effects, and for each response
    the values before each segment, the most recent first. NaN stands for the steady mean."""

    restart: Restart = None
    designs: Mapping[str, Design] = {}
    newcomers: Mapping[str, list[Newcomers]] = {}
    lags: Mapping[str, Float[Any, "segments lags"]] = {}

    def etas(self, model: HMM, part: str, key: PRNGKeyArray) -> dict[str, Eta]:
        etas = predictors(model, self.designs, part)
        for number, name in enumerate(etas):
            for count, (sd, values, animal) in enumerate(self.newcomers[target(part, name)]):
                own = jax.random.fold_in(jax.random.fold_in(key, 2**31 + number), count)
                etas[name] += (
                    sd[..., None]
                    * values
                    * jax.random.normal(own, (*sd.shape, len(values)))[..., animal]
                )
        return etas


def sample(
    model: HMM, key: PRNGKeyArray, n_steps: int
) -> tuple[States, dict[str, Float[Array, " rows"]]]:
    """Draw one sequence: its states, and each response by name.

    A pure function, which can be jitted, and vmapped over keys or models. The lags before the first
    row are the steady-state mean of its state. `initial="per_track"` starts from a uniform draw.
    Like `jax.random`, it draws in JAX's current precision.
    """
    if model.regressions:
        raise InputError("The model has formulas. Use simulate(model, covariates=...).")
    model.require_values()
    return draw(model, key, n_steps, Setting())


@partial(jax.jit, static_argnames="n_steps")
def draw(
    model: HMM, key: PRNGKeyArray, n_steps: int, setting: Setting
) -> tuple[States, dict[str, Array]]:
    chain_key, *keys = jax.random.split(key, 1 + len(model.families))
    uniforms, restart = jax.random.uniform(chain_key, (n_steps,)), setting.restart
    states = _states(model, uniforms, restart, setting.etas(model, CHAIN, chain_key).get(TPM))
    return states, {
        response: _response(
            family,
            key,
            states,
            restart,
            setting.etas(model, response, key),
            setting.lags.get(response),
        )
        for (response, family), key in zip(model.emissions.items(), keys, strict=True)
    }


def _states(
    model: HMM, uniforms: Float[Array, " rows"], restart: Restart, eta: Eta | None
) -> States:
    # The initial distribution is the row of an extra state, which each segment starts in.
    log_tpm, log_initial = log_chain(model, eta)
    logs = jnp.concatenate([log_tpm, jnp.broadcast_to(log_initial, log_tpm[:1].shape)])
    thresholds = jnp.exp(logs).cumsum(axis=1)
    thresholds = (thresholds / thresholds[:, -1:])[:, :-1]

    def step(state: Array, row: tuple[Array, Array | None, Array | None]) -> tuple[Array, Array]:
        uniform, is_first, own = row
        state = state if is_first is None else jnp.where(is_first, model.n_states, state)
        state = jnp.sum((thresholds if own is None else own)[state] <= uniform)
        return state, state

    by_row = None if eta is None else jnp.moveaxis(thresholds, -1, 0)
    return jax.lax.scan(step, jnp.array(model.n_states), (uniforms, restart, by_row))[1]


def _response(
    family: Family,
    key: PRNGKeyArray,
    states: States,
    restart: Restart,
    etas: Mapping[str, Eta],
    before: Array | None,
) -> Float[Array, " rows"]:
    numbers = jnp.arange(len(states))
    rows = jax.tree.map(lambda x: x[states, numbers if x.shape[1] > 1 else 0], family.by_row(etas))
    noise = rows.noise(key)
    if family.reach == 0:
        return jax.vmap(lambda own, noise: own.respond(own.centre([]), noise))(rows, noise)

    def embedded(x: Array) -> Features:
        return tuple(own.astype(float) for own in family.embed(x))

    def step(lags: list[Features], row: tuple[Family, Array, Any]) -> tuple[list[Features], Array]:
        own, noise, start = row
        if start is not None:
            lags = jax.tree.map(partial(jnp.where, start[0]), start[1], lags)
        value = own.respond(own.centre(lags), noise)
        return [embedded(value), *lags][: family.reach], value

    firsts = [rows.steady()] * family.reach
    if before is not None and restart is not None:
        given = jnp.unstack(before[restart.cumsum() - 1], axis=1)
        firsts = [
            jax.tree.map(partial(jnp.where, jnp.isnan(x)), firsts[0], embedded(x)) for x in given
        ]
    inputs = rows, noise, None if restart is None else (restart, firsts)
    return jax.lax.scan(step, jax.tree.map(lambda x: x[0], firsts), inputs)[1]
