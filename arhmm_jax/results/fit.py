"""The result of a fit."""

from dataclasses import dataclass, fields
from typing import Any, Self

import pandas as pd

from arhmm_jax.data.responses import Observations, Responses
from arhmm_jax.estimation.estimate import Estimate
from arhmm_jax.results import printing
from arhmm_jax.results.decoding import decode, decoded_table
from arhmm_jax.results.tables import parameter_table
from arhmm_jax.wording import counted


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Estimate):
    """A fitted model, as `fit` returns it.

    Attributes:
        model: The model with its estimates.
        orders: For each response, the order in each state. Under a penalty it is the last lag whose
            coefficient is above 0.
        loglik: The log-likelihood, without the penalty.
        aic, bic: Akaike's and the Bayesian information criterion.
        penalty: The lasso's λ.
        n_parameters: The degrees of freedom. Under a penalty, coefficients of 0 do not count.
        n_rows: The number of rows in which a response was scored.
        converged: Whether the estimates are a finite point that meets the optimality conditions,
            with no state collapsed.
        message: The same in words, with the cause and the remedy if not.
        n_evaluations: How often the winning start evaluated the likelihood and its gradient.
        shares: The share of the rows that each state covers.
        notes: Sentences on estimates that the data do not determine.
    """

    _responses: Responses

    @classmethod
    def on(cls, responses: Responses, estimate: Estimate, **more: Any) -> Self:
        own = {field.name: getattr(estimate, field.name) for field in fields(Estimate)}
        return cls(**own, _responses=responses, **more)

    @property
    def tracks(self) -> pd.DataFrame:
        """The table that was fitted."""
        return self._responses.frame

    @property
    def observations(self) -> Observations:
        """The values that were fitted, segment by segment."""
        return self._responses.observations

    @property
    def parameters(self) -> pd.DataFrame:
        """The estimates as a tidy table: `part`, `parameter`, `state` and `estimate`."""
        return parameter_table(self.model)

    @property
    def starts(self) -> pd.DataFrame:
        """Where each start ended. One that is higher than the fit had a collapsed state, or had
        the states' orders the wrong way round."""
        columns = ["penalised_loglik", "stationary_point", "n_evaluations"]
        return pd.DataFrame(self.ends, columns=columns).rename_axis("start")

    def decode(self, tracks: Any = None) -> pd.DataFrame:
        """The states of the fitted table, or of other `tracks`: see `decode`."""
        if tracks is None:
            return decoded_table(self.model, self._responses)
        return decode(self.model, tracks)

    def _headlines(self) -> list[str]:
        n_segments = int(self.observations.first.sum())
        penalty = f", penalty {self.penalty:g}" if self.penalty else ""
        return [
            f"Hidden Markov model with {counted(self.model.n_states, 'state')}, fitted to "
            f"{self.n_rows:,} rows in {counted(n_segments, 'segment')}",
            f"Log-likelihood {self.loglik:.3f}, AIC {self.aic:.2f}, BIC {self.bic:.2f}, "
            f"{self.n_parameters} parameters{penalty}",
            self.message,
            *self.notes,
        ]

    def __repr__(self) -> str:
        return printing.as_text(self._headlines(), self.model, self.shares)

    def _repr_html_(self) -> str:
        return printing.as_html(self._headlines(), self.model, self.shares)
