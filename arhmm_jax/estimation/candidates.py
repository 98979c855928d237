"""What one start has reached, and whether that is a model worth having."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float

from arhmm_jax.estimation.compiled import Problem
from arhmm_jax.model.coverage import Coverage
from arhmm_jax.model.hmm import HMM
from arhmm_jax.optimisation.loop import Solution

NARROW = 0.2
"""A state is narrow if its spread is below this share of the spread of all rows together."""

IDENTICAL = 1e-3
"""A narrow state with a relative spread below this sits on identical values, up to rounding.
Within ten times this it is taken to be on its way there, unless the optimiser has converged."""

SPARE_ROWS = 3
ROWS_PER_PARAMETER = 5
"""For each response, a state must cover a few more rows than it has parameters, and a narrow one
several times as many."""


@dataclass(frozen=True)
class Candidate:
    """The end of one start. `pooled` is a point at which every state describes all the rows."""

    solution: Solution
    model: HMM
    problem: Problem
    pooled: Float[np.ndarray, " coordinates"]

    @property
    def score(self) -> float:
        """The penalised log-likelihood."""
        return -float(self.solution.value)

    @property
    def coverage(self) -> Coverage:
        return self.solution.extra

    @cached_property
    def collapse(self) -> str | None:
        """How a state has collapsed, if one has.

        The likelihood grows without limit as a state narrows onto identical values, and it has
        meaningless peaks where a state fits a handful of rows closely.
        """
        problem, point = self.problem, self.solution.point
        # A small spread's coordinate is its logarithm.
        narrow = problem.coordinates.spreads() & (point < self.pooled + np.log(NARROW))
        identical = narrow & (point < np.log(IDENTICAL * (1 if self.solution.converged else 10)))
        free = problem.bounds[0] < problem.bounds[1]
        _, tables = problem.coordinates.split(np.stack([narrow, identical, free]))
        for response, table, covered in zip(
            self.model.responses, tables, self.coverage.scored, strict=True
        ):
            is_narrow, is_identical, size = table.sum(axis=-1)
            if is_identical.any():
                return f"a state collapsed onto identical values of {response!r}"
            if (covered < np.where(is_narrow, ROWS_PER_PARAMETER * size, size + SPARE_ROWS)).any():
                return f"a state collapsed onto a few rows of {response!r}"
        return None
