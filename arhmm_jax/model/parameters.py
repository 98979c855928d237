"""The kinds of parameter that a family can declare, each with its range and its transforms.

An optimiser moves in coordinates that have no unit. `constrain` takes them to the parameter, inside
compiled code, and `unconstrain` takes starting values back, in NumPy. Covariates act on the
parameter itself, through `shifted`.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from arhmm_jax.errors import InputError
from arhmm_jax.model.links import FRACTION, IDENTITY, LOG, LOGIT, Known, Link, Traced, odds_ratio

FAR = 20.0
"""Where a logarithm or a logit stops: exp(-20) is 2e-9."""

LARGEST_FRACTION = 1 - 1e-6
NARROWEST_SPREAD = 1e-5

Held = Bool[np.ndarray, "states *columns"]


class Context(NamedTuple):
    """The parameters declared earlier, and what `Parameter.units` found in the data."""

    values: Mapping[str, Any]
    origin: Any
    scale: Any


class Parameter(ABC):
    """A family's attribute with a value per state; None until it is given or fitted."""

    bounds: tuple[float, float]
    requirement = "Give a positive number."
    link: Link = LOG
    is_row: ClassVar[bool] = False
    """Whether each state has a row of values."""

    n_implied: ClassVar[int] = 0
    """How many values at the start of a row follow from the others, and have no coordinate."""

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

    def allows(self, value: Known) -> np.ndarray:
        return value > 0

    @property
    def scale(self) -> Link:
        """The scale on which its intervals are symmetric."""
        return self.link

    def labels(self, family: Any) -> list[str]:
        """What tables call each of a state's values."""
        return [self.name]

    def n_columns(self, family: Any) -> int:
        """How many coordinates a state has for it."""
        return 1

    def explicit(self, value: Any) -> Any:
        return value[..., self.n_implied :]

    def units(self, x: Known) -> tuple[float, float]:
        """An origin and a scale, from the response's first feature where it was observed."""
        return 0.0, 1.0

    @abstractmethod
    def constrain(self, raw: Traced, context: Context) -> Traced: ...

    @abstractmethod
    def unconstrain(self, value: Known, context: Context) -> Known: ...

    def constrain_rest(self, raw: Traced, held: Held, context: Context) -> Traced:
        """Like `constrain`, but the coordinates that are `held` are the values themselves."""
        return jnp.where(held, raw, self.constrain(raw, context))

    def unconstrain_rest(self, value: Known, held: Held, context: Context) -> Known:
        return np.where(held, value, self.unconstrain(value, context))

    def predictor_labels(self, family: Any) -> list[str]:
        """The linear predictors that a formula gives it in each state."""
        return [self.name]

    def predictors(self, value: Known) -> Float[np.ndarray, "... predictors"]:
        """The linear predictors that give `value`."""
        return self.link.of(value)[..., None]

    def shifted(self, value: Traced, eta: Float[Array, "... predictors"]) -> Traced:
        """The value with `eta` added to its linear predictors."""
        return self.link.shift(value, eta[..., 0])


def above_zero(probabilities: Known) -> Known:
    """One that is given as 0 starts where it still has a gradient. Estimates stay as they are."""
    return np.where(probabilities < np.exp(-2 * FAR - 5), 1e-6, probabilities)


def _inverse_softplus(x: Known) -> Known:
    return x + np.log(-np.expm1(-x))


def _stretch(context: Context) -> Any:
    """The density depends on (1 - Σφ) μ. As Σφ nears 1, this factor turns a mean's coordinate
    smoothly from μ into that product, which straightens the ridge that an optimiser would
    otherwise have to crawl along."""
    return 1 + 0.02 / (abs(1 - context.values["phi"].sum(axis=-1)) + 1e-15)


class Coefficients(Parameter):
    """Autoregressive coefficients: each lag breaks its fraction off what is left of a unit stick.

    A fraction of 0 is a coefficient of exactly 0, which the optimiser can reach and leave again.
    Covariates act on the logit of the sum, and leave the lags' shares of it as they are.
    """

    bounds = (0.0, LARGEST_FRACTION)
    requirement = "Give coefficients of at least 0 that sum to at most 1 within each state."
    link = LOGIT
    is_row = True

    def allows(self, value: Known) -> np.ndarray:
        return (value >= 0) & (value.sum(axis=-1, keepdims=True) <= 1 + 1e-12)

    @property
    def scale(self) -> Link:
        return FRACTION  # An estimate can be 0, and so can the truth.

    def labels(self, family: Any) -> list[str]:
        return [f"phi_{lag + 1}" for lag in range(family.n_lags)]

    def n_columns(self, family: Any) -> int:
        return family.n_lags

    def constrain(self, raw: Traced, context: Context) -> Traced:
        lag = np.arange(raw.shape[-1])
        left = jnp.full_like(raw, LARGEST_FRACTION)
        for earlier in lag[:-1]:
            left *= 1 - (lag > earlier) * raw[:, earlier, None]
        return raw * left

    def unconstrain(self, value: Known, context: Context) -> Known:
        left = LARGEST_FRACTION - (np.cumsum(value, axis=-1) - value)
        return value / np.maximum(left, 1e-12)

    def constrain_rest(self, raw: Traced, held: Held, context: Context) -> Traced:
        stick = 1 - (raw * held).sum(axis=-1, keepdims=True)
        return raw * held + stick * self.constrain(raw * ~held, context)

    def unconstrain_rest(self, value: Known, held: Held, context: Context) -> Known:
        stick = np.maximum(1 - (value * held).sum(axis=-1, keepdims=True), 1e-12)
        return value * held + self.unconstrain(value * ~held / stick, context)

    def predictors(self, value: Known) -> Float[np.ndarray, "... predictors"]:
        return super().predictors(value.sum(axis=-1))

    def shifted(self, value: Traced, eta: Float[Array, "... predictors"]) -> Traced:
        ratio = odds_ratio(eta)
        return value * ratio / (1 + value.sum(axis=-1, keepdims=True) * (ratio - 1))


class PositiveMean(Parameter):
    """A positive steady-state mean, in the data's unit."""

    bounds = (-FAR, np.inf)

    def units(self, x: Known) -> tuple[float, float]:
        return 0.0, np.abs(x).mean() or 1.0

    def constrain(self, raw: Traced, context: Context) -> Traced:
        return context.scale * _stretch(context) * jax.nn.softplus(raw)

    def unconstrain(self, value: Known, context: Context) -> Known:
        return _inverse_softplus(value / (context.scale * _stretch(context)))


class Real(Parameter):
    """Any number that has no unit."""

    bounds = (-np.inf, np.inf)
    requirement = "Give a finite number."
    link = IDENTITY

    def allows(self, value: Known) -> np.ndarray:
        return np.isfinite(value)

    def constrain(self, raw: Traced, context: Context) -> Traced:
        return raw

    def unconstrain(self, value: Known, context: Context) -> Known:
        return value


class Location(Real):
    """A steady-state mean of any sign, in the data's unit."""

    def units(self, x: Known) -> tuple[float, float]:
        return x.mean(), x.std() or 1.0

    def constrain(self, raw: Traced, context: Context) -> Traced:
        return context.origin + context.scale * _stretch(context) * raw

    def unconstrain(self, value: Known, context: Context) -> Known:
        return (value - context.origin) / (context.scale * _stretch(context))


class Direction(Real):
    """A mean angle in radians."""

    requirement = "Give an angle in radians, not degrees."

    def allows(self, value: Known) -> np.ndarray:
        return np.abs(value) <= 2 * np.pi

    def constrain(self, raw: Traced, context: Context) -> Traced:
        return raw - 2 * np.pi * jnp.ceil(raw / (2 * np.pi) - 0.5)


class Spread(Parameter):
    """The parameter that sets a state's width: a softplus to a `power`, in units of `per`.

    The softplus is a relative spread, such as a coefficient of variation or an angle's standard
    deviation, and the likelihood has no upper limit as it nears 0.
    """

    bounds = (float(np.log(NARROWEST_SPREAD)), 1e6)

    def __init__(self, *, power: int = 1, per: str | None = None) -> None:
        self.power, self.per = power, per

    @staticmethod
    def coordinate(relative: Known) -> Known:
        return _inverse_softplus(np.maximum(relative, NARROWEST_SPREAD / 2))

    @staticmethod
    def relative(coordinate: Known) -> Known:
        return np.logaddexp(0, coordinate)

    def _unit(self, context: Context) -> Any:
        return context.values[self.per] if self.per else context.scale

    def constrain(self, raw: Traced, context: Context) -> Traced:
        return self._unit(context) * jax.nn.softplus(raw) ** self.power

    def unconstrain(self, value: Known, context: Context) -> Known:
        return _inverse_softplus((value / self._unit(context)) ** (1 / self.power))


class Deviation(Spread):
    """A width in the data's unit. It is measured against the smaller changes from row to row,
    since the narrowest state can be any fraction of the whole range."""

    def units(self, x: Known) -> tuple[float, float]:
        changes = np.abs(np.diff(x))
        return 0.0, np.quantile(changes[changes > 0], 0.1) * 10 if changes.any() else 1.0


class Concentration(Spread):
    """An angle's mean resultant length, from 0 (uniform) toward 1."""

    bounds = (Spread.bounds[0], FAR)
    requirement = "Give a number of at least 0 and below 1."
    link = LOGIT

    def allows(self, value: Known) -> np.ndarray:
        return (value >= 0) & (value < 1)

    def constrain(self, raw: Traced, context: Context) -> Traced:
        return jax.nn.sigmoid(-raw)  # The exponential of minus the softplus.

    def unconstrain(self, value: Known, context: Context) -> Known:
        return -LOGIT.of(above_zero(value))


class Shape(Parameter):
    """A positive number without a unit, which is estimated from `least` to `most`.

    Beyond `most` the distribution should be as good as its limit.
    """

    def __init__(self, least: float, most: float) -> None:
        self.bounds = tuple(_inverse_softplus(1 / np.array([most, least])).tolist())

    def constrain(self, raw: Traced, context: Context) -> Traced:
        return 1 / jax.nn.softplus(raw)

    def unconstrain(self, value: Known, context: Context) -> Known:
        return _inverse_softplus(1 / value)


class Probability(Parameter):
    """A probability, through its logit."""

    bounds = (-FAR, FAR)
    requirement = "Give a probability of at least 0 and below 1."
    link = LOGIT

    def allows(self, value: Known) -> np.ndarray:
        return (value >= 0) & (value < 1)

    def constrain(self, raw: Traced, context: Context) -> Traced:
        return jax.nn.sigmoid(raw)

    def unconstrain(self, value: Known, context: Context) -> Known:
        return LOGIT.of(above_zero(value))
