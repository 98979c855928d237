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

SPARE_ROWS = 3
"""A state must cover this many more rows than it has parameters for a response."""

ROWS_PER_PARAMETER = 5
NARROW = 0.2
"""A state with fewer rows per parameter than the first may not be narrower than the second, as a
share of the spread of all rows together."""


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
        return decode_rows(self.model, self.yardstick.problem.data)[1]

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
        problem, rows = self.yardstick.problem, self.yardstick.rows
        point, spreads = self.solution.point, problem.coordinates.spreads()
        flags = np.stack(
            [
                spreads & (point < problem.bounds[0] + 0.01),
                spreads & (point < self.yardstick.pooled + np.log(NARROW)),
            ]
        )
        tables = dict(zip(self.model.responses, problem.coordinates.split(flags)[1], strict=True))
        for response, (at_limit, _) in tables.items():
            if at_limit.any():
                return f"a state collapsed onto identical values of {response!r}"
        n_parameters = problem.coordinates.split(problem.bounds[0] < problem.bounds[1])[1]
        for (response, (_, narrow)), free in zip(tables.items(), n_parameters, strict=True):
            series = rows.blocks.series[response]
            counted = scored(series._replace(run=series.run.ravel()), rows.lags_needed[response])
            covered = (self.probabilities * counted).sum(axis=1)
            size = free.sum(axis=1)
            few = covered < np.where(
                narrow.any(axis=1), ROWS_PER_PARAMETER * size, size + SPARE_ROWS
            )
            if few.any():
                return f"a state collapsed onto {covered[few].min():.0f} rows of {response!r}"
        return None
