"""The scales on which covariates add up, and on which intervals are symmetric."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

Known = Float[np.ndarray, "..."]
Traced = Float[Array, "..."]

LARGEST_SHIFT = 80.0
"""Odds are multiplied by at most the exponential of this, which cannot overflow."""


class Link(NamedTuple):
    """`of` takes a value to the link's scale, with the derivative `slope`, and `back` returns.

    `shift(value, eta)` is `back(of(value) + eta)`, in JAX and exact at the ends of the range.
    """

    name: str
    of: Callable[[Known], Known]
    slope: Callable[[Known], Known]
    back: Callable[[Known], Known]
    shift: Callable[[Traced, Traced], Traced]


def odds_ratio(eta: Traced) -> Traced:
    return jnp.exp(jnp.clip(eta, -LARGEST_SHIFT, LARGEST_SHIFT))


def _shift_odds(p: Traced, eta: Traced) -> Traced:
    odds = p * odds_ratio(eta)
    return odds / (1 - p + odds)


IDENTITY = Link("identity", lambda x: x, np.ones_like, lambda x: x, jnp.add)
FRACTION = IDENTITY._replace(name="fraction", back=lambda x: np.clip(x, 0, 1))
LOG = Link("log", np.log, np.reciprocal, np.exp, lambda x, eta: x * jnp.exp(eta))
LOGIT = Link(
    "logit",
    lambda p: np.log(p) - np.log1p(-p),
    lambda p: 1 / (p * (1 - p)),
    lambda x: 1 / (1 + np.exp(-x)),
    _shift_odds,
)
