"""Von Mises turning angles."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from arhmm_jax.model.family import Column, Family, Features, Order
from arhmm_jax.model.parameters import Direction, Known, Spread
from arhmm_jax.model.rejection import first_accepted

TIP = 1e-3
"""The length of the weighted sum of unit vectors below which it is no longer scaled up to 1.

The sum has no direction where its terms cancel, and next to that point one row can be given any
mean. The likelihood can rise toward such a point without having a maximum.
Rounding off the tip of the cone |z| gives it one, and changes nothing in any other row.
"""


class VonMises(Family):
    """Turning angles in radians: von Mises about `Arg(Σ φ_k e^{i x_{t-k}} + (1 - Σ φ_k) e^{i μ})`.

    Args:
        mean: The steady-state mean angle μ of each state.
        kappa: The concentration κ of each state.
        phi: A row of coefficients for each state, lag 1 first.
        order: The number of lags, for all states or for each. By default that of `phi`, else 0.
    """

    n_embedded = 2

    mean = Direction()
    kappa = Spread(power=-2)

    def __init__(
        self, *, mean: Any = None, kappa: Any = None, phi: Any = None, order: Order | None = None
    ) -> None:
        super().__init__(order, phi, mean=mean, kappa=kappa)

    def refusals(self, x: Column) -> list[tuple[Bool[np.ndarray, " rows"], str]]:
        remedy = "That looks like degrees. Give radians: multiply by π / 180 (numpy.radians)."
        return [(np.abs(x) > 2 * np.pi + 0.01, remedy)]

    def features(self, x: Column) -> tuple[Column, ...]:
        return np.cos(x), np.sin(x)

    def embed(self, x: Float[Array, "..."]) -> Features:
        return jnp.cos(x), jnp.sin(x)

    def unembed(self, features: Features) -> Float[Array, "..."]:
        return jnp.arctan2(features[1], features[0])

    def log_density(self, observed: Features, centre: Features) -> Float[Array, "..."]:
        # The scaled Bessel function has the factor exp(kappa) taken out, so it cannot overflow.
        constant = jnp.log(2 * np.pi * jax.lax.bessel_i0e(self.kappa))
        return self.kappa * (_cos_between(observed, centre) - 1) - constant

    def noise(self, key: PRNGKeyArray) -> Float[Array, " rows"]:
        """Best and Fisher's (1979) rejection sampler, with a wrapped Cauchy envelope."""
        kappa = self.kappa
        # Written in half-angles, which keep their precision at any kappa.
        width = 1 / jnp.sqrt(2 * kappa + jnp.sqrt(1 + 4 * kappa**2))
        lowest = (1 + width**2) / 2

        def propose(u: Array, v: Array, _: Array) -> tuple[Array, Array]:
            tangent = width * jnp.tan(np.pi * (u - 0.5))
            c = lowest + 2 * kappa * tangent**2 / (1 + tangent**2)
            return tangent, v > c * jnp.exp(1 - c)

        return 2 * jnp.arctan(first_accepted(propose, key, kappa))

    def respond(self, centre: Features, noise: Float[Array, ""]) -> Float[Array, ""]:
        cos, sin = self.embed(noise)
        return self.unembed((centre[0] * cos - centre[1] * sin, centre[1] * cos + centre[0] * sin))

    def guess(
        self,
        observed: tuple[Column, ...],
        centre: tuple[Float[np.ndarray, "*starts states rows"], ...],
        weights: Float[np.ndarray, "*starts states rows"],
    ) -> dict[str, Known]:
        resultant = np.clip(np.vecdot(weights, _cos_between(observed, centre)), 0.05, 1 - 1e-6)
        # Banerjee et al.'s (2005) approximation to the maximum-likelihood concentration.
        kappa = resultant * (2 - resultant**2) / (1 - resultant**2)
        return {"mean": np.arctan2(weights @ observed[1], weights @ observed[0]), "kappa": kappa}


def _cos_between(unit: Any, vector: Any) -> Any:
    """The cosine of the angle between two vectors, without an arctangent."""
    squared = vector[0] ** 2 + vector[1] ** 2
    xp = squared.__array_namespace__()
    length = xp.sqrt(squared + xp.maximum(TIP**2 - squared, 0) ** 2 / (4 * TIP**2))
    return (unit[0] * vector[0] + unit[1] * vector[1]) / length
