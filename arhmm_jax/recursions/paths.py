"""Sequences of states: the most probable one, and draws from the posterior."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray

from arhmm_jax.recursions import steps, strands
from arhmm_jax.recursions.arithmetic import MAX
from arhmm_jax.recursions.blocks import Scanned, scan_blocks
from arhmm_jax.recursions.chain import Chain, Timeline, Tpms
from arhmm_jax.recursions.passes import Forward, PerState
from arhmm_jax.recursions.steps import Maps, PerRow, Restart, Tpm

Path = Int[Array, "blocks strands"]


def viterbi(tpms: Tpms, timeline: Timeline, log_weights: PerState) -> Path:
    chain = Chain(MAX, tpms, timeline)
    entering = strands.entering(MAX, _maps_of_ends(chain, log_weights), in_tree=timeline.in_tree)
    return _path(chain, entering, log_weights, lambda scores, _: scores)


def sample_path(past: Forward, key: PRNGKeyArray) -> Path:
    """Under Gumbel noise, the best predecessor is a draw."""

    def noisy(forward: Array, draw: Array | int) -> Array:
        noise = jax.random.gumbel(jax.random.fold_in(key, draw), forward.shape, forward.dtype)
        return past.chain.arithmetic.to_log(forward) + noise

    return _path(past.chain, past.entering, past.weights, noisy)


def _maps_of_ends(chain: Chain, log_weights: PerState) -> Maps:
    """Maps that tell what leaves each strand. They grow from its end, for as long as it matters."""

    def step(turned: Maps, tpm: Tpm, restart: Restart, weights: PerRow) -> tuple[Maps, None]:
        later = turned + MAX.normalised(weights)[:, None]
        return steps.propagate(MAX, later, tpm.swapaxes(0, 1), restart), None

    until = (lambda maps: strands.have_forgotten(MAX, maps)) if chain.timeline.is_long else None
    ends = chain.scan_on(step, Scanned(0, chain.identity()), log_weights, reverse=True, until=until)
    maps = ends.carry.swapaxes(0, 1)
    # A state that cannot enter a strand's end may well enter the strand.
    return jnp.where(ends.n_done < chain.timeline.length, strands.factors(MAX, maps)[0], maps)


def _path(
    chain: Chain, entering: PerRow, weights: PerState, scores: Callable[[Array, Array | int], Array]
) -> Path:
    """Follow the best predecessors, by the `scores` of forward variables.

    A strand ends where the next one came from, so each is first followed back from every state.
    """
    (arithmetic, _, timeline), n_states = chain, chain.n_states

    def step(before: PerRow, tpm: Tpm, restart: Restart, block: Any) -> tuple[PerRow, Array]:
        own = scores(before, block[1])
        moved = own[:, None] + arithmetic.to_log(tpm.reshape(n_states, n_states, -1))
        predecessors = jnp.where(restart, steps.best(own), steps.best(moved))
        after = steps.advance(arithmetic, before, tpm, restart, block[0])
        return arithmetic.divide(after, arithmetic.total(before)), predecessors

    def followed_back(ends: Array) -> tuple[Array, Array]:
        def back(states: Array, predecessors: Array) -> tuple[Array, Array]:
            return steps.picked(predecessors, states), states

        return scan_blocks(back, ends, predecessors, timeline.n_used, reverse=True)

    leaving, predecessors = chain.scan(step, entering, (weights, 1 + jnp.arange(len(weights))))
    origins, _ = followed_back(jax.lax.broadcasted_iota(jnp.int8, entering.shape, 0))
    last = steps.best(scores(leaving[:, -1], 0))
    return followed_back(strands.last_states(last, origins, in_tree=timeline.in_tree))[1]
