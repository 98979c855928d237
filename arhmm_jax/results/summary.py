"""`Fit.summary`: every estimate with its interval, and a note where that is unusual."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Float

from arhmm_jax.data.geometry import wrapped
from arhmm_jax.estimation.estimate import NO_STEADY_MEAN, Estimate
from arhmm_jax.estimation.uncertainty import Uncertainty
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.links import LOG, LOGIT
from arhmm_jax.model.names import CHAIN
from arhmm_jax.model.parameters import Direction
from arhmm_jax.results import effects
from arhmm_jax.results.intervals import VAGUE, critical, interval, standard_errors
from arhmm_jax.results.quantities import LEAVING, Quantity, quantities
from arhmm_jax.wording import counted

COLUMNS = [*effects.KEYS, "estimate", "se", "lower", "upper", "note"]

SINGULAR = "not identified: the Hessian is singular here"
AT_BOUND = "at a bound"

Column = Float[np.ndarray, " quantities"]


@dataclass
class Summary:
    """The table while it is being made. Intervals of mean angles are not wrapped yet.

    Attributes:
        is_regular: Where nothing speaks against another method's interval.
    """

    fit: Estimate
    level: float
    quantities: list[Quantity]
    estimate: Column
    se: Column
    ends: Float[np.ndarray, "2 quantities"]
    notes: list[str]
    is_regular: np.ndarray

    @classmethod
    def of(cls, fit: Estimate, uncertainty: Uncertainty, level: float) -> Self:
        with np.errstate(all="ignore"):
            own = list(quantities(fit.model, fit.model))
        n, estimate = len(own), np.real([quantity.value for quantity in own]).astype(float)
        self = cls(
            fit, level, own, estimate, np.zeros(n), np.zeros((2, n)), [""] * n, np.ones(n, bool)
        )
        self.use(uncertainty, critical(level))
        for i, quantity in enumerate(own):
            note, is_void = self._trouble(i, uncertainty)
            if is_void:
                self.se[i], self.ends[:, i] = np.inf, _whole_range(quantity)
            self.is_regular[i] = not note
            self.notes[i] = note or self._remark(quantity, uncertainty)
        return self

    def values(self, models: HMM) -> list[Any]:
        return [quantity.value for quantity in quantities(self.fit.model, models)]

    def use(self, uncertainty: Uncertainty, z: float) -> None:
        se = standard_errors(self.values, self.fit.model, uncertainty)
        se[np.isin(self.estimate, [0, 1]) & np.isnan(se)] = 0
        for link in {quantity.link for quantity in self.quantities}:
            rows = self.is_regular & [quantity.link is link for quantity in self.quantities]
            self.se[rows], self.ends[:, rows] = (
                se[rows],
                interval(self.estimate[rows], se[rows], z, link),
            )

    def use_replicates(self, models: HMM) -> None:
        """Percentile intervals, for a mean angle of its turns away from the estimate."""
        with np.errstate(all="ignore"):
            moved = np.real(self.values(models)) - self.estimate[:, None]
        moved = np.where(self._is_angle[:, None], wrapped(moved), moved)[self.is_regular]
        tails = [(1 - self.level) / 2, (1 + self.level) / 2]
        self.se[self.is_regular] = moved.std(axis=1, ddof=1)
        self.ends[:, self.is_regular] = self.estimate[self.is_regular] + np.quantile(
            moved, tails, axis=1
        )

    def table(self) -> pd.DataFrame:
        rows: list[tuple[Any, ...]] = []
        numbers = np.vstack([self.estimate, self.se, self.ends]).T
        for own, (x, se, lower, upper), note, is_angle in zip(
            self.quantities, numbers, self.notes, self._is_angle, strict=True
        ):
            if own.keys[:2] == ("chain", LEAVING):
                with np.errstate(all="ignore"):
                    x, se, lower, upper = 1 / x, se and se / x**2, 1 / upper, 1 / lower
            elif is_angle and upper - lower >= 2 * np.pi:
                lower, upper, note = -np.pi, np.pi, note or "not identified: any direction fits"
            elif is_angle and max(-lower, upper) > np.pi:
                lower, upper, note = *wrapped(np.array([lower, upper])), note or "passes through π"
            rows.append((*own.keys, x, se, lower, upper, note))
        if len(self.fit.shares) > 1:
            note = "describes these tracks, and has no interval"
            rows += [
                ("chain", "time_share", j, "", x, *[np.nan] * 3, note)
                for j, x in enumerate(self.fit.shares)
            ]
        rows += effects.sd_entries(self.fit.model, self.level)
        return pd.DataFrame(rows, columns=COLUMNS)

    @property
    def _is_angle(self) -> np.ndarray:
        return np.array([isinstance(self._parameter(own), Direction) for own in self.quantities])

    def _parameter(self, quantity: Quantity) -> Any:
        cell = quantity.cell
        return (
            cell
            and cell.part
            and getattr(type(self.fit.model.emissions[cell.part]), cell.parameter)
        )

    def _trouble(self, i: int, uncertainty: Uncertainty) -> tuple[str, bool]:
        """What is wrong, and whether the data then say nothing of the value."""
        model, x, se = self.fit.model, self.estimate[i], self.se[i]
        _, _, link, cell = self.quantities[i]
        cell = cell and model.constraints.followers.get(cell, cell)
        if np.isnan(x):
            return "not identified: it is constant, or follows from other terms", True
        if cell and cell.part != CHAIN and cell not in dict(model.constraints.fixed):
            total = model.emissions[cell.part].phi[cell.state].sum()
            follows_mean = cell.parameter == "mean" or getattr(
                self._parameter(self.quantities[i]), "per", None
            )
            if total > NO_STEADY_MEAN and follows_mean:
                return "not identified: the state's phi sum to 1", True
            if cell.parameter == "phi" and np.isfinite(se) and (x == 0 or total > NO_STEADY_MEAN):
                return f"{AT_BOUND}: {'phi is 0' if x == 0 else 'the phi sum to 1'}", False
            if cell in uncertainty.on_bound and cell.parameter != "phi" and link is not LOGIT:
                return AT_BOUND, True
        if se == 0:
            return "fixed", False
        if not np.isfinite(se):
            return SINGULAR, True
        if link is LOGIT and min(x, 1 - x) < 1e-5:
            return f"{AT_BOUND}: the probability is {round(x)}", False
        if link in (LOG, LOGIT) and 2 * se * link.slope(x) > VAGUE:
            return "hardly determined by the data", False
        return "", False

    def _remark(self, quantity: Quantity, uncertainty: Uncertainty) -> str:
        part, name, *_ = quantity.keys
        if not self.fit.converged:
            return "unreliable: the fit did not converge"
        if self.fit.penalty and name.startswith("phi"):
            return "shrunk by the lasso, so the interval is too low"
        if part in uncertainty.n_spikes and name.startswith("phi"):
            return f"leaves out {counted(uncertainty.n_spikes[part], 'row')} without a clear mean"
        return ""


def _whole_range(quantity: Quantity) -> tuple[float, float]:
    lower, upper = quantity.link.back(np.array([-np.inf, np.inf]))
    return lower, upper
