"""What one start has reached, and whether that is a model worth having."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float

from arhmm_jax.estimation.compiled import Problem, decode_rows
from arhmm_jax.model.encoded import Encoded
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.likelihood import scored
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
class Yardstick:
    """What candidates are judged against: the problem, its rows in NumPy, and a one-state fit."""

    problem: Problem
    rows: Encoded
    first_response: Float[np.ndarray, "blocks rows"]
    pooled: Float[np.ndarray, " coordinates"]


@dataclass(frozen=True)
class Candidate:
    """The end of one start. What takes a pass through the data is worked out only on demand."""

    solution: Solution
    model: HMM
    yardstick: Yardstick

    @property
    def score(self) -> float:
        """The penalised log-likelihood."""
        return -float(self.solution.value)

    @cached_property
    def probabilities(self) -> Float[np.ndarray, "states rows"]:
        return decode_rows(self.model, self.yardstick.problem.data).probabilities

    @cached_property
    def levels(self) -> Float[np.ndarray, " states"]:
        """The average of the first response over the rows that each state covers."""
        x = self.yardstick.first_response.ravel()
        seen = ~np.isnan(x)
        return self.probabilities @ np.where(seen, x, 0) / (self.probabilities @ seen + 1e-300)

    @cached_property
    def collapse(self) -> str | None:
        """How a state has collapsed, if one has.

        The likelihood grows without limit as a state narrows onto identical values, and it has
        meaningless peaks where a state fits a handful of rows closely.
        """
        problem, rows, point = self.yardstick.problem, self.yardstick.rows, self.solution.point
        # A small spread's coordinate is its logarithm.
        narrow = problem.coordinates.spreads() & (point < self.yardstick.pooled + np.log(NARROW))
        identical = narrow & (point < np.log(IDENTICAL * (1 if self.solution.converged else 10)))
        free = problem.bounds[0] < problem.bounds[1]
        _, tables = problem.coordinates.split(np.stack([narrow, identical, free]))
        for response, table in zip(self.model.responses, tables, strict=True):
            is_narrow, is_identical, size = table.sum(axis=-1)
            if is_identical.any():
                return f"a state collapsed onto identical values of {response!r}"
            counted = scored(rows.blocks.series[response].run.ravel(), rows.lags_needed[response])
            covered = np.vecdot(self.probabilities, counted)
            if (covered < np.where(is_narrow, ROWS_PER_PARAMETER * size, size + SPARE_ROWS)).any():
                return f"a state collapsed onto a few rows of {response!r}"
        return None
