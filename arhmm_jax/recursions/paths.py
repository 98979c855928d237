"""Sequences of states: the most probable one, and draws from the posterior."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray

from arhmm_jax.recursions import steps, strands
from arhmm_jax.recursions.arithmetic import MAX
from arhmm_jax.recursions.blocks import Scanned, scan_blocks
from arhmm_jax.recursions.chain import Chain, Timeline, Tpms
from arhmm_jax.recursions.filtering import Forward
from arhmm_jax.recursions.steps import Maps, PerRow, PerState, Restart, Tpm

Path = Int[Array, "blocks strands"]


def viterbi(tpms: Tpms, timeline: Timeline, log_weights: PerState) -> Path:
    def step(before: PerRow, tpm: Tpm, restart: Restart, weights: PerRow) -> tuple[PerRow, Array]:
        after = steps.advance(MAX, before, tpm, restart, weights)
        return MAX.divide(after, MAX.total(before)), _predecessors(before, tpm, restart)

    chain = Chain(MAX, tpms, timeline)
    entering = strands.entering(MAX, _maps_of_ends(chain, log_weights), in_tree=timeline.in_tree)
    leaving, predecessors = chain.scan(step, entering, log_weights)
    return _path(predecessors, steps.best(leaving[:, -1]), timeline)


def sample_path(past: Forward, key: PRNGKeyArray) -> Path:
    """Under Gumbel noise, the best predecessor is a draw."""
    chain, to_log = past.chain, past.chain.arithmetic.to_log

    def noisy(x: Array, draw: Array | int) -> Array:
        return to_log(x) + jax.random.gumbel(jax.random.fold_in(key, draw), x.shape, x.dtype)

    def step(_: None, tpm: Tpm, restart: Restart, block: Any) -> tuple[None, Array]:
        return None, _predecessors(noisy(*block), to_log(tpm), restart)

    _, predecessors = chain.scan(step, None, (past.befores, 1 + jnp.arange(len(past.befores))))
    return _path(predecessors, steps.best(noisy(past.last[:, -1], 0)), chain.timeline)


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


def _predecessors(scores: PerRow, log_tpm: Tpm, restart: Restart) -> Int[Array, "states strands"]:
    moved = scores[:, None] + log_tpm.reshape(len(scores), len(scores), -1)
    return jnp.where(restart, steps.best(scores), steps.best(moved))


def _path(
    predecessors: Int[Array, "blocks states strands"], last: Int[Array, ""], timeline: Timeline
) -> Path:
    """A strand ends where the next came from, so each is first followed back from every state."""

    def followed_back(ends: Array) -> tuple[Array, Array]:
        def step(states: Array, own: Array) -> tuple[Array, Array]:
            return steps.picked(own, states), states

        return scan_blocks(step, ends, predecessors, timeline.n_used, reverse=True)

    origins, _ = followed_back(jax.lax.broadcasted_iota(jnp.int8, predecessors.shape[1:], 0))
    return followed_back(strands.last_states(last, origins, in_tree=timeline.in_tree))[1]
