"""Whole passes through the data: the log-likelihood, smoothing, and paths of states."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from arhmm_jax.recursions.arithmetic import MAX, SCALED, Arithmetic, in_fastest_exact_arithmetic
from arhmm_jax.recursions.blocks import scan_blocks
from arhmm_jax.recursions.rows import Depth
from arhmm_jax.recursions.sweeps import (
    Filter,
    Smoothed,
    Smoother,
    Tpm,
    priors_of,
    sweep_backward,
    sweep_forward,
    trace_back,
)

T = TypeVar("T")
PerState = Float[Array, "blocks states rows"]
Path = Int[Array, "blocks rows"]
Tpms = Float[Array, "states states"] | Float[Array, "blocks states states rows"]
"""One matrix for all rows, or the matrix that leads into each."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Timeline:
    """Where segments start, how many blocks are in use, and what is done in sequence."""

    restart: Bool[Array, "blocks rows"]
    n_used: Int[Array, ""] | None
    depth: Depth = field(metadata={"static": True})


class Forward(NamedTuple):
    """A finished forward pass, from which the backward passes start."""

    arithmetic: Arithmetic
    log_tpm: Tpms
    timeline: Timeline
    end: Filter
    befores: PerState

    @property
    def log_likelihood(self) -> Float[Array, ""]:
        return self.end.log_likelihood(self.arithmetic)


def forward(
    arithmetic: Arithmetic,
    log_tpm: Tpms,
    timeline: Timeline,
    blocks: PyTree[Array],
    log_weights: Callable[[Any], Float[Array, "states rows"]] = lambda block: block,
) -> Forward:
    """Filter all blocks, each of which is its log-weights or gives them through `log_weights`."""

    def step(carry: Filter, tpm: Tpm, restart: Array, block: Any) -> tuple[Filter, Array]:
        return sweep_forward(arithmetic, tpm, carry, log_weights(block), restart, timeline.depth)

    start = Filter.start(arithmetic, log_tpm.shape[1], log_tpm.dtype)
    end, befores = _scan(step, start, log_tpm, timeline, blocks)
    return Forward(arithmetic, log_tpm, timeline, end, befores)


def _scan(
    step: Callable[[T, Tpm, Array, Any], tuple[T, Any]],
    carry: T,
    log_tpm: Tpms,
    timeline: Timeline,
    blocks: PyTree[Array],
    *,
    reverse: bool = False,
) -> tuple[T, Any]:
    """Scan `step(carry, log_tpm, restart, block)` over the blocks in use."""

    def advance(carry: T, block: tuple[Tpm | None, Array, Any]) -> tuple[T, Any]:
        return step(carry, log_tpm if block[0] is None else block[0], *block[1:])

    inputs = None if log_tpm.ndim == 2 else log_tpm, timeline.restart, blocks
    return scan_blocks(advance, carry, inputs, timeline.n_used, reverse=reverse)


def backward(
    past: Forward,
    visit: Callable[[T, Any, Smoothed], tuple[T, Any]],
    totals: T,
    blocks: PyTree[Array],
) -> tuple[Smoother, T, Any]:
    """Smooth all blocks, scanning `visit(totals, block, smoothed)` over them on the way."""
    timeline = past.timeline

    def step(carry: tuple[Smoother, T], tpm: Tpm, restart: Array, block: Any) -> tuple[Any, Any]:
        befores, own = block
        smoother, smoothed = sweep_backward(
            past.arithmetic, tpm, carry[0], befores, restart, timeline.depth
        )
        totals, output = visit(carry[1], own, smoothed)
        return (smoother, totals), output

    start, inputs = (Smoother.start(past.arithmetic, past.end), totals), (past.befores, blocks)
    (smoother, totals), outputs = _scan(step, start, past.log_tpm, timeline, inputs, reverse=True)
    return smoother, totals, outputs


def smooth(past: Forward) -> tuple[PerState, Tpms]:
    """Each row's state probabilities given all the data, and how often each entry of the
    transition matrices is expected to have been used."""
    smoother, _, smoothed = backward(past, lambda _, __, block: (None, block), None, None)
    return smoothed.states, smoother.transitions if smoothed.pairs is None else smoothed.pairs


def priors(past: Forward) -> PerState:
    """Each row's state probabilities given the rows before it, except in a segment's first."""

    def step(_: None, tpm: Tpm, restart: Array, befores: Array) -> tuple[None, Array]:
        return None, priors_of(past.arithmetic, tpm, befores)

    return _scan(step, None, past.log_tpm, past.timeline, past.befores)[1]


def viterbi(log_tpm: Tpms, timeline: Timeline, log_weights: PerState) -> Path:
    """The most probable sequence of states."""
    past = forward(MAX, log_tpm, timeline, log_weights)
    return _traced_back(past, past.end.forward, lambda befores, _: befores)


def sample_path(past: Forward, key: PRNGKeyArray) -> Path:
    """A path from the posterior. Under Gumbel noise, the best predecessor is a draw."""

    def noisy(forward: Array, block: Array | int) -> Array:
        noise = jax.random.gumbel(jax.random.fold_in(key, block), forward.shape, forward.dtype)
        return past.arithmetic.to_log(forward) + noise

    return _traced_back(past, noisy(past.end.forward, len(past.befores)), noisy)


def _traced_back(past: Forward, last: Array, log_weights: Callable[[Array, Array], Array]) -> Path:
    def step(state: Array, tpm: Tpm, restart: Array, block: Any) -> tuple[Array, Array]:
        return trace_back(tpm, state, log_weights(*block), restart, past.timeline.depth)

    blocks = past.befores, jnp.arange(len(past.befores))
    state = jnp.argmax(last).astype(jnp.int32)
    return _scan(step, state, past.log_tpm, past.timeline, blocks, reverse=True)[1]


@jax.custom_jvp
def log_marginal(log_tpm: Tpms, timeline: Timeline, log_weights: PerState) -> Float[Array, ""]:
    """The log of the sum, over all sequences of states, of the product of their weights."""

    def run(arithmetic: Arithmetic) -> Float[Array, ""]:
        # Chunks alone give the value, at the cube of the states. A CPU smooths faster without them.
        pays = timeline.depth is Depth.ROWS and arithmetic is SCALED and log_tpm.shape[1] <= 4
        own = replace(timeline, depth=Depth.CHUNKS) if pays else timeline
        return forward(arithmetic, log_tpm, own, log_weights).log_likelihood

    return in_fastest_exact_arithmetic(run, log_tpm)


@log_marginal.defjvp
def _(primals: tuple[Tpms, Timeline, PerState], tangents: tuple[Array, ...]) -> tuple[Array, Array]:
    """Fisher's identity. The smoother is plain JAX, so higher derivatives pass through it."""
    log_tpm, timeline, log_weights = primals

    def run(arithmetic: Arithmetic) -> tuple[Array, Array, Array]:
        past = forward(arithmetic, log_tpm, timeline, log_weights)
        return past.log_likelihood, *smooth(past)

    value, probabilities, transitions = in_fastest_exact_arithmetic(run, log_tpm)
    return value, jnp.sum(transitions * tangents[0]) + jnp.sum(probabilities * tangents[2])
