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
from arhmm_jax.recursions.arithmetic import LOG, Arithmetic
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
    inputs = _befores(past, past.entering), blocks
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

    return _scan(step, None, *past[:3], _befores(past, past.entering))[1]


def best_path(past: Forward, key: PRNGKeyArray | None = None) -> Path:
    """After a pass in `MAX`, Viterbi's path. After another and with a `key`, a path from the
    posterior: under Gumbel noise, the best predecessor is a draw."""
    arithmetic, n_states = past.arithmetic, len(past.maps)

    def scores(forward: Array, draw: Array | int) -> Array:
        logs = arithmetic.to_log(forward)
        if key is None:
            return logs
        return logs + jax.random.gumbel(jax.random.fold_in(key, draw), logs.shape, logs.dtype)

    def step(state: Array, log_tpm: Tpm, restart: Restart, block: Any) -> tuple[Array, Array]:
        into = steps.picked(log_tpm.reshape(n_states, n_states, -1).swapaxes(0, 1), state)
        return steps.best(scores(*block) + jnp.where(restart, 0.0, into)), state

    # The states between the strands come first. Each strand's path must then lead from one to the
    # next, or two that tie could be joined into one that is worse than either.
    ways = scores(past.entering, 0)[:, None] + arithmetic.to_log(past.maps.swapaxes(0, 1))
    last = steps.best(scores(past.leaving[:, -1], 1))
    ends = strands.last_states(last, steps.best(ways), in_tree=past.timeline.in_tree)
    befores = _befores(past, arithmetic.certain(jnp.roll(ends, 1), n_states))
    blocks = befores, 2 + jnp.arange(len(befores))
    return _scan(step, ends, LOG, past.tpms, past.timeline, blocks, reverse=True)[1]


def _befores(past: Forward, entering: PerRow) -> PerState:
    """For each row, the forward variable of the row before it."""
    arithmetic = past.arithmetic

    def step(before: PerRow, tpm: Tpm, restart: Restart, weights: PerRow) -> tuple[PerRow, PerRow]:
        return arithmetic.times(steps.propagate(arithmetic, before, tpm, restart), weights), before

    return _scan(step, entering.astype(past.maps.dtype), *past[:3], past.weights)[1]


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
