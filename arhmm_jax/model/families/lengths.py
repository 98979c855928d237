"""Step lengths: a positive mean times a random factor, with an optional mass at zero."""

from abc import abstractmethod
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import scipy
from jaxtyping import Array, Bool, Float, PRNGKeyArray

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
from arhmm_jax.model.modules import replaced
from arhmm_jax.model.parameters import Parameter, PositiveMean, Probability, Spread
from arhmm_jax.recursions.arithmetic import safe_log


class Length(Family):
    """A length with mean `m_t = Σ φ_k x_{t-k} + (1 - Σ φ_k) μ`, and a spread in proportion."""

    has_zero_mass: bool | None = eqx.field(static=True)

    mean = PositiveMean()
    zero_mass = Probability()

    def __init__(self, *, zero_mass: Any = None, **values: Any) -> None:
        is_switch = zero_mass is None or isinstance(zero_mass, bool)
        self.has_zero_mass = zero_mass if is_switch else True
        super().__init__(**values, zero_mass=None if is_switch else zero_mass)

    @abstractmethod
    def log_density_above_zero(self, x: Traced, log_x: Traced, mean: Traced) -> Traced: ...

    @abstractmethod
    def tails_above_zero(self, ratio: Known) -> tuple[Known, Known]:
        """Below and above this multiple of the mean."""

    @abstractmethod
    def factors(self, key: PRNGKeyArray) -> Float[Array, " rows"]:
        """Draws with a mean of 1."""

    def spread(self, mean: Known, cv: Known) -> dict[str, Known]:
        """The parameter that gives about this coefficient of variation."""
        return {"sd": mean * cv}

    def parameters(self) -> dict[str, Parameter]:
        declared = dict(super().parameters())
        zero_mass = {"zero_mass": declared.pop("zero_mass")}
        return declared | zero_mass if self.has_zero_mass else declared

    def adapted_to(self, x: Column) -> Self:
        if self.has_zero_mass is None and (x == 0).any():
            return replaced(self, has_zero_mass=True)
        return self

    def refusals(self, x: Column) -> Refusals:
        refusals = [
            (x < 0, "A length cannot be negative. Correct it, or leave it empty (NaN)."),
            (x > 1e150, "That is too large to compute with. Correct it, or leave it empty (NaN)."),
        ]
        if not self.has_zero_mass:
            use = f"Use {type(self).__name__}(zero_mass=True)"
            refusals.append((x == 0, f"The model has no mass at zero. {use}, or set it to NaN."))
        return refusals

    def is_informative(self, observed: Features) -> Bool[Array, "..."]:
        return observed[0] > 0

    def features(self, x: Column) -> Columns:
        return x, np.log(np.where(x > 0, x, 1.0))

    def log_density(self, observed: Features, centre: Features) -> Traced:
        (x, log_x), (mean,) = observed, centre
        if not self.has_zero_mass:
            return jnp.where(x > 0, self.log_density_above_zero(x, log_x, mean), -jnp.inf)
        # Zero lags and coefficients that sum to 1 give a mean of 0.
        density = self.log_density_above_zero(x, log_x, jnp.maximum(mean, 1e-30 * self.mean))
        return jnp.where(x > 0, jnp.log1p(-self.zero_mass) + density, safe_log(self.zero_mass))

    def tails(self, observed: Columns, centre: Centres) -> Tails:
        x, zero = observed[0], self.zero_mass if self.has_zero_mass else 0.0
        below, above = self.tails_above_zero(x / np.maximum(centre[0], 1e-30 * self.mean))
        return (x > 0) * (zero + (1 - zero) * below), (x == 0) * zero, (1 - zero) * above

    def noise(self, key: PRNGKeyArray) -> Float[Array, " rows"]:
        length_key, zero_key = jax.random.split(key) if self.has_zero_mass else (key, key)
        factors = jnp.maximum(self.factors(length_key), 1e-30)
        if self.has_zero_mass:
            return jnp.where(jax.random.bernoulli(zero_key, self.zero_mass), 0.0, factors)
        return factors

    def respond(self, centre: Features, noise: Float[Array, ""]) -> Float[Array, ""]:
        return centre[0] * noise

    def guess(self, observed: Columns, centre: Centres, weights: Weights) -> dict[str, Known]:
        x = observed[0]
        moving = np.maximum(weights @ (x > 0), 1e-6)
        mean = np.maximum(weights @ x / moving, 1e-6 * x.mean())
        # A squared difference over the sum of squares keeps single outliers from setting the width.
        relative = np.where(x > 0, (x - centre[0]) / np.maximum(x + centre[0], 1e-300), 0.0)
        cv = np.maximum(2 * np.sqrt(np.vecdot(weights, relative**2) / moving), 1e-3)
        return {"mean": mean, "zero_mass": np.clip(1 - moving, 1e-3, 0.99)} | self.spread(mean, cv)


class Gamma(Length):
    """Step lengths: gamma with mean `m_t = Σ φ_k x_{t-k} + (1 - Σ φ_k) μ` and sd `ω m_t`.

    Args:
        mean: The steady-state mean μ of each state, in the data's unit.
        sd: The standard deviation at that mean, ω μ.
        phi: A row of coefficients for each state, lag 1 first.
        order: The number of lags, for all states or for each. By default that of `phi`, else 0.
        zero_mass: Each state's probability of a step of exactly 0, or whether to estimate one. By
            default it is estimated if the data hold such a step.
    """

    sd = Spread(per="mean")

    def __init__(
        self,
        *,
        mean: Any = None,
        sd: Any = None,
        phi: Any = None,
        order: Order | None = None,
        zero_mass: Any = None,
    ) -> None:
        super().__init__(mean=mean, sd=sd, phi=phi, order=order, zero_mass=zero_mass)

    def log_density_above_zero(self, x: Traced, log_x: Traced, mean: Traced) -> Traced:
        shape = (self.mean / self.sd) ** 2
        constant = shape * jnp.log(shape) - jax.lax.lgamma(shape)
        return constant + (shape - 1) * log_x - shape * (jnp.log(mean) + x / mean)

    def tails_above_zero(self, ratio: Known) -> tuple[Known, Known]:
        shape, ratio = np.broadcast_arrays((self.mean / self.sd) ** 2, ratio)
        is_far, below = ratio > 1, np.zeros(ratio.shape)
        below[~is_far] = scipy.special.gammainc(shape[~is_far], (shape * ratio)[~is_far])
        above = 1 - below
        above[is_far] = scipy.special.gammaincc(shape[is_far], (shape * ratio)[is_far])
        return np.where(is_far, 1 - above, below), above

    def factors(self, key: PRNGKeyArray) -> Float[Array, " rows"]:
        """Marsaglia and Tsang's (2000) sampler, which compiles far faster than JAX's own."""

        def propose(shape: Array, u: Array, v: Array, w: Array) -> tuple[Array, Array]:
            d = shape + 2 / 3
            z = 2**0.5 * jax.lax.erf_inv(2 * u - 1)
            cube = (1 + z / jnp.sqrt(9 * d)) ** 3
            rejected = (cube <= 0) | (jnp.log(v) > z**2 / 2 + d * (1 - cube + jnp.log(cube)))
            # That is a draw for shape + 1, which the power of a uniform brings down to any shape.
            return d * cube * w ** (1 / shape), rejected

        shape = (self.mean / self.sd) ** 2
        return first_accepted(propose, key, shape) / shape


class LogNormal(Length):
    """Log-normal step lengths. The arguments are those of `Gamma`: `mean` and `sd` are in the
    data's unit, and not those of the logarithm."""

    sd = Spread(per="mean")

    def __init__(
        self,
        *,
        mean: Any = None,
        sd: Any = None,
        phi: Any = None,
        order: Order | None = None,
        zero_mass: Any = None,
    ) -> None:
        super().__init__(mean=mean, sd=sd, phi=phi, order=order, zero_mass=zero_mass)

    @property
    def _log_variance(self) -> Traced:
        return jnp.log1p((self.sd / self.mean) ** 2)

    def log_density_above_zero(self, x: Traced, log_x: Traced, mean: Traced) -> Traced:
        variance = self._log_variance
        distance = log_x - jnp.log(mean) + variance / 2
        return -log_x - (distance**2 / variance + jnp.log(2 * np.pi * variance)) / 2

    def tails_above_zero(self, ratio: Known) -> tuple[Known, Known]:
        variance = np.log1p((self.sd / self.mean) ** 2)
        z = (np.log(ratio) + variance / 2) / np.sqrt(variance)
        return scipy.special.ndtr(z), scipy.special.ndtr(-z)

    def factors(self, key: PRNGKeyArray) -> Float[Array, " rows"]:
        variance = self._log_variance
        return jnp.exp(jnp.sqrt(variance) * jax.random.normal(key, variance.shape) - variance / 2)


class Weibull(Length):
    """Weibull step lengths with a `shape` for each state, and the scale `m_t / Γ(1 + 1 / shape)`.
    The other arguments are those of `Gamma`."""

    shape = Spread(power=-1)

    def __init__(
        self,
        *,
        mean: Any = None,
        shape: Any = None,
        phi: Any = None,
        order: Order | None = None,
        zero_mass: Any = None,
    ) -> None:
        super().__init__(mean=mean, shape=shape, phi=phi, order=order, zero_mass=zero_mass)

    def spread(self, mean: Known, cv: Known) -> dict[str, Known]:
        return {"shape": 0.8 / cv}

    def log_density_above_zero(self, x: Traced, log_x: Traced, mean: Traced) -> Traced:
        power = self.shape * (log_x - jnp.log(mean) + jax.lax.lgamma(1 + 1 / self.shape))
        # A far outlier has a density of 0 either way, but this leaves it a finite gradient.
        return jnp.log(self.shape) - log_x + power - jnp.exp(jnp.minimum(power, 80.0))

    def tails_above_zero(self, ratio: Known) -> tuple[Known, Known]:
        power = np.exp(self.shape * (np.log(ratio) + scipy.special.gammaln(1 + 1 / self.shape)))
        return -np.expm1(-power), np.exp(-power)

    def factors(self, key: PRNGKeyArray) -> Float[Array, " rows"]:
        logs = jnp.log(jax.random.exponential(key, self.shape.shape)) / self.shape
        return jnp.exp(logs - jax.lax.lgamma(1 + 1 / self.shape))
