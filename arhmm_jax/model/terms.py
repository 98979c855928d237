"""What the recursions take of a model: its transitions, and the log-weights of each row."""

from collections.abc import Callable, Mapping

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from arhmm_jax.model import chain
from arhmm_jax.model.encoded import Block, Design, Encoded, Recent
from arhmm_jax.model.family import Family
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.names import CHAIN, TPM
from arhmm_jax.recursions.arithmetic import safe_log
from arhmm_jax.recursions.blocks import scan_blocks
from arhmm_jax.recursions.chain import Tpms

PerRow = Float[Array, "states rows"]
Eta = Float[Array, "states predictors rows"]
Starts = Int[Array, "*blocks rows"] | None


def predictors(model: HMM, designs: Mapping[str, Design], part: str) -> dict[str, Eta]:
    """What covariates add to the parameters of a response, or of the chain."""
    own = (regression for regression in model.regressions if regression.part == part)
    return {r.parameter: r.predictors(designs[r.target]) for r in own}


def chain_varies(model: HMM) -> bool:
    return any(regression.part == CHAIN for regression in model.regressions)


def transition_matrix(model: HMM, eta: Eta | None = None) -> chain.Tpm:
    """Γ, or with `eta` the Γ that leads into each row."""
    tpm = model.tpm / model.tpm.sum(axis=1, keepdims=True)
    if eta is None:
        return tpm
    return chain.shifted(tpm, eta, model.constraints.fixed_moves(model.n_states))


def log_chain(
    model: HMM, eta: Eta | None = None
) -> tuple[chain.Tpm, Float[Array, " states *rows"]]:
    """The logs of the transition and of the initial probabilities, with `eta` for each row."""
    tpm = transition_matrix(model, eta)
    if model.initial_rule == "stationary":
        return safe_log(tpm), safe_log(chain.stationary(tpm))
    initial = model.values.get("initial", jnp.ones(model.n_states, tpm.dtype))
    log_initial = safe_log(initial / initial.sum())
    return safe_log(tpm), log_initial if eta is None else log_initial[:, None]


def transitions(model: HMM, data: Encoded) -> Tpms:
    if not chain_varies(model):
        return transition_matrix(model)

    def step(_: None, designs: Mapping[str, Design]) -> tuple[None, chain.Tpm]:
        return None, transition_matrix(model, predictors(model, designs, CHAIN)[TPM])

    return scan_blocks(step, None, data.blocks.designs, data.n_used)[1]


def scored(
    run: Int[Array, " rows"], lags_needed: Int[Array, " states"]
) -> Bool[Array, "states rows"]:
    """Where a response counts. Elsewhere its density is 1."""
    return run > lags_needed[:, None]


def log_densities(family: Family, series: Recent, etas: Mapping[str, Eta]) -> PerRow:
    """One response's log-densities in a block, scored or not."""
    columns = family.by_row(etas)
    return columns.log_density(series.now, columns.centre(series.lags[: family.reach]))


def log_first(
    model: HMM, log_initial: Float[Array, " states"], block: Block, starts: Starts
) -> Float[Array, " states #rows"]:
    """The initial distribution that each row would have, were it a segment's first."""
    if starts is not None:
        return jnp.where(starts == np.arange(model.n_states)[:, None], 0.0, -jnp.inf)
    if chain_varies(model):
        return log_chain(model, predictors(model, block.designs, CHAIN)[TPM])[1]
    return log_initial[:, None]


def weigher(model: HMM, data: Encoded) -> Callable[[tuple[Array, Starts]], PerRow]:
    """From a block's number and starts to its log-densities, with the initial distribution in each
    segment's first row."""
    log_initial, states = log_chain(model)[1], np.arange(model.n_states)[:, None]

    def weigh(inputs: tuple[Array, Starts]) -> PerRow:
        block = data.blocks.at(inputs[0])
        first = log_first(model, log_initial, block, inputs[1])
        first = jnp.where(block.padded, -float(np.log(model.n_states)), first)
        total = jnp.where(block.restart, first, 0.0).astype(data.dtype)
        for response, family in model.emissions.items():
            series, etas = block.series[response], predictors(model, block.designs, response)
            counts = scored(series.run, data.lags_needed[response])
            total += jnp.where(counts, log_densities(family, series, etas), 0.0)
        if block.known is not None:
            total = jnp.where((block.known < 0) | (block.known == states), total, -jnp.inf)
        return total

    return weigh
