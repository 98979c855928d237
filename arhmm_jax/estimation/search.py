"""The search for the best optimum: many starts, until the best has been found often enough."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
import optax

from arhmm_jax.data.encoding import in_blocks, on_device
from arhmm_jax.data.responses import Responses
from arhmm_jax.estimation import choice
from arhmm_jax.estimation.candidates import Candidate, Cells
from arhmm_jax.estimation.compiled import Problem, maximise
from arhmm_jax.estimation.starts import Starts, spread_sample
from arhmm_jax.estimation.sufficiency import count_scored, require_enough
from arhmm_jax.estimation.threads import map_on_cores
from arhmm_jax.model.hmm import HMM
from arhmm_jax.optimisation.loop import Limits

# Starts run in waves, so that the result does not depend on the number of cores. The search ends
# when enough of them agree on the best optimum. Small data have more optima, and cost less.
WAVE = 8
AGREEING = 6
MOST_STARTS_PER_STATE = 24
SMALL_DATA_ROWS, SMALL_DATA_WAVES = 1000, 3

# On large data the starts run on a sample, and only their best optima on all the rows.
LARGE_DATA_BLOCKS, SAMPLE_BLOCKS = 1024, 256
FINALISTS = 3

QUICK_ROWS = 20_000
"""Below this a single start needs no progress bar, and so no thread of its own."""

WIDTH_FLOOR = 0.3
"""If every start collapses, no state may be narrower than this share of the overall spread."""


@dataclass(frozen=True)
class Settings:
    """`fit`'s arguments. `report` takes the numbers of starts finished and planned so far."""

    n_starts: int | None
    penalty: float
    optimizer: optax.GradientTransformation
    limits: Limits
    seed: int
    report: Callable[[int, int], None]


class Outcome(NamedTuple):
    """The fitted model, and the search behind it. `collapse` says how, if every start collapsed."""

    model: HMM
    winner: Candidate
    permutation: choice.Permutation
    collapse: str | None
    candidates: list[Candidate]
    n_scored: int


def search(model: HMM, responses: Responses, settings: Settings) -> Outcome:
    """Maximise the penalised likelihood of `model`."""
    return _Search(model, responses, settings).outcome()


class _Search:
    def __init__(self, model: HMM, responses: Responses, settings: Settings) -> None:
        rows = in_blocks(model, responses)
        require_enough(model, responses, rows)
        self.model, self.settings = model, settings
        self.n_rows, self.n_finished = len(responses.first), 0
        self.starts = Starts(model, rows, settings.seed)
        coordinates = self.starts.coordinates
        bounds = coordinates.bounds(model)
        self.whole = Problem(
            coordinates, on_device(rows), bounds, settings.penalty, settings.limits
        )
        self.n_scored = count_scored(rows)
        self.sample = None
        n_blocks = len(rows.blocks.restart)
        only_users_start = settings.n_starts == 1 and model.has_emission_values
        if n_blocks > LARGE_DATA_BLOCKS and not only_users_start:
            self.sample = self.whole._replace(
                data=on_device(spread_sample(rows, SAMPLE_BLOCKS)),
                penalty=settings.penalty * SAMPLE_BLOCKS / n_blocks,
            )

    def outcome(self) -> Outcome:
        if self.sample is None:
            candidates = self._explore(self.whole)
        else:
            candidates = self._run(self.whole, self._finalists(self._explore(self.sample)))
        winner = choice.best(self.model, candidates)
        collapse = winner.collapse if np.isfinite(winner.score) else None
        if collapse:
            vectors = self.starts.vectors(range(min(len(candidates), WAVE)))
            candidates = self._run(self._widened(self.whole, WIDTH_FLOOR), list(vectors))
            winner = choice.best(self.model, candidates)
        permutation = choice.numbering(self.model, winner, candidates[0])
        fitted = choice.with_estimates(self.model, winner.model, permutation)
        return Outcome(fitted, winner, permutation, collapse, candidates, self.n_scored)

    def _explore(self, problem: Problem) -> list[Candidate]:
        small = self.n_rows < SMALL_DATA_ROWS and self.model.n_states > 1
        least = self.settings.n_starts or WAVE * (SMALL_DATA_WAVES if small else 1)
        most = self.settings.n_starts or MOST_STARTS_PER_STATE * self.model.n_states
        candidates: list[Candidate] = []
        while len(candidates) < most:
            numbers = range(len(candidates), min(len(candidates) + WAVE, most))
            vectors = list(self.starts.vectors(numbers))
            candidates += self._run(problem, vectors, max(least - numbers.stop, 0))
            if least <= len(candidates) < most:
                best = choice.best(self.model, candidates)
                if sum(choice.agree(c, best) for c in candidates) >= AGREEING and not best.collapse:
                    break
        return candidates

    def _finalists(self, others: list[Candidate]) -> list[np.ndarray]:
        """The best distinct optima, after that of the user's own start, if any."""
        finalists = others[:1] if self.model.has_emission_values else []
        while len(finalists) < FINALISTS:
            others = [c for c in others if not any(choice.agree(c, f) for f in finalists)]
            if not others:
                break
            finalists.append(choice.best(self.model, others))
        return [np.asarray(finalist.solution.point) for finalist in finalists]

    def _widened(self, problem: Problem, share: float, cells: Cells | bool = True) -> Problem:
        """Put a floor, this share of the overall spread, under the widths in `cells`."""
        lower, upper = problem.bounds
        floor = np.maximum(lower, self.starts.pooled + np.log(share))
        lower = np.where(problem.coordinates.spreads(cells), floor, lower)
        return problem._replace(bounds=np.stack([lower, upper]))

    def _run(
        self, problem: Problem, vectors: Sequence[np.ndarray], n_to_follow: int = 0
    ) -> list[Candidate]:
        def climb(problem: Problem, vector: Any, spent: Any = 0) -> Candidate:
            with jax.enable_x64(True):
                result = maximise(problem, vector, self.settings.optimizer)
            solution, model = jax.tree.map(np.asarray, result)
            solution = solution._replace(n_evaluations=solution.n_evaluations + spent)
            return Candidate(solution, model, problem, self.starts)

        def run(vector: np.ndarray) -> Candidate:
            candidate = climb(problem, vector)
            if not candidate.uninformed.any():
                return candidate
            # A width that rests on hardly any rows may not be below the overall one.
            widened = self._widened(problem, 1, candidate.uninformed)
            return climb(widened, candidate.solution.point, candidate.solution.n_evaluations)

        if len(vectors) == 1 and self.n_rows < QUICK_ROWS:
            return [run(vectors[0])]
        before = self.n_finished
        self.n_finished += len(vectors)
        planned = self.n_finished + n_to_follow
        return map_on_cores(run, vectors, lambda done: self.settings.report(before + done, planned))
