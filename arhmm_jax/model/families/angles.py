"""Turning angles: a mean direction plus a random turn."""

from abc import abstractmethod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from arhmm_jax.model.families.rejection import first_accepted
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
from arhmm_jax.model.parameters import Concentration, Direction, Spread

TIP = 1e-3
"""The length of the weighted sum of unit vectors below which it is no longer scaled up to 1.

The sum has no direction where its terms cancel, and next to that point one row can be given any
mean. The likelihood can rise toward such a point without having a maximum.
Rounding off the tip of the cone |z| gives it one, and changes nothing in any other row.
"""

_QUADRATURE = np.polynomial.legendre.leggauss(16)


class Angle(Family):
    """Radians about the direction of a weighted sum of unit vectors."""

    n_embedded = 2

    mean = Direction()

    @abstractmethod
    def spread(self, resultant: Known) -> dict[str, Known]:
        """The parameter that gives about this mean resultant length."""

    @abstractmethod
    def beyond(self, turn: Known) -> Known:
        """The probability of a turn from the mean that lies between this one and π."""

    def tails(self, observed: Columns, centre: Centres) -> Tails:
        """From -π. A reversal is at both ends, so it is taken to lie just inside one."""
        x, mean = np.arctan2(observed[1], observed[0]), np.arctan2(centre[1], centre[0])
        x = np.where(np.abs(x) > np.pi - 1e-9, np.sign(x) * (np.pi - 1e-3), x)
        turn = x - mean - 2 * np.pi * np.round((x - mean) / (2 * np.pi))
        # Both ends are measured from the point opposite the mean, where probabilities are small.
        start = self.beyond(np.pi - np.abs(mean)) * np.where(mean < 0, 1, -1)
        end = self.beyond(np.abs(turn)) * np.where(turn > 0, -1, 1)
        return end - start + (x > mean), 0.0, start - end + (x <= mean)

    def refusals(self, x: Column) -> Refusals:
        remedy = "That looks like degrees. Give radians: multiply by π / 180 (numpy.radians)."
        return [(np.abs(x) > 2 * np.pi + 0.01, remedy)]

    def features(self, x: Column) -> Columns:
        return np.cos(x), np.sin(x)

    def embed(self, x: Traced) -> Features:
        return jnp.cos(x), jnp.sin(x)

    def unembed(self, features: Features) -> Traced:
        return jnp.arctan2(features[1], features[0])

    def respond(self, centre: Features, noise: Float[Array, ""]) -> Float[Array, ""]:
        cos, sin = self.embed(noise)
        return self.unembed((centre[0] * cos - centre[1] * sin, centre[1] * cos + centre[0] * sin))

    def guess(self, observed: Columns, centre: Centres, weights: Weights) -> dict[str, Known]:
        resultant = np.clip(np.vecdot(weights, _cos_between(observed, centre)), 0.05, 1 - 1e-6)
        mean = np.arctan2(weights @ observed[1], weights @ observed[0])
        return {"mean": mean} | self.spread(resultant)


class VonMises(Angle):
    """Turning angles in radians: von Mises about `Arg(Σ φ_k e^{i x_{t-k}} + (1 - Σ φ_k) e^{i μ})`.

    Args:
        mean: The steady-state mean angle μ of each state.
        kappa: The concentration κ of each state.
        phi: A row of coefficients for each state, lag 1 first.
        order: The number of lags, for all states or for each. By default that of `phi`, else 0.
    """

    kappa = Spread(power=-2)

    def __init__(
        self, *, mean: Any = None, kappa: Any = None, phi: Any = None, order: Order | None = None
    ) -> None:
        Family.__init__(self, mean=mean, kappa=kappa, phi=phi, order=order)

    def spread(self, resultant: Known) -> dict[str, Known]:
        # Banerjee et al.'s (2005) approximation to the maximum-likelihood concentration.
        return {"kappa": resultant * (2 - resultant**2) / (1 - resultant**2)}

    def log_density(self, observed: Features, centre: Features) -> Traced:
        # The scaled Bessel function has the factor exp(kappa) taken out, so it cannot overflow.
        constant = jnp.log(2 * np.pi * jax.lax.bessel_i0e(self.kappa))
        return self.kappa * (_cos_between(observed, centre) - 1) - constant

    def beyond(self, turn: Known) -> Known:
        """By Gauss's quadrature, up to where the density has fallen by exp(-30)."""

        def integral(turn: Any) -> Known:
            width = (
                2 * np.arcsin(np.sqrt(np.minimum(np.sin(turn / 2) ** 2 + 15 / self.kappa, 1)))
                - turn
            )
            return width * sum(
                weight * np.exp(-2 * self.kappa * np.sin(turn / 2 + width * ((node + 1) / 4)) ** 2)
                for node, weight in zip(*_QUADRATURE, strict=True)
            )

        return integral(turn) / (2 * integral(0.0))

    def noise(self, key: PRNGKeyArray) -> Float[Array, " rows"]:
        """Best and Fisher's (1979) rejection sampler, with a wrapped Cauchy envelope."""

        def propose(kappa: Array, u: Array, v: Array, _: Array) -> tuple[Array, Array]:
            # Written in half-angles, which keep their precision at any kappa.
            width = 1 / jnp.sqrt(2 * kappa + jnp.sqrt(1 + 4 * kappa**2))
            tangent = width * jnp.tan(np.pi * (u - 0.5))
            c = (1 + width**2) / 2 + 2 * kappa * tangent**2 / (1 + tangent**2)
            return tangent, v > c * jnp.exp(1 - c)

        return 2 * jnp.arctan(first_accepted(propose, key, self.kappa))


class WrappedCauchy(Angle):
    """Wrapped Cauchy turning angles, with a concentration `rho` from 0 to below 1 for each state.
    The other arguments are those of `VonMises`."""

    rho = Concentration()

    def __init__(
        self, *, mean: Any = None, rho: Any = None, phi: Any = None, order: Order | None = None
    ) -> None:
        Family.__init__(self, mean=mean, rho=rho, phi=phi, order=order)

    def spread(self, resultant: Known) -> dict[str, Known]:
        return {"rho": resultant}

    def log_density(self, observed: Features, centre: Features) -> Traced:
        rho = self.rho
        distance = (1 - rho) ** 2 + 2 * rho * (1 - _cos_between(observed, centre))
        return jnp.log((1 - rho) * (1 + rho) / (2 * np.pi)) - jnp.log(distance)

    def beyond(self, turn: Known) -> Known:
        return np.arctan2((1 - self.rho) / (1 + self.rho), np.tan(turn / 2)) / np.pi

    def noise(self, key: PRNGKeyArray) -> Float[Array, " rows"]:
        width = (1 - self.rho) / (1 + self.rho)
        return 2 * jnp.arctan(width * jax.random.cauchy(key, width.shape))


def _cos_between(unit: Any, vector: Any) -> Any:
    """The cosine of the angle between two vectors, without an arctangent."""
    squared = vector[0] ** 2 + vector[1] ** 2
    xp = squared.__array_namespace__()
    length = xp.sqrt(squared + xp.maximum(TIP**2 - squared, 0) ** 2 / (4 * TIP**2))
    return (unit[0] * vector[0] + unit[1] * vector[1]) / length
