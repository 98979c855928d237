"""Whole passes through the data: the log-likelihood, smoothing, and paths of states.

A step of a loop costs a CPU some 15 nanoseconds and a GPU microseconds, however little it does. So
the rows are cut into strands of equal length that lie side by side, and block k holds the k-th row
of each. A first loop over the blocks finds each strand's map, from the state that it is entered
from to its last forward variable. Joining the maps tells what enters each strand and what follows
it, and the ordinary recursions then run in all strands at once.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from arhmm_jax.recursions import steps, strands
from arhmm_jax.recursions.arithmetic import MAX, Arithmetic
from arhmm_jax.recursions.blocks import scan_blocks
from arhmm_jax.recursions.steps import Filter, Maps, PerRow, Restart, Smoothed, Smoother, Tpm

T = TypeVar("T")
PerState = Float[Array, "blocks states strands"]
Path = Int[Array, "blocks strands"]
Tpms = Float[Array, "states states"] | Float[Array, "blocks states states strands"]
"""The transition probabilities: one matrix for all rows, or the matrix that leads into each."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Timeline:
    """Where segments start, how many blocks are in use, and whether strands are joined in a tree
    rather than one by one."""

    restart: Bool[Array, "blocks strands"]
    n_used: Int[Array, ""] | None
    in_tree: bool = field(metadata={"static": True})


class Forward(NamedTuple):
    """The strands, mapped and joined. All other passes start from this."""

    arithmetic: Arithmetic
    tpms: Tpms
    timeline: Timeline
    weights: PerState
    maps: Maps
    entering: PerRow
    leaving: PerRow
    log_likelihood: Float[Array, ""]


def forward(
    arithmetic: Arithmetic,
    tpms: Tpms,
    timeline: Timeline,
    blocks: PyTree[Array],
    log_weights: Callable[[Any], PerRow] = lambda block: block,
) -> Forward:
    """Each block is its log-weights, or gives them through `log_weights`."""

    def step(carry: Filter, tpm: Tpm, restart: Restart, block: Any) -> tuple[Filter, PerRow]:
        return steps.extend(arithmetic, carry, tpm, restart, log_weights(block))

    start = Filter.start(arithmetic, tpms.shape[1], timeline.restart.shape[1], tpms.dtype)
    (maps, log_scale), weights = _scan(step, start, arithmetic, tpms, timeline, blocks)
    entering = strands.entering(arithmetic, maps, in_tree=timeline.in_tree)
    leaving = strands.applied(arithmetic, maps, entering)
    value = jnp.sum(log_scale + arithmetic.to_log(arithmetic.total(leaving)))
    return Forward(arithmetic, tpms, timeline, weights, maps, entering, leaving, value)


def backward(
    past: Forward,
    visit: Callable[[T, Any, Smoothed], tuple[T, Any]],
    totals: T,
    blocks: PyTree[Array],
) -> tuple[Smoother, T, Any]:
    """Smooth all blocks, scanning `visit(totals, block, smoothed)` over them on the way."""
    arithmetic, in_tree = past.arithmetic, past.timeline.in_tree

    def step(carry: tuple[Smoother, T], tpm: Tpm, restart: Restart, block: Any) -> tuple[Any, Any]:
        smoother, smoothed = steps.smooth(arithmetic, carry[0], tpm, restart, block[0])
        totals, output = visit(carry[1], block[1], smoothed)
        return (smoother, totals), output

    future = strands.entering(arithmetic, past.maps.swapaxes(0, 1), in_tree=in_tree, reverse=True)
    start = Smoother.start(arithmetic.normalised(arithmetic.times(past.leaving, future))), totals
    inputs = _befores(past), blocks
    (smoother, totals), outputs = _scan(step, start, *past[:3], inputs, reverse=True)
    return smoother, totals, outputs


def smooth(past: Forward) -> tuple[PerState, Tpms]:
    """Each row's state probabilities given all the data, and how often each entry of the
    transition matrices is expected to have been used."""
    smoother, _, smoothed = backward(past, lambda _, __, block: (None, block), None, None)
    return smoothed.states, smoother.transitions if smoothed.pairs is None else smoothed.pairs


def priors(past: Forward) -> PerState:
    """Each row's state probabilities given the rows before it, except in a segment's first."""
    arithmetic = past.arithmetic

    def step(_: None, tpm: Tpm, restart: Restart, before: PerRow) -> tuple[None, PerRow]:
        prior = steps.propagate(arithmetic, before, tpm, restart)
        return None, arithmetic.to_probability(arithmetic.normalised(prior))

    return _scan(step, None, *past[:3], _befores(past))[1]


def viterbi(tpms: Tpms, timeline: Timeline, log_weights: PerState) -> Path:
    """The most probable sequence of states."""
    past = forward(MAX, tpms, timeline, log_weights)
    # These differ by a scale alone, and spare memory.
    return _path(past._replace(weights=log_weights), lambda scores, _: scores)


def sample_path(past: Forward, key: PRNGKeyArray) -> Path:
    """A path from the posterior. Under Gumbel noise, the best predecessor is a draw."""

    def noisy(forward: Array, draw: Array | int) -> Array:
        noise = jax.random.gumbel(jax.random.fold_in(key, draw), forward.shape, forward.dtype)
        return past.arithmetic.to_log(forward) + noise

    return _path(past, noisy)


def _path(past: Forward, scores: Callable[[Array, Array | int], Array]) -> Path:
    """Follow the best predecessors, by the `scores` of forward variables.

    The states between the strands come first. Each strand's path must then lead from one to the
    next, or two that tie could be joined into one that is worse than either.
    """
    arithmetic, n_states = past.arithmetic, len(past.maps)

    def step(before: PerRow, tpm: Tpm, restart: Restart, block: Any) -> tuple[PerRow, Array]:
        log_tpm = jnp.where(restart, 0.0, arithmetic.to_log(tpm.reshape(n_states, n_states, -1)))
        predecessors = steps.best(scores(before, block[1])[:, None] + log_tpm)
        after = steps.advance(arithmetic, arithmetic.normalised(before), tpm, restart, block[0])
        return after, predecessors

    def back(state: Array, predecessors: Array) -> tuple[Array, Array]:
        return steps.picked(predecessors, state), state

    ways = scores(past.entering, 0)[:, None] + arithmetic.to_log(past.maps.swapaxes(0, 1))
    last = steps.best(scores(past.leaving[:, -1], 1))
    ends = strands.last_states(last, steps.best(ways), in_tree=past.timeline.in_tree)
    entering = arithmetic.certain(jnp.roll(ends, 1), n_states).astype(past.maps.dtype)
    blocks = past.weights, 2 + jnp.arange(len(past.weights))
    predecessors = _scan(step, entering, *past[:3], blocks)[1]
    return scan_blocks(back, ends, predecessors, past.timeline.n_used, reverse=True)[1]


def _befores(past: Forward) -> PerState:
    """For each row, the forward variable of the row before it."""

    def step(before: PerRow, *row: Any) -> tuple[PerRow, PerRow]:
        return steps.advance(past.arithmetic, before, *row), before

    return _scan(step, past.entering, *past[:3], past.weights)[1]


def _scan(
    step: Callable[[T, Tpm, Restart, Any], tuple[T, Any]],
    carry: T,
    arithmetic: Arithmetic,
    tpms: Tpms,
    timeline: Timeline,
    blocks: PyTree[Array],
    *,
    reverse: bool = False,
) -> tuple[T, Any]:
    """Scan `step(carry, tpm, restart, block)` over the blocks in use."""
    shared = arithmetic.from_probability(tpms) if tpms.ndim == 2 else None

    def advance(carry: T, block: tuple[Tpm, Restart, Any]) -> tuple[T, Any]:
        tpm = arithmetic.from_probability(block[0]) if shared is None else shared
        return step(carry, tpm, *block[1:])

    inputs = tpms if shared is None else None, timeline.restart, blocks
    return scan_blocks(advance, carry, inputs, timeline.n_used, reverse=reverse)
