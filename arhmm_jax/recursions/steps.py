"""One step of each recursion, which takes every strand one row further.

`log_weights[j, s]` is the log-density in state j of strand s's row, plus the log of the initial
probability of j where `restart[s]` marks the first row of a segment. No transition leads into such
a row. `tpm` is one matrix, or has a last axis with the matrix that leads into each row, and is held
as the arithmetic holds probabilities.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from arhmm_jax.recursions.arithmetic import SCALED, Arithmetic

PerRow = Float[Array, "states strands"]
PerState = Float[Array, "blocks states strands"]
Restart = Bool[Array, " strands"]
Matrix = Float[Array, "states states"]
Tpm = Float[Array, "states states *strands"]
Maps = Float[Array, "states states strands"]
"""`maps[j, i]` is the forward variable of state j, had the strand been entered from state i."""

MOST_FUSED = 12
"""With more states, a product of matrices is quicker than a sum of terms."""


class Filter(NamedTuple):
    """Each strand's map so far, and the log of the scale that was taken out of it."""

    maps: Maps
    log_scale: Float[Array, " strands"]

    @staticmethod
    def of(maps: Maps) -> "Filter":
        return Filter(maps, jnp.zeros_like(maps[0, 0]))


class Smoother(NamedTuple):
    """What the backward steps carry.

    `smoothed` belongs to the rows that they come to next. `transitions` sums, over the rows done,
    the smoothed probability of each pair of consecutive states, and `squares` sums its square. Both
    stay 0 where each row has its own matrix.
    """

    smoothed: PerRow
    transitions: Matrix
    squares: Matrix

    @staticmethod
    def start(smoothed: PerRow) -> "Smoother":
        zeros = jnp.zeros((len(smoothed), len(smoothed)), smoothed.dtype)
        return Smoother(smoothed, zeros, zeros)


class Smoothed(NamedTuple):
    """A block's probabilities given all the data: of each state, and, where each row has its own
    matrix, of each pair of the state before and the state now."""

    states: PerRow
    pairs: Float[Array, "states states strands"] | None


def propagate(
    arithmetic: Arithmetic, x: Float[Array, "states ... strands"], tpm: Tpm, restart: Restart
) -> Float[Array, "states ... strands"]:
    """Multiply by the transition matrix, which at a restart is all ones."""
    if arithmetic is SCALED and tpm.ndim == 2 and len(x) > MOST_FUSED:
        moved = jnp.tensordot(tpm, x, (0, 0), precision="highest")
    else:
        tpm = tpm.reshape(len(x), len(x), *[1] * (x.ndim - 2), -1)
        moved = arithmetic.total(arithmetic.times(x[:, None], tpm))
    return jnp.where(restart, arithmetic.total(x), moved)


def advance(
    arithmetic: Arithmetic, before: Array, tpm: Tpm, restart: Restart, weights: Array
) -> Float[Array, "states ... strands"]:
    """The forward variable of the next row."""
    return arithmetic.times(propagate(arithmetic, before, tpm, restart), weights)


def extend(
    arithmetic: Arithmetic, carry: Filter, tpm: Tpm, restart: Restart, log_weights: PerRow
) -> tuple[Filter, PerRow]:
    """Take the maps one row further. Also returns the weights, scaled so that the maps, and with
    them any forward variable, stay near 1."""
    largest = jax.lax.stop_gradient(log_weights).max(axis=0)
    factor, log_factor = arithmetic.rescaling(jax.lax.stop_gradient(carry.maps))
    # In another shape, because XLA does not vectorise an exp that overwrites its argument.
    logs = jax.lax.optimization_barrier(log_weights[:, None])
    # A row that no state can explain adds minus infinity to the scale, and is otherwise skipped.
    weights = arithmetic.from_log(jnp.where(largest == -jnp.inf, 0.0, logs - largest))
    weights = jax.lax.optimization_barrier(arithmetic.times(weights, factor))
    maps = advance(arithmetic, carry.maps, tpm, restart, weights)
    return Filter(maps, carry.log_scale + (largest - log_factor)), weights[:, 0]


def smooth(
    arithmetic: Arithmetic, carry: Smoother, tpm: Tpm, restart: Restart, before: PerRow
) -> tuple[Smoother, Smoothed]:
    """Go one row back, given the forward variable `before` the row.

    It needs no densities: the probability of i before and j now is the forward variable of i, times
    the transition, times the ratio of j's smoothed probability to its prior.
    """
    times, states = arithmetic.times, arithmetic.to_probability(carry.smoothed)
    ratios = arithmetic.divide(carry.smoothed, propagate(arithmetic, before, tpm, restart))
    smoothed = times(before, propagate(arithmetic, ratios, tpm.swapaxes(0, 1), restart))
    before = jnp.where(restart, arithmetic.zero, before)
    if tpm.ndim == 3:
        pairs = arithmetic.to_probability(times(times(before[:, None], tpm), ratios))
        return carry._replace(smoothed=smoothed), Smoothed(states, pairs)
    factors = before, tpm, ratios
    transitions = carry.transitions + arithmetic.pair_sums(*factors)
    squares = carry.squares + arithmetic.pair_sums(*(times(x, x) for x in factors))
    return Smoother(smoothed, transitions, squares), Smoothed(states, None)


def best(scores: Float[Array, "states ..."]) -> Int[Array, "..."]:
    """`argmax` along the first axis, in a form that XLA vectorises."""
    (highest, *others), found = jnp.unstack(scores), jnp.zeros(scores.shape[1:], jnp.int8)
    for number, own in enumerate(others, 1):
        higher = own > highest
        found, highest = jnp.where(higher, number, found), jnp.where(higher, own, highest)
    return found


def picked(choices: Array, index: Array) -> Array:
    """`choices[index]` along the first axis, with the other axes broadcast. Unlike a gather, XLA
    vectorises this."""
    first, *others = jnp.unstack(choices)
    found = jnp.broadcast_to(first, jnp.broadcast_shapes(first.shape, index.shape))
    for number, own in enumerate(others, 1):
        found = jnp.where(index == number, own, found)
    return found
