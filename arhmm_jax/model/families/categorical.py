"""Categories, such as a posture that a tag reports."""

from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from arhmm_jax.errors import InputError
from arhmm_jax.model.family import Centres, Columns, Family, Features, Tails, Weights
from arhmm_jax.model.links import LOGIT, Known, Traced, odds_ratio
from arhmm_jax.model.modules import as_call
from arhmm_jax.model.parameters import FAR, Context, Held, Parameter, above_zero
from arhmm_jax.recursions.arithmetic import safe_log
from arhmm_jax.wording import as_label

MAX_CATEGORIES = 50


class Simplex(Parameter):
    """A probability for each category, through the log of its odds against the first."""

    bounds = (-FAR, FAR)
    requirement = "Give probabilities that sum to 1 within each state."
    link = LOGIT
    is_row = True
    n_implied = 1

    def allows(self, value: Known) -> np.ndarray:
        return (value >= 0) & (np.abs(value.sum(axis=-1, keepdims=True) - 1) < 1e-6)

    def labels(self, family: Any) -> list[str]:
        return [f"prob_{category}" for category in family.categories or ()]

    def predictor_labels(self, family: Any) -> list[str]:
        return self.labels(family)[1:]

    def n_columns(self, family: Any) -> int:
        return len(self.predictor_labels(family))

    def constrain(self, raw: Traced, context: Context) -> Traced:
        return self.shifted(jnp.ones(raw.shape[-1] + 1), raw)

    def unconstrain(self, value: Known, context: Context) -> Known:
        return self.predictors(above_zero(value))

    def constrain_rest(self, raw: Traced, held: Held, context: Context) -> Traced:
        given = jnp.hstack([jnp.maximum(1 - raw.sum(axis=-1, keepdims=True), 0), raw])
        return jnp.where(held[:, :1], given, self.constrain(raw, context))

    def unconstrain_rest(self, value: Known, held: Held, context: Context) -> Known:
        return np.where(held, self.explicit(value), self.unconstrain(value, context))

    def predictors(self, value: Known) -> Known:
        return np.log(value[..., 1:]) - np.log(value[..., :1])

    def shifted(self, value: Traced, eta: Traced) -> Traced:
        odds = value * odds_ratio(jnp.concatenate([jnp.zeros_like(eta[..., :1]), eta], axis=-1))
        return odds / odds.sum(axis=-1, keepdims=True)


class Categorical(Family):
    """One of a few categories, as text or as numbers. There is no autoregression.

    Args:
        categories: Their names. By default those in the data, sorted.
        probabilities: A row for each state, with an entry for each of `categories`.
    """

    categories: tuple[str, ...] | None = eqx.field(static=True)

    probabilities = Simplex()

    def __init__(
        self, *, categories: Sequence[Any] | None = None, probabilities: Any = None
    ) -> None:
        super().__init__(probabilities=probabilities)
        self.categories = None if categories is None else tuple(map(as_label, categories))
        names = self.categories
        if names is not None and (
            isinstance(categories, str) or not 1 < len({*names}) == len(names)
        ):
            raise InputError(f"categories is {categories!r}. Give a list of different names.")
        if probabilities is not None and self.probabilities.shape[-1:] != (len(names or ()),):
            raise InputError("Give categories too, with a name for each column of probabilities.")

    def __repr__(self) -> str:
        return as_call(self, categories=self.categories, **self.given)

    def centre(self, lags: Sequence[Features]) -> Features:
        return ()

    def log_density(self, observed: Features, centre: Features) -> Traced:
        is_it = observed[0][..., None] == np.arange(len(self.categories or ()))
        return jnp.where(is_it, safe_log(self.probabilities), 0.0).sum(axis=-1)

    def tails(self, observed: Columns, centre: Centres) -> Tails:
        sides = np.sign(np.arange(len(self.categories or ())) - observed[0][..., None])
        below, at, above = ((self.probabilities * (sides == s)).sum(axis=-1) for s in (-1, 0, 1))
        return below, at, above

    def draw(self, key: PRNGKeyArray, centre: Features) -> Float[Array, ""]:
        return jax.random.categorical(key, safe_log(self.probabilities))

    def as_column(self, drawn: np.ndarray) -> np.ndarray:
        return np.array([*(self.categories or ()), None])[np.nan_to_num(drawn, nan=-1).astype(int)]

    def guess(self, observed: Columns, centre: Centres, weights: Weights) -> dict[str, Known]:
        codes = np.arange(len(self.categories or ()))
        return {"probabilities": weights @ (observed[0][:, None] == codes)}
