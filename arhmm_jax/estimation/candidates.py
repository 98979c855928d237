"""What one start has reached, and whether that is a model worth having.

The likelihood grows without limit as a state narrows onto identical values, and it has meaningless
peaks where a state fits a handful of rows closely. Such a state has collapsed.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float

from arhmm_jax.estimation.compiled import Problem
from arhmm_jax.estimation.starts import Starts
from arhmm_jax.model.coverage import Coverage
from arhmm_jax.model.hmm import HMM
from arhmm_jax.optimisation.loop import Solution

NARROW = 0.2
"""A state is narrow if its spread is below this share of the spread of all rows together."""

IDENTICAL = 1e-3
"""A narrow state with a relative spread below this sits on identical values, up to rounding.
Where the optimiser has stalled within ten times this, the state is taken to be on its way there."""

SPARE_ROWS = 3
ROWS_PER_PARAMETER = 5
"""For each response, a state must cover a few more rows than it has parameters, and a narrow one
several times as many."""

Cells = Bool[np.ndarray, "responses states"]


@dataclass(frozen=True)
class Candidate:
    """The end of one start."""

    solution: Solution
    model: HMM
    problem: Problem
    starts: Starts

    @property
    def score(self) -> float:
        """The penalised log-likelihood."""
        return -float(self.solution.value)

    @property
    def coverage(self) -> Coverage:
        return self.solution.extra

    @property
    def stalled(self) -> bool:
        in_time = self.solution.n_evaluations < self.problem.limits.evaluations
        return bool(in_time and not self.solution.converged)

    @cached_property
    def uninformed(self) -> Cells:
        """Where a state has plenty of rows, but hardly any that tell of a response.

        An animal at rest has steps of zero and no turns. That is a state, and no collapse.
        """
        enough, rows = ROWS_PER_PARAMETER * self._sizes, self.coverage.rows
        informative = np.array(self.coverage.informative)
        return (rows >= enough) & (informative < np.minimum(enough, rows / 2))

    @cached_property
    def collapse(self) -> str | None:
        """How a state has collapsed and what to do about it, if one has."""
        informative = np.array(self.coverage.informative)
        tiny = self._narrower_than(np.log(IDENTICAL * (10 if self.stalled else 1)))
        few = informative < ROWS_PER_PARAMETER * self._sizes
        if not (tiny | few).any():
            return None
        narrow = self._narrower_than(self.starts.pooled + np.log(NARROW))
        scarce = (narrow & few) | (informative < self._sizes + SPARE_ROWS)
        for cells, onto, remedy in [
            (scarce, "a few rows", "set outliers, such as position errors, to NaN"),
            (narrow & tiny, "identical values", "set repeated and interpolated values to NaN"),
        ]:
            if (found := (cells & ~self.uninformed).any(axis=1)).any():
                response = self.model.responses[found.argmax()]
                return (
                    f"a state collapsed onto {onto} of {response!r}. Fit fewer states, or {remedy}"
                )
        return None

    @cached_property
    def _sizes(self) -> Float[np.ndarray, "responses states"]:
        lower, upper = self.problem.bounds
        return self._per_cell(lower < upper)

    def _narrower_than(self, log_spread: Float[np.ndarray, "*coordinates"]) -> Cells:
        """A small spread's coordinate is its logarithm."""
        spreads = self.problem.coordinates.spreads()
        return self._per_cell(spreads & (self.solution.point < log_spread)) > 0

    def _per_cell(self, flags: Bool[np.ndarray, " coordinates"]) -> np.ndarray:
        return np.array([table.sum(axis=1) for table in self.problem.coordinates.split(flags)[1]])
