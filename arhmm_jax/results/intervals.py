"""Confidence intervals that are symmetric on a link's scale."""

from numbers import Real
from statistics import NormalDist

import numpy as np

from arhmm_jax.errors import InputError
from arhmm_jax.model.links import IDENTITY, Known, Link


def interval(
    estimate: Known, se: Known, level: float, link: Link = IDENTITY
) -> tuple[Known, Known]:
    if not isinstance(level, Real) or not 0 < level < 1:
        raise InputError(f"level is {level!r}. Give a number between 0 and 1, such as 0.95.")
    with np.errstate(all="ignore"):
        middle = link.of(estimate)
        half = NormalDist().inv_cdf((1 + level) / 2) * se * link.slope(estimate)
        lower, upper = link.back(middle - half), link.back(middle + half)
    # At an end of the range there is no scale to be symmetric on.
    is_point = (se == 0) | np.isinf(middle)
    return np.where(is_point, estimate, lower), np.where(is_point, estimate, upper)
