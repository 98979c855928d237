"""The lasso path: the best optimum at each of a falling sequence of penalties.

The likelihood is not concave, so following one optimum is not enough. Both ends are searched from
many starts, one sweep runs down from the basic HMM, and points are then climbed to again from
whatever suggests a better optimum.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from arhmm_jax.estimation import choice
from arhmm_jax.estimation.candidates import Candidate
from arhmm_jax.estimation.climbing import Point, climb, climb_remembering
from arhmm_jax.estimation.decoding import best_matching, decode_rows
from arhmm_jax.estimation.estimate import Estimate
from arhmm_jax.estimation.problem import Problem
from arhmm_jax.estimation.search import Outcome, search
from arhmm_jax.estimation.work import Work, together
from arhmm_jax.model.hmm import Permutation
from arhmm_jax.model.parameters import LARGEST_FRACTION, Coefficients

N_PENALTIES = 30

APART = 0.3
"""Two points that differ by more than this in some coordinate may be different optima."""

Penalties = Float[np.ndarray, " points"]


class _Ends(NamedTuple):
    """The basic HMM, the unpenalised fit, the optima with coefficients that are known so far, and
    the number of starts that the two ends took."""

    basic: Candidate
    full: Outcome
    rivals: list[Candidate]
    n_starts: int


def lasso_path(problem: Problem, penalties: int | tuple[float, ...]) -> Work[list[Estimate]]:
    """The estimates at the given falling penalties, or at so many of an automatic grid."""
    problem = problem.for_lasso()
    basic, full = yield from together([search(problem.without_lags()), search(problem)])
    ends = _Ends(basic.winner, full, [full.winner], len(basic.candidates) + len(full.candidates))
    if isinstance(penalties, tuple):
        points = yield from _trace(problem, np.array(penalties), ends)
    else:
        points = yield from _trace_automatic(problem, penalties, ends)
    outcomes = yield from together(_outcome(point, problem, ends.basic) for point in points)
    numberings = yield from _numberings([outcome.winner for outcome in outcomes], full)
    return list(map(Estimate.of, outcomes, numberings))


def _trace_automatic(problem: Problem, n_penalties: int, ends: _Ends) -> Work[list[Candidate]]:
    while True:
        largest, ends = yield from _largest_penalty(problem, ends)
        points = yield from _trace(problem, _grid(largest, n_penalties, len(problem.rows)), ends)
        if not _beats(points[0], ends.basic):
            return points
        ends = _with(points[0], ends)


def _largest_penalty(problem: Problem, ends: _Ends) -> Work[tuple[float, _Ends]]:
    """The smallest penalty at which the basic HMM is the best optimum.

    It is a local optimum from its steepest slope on. But the likelihood is convex in a coefficient
    where the autocorrelation is strong, and a distant optimum then stays ahead for longer: until
    the penalty is its gain per unit of Σφ (Dinkelbach's iteration).
    """
    lower, upper = problem.bounds
    lags = problem.slots.of_kind(Coefficients) & (lower < upper)
    while True:
        slope = -ends.basic.solution.gradient[lags].min() / LARGEST_FRACTION
        rivals = [rival for rival in ends.rivals if rival.sound and rival.total_phi > 0]
        gains = [(rival.unlassoed - ends.basic.unlassoed) / rival.total_phi for rival in rivals]
        bounds = np.array([0.0, slope, *gains])
        largest = float(bounds[np.isfinite(bounds)].max()) * (1 + 1e-6)
        start = rivals[np.argmax(gains)] if rivals else ends.basic
        found = (yield from search(problem.at(largest), start.point)).winner
        if not _beats(found, ends.basic):
            return largest, ends
        ends = _with(found, ends)


def _beats(rival: Candidate, basic: Candidate) -> bool:
    return rival.sound and rival.score > basic.unlassoed + choice.SAME_POINT


def _with(found: Candidate, ends: _Ends) -> _Ends:
    if found.total_phi > 0:
        return ends._replace(rivals=[*ends.rivals, found])
    # Its gradient is kept as that of the likelihood alone.
    lags = found.problem.slots.of_kind(Coefficients)
    gradient = found.solution.gradient - lags * found.problem.penalty * LARGEST_FRACTION
    return ends._replace(basic=replace(found, solution=found.solution._replace(gradient=gradient)))


def _grid(largest: float, n_penalties: int, n_rows: int) -> Penalties:
    """Geometric, then 0. A useless lag's slope is of the order of √rows, and the grid goes well
    below that."""
    if largest == 0:
        return np.zeros(1)
    smallest = min(largest / 100, np.sqrt(n_rows) / 20)
    return np.append(np.geomspace(largest, smallest, n_penalties - 1), 0.0)


def _trace(problem: Problem, penalties: Penalties, ends: _Ends) -> Work[list[Candidate]]:
    points = yield from _sweep(problem, penalties, ends.basic)

    def challenge(trials: list[tuple[int, Point]]) -> Work[None]:
        found = yield from together(climb(problem.at(penalties[k]), x) for k, x in trials)
        for (k, _), challenger in zip(trials, found, strict=True):
            if challenger.sound:
                points[k] = choice.best([points[k], challenger], ends.full.candidates[0])

    # Optima of their own are common under large penalties. The harder the ends, the more starts.
    if numbers := range(1, ends.n_starts - 1):
        places = np.linspace(0, 0.6 * len(points), len(numbers) + 2)[1:-1].astype(int)
        yield from challenge(list(zip(places, problem.starts.vectors(numbers), strict=True)))
    tried: set[tuple[int, Candidate]] = set()
    for _ in range(2 * len(points)):
        trials = [trial for trial in _suspicions(points, ends) if trial not in tried]
        if not trials:
            break
        tried.update(trials)
        yield from challenge([(k, source.point) for k, source in trials])
    return points


def _sweep(problem: Problem, penalties: Penalties, basic: Candidate) -> Work[list[Candidate]]:
    """Each climb starts where the last ones point, and with the curvature that they have learnt."""
    points: list[Candidate] = []
    trail, memory = [basic], None
    for penalty in penalties:
        start = _extrapolated(trail[-2:], penalty) if len(trail) > 2 else trail[-1].point
        point, learnt = yield from climb_remembering(problem.at(penalty), start, memory)
        points.append(point)
        if point.sound:
            trail.append(point)
        memory = learnt if point.sound and point.solution.converged else None
    return points


def _extrapolated(last_two: list[Candidate], penalty: float) -> Point:
    earlier, last = last_two
    ratio = (penalty - last.problem.penalty) / (last.problem.penalty - earlier.problem.penalty)
    step = ratio * (last.point - earlier.point)
    return last.point + step * (max(np.abs(step).max(), _distance(earlier, last)) < APART)


def _suspicions(points: list[Candidate], ends: _Ends) -> list[tuple[int, Candidate]]:
    """Points that may not be the best at their penalty, each with an optimum to climb from."""
    pool = [c for c in (*points, ends.basic, *ends.rivals) if c.sound]
    logliks, sums = np.array([[c.unlassoed, c.total_phi] for c in pool]).reshape(-1, 2).T
    chain, found = [ends.basic, *points, ends.full.winner], []
    for k, point in enumerate(points):
        settled = point.sound and point.solution.converged
        for other in chain[k], chain[k + 2]:
            same = other.problem.penalty == point.problem.penalty and choice.agree(point, other)
            if other.sound and not (settled and (same or _distance(point, other) < APART)):
                found.append((k, other))
        scores = logliks - point.problem.penalty * sums
        if pool and scores.max() > point.score + choice.SAME_POINT:
            found.append((k, pool[scores.argmax()]))
    return list(dict.fromkeys(found))


def _distance(one: Candidate, other: Candidate) -> float:
    return np.abs(one.point - other.point).max()


def _outcome(point: Candidate, problem: Problem, basic: Candidate) -> Work[Outcome]:
    """A point that has collapsed gives way to one whose states are kept wide."""
    if collapse := point.collapse:
        point = yield from climb(problem.at(point.problem.penalty).widened(), basic.point)
    return Outcome(point, [point], collapse)


def _numberings(points: list[Candidate], full: Outcome) -> Work[list[Permutation]]:
    """Number the last point's states as a fit does, and the others' to match their neighbour's.

    Across a jump, states are matched by the rows that they cover.
    """
    model = points[-1].problem.model
    numberings = [choice.numbering(points[-1], full.candidates[0], model)]
    for point, after in zip(points[-2::-1], points[:0:-1], strict=True):
        numbering = numberings[-1]
        if _distance(point, after) >= APART and np.isfinite(point.score + after.score):
            pair = [decode_rows(c.fitted, c.problem.rows) for c in (after, point)]
            theirs, own = (decoded.probabilities for decoded in (yield from together(pair)))
            matched = best_matching(theirs @ own.T)[1][numbering]
            numbering = matched if model.survives(matched) else numbering
        numberings.append(numbering)
    return numberings[::-1]
