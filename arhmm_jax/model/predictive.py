"""What a model expects of each row, given the rows before it."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from arhmm_jax.model.encoded import Encoded
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.likelihood import forward
from arhmm_jax.model.terms import log_chain, log_first, predictors
from arhmm_jax.recursions import smoothing
from arhmm_jax.recursions.arithmetic import Arithmetic
from arhmm_jax.recursions.blocks import scan_blocks
from arhmm_jax.recursions.steps import PerState


class Expected(NamedTuple):
    """Every leaf is by block, state and row.

    Attributes:
        states: The states' probabilities.
        centres: For each response, its centre.
        varying: For each response, the parameters that have formulas.
    """

    states: PerState
    centres: dict[str, tuple[PerState, ...]]
    varying: dict[str, dict[str, Float[Array, "blocks states rows *values"]]]


def one_step_ahead(model: HMM, data: Encoded, arithmetic: Arithmetic) -> tuple[Array, Expected]:
    """Also returns the log-likelihood."""
    past, best_starts = forward(model, data, arithmetic)
    log_initial = log_chain(model)[1]

    def step(_: None, inputs: tuple[Array, Any, Array]) -> tuple[None, Expected]:
        number, starts, moved = inputs
        block = data.blocks.at(number)
        first = jnp.exp(log_first(model, log_initial, block, starts))
        found = Expected(jnp.where(block.restart, first, moved), {}, {})
        for response, family in model.emissions.items():
            etas = predictors(model, block.designs, response)
            own = family.by_row(etas)
            centre = own.centre(block.series[response].lags[: family.reach])
            found.centres[response] = tuple(jnp.broadcast_to(x, moved.shape) for x in centre)
            found.varying[response] = {name: own.values[name] for name in etas}
        return None, found

    inputs = data.numbers, best_starts, smoothing.priors(past)
    return past.log_likelihood, scan_blocks(step, None, inputs, data.n_used)[1]
