"""The kinds of parameter that a family can declare, each with its range and its transform.

An optimiser moves in coordinates that have no unit. `constrain` takes them to the parameter, inside
compiled code; `unconstrain` takes starting values back, in NumPy. Both see a `context`: the
parameters declared earlier, and the response's `"scale"`.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from arhmm_jax.errors import InputError

Context = Mapping[str, Any]
Traced = Float[Array, "states *lags"]
Known = Float[np.ndarray, "..."]

FAR = 20.0
"""Where a logarithm or a logit stops: exp(-20) is 2e-9."""

LARGEST_FRACTION = 1 - 1e-6
NARROWEST_SPREAD = 1e-5


class Parameter(ABC):
    """A family's attribute with a value per state; None until it is given or fitted."""

    bounds: tuple[float, float]
    requirement: str

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, family: Any, owner: type) -> Any:
        return self if family is None else family.values.get(self.name)

    def check(self, value: Known) -> None:
        valid = np.isfinite(value) & self.allows(value)
        if not valid.all():
            state = int(np.argwhere(~valid)[0, 0])
            raise InputError(
                f"{self.name} is {value[state].tolist()} in state {state}. {self.requirement}"
            )

    @abstractmethod
    def allows(self, value: Known) -> np.ndarray: ...

    @abstractmethod
    def constrain(self, raw: Traced, context: Context) -> Traced: ...

    @abstractmethod
    def unconstrain(self, value: Known, context: Context) -> Known: ...


def _inverse_softplus(x: Known) -> Known:
    return x + np.log(-np.expm1(-x))


class Coefficients(Parameter):
    """Autoregressive coefficients: each lag breaks its fraction off what is left of a unit stick.

    A fraction of 0 is a coefficient of exactly 0, which the optimiser can reach and leave again.
    """

    bounds = (0.0, LARGEST_FRACTION)
    requirement = "Give coefficients of at least 0 that sum to at most 1 within each state."

    def allows(self, value: Known) -> np.ndarray:
        return (value >= 0) & (value.sum(axis=-1, keepdims=True) <= 1 + 1e-12)

    def constrain(self, raw: Traced, context: Context) -> Traced:
        lag = np.arange(raw.shape[-1])
        left = jnp.full_like(raw, LARGEST_FRACTION)
        for earlier in lag[:-1]:
            left *= 1 - (lag > earlier) * raw[:, earlier, None]
        return raw * left

    def unconstrain(self, value: Known, context: Context) -> Known:
        left = LARGEST_FRACTION - (np.cumsum(value, axis=-1) - value)
        return value / np.maximum(left, 1e-12)


class PositiveMean(Parameter):
    """A positive steady-state mean μ, in the data's unit, through a softplus.

    The density depends on (1 - Σφ) μ. As Σφ nears 1, the coordinate turns smoothly from μ into that
    product, which straightens the ridge that an optimiser would otherwise have to crawl along.
    """

    bounds = (-FAR, np.inf)
    requirement = "Give a positive number."

    def allows(self, value: Known) -> np.ndarray:
        return value > 0

    def _unit(self, context: Context) -> Any:
        rest = abs(1 - context["phi"].sum(axis=-1)) + 1e-15
        return context["scale"] * (1 + 0.02 / rest)

    def constrain(self, raw: Traced, context: Context) -> Traced:
        return self._unit(context) * jax.nn.softplus(raw)

    def unconstrain(self, value: Known, context: Context) -> Known:
        return _inverse_softplus(value / self._unit(context))


class Direction(Parameter):
    """A mean angle in radians."""

    bounds = (-np.inf, np.inf)
    requirement = "Give an angle in radians, not degrees."

    def allows(self, value: Known) -> np.ndarray:
        return np.abs(value) <= 2 * np.pi

    def constrain(self, raw: Traced, context: Context) -> Traced:
        return raw - 2 * np.pi * jnp.ceil(raw / (2 * np.pi) - 0.5)

    def unconstrain(self, value: Known, context: Context) -> Known:
        return value


class Spread(Parameter):
    """The parameter that sets a state's width: a softplus to a `power`, in units of `per`.

    The softplus is a relative spread, such as a coefficient of variation or an angle's standard
    deviation, and the likelihood has no upper limit as it nears 0.
    """

    bounds = (float(np.log(NARROWEST_SPREAD)), 1e6)
    requirement = "Give a positive number."

    def __init__(self, *, power: int = 1, per: str | None = None) -> None:
        self.power, self.per = power, per

    def allows(self, value: Known) -> np.ndarray:
        return value > 0

    @staticmethod
    def coordinate(relative: Known) -> Known:
        return _inverse_softplus(np.maximum(relative, NARROWEST_SPREAD / 2))

    def _unit(self, context: Context) -> Any:
        return context[self.per] if self.per else 1.0

    def constrain(self, raw: Traced, context: Context) -> Traced:
        return self._unit(context) * jax.nn.softplus(raw) ** self.power

    def unconstrain(self, value: Known, context: Context) -> Known:
        return _inverse_softplus((value / self._unit(context)) ** (1 / self.power))


class Probability(Parameter):
    """A probability, through its logit."""

    bounds = (-FAR, FAR)
    requirement = "Give a probability of at least 0 and below 1."

    def allows(self, value: Known) -> np.ndarray:
        return (value >= 0) & (value < 1)

    def constrain(self, raw: Traced, context: Context) -> Traced:
        return jax.nn.sigmoid(raw)

    def unconstrain(self, value: Known, context: Context) -> Known:
        return np.log(np.maximum(value, SMALLEST_START)) - np.log1p(-value)


SMALLEST_START = 1e-6
"""A probability given as 0 starts here, where it still has a gradient."""


def safe_log(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The logarithm of a probability. An exact 0 counts as structural: its derivative is 0."""
    return jnp.where(x == 0, -jnp.inf, jnp.log(jnp.where(x == 0, 1.0, x)))
