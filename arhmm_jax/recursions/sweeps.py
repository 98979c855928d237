"""The forward and the backward sweep through one block of rows.

`log_weights[j, t]` is the log-density of row t in state j, plus the log of the initial probability
of j where `restart[t]` marks the first row of a segment. No transition leads into such a row.

XLA's CPU back end compiles a loop to native code only while its body is small, so each loop here
holds one product of a vector and a matrix. All else is done for the whole block at once.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from arhmm_jax.recursions.arithmetic import MAX, Arithmetic

Vector = Float[Array, " states"]
Matrix = Float[Array, "states states"]


class Filter(NamedTuple):
    """What the forward sweep carries: the last row's forward variable, and the scale taken out."""

    forward: Vector
    log_scale: Float[Array, ""]

    @staticmethod
    def start(arithmetic: Arithmetic, log_tpm: Matrix) -> "Filter":
        zeros = jnp.zeros_like(log_tpm[0])
        ones = arithmetic.from_log(zeros)
        return Filter(arithmetic.divide(ones, arithmetic.total(ones)), zeros[0])

    def log_likelihood(self, arithmetic: Arithmetic) -> Float[Array, ""]:
        return self.log_scale + arithmetic.to_log(arithmetic.total(self.forward))


class Smoother(NamedTuple):
    """What the backward sweep carries.

    `smoothed` belongs to the row that it comes to next. `transitions` sums, over the rows done, the
    smoothed probability of each pair of consecutive states, and `squares` sums its square.
    """

    smoothed: Vector
    transitions: Matrix
    squares: Matrix

    @staticmethod
    def start(arithmetic: Arithmetic, end: Filter) -> "Smoother":
        last = arithmetic.divide(end.forward, arithmetic.total(end.forward))
        zeros = jnp.zeros((len(last), len(last)), last.dtype)
        return Smoother(last, zeros, zeros)


def _propagate(
    arithmetic: Arithmetic, x: Float[Array, "states ..."], tpm: Matrix, restart: Array
) -> Float[Array, "states ..."]:
    """Multiply by the transition matrix, which at a restart is all ones."""
    moved = arithmetic.total(
        arithmetic.times(x[:, None], tpm.reshape(tpm.shape + (1,) * (x.ndim - 1)))
    )
    return jnp.where(restart, arithmetic.total(x), moved)


def sweep_forward(
    arithmetic: Arithmetic,
    log_tpm: Matrix,
    carry: Filter,
    log_weights: Float[Array, "states rows"],
    restart: Bool[Array, " rows"],
) -> tuple[Filter, Float[Array, "states rows"]]:
    """Filter a block. Also returns, for each row, the forward variable of the row before it."""
    tpm = arithmetic.from_log(log_tpm)
    shift = jax.lax.stop_gradient(MAX.total(log_weights))
    # A row that no state can explain adds minus infinity to the scale, and is otherwise skipped.
    weights = arithmetic.from_log(jnp.where(shift == -jnp.inf, 0.0, log_weights - shift))

    def step(before: Vector, row: tuple[Vector, Array]) -> tuple[Vector, Vector]:
        prior = _propagate(arithmetic, before, tpm, row[1])
        return arithmetic.times(prior, arithmetic.divide(row[0], arithmetic.total(before))), before

    forward, befores = jax.lax.scan(step, carry.forward, (weights.T, restart))
    log_scale = jnp.sum(arithmetic.to_log(arithmetic.total(befores.T)) + shift)
    return Filter(forward, carry.log_scale + log_scale), befores.T


def sweep_backward(
    arithmetic: Arithmetic,
    log_tpm: Matrix,
    carry: Smoother,
    befores: Float[Array, "states rows"],
    restart: Bool[Array, " rows"],
) -> tuple[Smoother, Float[Array, "states rows"]]:
    """Smooth a block. Also returns each row's state probabilities given all the data.

    It needs no densities: the probability of i before and j now is the forward variable of i, times
    the transition, times the ratio of j's smoothed probability to its prior.
    """
    times, tpm = arithmetic.times, arithmetic.from_log(log_tpm)
    priors = _propagate(arithmetic, befores, tpm, restart)
    inverse_priors = arithmetic.divide(jnp.full_like(priors, arithmetic.one), priors)

    def step(now: Vector, row: tuple[Vector, Vector, Array]) -> tuple[Vector, Vector]:
        return times(row[0], _propagate(arithmetic, times(now, row[1]), tpm.T, row[2])), now

    rows = befores.T, inverse_priors.T, restart
    smoothed, nows = jax.lax.scan(step, carry.smoothed, rows, reverse=True)
    ratios = jnp.where(restart, arithmetic.zero, times(nows.T, inverse_priors))
    factors = befores, tpm, ratios
    transitions = carry.transitions + arithmetic.pair_sums(*factors)
    squares = carry.squares + arithmetic.pair_sums(*(times(x, x) for x in factors))
    return Smoother(smoothed, transitions, squares), arithmetic.to_probability(nows.T)


def trace_back(
    log_tpm: Matrix,
    state: Int[Array, ""],
    befores: Float[Array, "states rows"],
    restart: Bool[Array, " rows"],
) -> tuple[Int[Array, ""], Int[Array, " rows"]]:
    """Follow the best predecessors through a block filtered with `MAX`, from its last `state`."""

    def step(now: Array, row: tuple[Vector, Array]) -> tuple[Array, Array]:
        return jnp.argmax(row[0] + jnp.where(row[1], 0.0, log_tpm[:, now])), now

    return jax.lax.scan(step, state, (befores.T, restart), reverse=True)
