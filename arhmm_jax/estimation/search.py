"""The search for the best optimum: many starts, until the best has been found often enough."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from typing import NamedTuple

import jax
import numpy as np
import optax
from jaxtyping import Float

from arhmm_jax.data.encoding import BLOCK_ROWS, in_blocks, on_device
from arhmm_jax.data.responses import Responses
from arhmm_jax.estimation.candidates import Candidate, Yardstick
from arhmm_jax.estimation.compiled import Problem, maximise
from arhmm_jax.estimation.labelling import Permutation, is_symmetric_under, with_estimates
from arhmm_jax.estimation.starts import Starts, spread_sample
from arhmm_jax.estimation.sufficiency import require_enough
from arhmm_jax.model.encoded import Encoded
from arhmm_jax.model.hmm import HMM
from arhmm_jax.optimisation.loop import Limits

WAVE = 8
"""Starts run in waves of this size, so that the result does not depend on the number of cores."""

AGREEING = 6
STARTS_PER_STATE = 24
SMALL_DATA_ROWS = 1000
"""The search ends when `AGREEING` starts have found the best optimum, or after `STARTS_PER_STATE`
for each state. Small data have more optima and cost less, so they get at least three waves."""

SAME_OPTIMUM = 1e-3

SCREENING_BLOCKS = 256
FINALISTS = 3
"""On over four times this many blocks, starts run on a sample, and the best optima on all rows."""

WIDTH_FLOOR = 0.3
"""If every start collapses, no state may be narrower than this share of the overall spread."""


@dataclass(frozen=True)
class Settings:
    n_starts: int | None
    penalty: float
    optimizer: optax.GradientTransformation
    limits: Limits
    seed: int
    report: Callable[[int, int], None]
    """Called now and then with the numbers of starts finished and planned so far."""


class Outcome(NamedTuple):
    """The fitted model, the start that gave it, why it is not a proper optimum if so, and all starts."""

    model: HMM
    winner: Candidate
    permutation: Permutation
    collapse: str | None
    candidates: list[Candidate]

    @property
    def n_agreeing(self) -> int:
        return _count_agreeing(self.candidates, self.winner)


def _count_agreeing(candidates: list[Candidate], best: Candidate) -> int:
    return sum(abs(candidate.score - best.score) < SAME_OPTIMUM for candidate in candidates)


def search(model: HMM, responses: Responses, settings: Settings) -> Outcome:
    """Maximise the penalised likelihood of `model`."""
    rows = in_blocks(model, responses)
    require_enough(model, responses, rows)
    return _Search(model, responses, rows, settings).outcome()


class _Search:
    def __init__(self, model: HMM, responses: Responses, rows: Encoded, settings: Settings) -> None:
        self.model, self.settings = model, settings
        self.n_rows = len(responses.first)
        self.starts = Starts(model, rows, settings.seed)
        self.finished = 0
        coordinates = self.starts.coordinates
        problem = Problem(
            coordinates,
            on_device(rows),
            coordinates.bounds(model),
            settings.penalty,
            settings.limits,
        )
        first = np.full(rows.blocks.restart.size, np.nan)
        first[: self.n_rows] = responses.values[model.responses[0]]
        self.whole = Yardstick(problem, rows, first.reshape(-1, BLOCK_ROWS), self.starts.pooled())

    def outcome(self) -> Outcome:
        candidates = self._explore_and_finish(self.whole)
        winner = self._best(candidates)
        collapse = winner.collapse if np.isfinite(winner.score) else None
        if collapse:
            bounds = self.whole.problem.bounds.copy()
            spreads = self.starts.coordinates.spreads()
            floor = self.whole.pooled + np.log(WIDTH_FLOOR)
            bounds[0, spreads] = np.maximum(bounds[0], floor)[spreads]
            floored = replace(self.whole, problem=self.whole.problem._replace(bounds=bounds))
            candidates = self._run(floored, self.starts.vectors(range(min(len(candidates), WAVE))))
            winner = self._best(candidates)
        permutation = self._numbering(winner, candidates[0])
        if not is_symmetric_under(self.model, permutation):
            permutation = np.arange(self.model.n_states)
        fitted = with_estimates(self.model, winner.model, permutation)
        return Outcome(fitted, winner, permutation, collapse, candidates)

    def _explore_and_finish(self, whole: Yardstick) -> list[Candidate]:
        n_blocks = len(whole.first_response)
        if self.settings.n_starts == 1 or n_blocks <= 4 * SCREENING_BLOCKS:
            return self._explore(whole)
        rows, chosen = spread_sample(whole.rows, SCREENING_BLOCKS)
        problem = whole.problem._replace(
            data=on_device(rows), penalty=whole.problem.penalty * SCREENING_BLOCKS / n_blocks
        )
        screened = self._explore(
            Yardstick(problem, rows, whole.first_response[chosen], whole.pooled)
        )
        finalists = screened[:1] if self._has_values() else []
        remaining = screened
        while remaining and len(finalists) < FINALISTS:
            best = self._best(remaining)
            remaining = [c for c in remaining if abs(c.score - best.score) > SAME_OPTIMUM]
            finalists.append(best)
        return self._run(whole, [finalist.solution.point for finalist in finalists])

    def _explore(self, yardstick: Yardstick) -> list[Candidate]:
        asked, n_states = self.settings.n_starts, self.model.n_states
        if asked is not None:
            least = most = asked
        else:
            least = 3 * WAVE if self.n_rows < SMALL_DATA_ROWS and n_states > 1 else WAVE
            most = STARTS_PER_STATE * n_states
        candidates: list[Candidate] = []
        while len(candidates) < most:
            numbers = range(len(candidates), min(len(candidates) + WAVE, most))
            candidates += self._run(yardstick, self.starts.vectors(numbers), least - numbers.stop)
            if len(candidates) >= least:
                best = self._best(candidates)
                if _count_agreeing(candidates, best) >= AGREEING and not best.collapse:
                    break
        return candidates

    def _run(
        self,
        yardstick: Yardstick,
        vectors: Sequence[np.ndarray] | Float[np.ndarray, "starts coordinates"],
        still_to_come: int = 0,
    ) -> list[Candidate]:
        """Optimise from each vector, on all cores."""

        def run(vector: np.ndarray) -> Candidate:
            with jax.enable_x64(True):
                solution, model = maximise(yardstick.problem, vector, self.settings.optimizer)
            return Candidate(jax.tree.map(np.asarray, solution), model, yardstick)

        planned = self.finished + len(vectors) + max(still_to_come, 0)
        pool = ThreadPoolExecutor(os.cpu_count())
        try:
            futures = [pool.submit(run, vector) for vector in vectors]
            while pending := wait(futures, timeout=0.25).not_done:
                self.settings.report(self.finished + len(futures) - len(pending), planned)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        self.finished += len(futures)
        self.settings.report(self.finished, planned)
        return [future.result() for future in futures]

    def _best(self, candidates: list[Candidate]) -> Candidate:
        """The highest candidate that has not collapsed.

        Where states have different orders, it must also give each order to the state that was
        meant, if any candidate does. Of those at one optimum, the earliest that converged is taken.
        """
        ranked = sorted(candidates, key=lambda candidate: -candidate.score)
        sound = [c for c in ranked if np.isfinite(c.score)]

        def as_meant(candidate: Candidate) -> bool:
            return is_symmetric_under(self.model, self._numbering(candidate, candidates[0]))

        best = next((c for c in sound if not c.collapse and as_meant(c)), None)
        best = best or next((c for c in sound if not c.collapse), ranked[0])
        peers = (c for c in candidates if abs(c.score - best.score) < 1e-5 and c.solution.converged)
        return next((c for c in peers if not c.collapse and as_meant(c)), best)

    def _numbering(self, candidate: Candidate, first: Candidate) -> Permutation:
        """Sort the states by the first response, or as the user's own start has them sorted."""
        ascending = np.argsort(candidate.levels, kind="stable")
        if self._has_values():
            return ascending[np.argsort(np.argsort(first.levels, kind="stable"))]
        return ascending

    def _has_values(self) -> bool:
        return any(family.values for family in self.model.families)
