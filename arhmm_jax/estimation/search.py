"""The search for the best optimum: many starts, until the best has been found often enough."""

from collections.abc import Iterable
from itertools import combinations
from typing import NamedTuple

import numpy as np

from arhmm_jax.estimation import choice
from arhmm_jax.estimation.candidates import Candidate
from arhmm_jax.estimation.climbing import Point, climb
from arhmm_jax.estimation.problem import Problem
from arhmm_jax.estimation.work import Work, together

# Starts run in waves, so that the result does not depend on the number of cores. The search ends
# when enough of them agree on the best optimum. Small data have more optima, and cost less.
WAVE = 8
AGREEING = 6
MOST_STARTS_PER_STATE = 24
SMALL_DATA_ROWS, SMALL_DATA_WAVES = 1000, 3

# On large data the starts run on a sample, and only their best optima on all the rows.
LARGE_DATA_ROWS, SAMPLE_STRETCHES = 2**19, 256
FINALISTS = 3


class Outcome(NamedTuple):
    """The winner among the ends of all starts.

    Attributes:
        collapse: How, if every start collapsed.
        untuned: The end that the winner comes from, if its smoothness has been tuned since.
        is_settled: Whether that tuning came to an end.
    """

    winner: Candidate
    candidates: list[Candidate]
    collapse: str | None = None
    untuned: Candidate | None = None
    is_settled: bool = True

    @property
    def converged(self) -> bool:
        return bool(self.winner.solution.converged) and not self.collapse and self.is_settled

    @staticmethod
    def of(only: Candidate) -> "Outcome":
        return Outcome(only, [only], only.collapse)


def search(problem: Problem, first: Point | None = None) -> Work[Outcome]:
    """Maximise the penalised likelihood. `first` is a start to try before the usual ones."""
    is_given = first is not None or problem.model.has_emission_values
    is_large = len(problem.rows) > LARGE_DATA_ROWS
    if is_large and not (is_given and problem.settings.n_starts == 1):
        screened = yield from _explore(problem.on_sample(SAMPLE_STRETCHES), first)
        candidates = yield from _climbs(problem, _finalists(screened, is_given))
    else:
        candidates = yield from _explore(problem, first)
    if problem.settings.n_starts != 1:
        candidates += yield from _exchanges(problem, candidates)
    winner = choice.best(candidates)
    if collapse := winner.collapse:
        vectors = _starts(problem, range(min(len(candidates), WAVE)), first)
        candidates = yield from _climbs(problem.widened(), vectors)
        winner = choice.best(candidates)
    return Outcome(winner, candidates, collapse)


def _explore(problem: Problem, first: Point | None) -> Work[list[Candidate]]:
    n_starts, n_states = problem.settings.n_starts, problem.model.n_states
    small = len(problem.rows) < SMALL_DATA_ROWS and n_states > 1
    least = n_starts or WAVE * (SMALL_DATA_WAVES if small else 1)
    most = n_starts or MOST_STARTS_PER_STATE * n_states
    candidates: list[Candidate] = []
    while len(candidates) < most:
        numbers = range(len(candidates), min(len(candidates) + WAVE, most))
        candidates += yield from _climbs(problem, _starts(problem, numbers, first))
        if least <= len(candidates) < most:
            best = choice.best(candidates)
            if sum(choice.agree(c, best) for c in candidates) >= AGREEING and not best.collapse:
                break
    return candidates


def _exchanges(problem: Problem, candidates: list[Candidate]) -> Work[list[Candidate]]:
    """A start need not give a fixed value or a known row to the right state, so swap the states
    that those tell apart for as long as it helps."""
    numbers, marks = np.arange(problem.model.n_states), problem.model.constraints.marks
    pairs = [(i, j) for i, j in combinations(numbers.tolist(), 2) if marks(i) != marks(j)]
    swaps = [np.where(numbers == i, j, np.where(numbers == j, i, numbers)) for i, j in pairs]
    found: list[Candidate] = []
    last = None
    for _ in swaps:
        winner = choice.best(candidates + found)
        if not np.isfinite(winner.score) or (last and choice.agree(winner, last)):
            break
        starts = (problem.coordinates.vector(winner.fitted.renumbered(swap)) for swap in swaps)
        found += yield from _climbs(problem, starts)
        last = winner
    return found


def _starts(problem: Problem, numbers: range, first: Point | None) -> list[Point]:
    given = [first] if first is not None and numbers.start == 0 else []
    if first is not None:
        numbers = range(max(numbers.start - 1, 0), numbers.stop - 1)
    return [*given, *(problem.starts.vectors(numbers) if numbers else [])]


def _climbs(problem: Problem, starts: Iterable[Point]) -> Work[list[Candidate]]:
    return together(climb(problem, start) for start in starts)


def _finalists(others: list[Candidate], keep_first: bool) -> list[Point]:
    """The best distinct optima, after that of a start that was given, if any."""
    finalists = others[:1] if keep_first else []
    while len(finalists) < FINALISTS:
        others = [c for c in others if not any(choice.agree(c, f) for f in finalists)]
        if not others:
            break
        finalists.append(choice.best(others))
    return [finalist.point for finalist in finalists]
