"""Bounds that depend on the rows which each state has come to cover."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from arhmm_jax.estimation.candidates import Candidate
from arhmm_jax.estimation.problem import Cells, Problem


class Restraints(NamedTuple):
    """Where a state has hardly any values, and on a grid the least relative spreads."""

    uninformed: Cells | np.bool_
    floors: Float[np.ndarray, "responses states"] | None

    @staticmethod
    def before_climbing(problem: Problem) -> "Restraints":
        return Restraints(np.False_, problem.grid.floors(problem.model) if problem.grid else None)

    def on(self, problem: Problem) -> Problem:
        if self.floors is not None:
            problem = problem.no_narrower_than(self.floors)
        if self.uninformed.any():
            # Hardly any rows can support neither lags nor a width below the overall one.
            cells = np.asarray(self.uninformed)
            problem = problem.widened(1, cells).without_lags(cells)
        return problem

    def revised(self, candidate: Candidate, *, may_loosen: bool) -> "Restraints | None":
        """Those that suit what was reached under these, unless these will do."""
        if not np.isfinite(candidate.score):
            return None
        floors = self.floors
        is_stale = (candidate.uninformed & ~self.uninformed).any()
        if floors is not None:
            needed = candidate.rounding if may_loosen else np.maximum(candidate.rounding, floors)
            felt = candidate.as_narrow_as(np.maximum(needed, floors))
            is_stale |= (felt & (needed != floors)).any()
            floors = needed
        return Restraints(candidate.uninformed | self.uninformed, floors) if is_stale else None
