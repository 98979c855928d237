"""Random intercepts and slopes."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from arhmm_jax.data.formulas.evaluation import Evaluation
from arhmm_jax.data.formulas.expressions import Expression
from arhmm_jax.data.formulas.parsing import Random
from arhmm_jax.errors import InputError
from arhmm_jax.model.basis import Term


class RandomColumn(NamedTuple):
    """What each row's own effect is multiplied by.

    Attributes:
        level: Whose effect that is, or -1 for the population's, which is 0.
        strangers: The rows' levels that were not fitted, and missing elsewhere.
    """

    term: Term
    values: Float[np.ndarray, " rows"]
    level: Int[np.ndarray, " rows"]
    strangers: pd.Categorical


def random_column(formula: str, random: Random, on: Evaluation) -> RandomColumn:
    """A slope turns about its covariate's mean, so that shifting the covariate changes nothing."""
    own = on.labels(Expression.column(random.group))
    levels = on.remembered(f"levels of {random.group}", lambda: list(own.categories))
    if len(levels) < 2:
        raise InputError(
            f"{random.label} needs at least two values of {random.group!r}, and has one."
        )
    values, sd = np.ones(len(own)), 1.0
    if random.slope:
        x = on.numbers(random.slope)
        mean, sd = on.remembered(random.label, lambda: [x.mean(), x.std()])
        if not sd > 1e-13 * abs(mean):
            raise InputError(f"{random.slope} is the same in every row, so it has no slope.")
        values = (x - mean) / sd
    weights, scale = np.ones(len(levels)), np.array(1 / sd)
    term = Term(formula, random.label, "random", weights, tuple(levels), scale, group=random.group)
    strangers = own.set_categories(own.categories.difference(levels, sort=False))
    return RandomColumn(term, values, own.set_categories(levels).codes.astype(np.int32), strangers)
