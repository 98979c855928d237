"""Whole passes through the data: the log-likelihood, and the probabilities of the states.

A step of a loop costs a CPU some 15 nanoseconds and a GPU microseconds, however little it does. So
the rows are cut into strands of equal length that lie side by side, and block k holds the k-th row
of each. A first loop over the blocks finds each strand's map, from the state that it is entered
from to its last forward variable. Joining the maps tells what enters each strand and what follows
it, and the ordinary recursions then run in all strands at once.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax.numpy as jnp
from jaxtyping import Array, Float, PyTree

from arhmm_jax.recursions import steps, strands
from arhmm_jax.recursions.blocks import Scanned
from arhmm_jax.recursions.chain import Chain, RowStep, Tpms
from arhmm_jax.recursions.steps import Filter, Maps, PerRow, Restart, Smoothed, Smoother, Tpm

T = TypeVar("T")
PerState = Float[Array, "blocks states strands"]

CHEAP_MAPS = 3
"""With up to so many states, a second loop would save less time than it takes to compile."""


class Forward(NamedTuple):
    """The strands, mapped and joined. All other passes start from this."""

    chain: Chain
    weights: PerState
    maps: Maps
    entering: PerRow
    leaving: PerRow
    log_likelihood: Float[Array, ""]


def forward(
    chain: Chain,
    blocks: PyTree[Array],
    log_weights: Callable[[Any], PerRow] = lambda block: block,
    *,
    differentiable: bool = False,
) -> Forward:
    """Each block is its log-weights, or gives them through `log_weights`.

    Reverse mode needs loops whose length does not depend on the numbers: ask for `differentiable`.
    """
    arithmetic = chain.arithmetic

    def step(carry: Filter, tpm: Tpm, restart: Restart, block: Any) -> tuple[Filter, PerRow]:
        return steps.extend(arithmetic, carry, tpm, restart, log_weights(block))

    start = Filter(maps := chain.identity(), jnp.zeros_like(maps[0, 0]))
    if chain.timeline.is_long and chain.n_states > CHEAP_MAPS and not differentiable:
        (maps, log_scale), weights = _scan_forgetting(chain, step, start, blocks)
    else:
        (maps, log_scale), weights = chain.scan(step, start, blocks)
    entering = strands.entering(arithmetic, maps, in_tree=chain.timeline.in_tree)
    leaving = strands.applied(arithmetic, maps, entering)
    value = jnp.sum(log_scale + arithmetic.to_log(arithmetic.total(leaving)))
    return Forward(chain, weights, maps, entering, leaving, value)


def _scan_forgetting(
    chain: Chain, step: RowStep[Filter], start: Filter, blocks: PyTree[Array]
) -> tuple[Filter, PerState]:
    """Once the columns of every map differ by a scale alone, take only their sum further."""
    arithmetic = chain.arithmetic
    head = chain.scan_on(
        step, Scanned(0, start), blocks, until=lambda f: strands.have_forgotten(arithmetic, f.maps)
    )
    column, shares = strands.factors(arithmetic, head.carry.maps)
    rest = head._replace(carry=head.carry._replace(maps=column))
    n_done, (column, log_scale), weights = chain.scan_on(step, rest, blocks)
    maps = jnp.where(head.n_done < n_done, arithmetic.times(column, shares), head.carry.maps)
    return Filter(maps, log_scale), weights


def backward(
    past: Forward,
    visit: Callable[[T, Any, Smoothed], tuple[T, Any]],
    totals: T,
    blocks: PyTree[Array],
) -> tuple[Smoother, T, Any]:
    """Smooth all blocks, scanning `visit(totals, block, smoothed)` over them on the way."""
    arithmetic, in_tree = past.chain.arithmetic, past.chain.timeline.in_tree

    def step(carry: tuple[Smoother, T], tpm: Tpm, restart: Restart, block: Any) -> tuple[Any, Any]:
        smoother, smoothed = steps.smooth(arithmetic, carry[0], tpm, restart, block[0])
        totals, output = visit(carry[1], block[1], smoothed)
        return (smoother, totals), output

    future = strands.entering(arithmetic, past.maps.swapaxes(0, 1), in_tree=in_tree, reverse=True)
    start = Smoother.start(arithmetic.normalised(arithmetic.times(past.leaving, future))), totals
    inputs = _befores(past), blocks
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

    return past.chain.scan(step, None, _befores(past))[1]


def _befores(past: Forward) -> PerState:
    """For each row, the forward variable of the row before it."""

    def step(before: PerRow, *row: Any) -> tuple[PerRow, PerRow]:
        return steps.advance(past.chain.arithmetic, before, *row), before

    return past.chain.scan(step, past.entering, past.weights)[1]
