"""Checks by simulation: a statistic of the tracks beside what the model makes of it."""

from collections.abc import Callable, Mapping
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from arhmm_jax.data.responses import Observations, Responses
from arhmm_jax.data.slices import on_all_cores
from arhmm_jax.errors import InputError
from arhmm_jax.model.families.categorical import Categorical
from arhmm_jax.model.hmm import HMM
from arhmm_jax.results.intervals import checked_level
from arhmm_jax.results.replicate_tables import tables_of
from arhmm_jax.results.replicates import replicates

N_LAGS = 10
MOST_REPLICATES, FEWEST_REPLICATES, USUAL_ROWS = 199, 39, 5_000_000

Statistic = Callable[[pd.DataFrame], Any]


def check(
    model: HMM,
    responses: Responses,
    statistic: Statistic | None,
    n_replicates: int | None,
    level: float,
    seed: int,
) -> pd.DataFrame:
    tails = [(1 - checked_level(level)) / 2, 0.5, (1 + level) / 2]
    n_rows = len(responses.segments)
    if n_replicates is None:
        n_replicates = int(np.clip(USUAL_ROWS // n_rows, FEWEST_REPLICATES, MOST_REPLICATES))
    parts = replicates(model, responses, n_replicates, seed)
    if statistic is None:
        names = [r for r, family in model.emissions.items() if not isinstance(family, Categorical)]
        if not names:
            raise InputError("Categories have no autocorrelation. Give a statistic.")
        index = pd.MultiIndex.from_product([names, range(1, N_LAGS + 1)], names=["response", "lag"])

        def of(own: Observations) -> np.ndarray:
            features = (
                np.array(f.features(own.values[r])[: f.n_embedded])
                for r in names
                for f in [model.emissions[r]]
            )
            return np.concatenate([autocorrelation(x, own.first, N_LAGS) for x in features])

        observed = pd.Series(of(responses.observations), index)
        simulated = []
        for part in parts:
            drawn = [own.observations for own in part]
            simulated += on_all_cores(of, drawn, n_rows * (n_rows > 20_000))
    else:
        observed = _as_series(statistic, responses.frame)
        tables = tables_of(model, responses, chain.from_iterable(parts))
        simulated = [
            _as_series(statistic, table).reindex(observed.index).to_numpy() for table in tables
        ]
    draws, x = pd.DataFrame(simulated), observed.to_numpy()
    # With these plotting positions, the extremes of 39 replicates are a 95% interval.
    ends = [
        np.quantile(own.dropna(), tails, method="weibull") if own.count() else [np.nan] * 3
        for _, own in draws.items()
    ]
    lower, median, upper = np.array(ends).T
    beyond = np.minimum((draws <= x).sum(), (draws >= x).sum())
    p_value = np.minimum(2 * (beyond + 1) / (draws.count() + 1), 1).where(~np.isnan(x))
    columns = {"observed": x, "simulated": median, "lower": lower, "upper": upper}
    return pd.DataFrame(columns | {"p_value": np.asarray(p_value)}, observed.index).reset_index()


def autocorrelation(
    x: Float[np.ndarray, "components rows"], first: Bool[np.ndarray, " rows"], n_lags: int
) -> Float[np.ndarray, " lags"]:
    """Of the pairs within a segment in which neither is missing. An angle is its unit vector."""
    seen = ~np.isnan(x[0])
    # Segments are laid so far apart that no pair reaches from one to the next.
    places = (np.arange(len(first)) + n_lags * first.cumsum())[seen]
    spaced = np.zeros((len(x) + 1, len(first) + n_lags * (first.sum() + 1)))
    spaced[0, places] = 1
    for row, own in zip(spaced[1:], x[:, seen], strict=True):
        row[places] = own - own.sum() / max(len(own), 1)
    n = spaced.shape[1] - n_lags
    sums = np.array(
        [np.vecdot(spaced[:, :n], spaced[:, lag : lag + n]) for lag in range(n_lags + 1)]
    )
    with np.errstate(all="ignore"):
        covariances = sums[:, 1:].sum(axis=1) / sums[:, 0]
        return covariances[1:] / covariances[0]


def _as_series(statistic: Statistic, table: pd.DataFrame) -> pd.Series:
    if not callable(statistic):
        raise InputError(f"statistic is {statistic!r}. Give a function of a table of tracks.")
    found = statistic(table)
    try:
        series = pd.Series(
            found if isinstance(found, pd.Series | Mapping) else np.ravel(found), dtype=float
        )
    except (TypeError, ValueError):
        raise InputError(
            f"statistic returned a {type(found).__name__}. Return numbers, or a dict or Series."
        ) from None
    return (
        series
        if any(series.index.names) or series.index.nlevels > 1
        else series.rename_axis("statistic")
    )
