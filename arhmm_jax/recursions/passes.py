"""Whole passes through the data: the log-likelihood, smoothing and Viterbi's path."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PyTree

from arhmm_jax.recursions.arithmetic import MAX, Arithmetic, in_fastest_exact_arithmetic
from arhmm_jax.recursions.blocks import scan_blocks
from arhmm_jax.recursions.sweeps import (
    Filter,
    Matrix,
    Smoother,
    sweep_backward,
    sweep_forward,
    trace_back,
)

T = TypeVar("T")
PerState = Float[Array, "blocks states rows"]
Restart = Bool[Array, "blocks rows"]


class Forward(NamedTuple):
    """A finished forward pass, from which the backward passes start."""

    arithmetic: Arithmetic
    log_tpm: Matrix
    restart: Restart
    n_used: Int[Array, ""] | None
    end: Filter
    befores: PerState

    @property
    def log_likelihood(self) -> Float[Array, ""]:
        return self.end.log_likelihood(self.arithmetic)


def forward(
    arithmetic: Arithmetic,
    log_tpm: Matrix,
    restart: Restart,
    blocks: PyTree[Array],
    n_used: Int[Array, ""] | None = None,
    log_weights: Callable[[Any], Float[Array, "states rows"]] = lambda block: block,
) -> Forward:
    """Filter all blocks, each of which is its log-weights or gives them through `log_weights`."""

    def step(carry: Filter, block: tuple[Any, Array]) -> tuple[Filter, Array]:
        return sweep_forward(arithmetic, log_tpm, carry, log_weights(block[0]), block[1])

    end, befores = scan_blocks(step, Filter.start(arithmetic, log_tpm), (blocks, restart), n_used)
    return Forward(arithmetic, log_tpm, restart, n_used, end, befores)


def backward(
    past: Forward,
    visit: Callable[[T, Any, Float[Array, "states rows"]], tuple[T, Any]],
    totals: T,
    blocks: PyTree[Array],
) -> tuple[Smoother, T, Any]:
    """Smooth all blocks, scanning `visit(totals, block, probabilities)` over them on the way."""

    def step(carry: tuple[Smoother, T], block: tuple[Array, Array, Any]) -> tuple[Any, Any]:
        befores, restart, own = block
        smoother, probabilities = sweep_backward(
            past.arithmetic, past.log_tpm, carry[0], befores, restart
        )
        totals, output = visit(carry[1], own, probabilities)
        return (smoother, totals), output

    start = Smoother.start(past.arithmetic, past.end), totals
    inputs = past.befores, past.restart, blocks
    (smoother, totals), outputs = scan_blocks(step, start, inputs, past.n_used, reverse=True)
    return smoother, totals, outputs


def smooth(past: Forward) -> tuple[PerState, Matrix]:
    """Each row's state probabilities given all the data, and the expected transition counts."""
    smoother, _, probabilities = backward(past, lambda _, __, block: (None, block), None, None)
    return probabilities, smoother.transitions


def viterbi(
    log_tpm: Matrix, restart: Restart, log_weights: PerState, n_used: Int[Array, ""] | None = None
) -> Int[Array, "blocks rows"]:
    """The most probable sequence of states."""
    past = forward(MAX, log_tpm, restart, log_weights, n_used)

    def step(state: Array, block: tuple[Array, Array]) -> tuple[Array, Array]:
        return trace_back(log_tpm, state, *block)

    last = jnp.argmax(past.end.forward)
    return scan_blocks(step, last, (past.befores, restart), n_used, reverse=True)[1]


@jax.custom_jvp
def log_marginal(log_tpm: Matrix, restart: Restart, log_weights: PerState) -> Float[Array, ""]:
    """The log of the sum, over all sequences of states, of the product of their weights."""

    def run(arithmetic: Arithmetic) -> Float[Array, ""]:
        return forward(arithmetic, log_tpm, restart, log_weights).log_likelihood

    return in_fastest_exact_arithmetic(run, log_tpm)


@log_marginal.defjvp
def _(primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Array, Array]:
    """Fisher's identity. The smoother is plain JAX, so higher derivatives pass through it."""
    log_tpm, restart, log_weights = primals

    def run(arithmetic: Arithmetic) -> tuple[Array, Array, Array]:
        past = forward(arithmetic, log_tpm, restart, log_weights)
        return past.log_likelihood, *smooth(past)

    value, probabilities, transitions = in_fastest_exact_arithmetic(run, log_tpm)
    return value, jnp.sum(transitions * tangents[0]) + jnp.sum(probabilities * tangents[2])
