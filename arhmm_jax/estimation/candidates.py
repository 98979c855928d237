"""What one start has reached, and whether that is a model worth having.

The likelihood grows without limit as a state narrows onto identical values, and it has meaningless
peaks where a state fits a handful of rows closely. Such a state has collapsed.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float

from arhmm_jax.estimation.criteria import Criteria, count_parameters
from arhmm_jax.estimation.problem import Cells, Problem
from arhmm_jax.estimation.sufficiency import SPARE_ROWS
from arhmm_jax.model.coverage import Coverage
from arhmm_jax.model.family import Family
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.parameters import Spread
from arhmm_jax.model.slots import Mask
from arhmm_jax.optimisation.loop import Solution

NARROW = 0.2
"""A state is narrow if its spread is below this share of the spread of all rows together."""

IDENTICAL = 1e-3
"""A narrow state with a relative spread below this sits on identical values, up to rounding.
Where the optimiser has stalled within ten times this, the state is taken to be on its way there."""

ROWS_PER_PARAMETER = 5
"""How many rows a narrow state must cover."""

NEVER = 1e-6


@dataclass(frozen=True, eq=False)
class Candidate:
    """The end of one start. `model` has the problem's coordinates, with all their lags."""

    solution: Solution
    model: HMM
    problem: Problem

    @property
    def point(self) -> Float[np.ndarray, " coordinates"]:
        return np.asarray(self.solution.point)

    @cached_property
    def fitted(self) -> HMM:
        """The problem's model with these estimates."""
        return self.problem.model.with_values_of(self.model)

    @property
    def score(self) -> float:
        """The penalised log-likelihood."""
        return self.problem.penalty * self._fixed_phi - float(self.solution.value)

    @property
    def _fixed_phi(self) -> float:
        return sum(x for cell, x in self.problem.model.constraints.fixed if cell.parameter == "phi")

    @cached_property
    def total_phi(self) -> float:
        """What the lasso penalises: the coefficients that are not fixed."""
        total = float(sum(family.phi.sum() for family in self.model.families)) - self._fixed_phi
        return total if total > 1e-14 * self._fixed_phi else 0.0

    @property
    def unlassoed(self) -> float:
        """The score without the lasso's penalty."""
        return self.score + self.problem.penalty * self.total_phi

    @property
    def loglik(self) -> float:
        ridge = self.problem.ridge
        return self.unlassoed + (0 if ridge is None else float(ridge @ self.point**2) / 2)

    @property
    def interior(self) -> Mask:
        """The coordinates that are not on a bound."""
        lower, upper = self.problem.bounds
        return (lower + 1e-9 < self.point) & (self.point < upper - 1e-9)

    @property
    def idle(self) -> Mask:
        """The initial logits that choose among states in none of which a segment starts."""
        slots, idle = self.problem.slots, np.zeros(len(self.point), bool)
        if self.model.initial_rule == "estimated":
            reached = np.cumsum(self.model.values["initial"][::-1])[:0:-1]
            idle[slots.moves.size : slots.n_logits] = reached < NEVER
        return idle

    @cached_property
    def criteria(self) -> Criteria:
        problem = self.problem
        n_parameters = count_parameters(self.fitted, problem.n_segments, problem.is_sparse)
        return Criteria(self.loglik, n_parameters, problem.rows.count_scored(problem.lags_needed))

    @cached_property
    def sound(self) -> bool:
        return bool(np.isfinite(self.score)) and not self.collapse

    @property
    def coverage(self) -> Coverage:
        return self.solution.extra

    @property
    def stalled(self) -> bool:
        in_time = self.solution.n_evaluations < self.problem.settings.limits.evaluations
        return bool(in_time and not self.solution.converged)

    @cached_property
    def uninformed(self) -> Cells:
        """Where a state has plenty of rows, but hardly any that tell of a response.

        An animal at rest has steps of zero and no turns. That is a state, and no collapse.
        """
        enough, rows = ROWS_PER_PARAMETER * self._sizes, self.coverage.rows
        informative = self.coverage.informative
        return (rows >= enough) & (informative < np.minimum(enough, rows / 2))

    @cached_property
    def rounding(self) -> Float[np.ndarray, "responses states"]:
        """The relative spreads that rounding alone would give these states, which are on a grid."""
        assert self.problem.grid is not None
        return self.problem.grid.floors(self.model, self.coverage.levels)

    def as_narrow_as(self, spreads: Float[np.ndarray, "responses states"]) -> Cells:
        return self._spreads <= spreads * (1 + 1e-9)

    @cached_property
    def collapse(self) -> str | None:
        """How a state has collapsed and what to do about it, if one has."""
        if not np.isfinite(self.score):
            return None
        informative = self.coverage.informative
        tiny = self._spreads < IDENTICAL * (10 if self.stalled else 1)
        few = informative < ROWS_PER_PARAMETER * self._sizes
        if not (tiny | few).any():
            return None
        narrow = self._spreads < NARROW * self.problem.starts.pooled_spreads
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
        others = [[len(own) - own.count(Family.phi)] for own in self.problem.slots.columns]
        return np.add(self.problem.model.orders, others)

    @cached_property
    def _spreads(self) -> Float[np.ndarray, "responses states"]:
        """The relative spreads that were estimated, and infinity where a state has none."""
        slots = self.problem.slots
        spreads = np.where(slots.of_kind(Spread), Spread.relative(self.point), np.inf)
        return np.array([table.min(axis=1) for table in slots.split(spreads).tables])
