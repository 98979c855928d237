"""How smooth each smooth is, and how much random effects vary.

Each penalised term has a smoothing parameter λ. The Fellner-Schall update sets it to the term's
effective degrees of freedom over its roughness, which leads to the optimum of Laplace's
approximation to the marginal likelihood, for a Hessian that does not depend on λ. The update is
cheap, so it runs to its end on a quadratic model of the likelihood before the next climb.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Self

import numpy as np
from jaxtyping import Float, Int

from arhmm_jax.estimation import choice
from arhmm_jax.estimation.candidates import Candidate
from arhmm_jax.estimation.climbing import climb
from arhmm_jax.estimation.curvature import Curvature, Matrix, curvature, spectrum
from arhmm_jax.estimation.problem import Problem
from arhmm_jax.estimation.search import Outcome, search
from arhmm_jax.estimation.work import Work
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.regression import Regression

ByTerm = Float[np.ndarray, " terms"]
Terms = Int[np.ndarray, " coordinates"]

ROUNDS, UNDAMPED_ROUNDS, UPDATES = 40, 6, 200
SETTLED = 2e-3
"""The change that may be left in a term's degrees of freedom, as a share of those plus 1."""

VANISHED = 1e-4
"""The degrees of freedom at which a term has shrunk to nothing."""

WORTHWHILE = 1.0
"""What a smooth must add to the log marginal likelihood: AIC's price of a parameter. Without it,
half of all smooths of pure noise would keep some of it."""

LEAST_PRECISION, LARGEST_FALL = 1e-4, 5.0


def fitted(problem: Problem) -> Work[Outcome]:
    """The best optimum, with the smoothness that the data ask for."""
    if problem.penalty:
        return (yield from search((yield from calibrated(problem)).for_lasso()))
    return (yield from tuned(problem, (yield from search(problem))))


def calibrated(problem: Problem) -> Work[Problem]:
    """The problem with what the lasso takes from the unpenalised fit: the smoothing parameters, and
    the effects of covariates on `phi`."""
    model = problem.model
    if not model.is_penalised and all(own.parameter != "phi" for own in model.regressions):
        return problem
    outcome = yield from fitted(replace(problem, penalty=0.0, is_sparse=False))
    winner = outcome.winner
    numbering = choice.numbering(winner, outcome.candidates[0], winner.problem.model)
    return problem.with_regressions(winner.fitted.renumbered(numbering).regressions)


def tuned(problem: Problem, outcome: Outcome) -> Work[Outcome]:
    """Take the winner of a search on, to where it agrees with its smoothing parameters."""
    if not problem.model.is_penalised or not np.isfinite(outcome.winner.score):
        return outcome
    problem = problem.widened() if outcome.collapse else problem
    # The parameters will tell the states apart, so these get their final numbers first.
    candidate = yield from climb(
        problem, choice.numbered_point(outcome.winner, outcome.candidates[0])
    )
    terms, weights = _penalised_terms(problem)
    for done in range(ROUNDS):
        free = candidate.interior
        working = _Working.of(
            candidate, (yield from curvature(candidate, free, precise=False)), terms, weights
        )
        now = np.log(np.maximum(_flat_precisions(candidate.problem.model), LEAST_PRECISION))
        best = working.optimum(now)
        before, after = working.fit(now)[0], working.fit(best)[0]
        is_settled = bool((np.abs(after - before) <= SETTLED * (1 + after)).all())
        if done >= UNDAMPED_ROUNDS and not is_settled:
            best = (now + best) / 2
        if is_settled:
            best = working.pruned(best, _smooths(problem.model))
            after = working.fit(best)[0]
        regressions = _with_smoothing(problem, terms, np.exp(best), after)
        candidate = yield from climb(problem.with_regressions(regressions), candidate.point)
        if is_settled or not np.isfinite(candidate.score):
            break
    collapse = outcome.collapse or candidate.collapse
    return Outcome(candidate, outcome.candidates, collapse, outcome.winner, is_settled)


@dataclass(frozen=True)
class _Working:
    """The log-likelihood as `pull·b - b·information·b / 2` in the penalised coefficients b, with
    all other parameters profiled out."""

    information: Matrix
    pull: Float[np.ndarray, " free"]
    terms: Terms
    weights: Float[np.ndarray, " free"]
    n_terms: int

    @classmethod
    def of(cls, candidate: Candidate, at: Curvature, terms: Terms, weights: np.ndarray) -> Self:
        ridge = np.asarray(candidate.problem.ridge)[at.free]
        own = terms[at.free] >= 0
        others = at.hessian[np.ix_(~own, ~own)] + np.diag(ridge[~own])
        values, vectors, scale = spectrum(others)
        inverse_root = vectors / np.sqrt(np.where(values > 1e-8, values, np.inf)) / scale[:, None]
        explained = at.hessian[np.ix_(own, ~own)] @ inverse_root
        values, vectors, scale = spectrum(at.hessian[np.ix_(own, own)] - explained @ explained.T)
        root = scale[:, None] * vectors * np.sqrt(np.maximum(values, 0))
        information = root @ root.T
        pull = information @ candidate.point[at.free][own] - at.gradient[own]
        n_terms = len(_flat_precisions(candidate.problem.model))
        return cls(information, pull, terms[at.free][own], weights[at.free][own], n_terms)

    def total(self, by_coefficient: np.ndarray) -> ByTerm:
        return np.bincount(self.terms, by_coefficient, self.n_terms)

    def fit(self, log_precisions: ByTerm) -> tuple[ByTerm, ByTerm]:
        """Each term's degrees of freedom, and its penalty times two."""
        ridge = np.exp(log_precisions)[self.terms] * self.weights
        inverse = np.linalg.inv(self.information + np.diag(ridge))
        edfs = self.total(np.vecdot(inverse, self.information))
        return np.maximum(edfs, 0), self.total(ridge * (inverse @ self.pull) ** 2)

    @cached_property
    def vanishing(self) -> ByTerm:
        """The log-precisions at which the terms have shrunk to nothing."""
        capacity = self.total(np.diag(self.information) / self.weights)
        return np.log(np.maximum(capacity, 1) / VANISHED)

    def marginal(self, log_precisions: ByTerm) -> float:
        """The log of the marginal likelihood, up to a constant."""
        ridge = np.exp(log_precisions)[self.terms] * self.weights
        matrix = self.information + np.diag(ridge)
        explained = self.pull @ np.linalg.solve(matrix, self.pull)
        return (explained + np.log(ridge).sum() - np.linalg.slogdet(matrix).logabsdet) / 2

    def pruned(self, log_precisions: ByTerm, smooths: list[Terms]) -> ByTerm:
        """Let a smooth vanish if it does not earn its smoothing parameter."""
        for terms in smooths:
            without = log_precisions.copy()
            without[terms] = self.vanishing[terms]
            if self.marginal(log_precisions) - self.marginal(without) < WORTHWHILE:
                log_precisions = without
        return log_precisions

    def optimum(self, start: ByTerm) -> ByTerm:
        """Updates that keep their direction are doubled, since the way to nothing is long."""
        highest = self.vanishing
        lowest = np.maximum(
            np.minimum(start, highest + np.log(VANISHED)) - LARGEST_FALL,
            np.log(LEAST_PRECISION),
        )
        now, last, factor = start, np.zeros_like(start), np.ones_like(start)
        for _ in range(UPDATES):
            edfs, penalties = self.fit(now)
            update = np.where(edfs > 1e-9, np.log((edfs + 1e-300) / (penalties + 1e-300)), np.inf)
            if (np.abs(np.clip(now + update, lowest, highest) - now) < 1e-4).all():
                break
            update = np.clip(update, -2, 2)
            factor = np.where(
                update * last > 0, np.minimum(2 * factor, 1e3), np.maximum(factor / 4, 1)
            )
            now, last = np.clip(now + np.clip(factor * update, -3, 3), lowest, highest), update
        return now


def _flat_precisions(model: HMM) -> ByTerm:
    return np.concatenate([regression.precisions.ravel() for regression in model.regressions])


def _smooths(model: HMM) -> list[Terms]:
    """The numbers of each smooth's terms."""
    found, numbers = defaultdict(list), count()
    for regression in model.regressions:
        for *predictor, k in np.ndindex(regression.in_use.shape):
            term, number = regression.learnt.terms[k], next(numbers)
            if term.kind == "smooth":
                found[regression.target, *predictor, term.formula, term.label].append(number)
    return list(map(np.array, found.values()))


def _penalised_terms(problem: Problem) -> tuple[Terms, Float[np.ndarray, " coordinates"]]:
    """For each coordinate the number of its penalised term, or -1, and its weight there."""
    numbers, weights, start = [], [], 0
    for regression in problem.model.regressions:
        basis, used = regression.learnt, regression.in_use
        own = start + 1 + np.arange(used.size).reshape(used.shape)
        numbers.append(basis.by_column(own * (used & [term.is_penalised for term in basis.terms])))
        weights.append(np.broadcast_to(regression.weights, numbers[-1].shape))
        start += used.size
    slots = problem.coordinates.slots
    return slots.from_effects(numbers).astype(int) - 1, slots.from_effects(weights)


def _with_smoothing(
    problem: Problem, terms: Terms, precisions: ByTerm, edfs: ByTerm
) -> tuple[Regression, ...]:
    """Terms that are not penalised keep what they have, and shared ones get their first's."""
    model, found = problem.model, np.stack([precisions, edfs])
    followers, leaders = (terms[own] for own in problem.coordinates.slots.ties)
    found[:, followers[followers >= 0]] = found[:, leaders[followers >= 0]]
    is_penalised = np.isin(np.arange(len(edfs)), terms)
    found = np.where(is_penalised, found, [_flat_precisions(model), 0 * edfs])
    regressions = []
    for regression in model.regressions:
        shape = regression.in_use.shape
        own, found = np.split(found, [regression.in_use.size], axis=1)
        regressions.append(regression.with_smoothing(*own.reshape(2, *shape)))
    return tuple(regressions)
