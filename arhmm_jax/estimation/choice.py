"""Which candidate wins, and how its states are numbered."""

import jax
import numpy as np
from jaxtyping import Int

from arhmm_jax.estimation.candidates import Candidate
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.modules import replaced

Permutation = Int[np.ndarray, " states"]

SAME_OPTIMUM = 1e-3
SAME_POINT = 1e-5
"""Differences in score below which two starts agree, and below which either may stand for both."""


def best(model: HMM, candidates: list[Candidate]) -> Candidate:
    """The highest candidate that has not collapsed, or failing that the highest.

    Where `model` tells states apart, by their orders or initial probabilities, the winner must give
    each to the state that was meant, if any candidate does. Of those at one point, the earliest
    that converged is taken, so that rounding does not decide.
    """
    ranked = sorted(candidates, key=lambda candidate: -candidate.score)

    def sound(candidate: Candidate) -> bool:
        return np.isfinite(candidate.score) and not candidate.collapse

    def as_meant(candidate: Candidate) -> bool:
        return sound(candidate) and _allows(model, _sorting(model, candidate, candidates[0]))

    top = next(filter(as_meant, ranked), None) or next(filter(sound, ranked), ranked[0])
    peers = (c for c in candidates if abs(c.score - top.score) < SAME_POINT)
    return next((c for c in peers if c.solution.converged and as_meant(c)), top)


def agree(one: Candidate, other: Candidate) -> bool:
    return abs(one.score - other.score) < SAME_OPTIMUM


def numbering(model: HMM, winner: Candidate, first: Candidate) -> Permutation:
    """For each state of the result, the winner's state that it is."""
    permutation = _sorting(model, winner, first)
    return permutation if _allows(model, permutation) else np.arange(model.n_states)


def with_estimates(model: HMM, estimates: HMM, permutation: Permutation) -> HMM:
    """`model` with the values of `estimates`, whose state `permutation[j]` becomes state j."""
    moved = jax.tree.map(lambda leaf: leaf[permutation], estimates)
    families = tuple(
        replaced(family, values=estimated.values)
        for family, estimated in zip(model.families, moved.families, strict=True)
    )
    values = moved.values | {"tpm": moved.tpm[:, permutation]}
    return replaced(model, families=families, values=values)


def _sorting(model: HMM, candidate: Candidate, first: Candidate) -> Permutation:
    """Sort the states by the first response, or as they are sorted in the user's own start."""
    ascending = np.argsort(candidate.coverage.levels, kind="stable")
    if model.has_emission_values:
        return ascending[np.argsort(np.argsort(first.coverage.levels, kind="stable"))]
    return ascending


def _allows(model: HMM, permutation: Permutation) -> bool:
    """Whether renumbering leaves alone what `model` fixes for each state."""
    fixed = [np.array(family.orders) for family in model.families]
    if model.initial_rule == "given":
        fixed.append(model.initial)
    return all((values[permutation] == values).all() for values in fixed)
