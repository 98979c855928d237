"""The forward pass through the data.

A step of a loop costs a CPU some 15 nanoseconds and a GPU microseconds, however little it does. So
the rows are cut into strands of equal length that lie side by side, and block k holds the k-th row
of each. A first loop over the blocks finds each strand's map, from the state that it is entered
from to its last forward variable. Joining the maps tells what enters each strand and what follows
it, and the ordinary recursions then run in all strands at once.

A map costs the cube of the states in each row. But a chain forgets: after a few dozen rows, the
columns of a map commonly differ by a scale alone. So long strands are mapped only that far, their
heads. Whether they have forgotten is tested, to rounding, and never assumed.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PyTree

from arhmm_jax.recursions import steps, strands
from arhmm_jax.recursions.blocks import Scanned
from arhmm_jax.recursions.chain import Chain, RowStep
from arhmm_jax.recursions.steps import Filter, Maps, PerRow, PerState, Restart, Tpm

LogWeights = Callable[[Any], PerRow]
"""Takes a block."""

CHEAP_MAPS = 3
"""With up to so many states, a loop for the rest of the strands saves less than it costs."""

STORED_BLOCKS = 1024
"""With more blocks, weighing the heads twice is quicker than storing the weights of all rows."""


class Forward(NamedTuple):
    """What the other passes start from.

    Attributes:
        befores: For each row, the forward variable of the row before it, on any scale.
        last: The probabilities in each strand's last row, given all the data.
    """

    chain: Chain
    befores: PerState
    last: PerRow
    log_likelihood: Float[Array, ""]


def forward(chain: Chain, blocks: PyTree[Array], log_weights: LogWeights) -> Forward:
    is_large = len(chain.timeline.restart) > STORED_BLOCKS
    return (by_heads if is_large else by_maps)(chain, blocks, log_weights)


def by_maps(
    chain: Chain, blocks: PyTree[Array], log_weights: LogWeights, *, differentiable: bool = False
) -> Forward:
    """Weigh each row once, and run through the weights again when the maps are joined.

    Reverse mode needs loops whose length does not depend on the numbers: ask for `differentiable`.
    """
    arithmetic, extend = chain.arithmetic, _extender(chain, log_weights, lambda _, weights: weights)

    def step(before: PerRow, *row: Any) -> tuple[PerRow, PerRow]:
        return steps.advance(arithmetic, before, *row), before

    if chain.timeline.is_long and chain.n_states > CHEAP_MAPS and not differentiable:
        n_head, (maps, log_scale), weights = _heads(chain, extend, blocks)
        column, shares = strands.factors(arithmetic, maps)
        rest = Scanned(n_head, Filter(column, log_scale), weights)
        n_done, (column, log_scale), weights = chain.scan_on(extend, rest, blocks)
        maps = jnp.where(n_head < n_done, arithmetic.times(column, shares), maps)
    else:
        (maps, log_scale), weights = chain.scan(extend, Filter.of(chain.identity()), blocks)
    entering, leaving = _joined(chain, maps)
    befores, value = chain.scan(step, entering, weights)[1], _log_total(chain, leaving, log_scale)
    return Forward(chain, befores, _smoothed(chain, leaving, maps), value)


def by_heads(chain: Chain, blocks: PyTree[Array], log_weights: LogWeights) -> Forward:
    """Take what leaves each head to the end of its strand, and on through the next one's head."""
    arithmetic, length = chain.arithmetic, chain.timeline.length
    step = _extender(chain, log_weights, lambda before, _: before.maps[:, 0])

    def lap(number: Array, done: Scanned) -> Scanned:
        """Both laps share a loop, so that the densities are not compiled once more."""
        in_head, (column, log_scale) = number == 1, done.carry
        column = jnp.where(in_head, jnp.roll(column, 1, axis=-1), column)
        begun = Scanned(jnp.where(in_head, 0, n_head), Filter(column, log_scale), done.outputs)
        return chain.scan_on(step, begun, blocks, end=jnp.where(in_head, n_head, length))

    n_head, (maps, _), _ = _heads(chain, _extender(chain, log_weights, lambda *_: None), blocks)
    # A head is not entered as the join would have it, so it keeps only the factor that is needed.
    ahead, behind = (jnp.where(n_head < length, x, maps) for x in strands.factors(arithmetic, maps))
    start = arithmetic.normalised(_joined(chain, ahead)[1])
    befores = jnp.zeros((len(chain.timeline.restart), *start.shape), start.dtype)
    laps = Scanned(n_head, Filter.of(start[:, None]), befores)
    _, (column, log_scale), befores = jax.lax.fori_loop(0, 2, lap, laps)
    last = _smoothed(chain, jnp.roll(befores[0], -1, axis=-1), behind)
    return Forward(chain, befores, last, _log_total(chain, column[:, 0], log_scale))


def _heads(chain: Chain, extend: RowStep[Filter], blocks: PyTree[Array]) -> Scanned:
    def has_forgotten(carry: Filter) -> Array:
        return strands.have_forgotten(chain.arithmetic, carry.maps)

    start = Scanned(0, Filter.of(chain.identity()))
    return chain.scan_on(extend, start, blocks, until=has_forgotten)


def _extender(
    chain: Chain, log_weights: LogWeights, kept: Callable[[Filter, PerRow], Any]
) -> RowStep[Filter]:
    """A step whose output is what is `kept` of the filter before the row, and of its weights."""

    def step(before: Filter, tpm: Tpm, restart: Restart, block: Any) -> tuple[Filter, Any]:
        after, weights = steps.extend(chain.arithmetic, before, tpm, restart, log_weights(block))
        return after, kept(before, weights)

    return step


def _joined(chain: Chain, maps: Maps) -> tuple[PerRow, PerRow]:
    """What enters each map, and what leaves it."""
    entering = strands.entering(chain.arithmetic, maps, in_tree=chain.timeline.in_tree)
    return entering, strands.applied(chain.arithmetic, maps, entering)


def _smoothed(chain: Chain, leaving: PerRow, maps: Maps) -> PerRow:
    arithmetic, in_tree = chain.arithmetic, chain.timeline.in_tree
    future = strands.entering(arithmetic, maps.swapaxes(0, 1), in_tree=in_tree, reverse=True)
    return arithmetic.normalised(arithmetic.times(leaving, future))


def _log_total(chain: Chain, leaving: PerRow, log_scale: Float[Array, " strands"]) -> Array:
    return jnp.sum(log_scale + chain.arithmetic.to_log(chain.arithmetic.total(leaving)))
