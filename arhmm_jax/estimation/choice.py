"""Which candidate wins, and how its states are numbered."""

import numpy as np
from jaxtyping import Float

from arhmm_jax.estimation.candidates import Candidate
from arhmm_jax.model.hmm import HMM, Permutation

SAME_OPTIMUM = 1e-3
SAME_POINT = 1e-5
"""Differences in score below which two starts agree, and below which either may stand for both."""


def best(candidates: list[Candidate], first: Candidate | None = None) -> Candidate:
    """The highest candidate that has not collapsed, or failing that the highest.

    Where the model tells states apart, by orders, formulas or transitions, the winner must
    give each to the state that was meant, if any candidate does. Of those at one point, the
    earliest that converged is taken, so that rounding does not decide. `first` is the end of the
    first start, where that is not the first candidate.
    """
    if len(candidates) == 1:
        return candidates[0]
    ranked = sorted(candidates, key=lambda candidate: -candidate.score)

    def as_meant(c: Candidate) -> bool:
        return c.sound and c.problem.model.survives(_sorting(c, first or candidates[0]))

    top = next(filter(as_meant, ranked), None) or next((c for c in ranked if c.sound), ranked[0])
    peers = (c for c in candidates if abs(c.score - top.score) < SAME_POINT)
    return next((c for c in peers if c.solution.converged and as_meant(c)), top)


def agree(one: Candidate, other: Candidate) -> bool:
    return abs(one.score - other.score) < SAME_OPTIMUM


def numbering(winner: Candidate, first: Candidate, model: HMM) -> Permutation:
    """For each state of the result, the winner's state that it is, as far as `model` allows."""
    permutation = _sorting(winner, first)
    return permutation if model.survives(permutation) else np.sort(permutation)


def numbered_point(winner: Candidate, first: Candidate) -> Float[np.ndarray, " coordinates"]:
    """A random start's states come in any order."""
    permutation = numbering(winner, first, winner.problem.model)
    return winner.problem.coordinates.vector(winner.fitted.renumbered(permutation))


def _sorting(candidate: Candidate, first: Candidate) -> Permutation:
    """Sort the states by the first response, or as they are sorted in the user's own start.

    States that known rows or fixed values tell apart keep their numbers.
    """
    model = candidate.problem.model
    marks = list(map(model.constraints.marks, range(model.n_states)))
    permutation = np.arange(model.n_states)
    for mark in set(marks):
        alike = np.flatnonzero([own == mark for own in marks])
        ascending = alike[np.argsort(candidate.coverage.levels[alike], kind="stable")]
        if model.has_emission_values:
            ranks = np.argsort(np.argsort(first.coverage.levels[alike], kind="stable"))
            ascending = ascending[ranks]
        permutation[alike] = ascending
    return permutation
