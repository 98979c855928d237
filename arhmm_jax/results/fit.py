"""The result of a fit."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import pandas as pd

from arhmm_jax.data.responses import Observations, Responses
from arhmm_jax.estimation.estimate import Estimate
from arhmm_jax.estimation.problem import Problem
from arhmm_jax.estimation.running import run
from arhmm_jax.estimation.uncertainty import deviations
from arhmm_jax.model.hmm import HMM
from arhmm_jax.results import effects, printing
from arhmm_jax.results.arguments import checked_settings
from arhmm_jax.results.decoding import decode, decoded_table
from arhmm_jax.results.prediction import predict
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
            Smooths and random effects count with their effective degrees of freedom.
        n_rows: The number of rows in which a response was scored.
        converged: Whether the estimates are a finite point that meets the optimality conditions,
            with no state collapsed.
        message: The same in words, with the cause and the remedy if not.
        n_evaluations: How often the winning start evaluated the likelihood and its gradient.
        shares: The share of the rows that each state covers.
        notes: Sentences on estimates that the data do not determine, and on missing covariates.
    """

    _responses: Responses

    @classmethod
    def on(cls, responses: Responses, estimate: Estimate, **more: Any) -> Self:
        own = {field.name: getattr(estimate, field.name) for field in fields(Estimate)}
        own["notes"] = [*estimate.notes, *responses.notes]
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
        """The estimates as a tidy table: `part`, `parameter`, `state` and `estimate`.

        A parameter with a formula is given where its linear predictor has its average.
        """
        return parameter_table(self.model)

    @property
    def coefficients(self) -> pd.DataFrame:
        """The formulas' intercepts and linear terms, per unit of the user's covariates and on the
        scale of the `link`, with standard errors and 95% intervals."""
        return effects.coefficient_table(self.model, self._deviations)

    @property
    def smooths(self) -> pd.DataFrame:
        """Each smooth and random effect with its effective degrees of freedom, `edf`. A random
        effect also has its standard deviation, `sd`, on the scale of the link."""
        return effects.smooth_table(self.model)

    @property
    def random_effects(self) -> pd.DataFrame:
        """How far each `level`, such as an animal, lies from the population on the link's scale."""
        return effects.random_effect_table(self.model, self._deviations)

    def predict(
        self, what: str, covariates: Any = None, *, along: str | None = None, level: float = 0.95
    ) -> pd.DataFrame:
        """Probabilities or parameters at given covariates, with pointwise confidence bands.

        Args:
            what: `"tpm"`, `"stationary"`, a response for all its parameters, or one of those, such
                as `"step.mean"`.
            covariates: A table, or a dict in which single values hold for all rows. Those that are
                left out take their mean or their commonest value. With the group of a random
                effect, such as `id`, the result is that animal's, and without it the population's.
            along: A covariate to take through its fitted range, for each of those rows.
            level: The confidence level.

        Returns:
            The covariates, `state`, then `to` or `parameter`, and `estimate`, `lower` and `upper`.
        """
        return predict(self.model, lambda: self._deviations, what, covariates, along, level)

    @cached_property
    def _deviations(self) -> HMM:
        problem = Problem.of(self.model, self.observations, checked_settings(), self.penalty)
        return run(deviations(problem))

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
            f"{round(self.n_parameters, 1):g} parameters{penalty}",
            self.message,
            *self.notes,
        ]

    def __repr__(self) -> str:
        return printing.as_text(self._headlines(), self.model, self.shares)

    def _repr_html_(self) -> str:
        return printing.as_html(self._headlines(), self.model, self.shares)
