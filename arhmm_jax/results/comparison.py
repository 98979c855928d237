"""`compare`: fits of one data set, ranked on the same rows."""

from collections.abc import Hashable, Iterable, Mapping

import numpy as np
import pandas as pd

from arhmm_jax.errors import InputError, one_of
from arhmm_jax.estimation.estimate import Estimate
from arhmm_jax.estimation.orders import Criterion
from arhmm_jax.estimation.problem import Problem
from arhmm_jax.estimation.running import run
from arhmm_jax.estimation.smoothness import fitted
from arhmm_jax.estimation.work import Work, together
from arhmm_jax.results.arguments import checked_settings
from arhmm_jax.results.fit import Fit
from arhmm_jax.results.tables import criteria_columns, order_columns


def compare(
    fits: Iterable[Fit] | Mapping[Hashable, Fit], *, criterion: Criterion = "bic"
) -> pd.DataFrame:
    """Rank fits of the same tracks, which may differ in their orders and their numbers of states.

    A likelihood is comparable only on the same rows, and a higher order can score fewer. So each
    response is scored where the largest order among the fits allows, and a fit that had other rows
    is made again, with its estimates as the first start and under its own penalty.

    Args:
        fits: The fits, or a dict that names them.
        criterion: `"bic"` or `"aic"`.

    Returns:
        A row per fit, the best first and any that did not converge last. The index is its name or
        position. `delta` is the criterion's distance from the best, and `weight` is proportional
        to `exp(-delta / 2)`.
    """
    one_of("criterion", criterion, "bic", "aic")
    named = _named(fits)
    lags = {
        response: max(fit.model.emissions[response].reach for fit in named.values())
        for response in next(iter(named.values())).model.responses
    }
    estimates = run(together(_on_common_rows(fit, lags) for fit in named.values()))
    rows = []
    for fit, estimate in zip(named.values(), estimates, strict=True):
        model = estimate.model
        rows.append(
            {"n_states": model.n_states, "penalty": estimate.penalty}
            | order_columns(model.responses, estimate.orders)
            | criteria_columns(estimate)
            | {"converged": estimate.converged, "refitted": estimate is not fit}
        )
    n_states = max(fit.model.n_states for fit in named.values())
    names = list(order_columns(lags, [range(n_states)] * len(lags)))
    table = pd.DataFrame(rows, pd.Index(list(named), name="fit", tupleize_cols=False))
    table = pd.concat(
        [table.pop("n_states"), table[names].astype("Int64"), table.drop(columns=names)], axis=1
    )
    table = table.sort_values(["converged", criterion], ascending=[False, True], kind="stable")
    table["delta"] = table[criterion] - table[criterion].iloc[0]
    weights = np.exp(-table["delta"].where(table["converged"]) / 2)
    return table.assign(weight=weights / weights.sum())


def _named(fits: Iterable[Fit] | Mapping[Hashable, Fit]) -> dict[Hashable, Fit]:
    if not isinstance(fits, Iterable):
        raise InputError(
            f"fits is a {type(fits).__name__}. Give a list of fits, or a dict of them."
        )
    named = dict(fits.items() if isinstance(fits, Mapping) else enumerate(fits))
    if not named:
        raise InputError("fits is empty. Give a list of fits, or a dict of them.")
    for name, fit in named.items():
        if not isinstance(fit, Fit):
            raise InputError(f"fits[{name!r}] is a {type(fit).__name__}. Give what fit returns.")
    (first_name, first), *others = named.items()
    values, starts, _, known = first.observations
    for name, fit in others:
        own, own_starts, _, own_known = fit.observations
        pair = f"fits[{first_name!r}] and fits[{name!r}]"
        if own.keys() != values.keys():
            raise InputError(
                f"{pair} describe {list(values)} and {list(own)}. Likelihoods of different "
                "responses cannot be compared."
            )
        same = (np.array_equal(own[response], x, equal_nan=True) for response, x in values.items())
        if not (np.array_equal(own_starts, starts) and all(same)):
            raise InputError(
                f"{pair} were fitted to different rows, segments or units. Fit both to one table."
            )
        if not np.array_equal(np.asarray(known), np.asarray(own_known)):
            raise InputError(f"{pair} were given different known states. Give both the same.")
    return named


def _on_common_rows(fit: Fit, lags: dict[str, int]) -> Work[Estimate]:
    model = fit.model
    common = {response: np.full(model.n_states, p, np.int8) for response, p in lags.items()}
    if all((common[response] == own).all() for response, own in model.lags_needed.items()):
        return fit
    problem = Problem.of(model, fit.observations, checked_settings(), fit.penalty, common)
    return Estimate.of((yield from fitted(problem)))
