"""The likelihood of a model, and the states that it decodes."""

from typing import cast

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from arhmm_jax.errors import InputError
from arhmm_jax.model.encoded import Encoded
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.modules import is_traced, replaced
from arhmm_jax.model.terms import Starts, transitions, weigher
from arhmm_jax.recursions import filtering, paths, smoothing
from arhmm_jax.recursions.arithmetic import Arithmetic, in_fastest_exact_arithmetic
from arhmm_jax.recursions.blocks import scan_blocks
from arhmm_jax.recursions.chain import Chain, Tpms
from arhmm_jax.recursions.steps import PerRow, PerState


def log_likelihood(model: HMM, data: Encoded) -> Float[Array, ""]:
    """The log-likelihood of `model` on data from `encode`.

    A pure function: `jit`, `vmap`, `grad` and `hessian` all apply. Derivatives are with respect to
    the natural parameters. The rows of `tpm` are normalised first, so moving along a row changes
    nothing, and a probability of exactly 0 has the derivative 0.

    It computes in the precision given to `encode`, float64 by default. JAX's transformations round
    their arguments to float32 unless 64 bits are enabled, and are refused where they would.
    """
    check_match(model, data)
    model = replaced(model, regressions=tuple(own.canonical() for own in model.regressions))
    data = replaced(data, columns=())
    if data.precision != "float64" or jnp.result_type(float) == np.float64:
        return _log_likelihood(model, data)
    if data.dtype != data.precision or is_traced((model, data)):
        raise InputError(
            "JAX would round the model to float32 here. Work inside `with jax.enable_x64():`, or "
            'start with jax.config.update("jax_enable_x64", True). To ask for float32, pass '
            "dtype=numpy.float32 to encode."
        )
    with jax.enable_x64(True):
        # As a NumPy number, which the caller's arithmetic will not round.
        return cast(Array, np.asarray(_log_likelihood(model, data))[()])


@jax.jit
def _log_likelihood(model: HMM, data: Encoded) -> Float[Array, ""]:
    return _marginal(jax.tree.map(lambda x: x.astype(data.dtype), model), data)


@eqx.filter_custom_jvp
def _marginal(model: HMM, data: Encoded) -> Float[Array, ""]:
    tpms = transitions(model, data)
    blocks = data.numbers, best_starts(model, data, tpms)

    def run(arithmetic: Arithmetic) -> Float[Array, ""]:
        chain = Chain(arithmetic, tpms, data.timeline)
        return filtering.by_maps(chain, blocks, weigher(model, data)).log_likelihood

    return in_fastest_exact_arithmetic(run, tpms)


@_marginal.def_jvp
def _(primals: tuple[HMM, Encoded], tangents: tuple[HMM, Encoded]) -> tuple[Array, Array]:
    """Fisher's identity. The smoother is plain JAX, so higher derivatives pass through it."""
    (tpms, weights), slopes = eqx.filter_jvp(_terms, primals, tangents)

    def run(arithmetic: Arithmetic) -> tuple[Array, Array, Array]:
        chain = Chain(arithmetic, tpms, primals[1].timeline)
        past = filtering.by_maps(chain, weights, _stored, differentiable=True)
        return past.log_likelihood, *smoothing.smooth(past)

    value, probabilities, moves = in_fastest_exact_arithmetic(run, tpms)
    pairs = zip((moves / jnp.where(tpms > 0, tpms, 1), probabilities), slopes, strict=True)
    return value, sum((jnp.sum(a * b) for a, b in pairs if b is not None), jnp.zeros_like(value))


def _terms(
    model: HMM, data: Encoded, arithmetic: Arithmetic | None = None
) -> tuple[Tpms, PerState]:
    # Computing a block's densities again for the gradient is faster than storing their parts.
    weigh = jax.checkpoint(weigher(model, data))
    tpms = transitions(model, data)
    blocks = data.numbers, best_starts(model, data, tpms, arithmetic)
    weights = scan_blocks(lambda _, block: (None, weigh(block)), None, blocks, data.n_used)[1]
    return tpms, weights


def _stored(log_weights: PerRow) -> PerRow:
    return log_weights


def forward(model: HMM, data: Encoded, arithmetic: Arithmetic) -> tuple[filtering.Forward, Starts]:
    """Also returns the `best_starts`."""
    tpms = transitions(model, data)
    starts = best_starts(model, data, tpms, arithmetic)
    return _forward(model, data, arithmetic, tpms, starts), starts


def _forward(
    model: HMM, data: Encoded, arithmetic: Arithmetic, tpms: Tpms, starts: Starts
) -> filtering.Forward:
    chain = Chain(arithmetic, tpms, data.timeline)
    return filtering.forward(chain, (data.numbers, starts), weigher(model, data))


def decode(
    model: HMM, data: Encoded, arithmetic: Arithmetic
) -> tuple[Float[Array, ""], paths.Path, PerState]:
    """The log-likelihood, Viterbi's path, and each row's state probabilities given all the data."""
    tpms, weights = _terms(model, data, arithmetic)
    past = filtering.forward(Chain(arithmetic, tpms, data.timeline), weights, _stored)
    path = paths.viterbi(tpms, data.timeline, weights)
    return past.log_likelihood, path, smoothing.smooth(past)[0]


def check_match(model: HMM, data: Encoded) -> None:
    """Refuse a model that has no values, or that needs more than the data were encoded with."""
    if not isinstance(data, Encoded):
        raise InputError(f"data is a {type(data).__name__}. Pass encode(model, tracks).")
    model.require_values()
    if not {*model.design_columns} <= {*data.columns} or (
        (model.constraints.known_states is None) and data.blocks.known is not None
    ):
        raise InputError(
            "data were encoded for other formulas or known states. Pass encode(model, tracks)."
        )
    for response, family in model.emissions.items():
        series = data.blocks.series.get(response)
        if (
            series is None
            or series.n_lags < family.reach
            or len(data.lags_needed[response]) != model.n_states
        ):
            raise InputError(
                f"data were not encoded for {response!r} with {model.n_states} states and order "
                f"{family.n_lags}. Pass encode(model, tracks)."
            )


def best_starts(
    model: HMM, data: Encoded, tpms: Tpms, arithmetic: Arithmetic | None = None
) -> Starts:
    """For `initial="per_track"`, the state in which each segment starts; else None.

    A segment's likelihood is linear in its initial distribution, so the estimate puts all its mass
    on one state: the most probable one under a uniform start. Solving for it here spares the
    optimiser a parameter per track.
    """
    if model.initial_rule != "per_track":
        return None
    model, tpms = jax.lax.stop_gradient((model, tpms))

    def run(arithmetic: Arithmetic) -> Array:
        return smoothing.smooth(_forward(model, data, arithmetic, tpms, None))[0].argmax(axis=1)

    return run(arithmetic) if arithmetic else in_fastest_exact_arithmetic(run, tpms)
