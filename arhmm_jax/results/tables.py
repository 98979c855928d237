"""The columns in which tables show a model and its criteria."""

from collections.abc import Iterable, Iterator
from itertools import chain

import pandas as pd

from arhmm_jax.estimation.criteria import Criteria
from arhmm_jax.model.hmm import HMM
from arhmm_jax.results.quantities import of_chain, of_responses

PARAMETER_COLUMNS = ["part", "parameter", "state", "estimate"]
CRITERIA_COLUMNS = ["loglik", "n_parameters", "n_rows", "aic", "bic"]


def parameter_table(model: HMM) -> pd.DataFrame:
    """One row per value. `part` is a response or `"chain"`; a transition leaves `state`."""
    return pd.DataFrame(list(parameter_entries(model)), columns=PARAMETER_COLUMNS)


def parameter_entries(model: HMM) -> Iterator[tuple[str, str, int, float]]:
    for own in chain(of_responses(model, model), of_chain(model, model)):
        yield *own.keys[:3], float(own.value)


def criteria_columns(criteria: Criteria) -> dict[str, float]:
    return {name: getattr(criteria, name) for name in CRITERIA_COLUMNS}


def order_columns(responses: Iterable[str], orders: Iterable[Iterable[int]]) -> dict[str, int]:
    """`step_order_0` is the order of `step` in state 0."""
    return {
        f"{response}_order_{state}": order
        for response, own in zip(responses, orders, strict=True)
        for state, order in enumerate(own)
    }
