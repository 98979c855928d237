"""Standard errors by the delta method, and intervals that keep to a parameter's range."""

from collections.abc import Callable
from numbers import Real
from statistics import NormalDist
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from arhmm_jax.errors import InputError
from arhmm_jax.estimation.uncertainty import Uncertainty
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.links import IDENTITY, LOGIT, Known, Link

VAGUE = 5.0
"""An interval that reaches so far to either side, in logs or logits, says next to nothing."""


def checked_level(level: Any) -> float:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise InputError(f"level is {level!r}. Give a number between 0 and 1, such as 0.95.")
    return float(level)


def critical(level: float) -> float:
    return NormalDist().inv_cdf((1 + checked_level(level)) / 2)


def interval(estimate: Known, se: Known, z: float, link: Link = IDENTITY) -> tuple[Known, Known]:
    """Symmetric on the link's scale. Next to 0 or 1 that would make any probability possible, so
    there it is Wilson's interval for as many trials as give this standard error."""
    with np.errstate(all="ignore"):
        middle, half = link.of(estimate), z * se * link.slope(estimate)
        ends = link.back(np.array([middle - half, middle + half]))
        if link is LOGIT:
            share = (z * se) ** 2 / (estimate * (1 - estimate))
            reach = np.sqrt((z * se) ** 2 + share**2 / 4)
            wilson = (estimate + share / 2 + np.array([-reach, reach])) / (1 + share)
            ends = np.where((half > VAGUE) & np.isfinite(share), np.clip(wilson, 0, 1), ends)
    lower, upper = np.where((se == 0) | np.isinf(middle), estimate, ends)
    return lower, upper


def standard_errors(
    function: Callable[[HMM], list[Any]], model: HMM, uncertainty: Uncertainty
) -> Float[np.ndarray, " values"]:
    """For the numbers that `function` computes in NumPy, from leaves with any leading axes.

    They are infinite where the Hessian is singular. A tiny imaginary step differentiates the
    function, without a difference's rounding.
    """
    stepped = jax.tree.map(lambda x, d: x + 1e-40j * d, model.canonical(), uncertainty.deviations)
    with np.errstate(all="ignore"):
        squares = (1e40 * np.array(function(stepped)).imag) ** 2
    squares = squares.reshape(-1, len(uncertainty.deviations.tpm))
    flat, others = (own.sum(axis=1) for own in np.split(squares, [uncertainty.n_flat], axis=1))
    return np.where(flat > others, np.inf, np.sqrt(others))
