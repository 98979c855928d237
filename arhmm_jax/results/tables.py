"""The columns in which tables show a model and its criteria."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from arhmm_jax.estimation.criteria import Criteria
from arhmm_jax.model.hmm import HMM

PARAMETER_COLUMNS = ["part", "parameter", "state", "estimate"]
CRITERIA_COLUMNS = ["loglik", "n_parameters", "n_rows", "aic", "bic"]


def parameter_table(model: HMM) -> pd.DataFrame:
    """One row per value. `part` is a response or `"chain"`; a transition leaves `state`."""
    return pd.DataFrame(list(parameter_entries(model)), columns=PARAMETER_COLUMNS)


def parameter_entries(model: HMM) -> Iterator[tuple[str, str, int, float]]:
    for response, family in model.emissions.items():
        for name, parameter in family.parameters().items():
            if name != "phi":
                columns = np.atleast_2d(family.values[name].T)
                for label, column in zip(parameter.labels(family), columns, strict=True):
                    yield from ((response, label, j, x) for j, x in enumerate(column))
        for lag in range(family.n_lags):
            for state, order in enumerate(family.orders):
                if lag < order:
                    yield response, f"phi_{lag + 1}", state, family.phi[state, lag]
    for target, column in enumerate(model.tpm.T):
        yield from (("chain", f"to_{target}", j, x) for j, x in enumerate(column))
    if not isinstance(model.initial, str):
        yield from (("chain", "initial", j, x) for j, x in enumerate(model.initial))


def criteria_columns(criteria: Criteria) -> dict[str, float]:
    return {name: getattr(criteria, name) for name in CRITERIA_COLUMNS}


def order_columns(responses: Iterable[str], orders: Iterable[Iterable[int]]) -> dict[str, int]:
    """`step_order_0` is the order of `step` in state 0."""
    return {
        f"{response}_order_{state}": order
        for response, own in zip(responses, orders, strict=True)
        for state, order in enumerate(own)
    }
