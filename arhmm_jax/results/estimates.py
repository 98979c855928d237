"""A model's parameters, listed and counted."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from arhmm_jax.model.hmm import HMM


def parameter_table(model: HMM) -> pd.DataFrame:
    """One row per value. `part` is a response or `"chain"`; a transition leaves `state`."""
    return pd.DataFrame(list(_entries(model)), columns=["part", "parameter", "state", "estimate"])


def _entries(model: HMM) -> Iterator[tuple[str, str, int, float]]:
    for response, family in model.emissions.items():
        for name in family.parameters():
            if name != "phi":
                yield from ((response, name, j, x) for j, x in enumerate(getattr(family, name)))
        for lag in range(family.n_lags):
            for state, order in enumerate(family.orders):
                if lag < order:
                    yield response, f"phi_{lag + 1}", state, family.phi[state, lag]
    for target, column in enumerate(model.tpm.T):
        yield from (("chain", f"to_{target}", j, x) for j, x in enumerate(column))
    if not isinstance(model.initial, str):
        yield from (("chain", "initial", j, x) for j, x in enumerate(model.initial))


def count_parameters(model: HMM, n_segments: int, penalised: bool) -> int:
    """The degrees of freedom. For the lasso, those of the coefficients are the ones above 0."""
    n = model.n_states
    initials = {"estimated": 1, "per_track": n_segments}.get(model.initial_rule, 0)
    count = (n + initials) * (n - 1)
    for family in model.families:
        count += n * (len(family.parameters()) - 1)
        count += int(np.count_nonzero(family.phi) if penalised else sum(family.orders))
    return count
