"""The probabilities of the states in each row, from the forward pass."""

from collections.abc import Callable
from typing import Any, TypeVar

from jaxtyping import Array, PyTree

from arhmm_jax.recursions import steps
from arhmm_jax.recursions.chain import Tpms
from arhmm_jax.recursions.filtering import Forward
from arhmm_jax.recursions.steps import PerRow, PerState, Restart, Smoothed, Smoother, Tpm

T = TypeVar("T")


def backward(
    past: Forward,
    visit: Callable[[T, Any, Smoothed], tuple[T, Any]],
    totals: T,
    blocks: PyTree[Array],
) -> tuple[Smoother, T, Any]:
    """Smooth all blocks, scanning `visit(totals, block, smoothed)` over them on the way."""
    arithmetic = past.chain.arithmetic

    def step(carry: tuple[Smoother, T], tpm: Tpm, restart: Restart, block: Any) -> tuple[Any, Any]:
        smoother, smoothed = steps.smooth(arithmetic, carry[0], tpm, restart, block[0])
        totals, output = visit(carry[1], block[1], smoothed)
        return (smoother, totals), output

    start, inputs = (Smoother.start(past.last), totals), (past.befores, blocks)
    (smoother, totals), outputs = past.chain.scan(step, start, inputs, reverse=True)
    return smoother, totals, outputs


def smooth(past: Forward) -> tuple[PerState, Tpms]:
    """Each row's state probabilities given all the data, and how often each entry of the
    transition matrices is expected to have been used."""
    smoother, _, smoothed = backward(past, lambda _, __, block: (None, block), None, None)
    return smoothed.states, smoother.transitions if smoothed.pairs is None else smoothed.pairs


def priors(past: Forward) -> PerState:
    """Each row's state probabilities given the rows before it, except in a segment's first."""
    arithmetic = past.chain.arithmetic

    def step(_: None, tpm: Tpm, restart: Restart, before: PerRow) -> tuple[None, PerRow]:
        prior = steps.propagate(arithmetic, before, tpm, restart)
        return None, arithmetic.to_probability(arithmetic.normalised(prior))

    return past.chain.scan(step, None, past.befores)[1]
