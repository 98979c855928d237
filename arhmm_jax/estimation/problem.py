"""One penalised likelihood on one data set."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import optax
from jaxtyping import Bool, Float

from arhmm_jax.data.responses import Observations
from arhmm_jax.data.rows import Rows
from arhmm_jax.estimation.rounding import Grid
from arhmm_jax.estimation.starts import Starts
from arhmm_jax.estimation.sufficiency import require_enough
from arhmm_jax.model.coordinates import Coordinates
from arhmm_jax.model.encoded import LagsNeeded
from arhmm_jax.model.hmm import HMM, Orders
from arhmm_jax.model.modules import replaced
from arhmm_jax.model.parameters import Coefficients, Spread
from arhmm_jax.model.regression import Regression
from arhmm_jax.model.slots import Slots
from arhmm_jax.optimisation.loop import Limits

Cells = Bool[np.ndarray, "responses states"]

WIDTH_FLOOR = 0.3
"""If every start collapses, no state may be narrower than this share of the overall spread."""


@dataclass(frozen=True)
class Settings:
    """How to search, as the arguments of `fit` say."""

    n_starts: int | None
    optimizer: optax.GradientTransformation
    limits: Limits
    seed: int


@dataclass(frozen=True, eq=False)
class Problem:
    """A model to fit. Those derived from it share its rows, its coordinates and so its program.

    Attributes:
        model: Has the orders that are fitted, which `bounds` enforce.
        lags_needed: Decides which rows are scored.
        grid: The grid that the positions were rounded to, if the steps show one.
        ridge: The precisions in the penalty on the coefficients of covariates, if there are any.
        is_sparse: Whether coefficients of 0 count as absent: under a penalty, and along a path.
    """

    model: HMM
    rows: Rows
    lags_needed: LagsNeeded
    n_segments: int
    starts: Starts
    grid: Grid | None
    bounds: Float[np.ndarray, "2 coordinates"]
    penalty: float
    ridge: Float[np.ndarray, " coordinates"] | None
    settings: Settings
    is_sparse: bool

    @classmethod
    def of(
        cls,
        model: HMM,
        observations: Observations,
        settings: Settings,
        penalty: float = 0.0,
        lags_needed: LagsNeeded | None = None,
    ) -> Self:
        rows, lags_needed = Rows.of(model, observations), lags_needed or model.lags_needed
        require_enough(model, observations, rows, lags_needed)
        starts = Starts(model, rows, settings.seed)
        n_segments, bounds = int(observations.first.sum()), starts.coordinates.slots.bounds(model)
        facts = rows, lags_needed, n_segments, starts, Grid.of(model, observations.values)
        ridge = _ridge(model, starts.coordinates.slots)
        return cls(model, *facts, bounds, penalty, ridge, settings, penalty > 0)

    @property
    def coordinates(self) -> Coordinates:
        return self.starts.coordinates

    @property
    def slots(self) -> Slots:
        return self.coordinates.slots

    def with_regressions(self, regressions: tuple[Regression, ...]) -> Self:
        """The problem with their smoothing parameters."""
        model = replaced(self.model, regressions=regressions)
        return replace(self, model=model, ridge=_ridge(model, self.slots))

    def for_lasso(self) -> Self:
        """Hold the effects of covariates on `phi` at the model's. If they were free, a coefficient
        could be next to 0 at the average covariates, and so unpenalised, but large elsewhere."""
        bounds = self.bounds.copy()
        for own, regression in zip(
            self.slots.split(bounds).effects, self.model.regressions, strict=True
        ):
            if regression.parameter == "phi":
                own[:] = np.clip(regression.coefficients, *own)
        return replace(self, bounds=bounds)

    def at(self, penalty: float) -> Self:
        """A point of the lasso path."""
        return replace(self, penalty=float(penalty), is_sparse=True)

    def with_orders(self, orders: Orders, *, same_rows: bool) -> Self:
        """The problem with orders up to its own, scored on its rows or on all that they allow."""
        model = self.model.with_orders(orders)
        bounds = self.slots.bounds(model)
        lags_needed = self.lags_needed if same_rows else model.lags_needed
        return replace(self, model=model, bounds=bounds, lags_needed=lags_needed)

    def widened(self, share: float = WIDTH_FLOOR, cells: Cells | bool = True) -> Self:
        """Put a floor, this share of the overall spread, under the widths in `cells`."""
        return self.no_narrower_than(share * self.starts.pooled_spreads * cells)

    def no_narrower_than(self, spreads: Float[np.ndarray, " responses #states"]) -> Self:
        """Put floors under the relative spreads."""
        lower, upper = self.bounds
        floors = np.clip(Spread.coordinate(self.slots.from_cells(spreads)), lower, upper)
        lower = np.where(self.slots.of_kind(Spread), floors, lower)
        return replace(self, bounds=np.stack([lower, upper]))

    def without_lags(self, cells: Cells | bool = True) -> Self:
        """Hold the coefficients in `cells` at 0, with the same rows scored."""
        held = self.slots.of_kind(Coefficients) & self.slots.from_cells(cells)
        return replace(self, bounds=np.where(held, 0.0, self.bounds))

    def on_sample(self, n_stretches: int) -> Self:
        sample = self.rows.sample(n_stretches)
        return replace(self, rows=sample, penalty=self.penalty * len(sample) / len(self.rows))


def _ridge(model: HMM, slots: Slots) -> Float[np.ndarray, " coordinates"] | None:
    ridges = [regression.ridge for regression in model.regressions]
    return slots.from_effects(ridges) if ridges else None
