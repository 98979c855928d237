"""The result of a fit."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Literal, Self

import pandas as pd

from arhmm_jax.data.responses import Observations, Responses, read_responses
from arhmm_jax.errors import InputError, one_of
from arhmm_jax.estimation.decoding import decode_observations
from arhmm_jax.estimation.estimate import Estimate
from arhmm_jax.estimation.problem import Problem
from arhmm_jax.estimation.running import run
from arhmm_jax.estimation.uncertainty import Uncertainty, uncertainty
from arhmm_jax.results import bootstrap, checking, effects, model_file, origin, printing
from arhmm_jax.results.arguments import checked_settings
from arhmm_jax.results.clusters import clustered
from arhmm_jax.results.decoding import decoded_table, sampled_table
from arhmm_jax.results.disk import Where
from arhmm_jax.results.forecasting import forecast
from arhmm_jax.results.prediction import predict
from arhmm_jax.results.residuals import residual_table
from arhmm_jax.results.summary import Summary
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

    _responses: Responses | None

    @classmethod
    def on(cls, responses: Responses, estimate: Estimate, **more: Any) -> Self:
        own = {field.name: getattr(estimate, field.name) for field in fields(Estimate)}
        own["notes"] = [*estimate.notes, *responses.notes]
        return cls(**own, _responses=responses, **more)

    @property
    def tracks(self) -> pd.DataFrame:
        """The table that was fitted."""
        return self.read().frame

    @property
    def observations(self) -> Observations:
        """The values that were fitted, segment by segment."""
        return self.read().observations

    @cached_property
    def origin(self) -> dict[str, Any]:
        """Of the fitted tracks: `n_segments`, the `interval` and `options` of `prepare`, and the
        deciles and medians of the `lengths`."""
        return origin.of(self.model, self.read())

    def read(self, tracks: Any = None) -> Responses:
        """The fitted table, or other `tracks`, as the model reads it."""
        if tracks is not None:
            origin.require_same_interval(fitted := self.origin, tracks)
            responses = read_responses(self.model, tracks)[1]
            origin.require_same_unit(fitted, self.model, responses)
            return responses
        if self._responses is None:
            raise InputError(
                "A saved model holds no tracks. Pass some, as in fit.decode(tracks), or if this "
                "takes none, fit again with ah.fit(fit.model, tracks)."
            )
        return self._responses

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
        return effects.coefficient_table(self.model, self._uncertainty)

    @property
    def smooths(self) -> pd.DataFrame:
        """Each smooth and random effect with its effective degrees of freedom, `edf`. A random
        effect also has its standard deviation, `sd`, on the scale of the link."""
        return effects.smooth_table(self.model)

    @property
    def random_effects(self) -> pd.DataFrame:
        """How far each `level`, such as an animal, lies from the population on the link's scale."""
        return effects.random_effect_table(self.model, self._uncertainty)

    @property
    def starts(self) -> pd.DataFrame:
        """Where each start ended. One that is higher than the fit had a collapsed state, or had
        the states' orders the wrong way round."""
        columns = ["penalised_loglik", "stationary_point", "n_evaluations"]
        return pd.DataFrame(self.ends, columns=columns).rename_axis("start")

    def summary(
        self,
        *,
        level: float = 0.95,
        method: Literal["hessian", "clustered", "bootstrap"] = "hessian",
        n_replicates: int = 1000,
        seed: int = 0,
        progress: bool | None = None,
    ) -> pd.DataFrame:
        """Every estimate with its standard error and interval, then the stationary probabilities,
        the mean dwell times in rows, and each state's share of the time.

        Args:
            level: The confidence level.
            method: `"clustered"` allows for tracks that differ from each other, and needs many.
                `"bootstrap"` takes percentiles of `bootstrap(n_replicates, seed=seed)`.

        Returns:
            `part`, `parameter`, `state`, `term`, `estimate`, `se`, `lower`, `upper`, and a `note`
            wherever an estimate is fixed, at a bound or not identified.
        """
        one_of("method", method, "hessian", "clustered", "bootstrap")
        summary = Summary.of(self, self._uncertainty, level)
        if method == "clustered":
            summary.use(*clustered(self._problem(), self.read(), level))
        elif method == "bootstrap":
            summary.use_replicates(
                bootstrap.refits(self, self.read(), n_replicates, seed, progress)[1]
            )
        return summary.table()

    def bootstrap(
        self, n_replicates: int = 1000, *, seed: int = 0, progress: bool | None = None
    ) -> pd.DataFrame:
        """The estimates from data simulated like the fitted ones: `replicate`, the keys of
        `summary`, and `estimate`. Refits that do not converge are left out."""
        found = bootstrap.refits(self, self.read(), n_replicates, seed, progress)
        return bootstrap.bootstrap_table(self.model, *found)

    def decode(self, tracks: Any = None) -> pd.DataFrame:
        """The states of the fitted table, or of other `tracks`: see `decode`."""
        return decoded_table(self.model, self.read(tracks))

    def sample_states(
        self, n_draws: int = 100, tracks: Any = None, *, seed: int = 0
    ) -> pd.DataFrame:
        """Whole sequences of states from their posterior, a column for each draw."""
        return sampled_table(self.model, self.read(tracks), n_draws, seed)

    def log_likelihood(self, tracks: Any) -> float:
        """That of other tracks, such as held-out ones, under the estimates."""
        return run(decode_observations(self.model, self.read(tracks).observations)).log_likelihood

    def residuals(self, tracks: Any = None, *, seed: int = 0) -> pd.DataFrame:
        """One-step-ahead pseudo-residuals: a column per response, NaN where it is not scored.

        Under the model they are independent and standard normal. `seed` decides where within its
        probability a count, a category or a step of zero is placed.
        """
        return residual_table(self.model, self.read(tracks), seed)

    def check(
        self,
        statistic: checking.Statistic | None = None,
        tracks: Any = None,
        *,
        n_replicates: int | None = None,
        level: float = 0.95,
        seed: int = 0,
    ) -> pd.DataFrame:
        """A statistic of the tracks beside its range in tracks simulated from the fit.

        Args:
            statistic: Takes a table like `tracks`, and returns numbers, a dict or a Series. By
                default each response's autocorrelation at lags 1 to 10.
            n_replicates: By default 199, and down to 39 for long tables.

        Returns:
            `observed`, the median `simulated`, `lower`, `upper` and a two-sided `p_value`.
        """
        return checking.check(self.model, self.read(tracks), statistic, n_replicates, level, seed)

    def forecast(
        self,
        steps: int = 10,
        tracks: Any = None,
        *,
        covariates: Any = None,
        level: float = 0.95,
        n_draws: int = 2000,
        seed: int = 0,
    ) -> pd.DataFrame:
        """The next steps of each track, under the estimates.

        Args:
            covariates: Their values in those steps: single ones, a row for each step, or with `id`
                that for each track. The others keep their last, but `hour` and `yday` move on.

        Returns:
            `id`, `horizon`, the `time` at that step's end, and the states' probabilities. Then for
            each response, and for `x` and `y`, the median with `_lower` and `_upper`. `radius` is
            the distance from that position within which the animal is with probability `level`.
        """
        return forecast(self.model, self.read(tracks), steps, covariates, level, n_draws, seed)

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
        return predict(
            self.model, lambda: self._uncertainty.deviations, what, covariates, along, level
        )

    def save(self, path: Where) -> None:
        """Write a JSON file for `load`. It holds the estimates and their uncertainty, no tracks."""
        model_file.write(path, model_file.Saved(self, self._uncertainty, self.origin))

    def _problem(self) -> Problem:
        return Problem.of(self.model, self.observations, checked_settings())

    @cached_property
    def _uncertainty(self) -> Uncertainty:
        return run(uncertainty(self._problem()))

    def _headlines(self) -> list[str]:
        n_segments = self.origin["n_segments"]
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


def require_fit(fit: object) -> Fit:
    if not isinstance(fit, Fit):
        raise InputError(
            f"fit is a {type(fit).__name__}. Give what fit or select_order returns, or one member "
            "of a batch, such as fits[label]."
        )
    return fit
