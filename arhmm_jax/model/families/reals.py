"""Measurements of any sign: a mean plus random noise."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy
from jaxtyping import Array, Float, PRNGKeyArray

from arhmm_jax.model.family import Centres, Columns, Family, Features, Order, Tails, Weights
from arhmm_jax.model.links import Known, Traced
from arhmm_jax.model.parameters import Deviation, Location, Shape


class Normal(Family):
    """Normal with mean `Σ φ_k x_{t-k} + (1 - Σ φ_k) μ`.

    Args:
        mean: The steady-state mean μ of each state.
        sd: The standard deviation, given the earlier values.
        phi, order: As for `Gamma`.
    """

    mean = Location()
    sd = Deviation()

    def __init__(
        self, *, mean: Any = None, sd: Any = None, phi: Any = None, order: Order | None = None
    ) -> None:
        super().__init__(mean=mean, sd=sd, phi=phi, order=order)

    def log_density(self, observed: Features, centre: Features) -> Traced:
        z = (observed[0] - centre[0]) / self.sd
        return -(z**2) / 2 - jnp.log((2 * np.pi) ** 0.5 * self.sd)

    def tails(self, observed: Columns, centre: Centres) -> Tails:
        z = (observed[0] - centre[0]) / self.sd
        return scipy.special.ndtr(z), 0.0, scipy.special.ndtr(-z)

    def noise(self, key: PRNGKeyArray) -> Float[Array, " rows"]:
        return self.sd * jax.random.normal(key, self.sd.shape)

    def respond(self, centre: Features, noise: Float[Array, ""]) -> Float[Array, ""]:
        return centre[0] + noise

    def guess(self, observed: Columns, centre: Centres, weights: Weights) -> dict[str, Known]:
        return {"mean": weights @ observed[0], "sd": 1.25 * _distance(observed, centre, weights)}


class StudentT(Family):
    """Student's t about `Σ φ_k x_{t-k} + (1 - Σ φ_k) μ`, for measurements with outliers.

    Args:
        mean: The steady-state centre μ of each state.
        scale: What the standard t is multiplied by.
        df: The degrees of freedom, which are estimated from 0.5 to 1,000.
        phi, order: As for `Gamma`.
    """

    mean = Location()
    scale = Deviation()
    df = Shape(0.5, 1000)

    def __init__(
        self,
        *,
        mean: Any = None,
        scale: Any = None,
        df: Any = None,
        phi: Any = None,
        order: Order | None = None,
    ) -> None:
        super().__init__(mean=mean, scale=scale, df=df, phi=phi, order=order)

    def log_density(self, observed: Features, centre: Features) -> Traced:
        z, df = (observed[0] - centre[0]) / self.scale, self.df
        constant = jax.lax.lgamma((df + 1) / 2) - jax.lax.lgamma(df / 2)
        constant -= jnp.log(jnp.sqrt(np.pi * df) * self.scale)
        return constant - (df + 1) / 2 * jnp.log1p(z**2 / df)

    def tails(self, observed: Columns, centre: Centres) -> Tails:
        z = (observed[0] - centre[0]) / self.scale
        return scipy.special.stdtr(self.df, z), 0.0, scipy.special.stdtr(self.df, -z)

    def noise(self, key: PRNGKeyArray) -> Float[Array, " rows"]:
        """Bailey's (1994) polar method."""
        u, v = jax.random.uniform(key, (2, len(self.df)))
        radius = jnp.sqrt(self.df * jnp.expm1(-2 / self.df * jnp.log1p(-u)))
        return self.scale * radius * jnp.cos(2 * np.pi * v)

    def respond(self, centre: Features, noise: Float[Array, ""]) -> Float[Array, ""]:
        return centre[0] + noise

    def guess(self, observed: Columns, centre: Centres, weights: Weights) -> dict[str, Known]:
        scale = _distance(observed, centre, weights)
        return {"mean": weights @ observed[0], "scale": scale, "df": np.full_like(scale, 5)}


def _distance(observed: Columns, centre: Centres, weights: Weights) -> Known:
    """The mean absolute distance from the centre, which an outlier moves less than an sd."""
    return np.vecdot(weights, np.abs(observed[0] - centre[0])) + 1e-300
