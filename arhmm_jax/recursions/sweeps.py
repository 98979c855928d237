"""The forward and the backward sweep through one block of rows.

`log_weights[j, t]` is the log-density of row t in state j, plus the log of the initial probability
of j where `restart[t]` marks the first row of a segment. No transition leads into such a row.
`log_tpm` is one matrix, or has a last axis with the matrix that leads into each row.

XLA's CPU back end compiles a loop to native code only while its body is small, so each loop here
holds one product of a vector and a matrix. All else is done for the whole block at once.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from arhmm_jax.recursions.arithmetic import CHUNK_ROWS, MAX, Arithmetic
from arhmm_jax.recursions.rows import Depth, Maps, picked, scan_rows

Vector = Float[Array, " states"]
Matrix = Float[Array, "states states"]
Tpm = Float[Array, "states states *rows"]


class Filter(NamedTuple):
    """What the forward sweep carries: the last row's forward variable, and the scale taken out."""

    forward: Vector
    log_scale: Float[Array, ""]

    @staticmethod
    def start(arithmetic: Arithmetic, n_states: int, dtype: jnp.dtype) -> "Filter":
        zeros = jnp.zeros(n_states, dtype)
        ones = arithmetic.from_log(zeros)
        return Filter(arithmetic.divide(ones, arithmetic.total(ones)), zeros[0])

    def log_likelihood(self, arithmetic: Arithmetic) -> Float[Array, ""]:
        return self.log_scale + arithmetic.to_log(arithmetic.total(self.forward))


class Smoother(NamedTuple):
    """What the backward sweep carries.

    `smoothed` belongs to the row that it comes to next. `transitions` sums, over the rows done, the
    smoothed probability of each pair of consecutive states, and `squares` sums its square. Both
    stay 0 where each row has its own matrix.
    """

    smoothed: Vector
    transitions: Matrix
    squares: Matrix

    @staticmethod
    def start(arithmetic: Arithmetic, end: Filter) -> "Smoother":
        last = arithmetic.divide(end.forward, arithmetic.total(end.forward))
        zeros = jnp.zeros((len(last), len(last)), last.dtype)
        return Smoother(last, zeros, zeros)


class Smoothed(NamedTuple):
    """A block's probabilities given all the data: of each state, and, where each row has its own
    matrix, of each pair of the state before and the state now."""

    states: Float[Array, "states rows"]
    pairs: Float[Array, "states states rows"] | None


def _propagate(
    arithmetic: Arithmetic, x: Float[Array, "states ..."], tpm: Tpm, restart: Array
) -> Float[Array, "states ..."]:
    """Multiply by the transition matrix, which at a restart is all ones."""
    tpm = tpm.reshape(tpm.shape + (1,) * (x.ndim + 1 - tpm.ndim))
    return jnp.where(
        restart, arithmetic.total(x), arithmetic.total(arithmetic.times(x[:, None], tpm))
    )


def _by_row(tpm: Tpm) -> tuple[Tpm | None, Callable[[Tpm | None], Tpm]]:
    """What a loop is to scan of `tpm`, and how it gets a row's matrix from its part of that."""
    return tpm if tpm.ndim == 3 else None, lambda own: tpm if own is None else own


def sweep_forward(
    arithmetic: Arithmetic,
    log_tpm: Tpm,
    carry: Filter,
    log_weights: Float[Array, "states rows"],
    restart: Bool[Array, " rows"],
    depth: Depth,
) -> tuple[Filter, Float[Array, "states rows"]]:
    """Filter a block. Also returns, for each row, the forward variable of the row before it."""
    tpms, matrix = _by_row(arithmetic.from_log(log_tpm))
    shift = jax.lax.stop_gradient(MAX.total(log_weights))
    # A row that no state can explain adds minus infinity to the scale, and is otherwise skipped.
    weights = arithmetic.from_log(jnp.where(shift == -jnp.inf, 0.0, log_weights - shift))

    def move(before: Vector, row: tuple[Vector, Array, Any]) -> Vector:
        return arithmetic.times(_propagate(arithmetic, before, matrix(row[2]), row[1]), row[0])

    def step(before: Vector, row: tuple[Vector, Array, Any]) -> Vector:
        return move(before, (arithmetic.divide(row[0], arithmetic.total(before)), *row[1:]))

    maps, total = Maps.projective(arithmetic, move, carry.forward), arithmetic.total
    last, befores, chunks = scan_rows(step, carry.forward, (weights, restart, tpms), maps, depth)
    if chunks is None:
        growth = reduce(arithmetic.times, jnp.split(total(befores), CHUNK_ROWS))
    else:
        growth = arithmetic.divide(total(chunks[1]), total(chunks[0]))
        last = arithmetic.divide(last, total(last))
    log_scale = jnp.sum(arithmetic.to_log(growth)) + jnp.sum(shift)
    return Filter(last, carry.log_scale + log_scale), befores


def priors_of(
    arithmetic: Arithmetic, log_tpm: Tpm, befores: Float[Array, "states rows"]
) -> Float[Array, "states rows"]:
    """Each row's state probabilities given the rows before it, were there no restarts."""
    priors = _propagate(arithmetic, befores, arithmetic.from_log(log_tpm), jnp.array(False))
    return arithmetic.to_probability(arithmetic.divide(priors, arithmetic.total(priors)))


def sweep_backward(
    arithmetic: Arithmetic,
    log_tpm: Tpm,
    carry: Smoother,
    befores: Float[Array, "states rows"],
    restart: Bool[Array, " rows"],
    depth: Depth,
) -> tuple[Smoother, Smoothed]:
    """Smooth a block.

    It needs no densities: the probability of i before and j now is the forward variable of i, times
    the transition, times the ratio of j's smoothed probability to its prior.
    """
    times, tpm = arithmetic.times, arithmetic.from_log(log_tpm)
    priors = _propagate(arithmetic, befores, tpm, restart)
    inverse_priors = arithmetic.divide(jnp.full_like(priors, arithmetic.one), priors)
    tpms, matrix = _by_row(tpm.swapaxes(0, 1))

    def step(now: Vector, row: tuple[Vector, Vector, Array, Any]) -> Vector:
        return times(row[0], _propagate(arithmetic, times(now, row[1]), matrix(row[3]), row[2]))

    maps = Maps.linear(arithmetic, step, carry.smoothed)
    rows = befores, inverse_priors, restart, tpms
    smoothed, nows, _ = scan_rows(step, carry.smoothed, rows, maps, depth, reverse=True)
    ratios = jnp.where(restart, arithmetic.zero, times(nows, inverse_priors))
    states = arithmetic.to_probability(nows)
    if tpms is not None:
        pairs = arithmetic.to_probability(times(times(befores[:, None], tpm), ratios))
        return carry._replace(smoothed=smoothed), Smoothed(states, pairs)
    factors = befores, tpm, ratios
    transitions = carry.transitions + arithmetic.pair_sums(*factors)
    squares = carry.squares + arithmetic.pair_sums(*(times(x, x) for x in factors))
    return Smoother(smoothed, transitions, squares), Smoothed(states, None)


def trace_back(
    log_tpm: Tpm,
    state: Int[Array, ""],
    befores: Float[Array, "states rows"],
    restart: Bool[Array, " rows"],
    depth: Depth,
) -> tuple[Int[Array, ""], Int[Array, " rows"]]:
    """Follow the best predecessors through a block of log-weights, from its last `state`."""
    n_states = len(log_tpm)
    ways = befores[:, None] + jnp.where(restart, 0.0, log_tpm.reshape(n_states, n_states, -1))
    (best, *others), predecessors = jnp.unstack(ways), jnp.zeros(befores.shape, jnp.int32)
    for number, way in enumerate(others, 1):
        predecessors, best = jnp.where(way > best, number, predecessors), jnp.maximum(way, best)

    def step(now: Array, predecessors: Array) -> Array:
        return picked(predecessors, now)

    maps = Maps.between_states(step, n_states)
    return scan_rows(step, state, predecessors, maps, depth, reverse=True)[:2]
