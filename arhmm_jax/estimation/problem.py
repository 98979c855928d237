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
from arhmm_jax.model.parameters import Coefficients, Spread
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
        n_segments, bounds = int(observations.first.sum()), starts.coordinates.bounds(model.orders)
        facts = rows, lags_needed, n_segments, starts, Grid.of(model, observations.values)
        return cls(model, *facts, bounds, penalty, settings, penalty > 0)

    @property
    def coordinates(self) -> Coordinates:
        return self.starts.coordinates

    def at(self, penalty: float) -> Self:
        """A point of the lasso path."""
        return replace(self, penalty=float(penalty), is_sparse=True)

    def with_orders(self, orders: Orders, *, same_rows: bool) -> Self:
        """The problem with orders up to its own, scored on its rows or on all that they allow."""
        model, bounds = self.model.with_orders(orders), self.coordinates.bounds(orders)
        lags_needed = self.lags_needed if same_rows else model.lags_needed
        return replace(self, model=model, bounds=bounds, lags_needed=lags_needed)

    def widened(self, share: float = WIDTH_FLOOR, cells: Cells | bool = True) -> Self:
        """Put a floor, this share of the overall spread, under the widths in `cells`."""
        lower, upper = self.bounds
        floor = np.maximum(lower, self.starts.pooled + np.log(share))
        lower = np.where(
            self.coordinates.of_kind(Spread) & self.coordinates.from_cells(cells), floor, lower
        )
        return replace(self, bounds=np.stack([lower, upper]))

    def no_narrower_than(self, spreads: Float[np.ndarray, "responses states"]) -> Self:
        """Put floors under the relative spreads."""
        lower, upper = self.bounds
        floors = Spread.coordinate(self.coordinates.from_cells(spreads))
        lower = np.where(self.coordinates.of_kind(Spread), np.maximum(lower, floors), lower)
        return replace(self, bounds=np.stack([lower, upper]))

    def without_lags(self, cells: Cells | bool = True) -> Self:
        """Hold the coefficients in `cells` at 0, with the same rows scored."""
        held = self.coordinates.of_kind(Coefficients) & self.coordinates.from_cells(cells)
        return replace(self, bounds=np.where(held, 0.0, self.bounds))

    def on_sample(self, n_stretches: int) -> Self:
        sample = self.rows.sample(n_stretches)
        return replace(self, rows=sample, penalty=self.penalty * len(sample) / len(self.rows))
