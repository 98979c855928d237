"""Data like the fitted ones, simulated from the fit: the same tracks, covariates and gaps."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from arhmm_jax.data import geometry
from arhmm_jax.data.responses import Observations, Responses
from arhmm_jax.data.scenario import Scenario
from arhmm_jax.errors import whole_number
from arhmm_jax.model.hmm import HMM
from arhmm_jax.results.simulation import draw_replicates

ROWS_AT_ONCE = 2**21
MAX_REPLICATES = 100_000


class Replicate(NamedTuple):
    observations: Observations
    states: Int[np.ndarray, " rows"]


def replicates(
    model: HMM, responses: Responses, n_replicates: int, seed: int, *, new_animals: bool = False
) -> Iterator[list[Replicate]]:
    """Yield them a few at a time. Each segment's lags start at its own first observed value."""
    n_replicates = whole_number("n_replicates", n_replicates, 1, MAX_REPLICATES)
    observed, scenario = responses.observations, Scenario.of(model, responses.frame, None)
    starts = np.flatnonzero(observed.first)
    lags = {
        response: np.tile(first_values(observed.values[response], starts)[:, None], family.reach)
        for response, family in model.emissions.items()
    }
    missing = {response: np.isnan(x) for response, x in observed.values.items()}
    if {"step", "angle"} <= missing.keys():
        # A turn that a step of zero has left undefined is no gap in the record.
        missing["angle"] &= ~geometry.undefined_turns(observed.values["step"])
    n_parts = -(-n_replicates * scenario.n_rows // ROWS_AT_ONCE)
    size = -(-n_replicates // n_parts)
    for start in range(0, n_replicates, size):
        numbers = range(start, start + size)
        states, draws = draw_replicates(model, scenario, numbers, seed, lags, new_animals)
        draws = {response: np.where(missing[response], np.nan, x) for response, x in draws.items()}
        if {"step", "angle"} <= draws.keys():
            draws["angle"][geometry.undefined_turns(draws["step"])] = np.nan
        known = None if observed.known is None else np.where(observed.known < 0, -1, states)
        yield [
            Replicate(
                observed._replace(
                    values={response: draws[response][k] for response in model.responses},
                    known=None if known is None else known[k].astype(np.int8),
                ),
                states[k],
            )
            for k in range(min(size, n_replicates - start))
        ]


def first_values(x: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Each segment's first value that is not missing, or NaN."""
    rows = np.append(np.flatnonzero(~np.isnan(x)), len(x))
    found = rows[np.searchsorted(rows, starts)]
    return np.where(found < np.append(starts[1:], len(x)), x[np.minimum(found, len(x) - 1)], np.nan)
