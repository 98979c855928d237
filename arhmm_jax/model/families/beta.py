"""Proportions, such as the share of a step spent under water."""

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
from arhmm_jax.model.parameters import Probability, Spread


class Proportion(Probability):
    requirement = "Give a number between 0 and 1."

    def allows(self, value: Known) -> np.ndarray:
        return (value > 0) & (value < 1)


class Beta(Family):
    """Beta with mean `m_t = Σ φ_k x_{t-k} + (1 - Σ φ_k) μ`.

    Args:
        mean: The steady-state mean μ of each state.
        precision: The sum of the two shapes. The variance is `m (1 - m) / (1 + precision)`.
        phi, order: As for `Gamma`.
    """

    mean = Proportion()
    precision = Spread(power=-2)

    def __init__(
        self,
        *,
        mean: Any = None,
        precision: Any = None,
        phi: Any = None,
        order: Order | None = None,
    ) -> None:
        super().__init__(mean=mean, precision=precision, phi=phi, order=order)

    def refusals(self, x: Column) -> Refusals:
        remedy = (
            "A beta distribution lies strictly between 0 and 1. Divide percentages by 100, and "
            "move 0 and 1 inward by half the resolution of the measurement."
        )
        return [((x <= 0) | (x >= 1), remedy)]

    def features(self, x: Column) -> Columns:
        return x, np.log(x), np.log1p(-x)

    def log_density(self, observed: Features, centre: Features) -> Traced:
        (_, log_x, log_rest), (mean,) = observed, centre
        a, b = mean * self.precision, (1 - mean) * self.precision
        constant = jax.lax.lgamma(self.precision) - jax.lax.lgamma(a) - jax.lax.lgamma(b)
        return constant + (a - 1) * log_x + (b - 1) * log_rest

    def tails(self, observed: Columns, centre: Centres) -> Tails:
        x, a, b = observed[0], centre[0] * self.precision, (1 - centre[0]) * self.precision
        return scipy.special.betainc(a, b, x), 0.0, scipy.special.betainc(b, a, 1 - x)

    def draw(self, key: PRNGKeyArray, centre: Features) -> Float[Array, ""]:
        x = jax.random.beta(key, centre[0] * self.precision, (1 - centre[0]) * self.precision)
        return jnp.clip(x, jnp.finfo(x.dtype).tiny, 1 - jnp.finfo(x.dtype).epsneg)

    def guess(self, observed: Columns, centre: Centres, weights: Weights) -> dict[str, Known]:
        mean = weights @ observed[0]
        variance = np.vecdot(weights, (observed[0] - centre[0]) ** 2) + 1e-300
        return {"mean": mean, "precision": np.clip(mean * (1 - mean) / variance - 1, 0.5, 1e6)}
