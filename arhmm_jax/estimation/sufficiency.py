"""Whether the rows that a model can use are enough."""

import numpy as np

from arhmm_jax.data.responses import Observations
from arhmm_jax.data.rows import Rows
from arhmm_jax.errors import InputError
from arhmm_jax.model.encoded import LagsNeeded
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.slots import table_columns

MAX_COEFFICIENTS = 3000

SPARE_ROWS = 3
"""For each response, a state must cover this many more rows than it has parameters."""


def require_enough(
    model: HMM, observations: Observations, rows: Rows, lags_needed: LagsNeeded
) -> None:
    """Refuse a response with too few rows for its order and the states, or with a single value."""
    if model.regressions:
        _require_few_coefficients(model, len(rows))
    for response, family in model.emissions.items():
        x, order = observations.values[response], lags_needed[response].max()
        usable = np.count_nonzero(rows.series[response].run > order)
        needed = model.n_states * (len(table_columns(family)) + SPARE_ROWS)
        if usable < needed:
            longest = np.diff(np.flatnonzero(observations.first), append=len(x)).max()
            raise InputError(
                f"Column {response!r} has too few rows for order {order} with n_states="
                f"{model.n_states}: {usable} can be used, and {needed} are needed. A row can be "
                f"used if it and the {order} before it in its track are not missing; the "
                f"longest track has {longest}. Lower the order or the number of states, or give "
                "more data."
            )
        if np.fmin.reduce(x) == np.fmax.reduce(x):
            raise InputError(
                f"Column {response!r} is {np.nanmin(x)} in every row, so it cannot tell states "
                "apart. Leave it out of the model."
            )


def _require_few_coefficients(model: HMM, n_rows: int) -> None:
    total = sum(model.n_states * r.size.n_predictors * r.size.n_columns for r in model.regressions)
    if total > MAX_COEFFICIENTS:
        raise InputError(
            f"The formulas have {total:,} coefficients over all states and transitions, and the "
            f"limit is {MAX_COEFFICIENTS:,}. Give them to fewer parameters, or fit fewer tracks."
        )
    if (unpenalised := sum(r.edfs.sum() for r in model.regressions)) > n_rows / 2:
        raise InputError(
            f"The formulas have {unpenalised:,.0f} free coefficients for {n_rows:,} rows. Use "
            "fewer categories, or a random effect such as (1 | id)."
        )
