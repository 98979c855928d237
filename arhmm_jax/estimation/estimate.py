"""What is kept of a search: plain data, which can be sent to a machine or written to a file."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float

from arhmm_jax.data.rows import Rows
from arhmm_jax.estimation import choice
from arhmm_jax.estimation.candidates import Candidate
from arhmm_jax.estimation.criteria import Criteria
from arhmm_jax.estimation.problem import Cells
from arhmm_jax.estimation.search import Outcome
from arhmm_jax.model.hmm import HMM, Orders, Permutation
from arhmm_jax.model.names import CHAIN

NO_STEADY_MEAN = 1 - 1e-4
"""The sum of a state's coefficients above which its mean is not identified."""

SEPARATED = 13.0
"""The range of a transition's logit over the rows that real effects seldom reach."""


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Criteria):
    """A `Fit` without its data. `ends` holds each start's score, convergence and evaluations."""

    model: HMM
    orders: Orders
    penalty: float
    converged: bool
    message: str
    n_evaluations: int
    shares: Float[np.ndarray, " states"]
    notes: list[str]
    ends: list[tuple[float, bool, int]]

    @classmethod
    def of(cls, outcome: Outcome, permutation: Permutation | None = None) -> Self:
        """The winner, with its state `permutation[j]` as state j, or numbered by the usual rule."""
        winner, problem = outcome.winner, outcome.winner.problem
        if permutation is None:
            permutation = choice.numbering(winner, outcome.candidates[0], problem.model)
        model = winner.fitted.renumbered(permutation)
        rounded = np.zeros_like(winner.uninformed)
        if problem.grid:
            rounded = winner.as_narrow_as(winner.rounding)
        return cls(
            **vars(winner.criteria),
            model=model,
            orders=model.orders_in_use if problem.is_sparse else model.orders,
            penalty=problem.penalty,
            converged=outcome.converged,
            message=_verdict(outcome),
            n_evaluations=int((outcome.untuned or winner).solution.n_evaluations),
            shares=winner.coverage.rows[permutation] / len(problem.rows),
            notes=_notes(model, winner.uninformed[:, permutation], rounded[:, permutation])
            + _separations(model, problem.rows),
            ends=[_end(candidate) for candidate in outcome.candidates],
        )


def _end(candidate: Candidate) -> tuple[float, bool, int]:
    solution = candidate.solution
    return candidate.score, bool(solution.converged), int(solution.n_evaluations)


def _notes(model: HMM, uninformed: Cells, rounded: Cells) -> list[str]:
    notes = []
    for i, (response, family) in enumerate(model.emissions.items()):
        for state in range(model.n_states):
            if rounded[i, state] and not uninformed[i, state]:
                notes.append(
                    f"State {state}'s spread of {response!r} is held at that of the rounding: "
                    "the positions lie on a grid."
                )
            if uninformed[i, state]:
                notes.append(
                    f"State {state} has too few values of {response!r} for a mean and spread."
                )
            elif family.phi[state].sum() > NO_STEADY_MEAN:
                notes.append(f"State {state} has no steady mean of {response!r}: its phi sum to 1.")
    return notes


def _separations(model: HMM, rows: Rows) -> list[str]:
    """Where a move never happens, its logit runs off, and takes the average logit with it."""
    return [
        f"The covariates all but rule out, or force, the move {cell} in some rows. So its "
        "coefficients are vague, and its probability at their average is not typical: use predict."
        for regression in model.regressions
        if regression.part == CHAIN
        for dense in [rows.designs[regression.target].dense]
        for place, cell in regression.cells()
        if np.ptp(regression.coefficients[place][: len(dense)] @ dense) > SEPARATED
    ]


def _verdict(outcome: Outcome) -> str:
    solution = outcome.winner.solution
    if outcome.collapse:
        return (
            f"Not converged: from every start {outcome.collapse}. These estimates keep each state "
            "artificially wide."
        )
    if solution.converged and not outcome.is_settled:
        return (
            "Not converged: the smoothness of some term did not settle. Give it fewer knots, or "
            "leave it out."
        )
    if solution.converged:
        n_starts = len(outcome.candidates)
        if n_starts == 1:
            return "Converged."
        n_agreeing = sum(
            choice.agree(c, outcome.untuned or outcome.winner) for c in outcome.candidates
        )
        return f"Converged: {n_agreeing} of {n_starts} starts reached this optimum."
    if not np.isfinite(solution.value):
        return (
            "Not converged: no start had a finite likelihood. Look for extreme values in the data."
        )
    if solution.n_evaluations >= outcome.winner.problem.settings.limits.evaluations:
        return (
            f"Not converged: stopped after {solution.n_evaluations} evaluations. Raise "
            "max_evaluations, or fit this model again to go on from here."
        )
    return (
        f"Not converged: the optimiser stalled with about {solution.gain:.2g} of log-likelihood "
        "left to gain. Try more starts, fewer states or a lower order."
    )
