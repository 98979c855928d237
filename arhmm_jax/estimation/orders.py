"""The choice of orders: the lasso path's candidates, refitted, then a search from the best.

The lasso alone keeps too many lags, because its penalty also shrinks the true ones.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Literal, NamedTuple

import numpy as np

from arhmm_jax.estimation import choice
from arhmm_jax.estimation.climbing import Point, climb
from arhmm_jax.estimation.criteria import Criteria
from arhmm_jax.estimation.estimate import Estimate
from arhmm_jax.estimation.lasso import N_PENALTIES, lasso_path
from arhmm_jax.estimation.problem import Problem
from arhmm_jax.estimation.search import Outcome, search
from arhmm_jax.estimation.smoothness import tuned
from arhmm_jax.estimation.work import Work, together
from arhmm_jax.model.family import MAX_ORDER
from arhmm_jax.model.hmm import HMM, Orders

Criterion = Literal["aic", "bic"]

SEARCHES_AT_ONCE = 64


@dataclass(frozen=True)
class Tried:
    """A combination of orders, its best unpenalised fit, and the stage that first tried it."""

    orders: Orders
    criteria: Criteria
    converged: bool
    stage: str


@dataclass(frozen=True)
class Selected:
    """The chosen model, the path, and the candidates with the best first."""

    estimate: Estimate
    path: list[Estimate]
    candidates: list[Tried]


def select_orders(problem: Problem, criterion: Criterion, exhaustive: bool) -> Work[Selected]:
    """Choose orders up to those of `problem`, and fit them to all the rows that they can score."""
    path = yield from lasso_path(problem, N_PENALTIES)
    table = _Table(problem, criterion)
    on_path = {problem.model.admissible(point.orders): point.model for point in path}
    yield from table.refit({o: problem.coordinates.vector(m) for o, m in on_path.items()}, "path")
    yield from table.descend(table.best)
    if exhaustive:
        yield from table.search(
            list(dict.fromkeys(map(problem.model.admissible, _all(problem.model.orders)))),
            "exhaustive",
        )
    elif problem.settings.n_starts != 1:
        # Low orders may have their best optimum where no point of the path leads.
        for order in range(1, max(problem.model.n_lags)):
            uniform = problem.model.admissible(_as_orders(np.minimum(problem.model.orders, order)))
            if not (yield from table.search([uniform], "stepwise")):
                break
            yield from table.descend(uniform)
    outcome = yield from _final_fit(table)
    chosen = problem.with_orders(outcome.winner.problem.model.orders, same_rows=False)
    outcome = yield from tuned(chosen, outcome)

    permutation = choice.numbering(outcome.winner, outcome.candidates[0], problem.model)
    candidates = [
        replace(entry.tried, orders=_as_orders(np.array(entry.tried.orders)[:, permutation]))
        for entry in sorted(table.entries.values(), key=lambda entry: entry.rank)
    ]
    return Selected(Estimate.of(outcome, permutation), path, candidates)


def count_combinations(model: HMM) -> int:
    return math.prod(order + 1 for own in model.orders for order in own)


def _final_fit(table: "_Table") -> Work[Outcome]:
    """Fit the best orders from many starts. A new optimum among those takes the search on."""
    while True:
        yield from table.descend(table.best)
        orders = table.best
        problem = table.problem.with_orders(orders, same_rows=False)
        outcome = yield from search(problem, table.entries[orders].point)
        winner, first = outcome.winner, outcome.candidates[0]
        if first.sound and first.score > winner.score + choice.SAME_POINT:
            # The orders were chosen for these states, however they are sorted.
            return outcome._replace(winner=first)
        if choice.agree(winner, first):
            return outcome
        if not (
            yield from table.refit(
                {orders: choice.numbered_point(outcome.winner, outcome.candidates[0])}, "stepwise"
            )
        ):
            return outcome


class _Entry(NamedTuple):
    rank: tuple[bool, float]
    point: Point
    tried: Tried


class _Table:
    """The best optimum found so far for each combination of orders."""

    def __init__(self, problem: Problem, criterion: Criterion) -> None:
        self.problem, self.criterion = problem, criterion
        self.entries: dict[Orders, _Entry] = {}
        self.climbed: set[tuple[Orders, Orders, tuple[bool, float]]] = set()

    @property
    def best(self) -> Orders:
        return min(self.entries, key=self._rank)

    def refit(self, starts: dict[Orders, Point], stage: str) -> Work[bool]:
        """Climb once for each of the orders. Returns whether a known entry was improved."""
        found = yield from together(climb(self._with(o), start) for o, start in starts.items())
        improved = [self._enter(Outcome.of(c), c.point, stage) for c in found]
        return any(improved)

    def search(self, combinations: list[Orders], stage: str) -> Work[bool]:
        """Search each from many starts. Returns whether those beat the best entry's estimates."""
        first, is_new = self.entries[self.best].point, False
        for start in range(0, len(combinations), SEARCHES_AT_ONCE):
            part = combinations[start : start + SEARCHES_AT_ONCE]
            for outcome in (yield from together(search(self._with(o), first) for o in part)):
                self._enter(
                    outcome, choice.numbered_point(outcome.winner, outcome.candidates[0]), stage
                )
                is_new |= not choice.agree(outcome.winner, outcome.candidates[0])
        return is_new

    def descend(self, orders: Orders) -> Work[None]:
        """Change one order by one while that helps, and where it does not, by any amount."""
        for reach in (1, MAX_ORDER):
            source, ring = self.entries[orders], _ring(orders, self.problem.model, reach)
            new = [other for other in ring if (other, orders, source.rank) not in self.climbed]
            self.climbed.update((other, orders, source.rank) for other in new)
            yield from self.refit(dict.fromkeys(new, source.point), "stepwise")
            if (better := min([orders, *ring], key=self._rank)) != orders:
                return (yield from self.descend(better))

    def _with(self, orders: Orders) -> Problem:
        same_rows = self.problem.model.conditioning == "common"
        return self.problem.with_orders(orders, same_rows=same_rows)

    def _rank(self, orders: Orders) -> tuple[bool, float]:
        return self.entries[orders].rank

    def _enter(self, outcome: Outcome, point: Point, stage: str) -> bool:
        winner = outcome.winner
        orders, value = winner.problem.model.orders, getattr(winner.criteria, self.criterion)
        rank = bool(outcome.collapse) or not winner.sound, value if np.isfinite(value) else np.inf
        earlier = self.entries.get(orders)
        if earlier and (rank[0], rank[1] + choice.SAME_OPTIMUM) >= earlier.rank:
            return False
        stage = earlier.tried.stage if earlier else stage
        tried = Tried(orders, winner.criteria, outcome.converged, stage)
        self.entries[orders] = _Entry(rank, point.copy(), tried)
        return earlier is not None


def _ring(orders: Orders, model: HMM, reach: int) -> list[Orders]:
    """The combinations that differ in one order, by at most `reach`."""
    ring, largest = [], model.orders
    for response, state in np.ndindex(np.shape(orders)):
        now = orders[response][state]
        for order in range(max(now - reach, 0), min(now + reach, largest[response][state]) + 1):
            changed = np.array(orders)
            changed[response, state] = order
            ring.append(model.admissible(_as_orders(changed)))
    return [other for other in dict.fromkeys(ring) if other != orders]


def _all(largest: Orders) -> Iterator[Orders]:
    return product(*(product(*(range(order + 1) for order in own)) for own in largest))


def _as_orders(table: np.ndarray) -> Orders:
    return tuple(map(tuple, table.tolist()))
