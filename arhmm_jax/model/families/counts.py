"""Counts, such as dives per step."""

from abc import abstractmethod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy
from jaxtyping import Array, Float, PRNGKeyArray

from arhmm_jax.model.family import (
    Centres,
    Column,
    Columns,
    Family,
    Features,
    Order,
    Refusals,
    Tails,
    Weights,
)
from arhmm_jax.model.links import Known, Traced
from arhmm_jax.model.parameters import PositiveMean, Shape


class Count(Family):
    """A whole number with mean `Σ φ_k x_{t-k} + (1 - Σ φ_k) μ`."""

    mean = PositiveMean()

    def refusals(self, x: Column) -> Refusals:
        remedy = (
            "A count is a whole number of at least 0. Correct it, or leave it empty (NaN). "
            "Resampling averages counts, unless resample='nearest'."
        )
        return [((x < 0) | (x > np.floor(x)), remedy)]

    def features(self, x: Column) -> Columns:
        return x, scipy.special.gammaln(x + 1)

    @abstractmethod
    def split_at(self, x: Known, mean: Known) -> tuple[Known, Known]:
        """The probabilities of less than x, which is at least 1, and of the rest."""

    def tails(self, observed: Columns, centre: Centres) -> Tails:
        x, (mean,) = observed[0], centre
        below, onward = self.split_at(np.maximum(x, 1), mean)
        below, onward = np.where(x > 0, below, 0), np.where(x > 0, onward, 1)
        through, above = self.split_at(x + 1, mean)
        return below, np.where(below < above, through - below, onward - above), above

    def centre(self, lags: Any) -> Features:
        # Zero lags and coefficients that sum to 1 give a mean of 0.
        return (jnp.maximum(super().centre(lags)[0], 1e-30),)

    def as_column(self, drawn: np.ndarray) -> np.ndarray:
        return drawn if np.isnan(drawn).any() else drawn.astype(np.int64)

    def guess(self, observed: Columns, centre: Centres, weights: Weights) -> dict[str, Known]:
        return {"mean": np.maximum(weights @ observed[0], 1e-6)}


class Poisson(Count):
    """Poisson counts with a steady-state `mean` for each state. `phi` and `order` are as for
    `Gamma`."""

    def __init__(self, *, mean: Any = None, phi: Any = None, order: Order | None = None) -> None:
        Family.__init__(self, mean=mean, phi=phi, order=order)

    def log_density(self, observed: Features, centre: Features) -> Traced:
        (x, log_factorial), (mean,) = observed, centre
        return x * jnp.log(mean) - mean - log_factorial

    def split_at(self, x: Known, mean: Known) -> tuple[Known, Known]:
        return scipy.special.gammaincc(x, mean), scipy.special.gammainc(x, mean)

    def draw(self, key: PRNGKeyArray, centre: Features) -> Float[Array, ""]:
        return jax.random.poisson(key, centre[0])


class NegativeBinomial(Count):
    """Overdispersed counts, with the variance `m + m² / size` at the mean m.

    `size` is estimated from 0.001 to 10,000. The other arguments are those of `Poisson`.
    """

    size = Shape(1e-3, 1e4)

    def __init__(
        self, *, mean: Any = None, size: Any = None, phi: Any = None, order: Order | None = None
    ) -> None:
        Family.__init__(self, mean=mean, size=size, phi=phi, order=order)

    def log_density(self, observed: Features, centre: Features) -> Traced:
        (x, log_factorial), (mean,), size = observed, centre, self.size
        ways = jax.lax.lgamma(x + size) - jax.lax.lgamma(size) - log_factorial
        return ways + x * jnp.log(mean / size) - (x + size) * jnp.log1p(mean / size)

    def split_at(self, x: Known, mean: Known) -> tuple[Known, Known]:
        size, beta = self.size, scipy.special.betainc
        return beta(size, x, size / (size + mean)), beta(x, size, mean / (size + mean))

    def draw(self, key: PRNGKeyArray, centre: Features) -> Float[Array, ""]:
        rate_key, count_key = jax.random.split(key)
        rate = centre[0] * jax.random.gamma(rate_key, self.size) / self.size
        return jax.random.poisson(count_key, rate)

    def guess(self, observed: Columns, centre: Centres, weights: Weights) -> dict[str, Known]:
        mean = super().guess(observed, centre, weights)["mean"]
        excess = np.vecdot(weights, (observed[0] - centre[0]) ** 2) - mean
        return {"mean": mean, "size": 1 / np.clip(excess / mean**2, 0.02, 10)}
