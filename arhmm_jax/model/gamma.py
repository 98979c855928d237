"""Gamma step lengths."""

from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from arhmm_jax.errors import InputError
from arhmm_jax.model.family import Column, Family, Features, Order
from arhmm_jax.model.modules import replaced
from arhmm_jax.model.parameters import (
    Known,
    Parameter,
    PositiveMean,
    Probability,
    Spread,
    safe_log,
)
from arhmm_jax.model.rejection import first_accepted


class Gamma(Family):
    """Step lengths: gamma with mean `m_t = Σ φ_k x_{t-k} + (1 - Σ φ_k) μ` and sd `ω m_t`.

    Args:
        mean: The steady-state mean μ of each state, in the data's unit.
        sd: The standard deviation at that mean, ω μ.
        phi: A row of coefficients for each state, lag 1 first.
        order: The number of lags, for all states or for each. By default that of `phi`, else 0.
        zero_mass: Each state's probability of a step of exactly 0, or whether to estimate one. By
            default it is estimated if the data hold such a step.
    """

    has_zero_mass: bool | None = eqx.field(static=True)

    mean = PositiveMean()
    sd = Spread(per="mean")
    zero_mass = Probability()

    def __init__(
        self,
        *,
        mean: Any = None,
        sd: Any = None,
        phi: Any = None,
        order: Order | None = None,
        zero_mass: Any = None,
    ) -> None:
        if sd is not None and mean is None:
            raise InputError("sd is given without mean. Give both, or mean alone, or neither.")
        is_switch = zero_mass is None or isinstance(zero_mass, bool)
        self.has_zero_mass = zero_mass if is_switch else True
        super().__init__(order, phi, mean=mean, sd=sd, zero_mass=None if is_switch else zero_mass)

    def parameters(self) -> dict[str, Parameter]:
        declared = super().parameters().items()
        return {name: p for name, p in declared if name != "zero_mass" or self.has_zero_mass}

    def adapted_to(self, x: Column) -> Self:
        if self.has_zero_mass is None and (x == 0).any():
            return replaced(self, has_zero_mass=True)
        return self

    def refusals(self, x: Column) -> list[tuple[Bool[np.ndarray, " rows"], str]]:
        refusals = [
            (x < 0, "A length cannot be negative. Correct it, or leave it empty (NaN)."),
            (x > 1e150, "That is too large to compute with. Correct it, or leave it empty (NaN)."),
        ]
        if not self.has_zero_mass:
            remedy = "The model has no mass at zero. Use Gamma(zero_mass=True), or set it to NaN."
            refusals.append((x == 0, remedy))
        return refusals

    def is_informative(self, observed: Features) -> Bool[Array, "..."]:
        return observed[0] > 0

    def features(self, x: Column) -> tuple[Column, ...]:
        return x, np.log(np.where(x > 0, x, 1.0))

    def log_density(self, observed: Features, centre: Features) -> Float[Array, "..."]:
        (x, log_x), (mean,) = observed, centre
        if self.has_zero_mass:
            # Zero lags and coefficients that sum to 1 give a mean of 0.
            mean = jnp.maximum(mean, 1e-30 * self.mean)
        shape = (self.mean / self.sd) ** 2
        constant = shape * jnp.log(shape) - jax.lax.lgamma(shape)
        density = constant + (shape - 1) * log_x - shape * (jnp.log(mean) + x / mean)
        if self.has_zero_mass:
            return jnp.where(x > 0, jnp.log1p(-self.zero_mass) + density, safe_log(self.zero_mass))
        return jnp.where(x > 0, density, -jnp.inf)

    def noise(self, key: PRNGKeyArray) -> Float[Array, " rows"]:
        """Marsaglia and Tsang's (2000) sampler, which compiles far faster than JAX's own."""
        length_key, zero_key = jax.random.split(key) if self.has_zero_mass else (key, key)
        shape = (self.mean / self.sd) ** 2
        d = shape + 2 / 3

        def propose(u: Array, v: Array, w: Array) -> tuple[Array, Array]:
            z = 2**0.5 * jax.lax.erf_inv(2 * u - 1)
            cube = (1 + z / jnp.sqrt(9 * d)) ** 3
            rejected = (cube <= 0) | (jnp.log(v) > z**2 / 2 + d * (1 - cube + jnp.log(cube)))
            # That is a draw for shape + 1, which the power of a uniform brings down to any shape.
            return d * cube * w ** (1 / shape), rejected

        factor = jnp.maximum(first_accepted(propose, length_key, shape) / shape, 1e-30)
        if self.has_zero_mass:
            return jnp.where(jax.random.bernoulli(zero_key, self.zero_mass), 0.0, factor)
        return factor

    def respond(self, centre: Features, noise: Float[Array, ""]) -> Float[Array, ""]:
        return centre[0] * noise

    def guess(
        self,
        observed: tuple[Column, ...],
        centre: tuple[Float[np.ndarray, "*starts states rows"], ...],
        weights: Float[np.ndarray, "*starts states rows"],
    ) -> dict[str, Known]:
        x = observed[0]
        moving = np.maximum(weights @ (x > 0), 1e-6)
        mean = np.maximum(weights @ x / moving, 1e-6 * x.mean())
        # A squared difference over the sum of squares keeps single outliers from setting the width.
        relative = np.where(x > 0, (x - centre[0]) / np.maximum(x + centre[0], 1e-300), 0.0)
        cv = 2 * np.sqrt(np.vecdot(weights, relative**2) / moving)
        zero_mass = np.clip(1 - moving, 1e-3, 0.99)
        return {"mean": mean, "sd": mean * np.maximum(cv, 1e-3), "zero_mass": zero_mass}
