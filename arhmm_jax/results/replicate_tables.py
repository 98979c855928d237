"""Replicates as tables like the user's, for a statistic to read."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from arhmm_jax.data import geometry
from arhmm_jax.data.formulas.designs import Uses
from arhmm_jax.data.responses import Observations, Responses
from arhmm_jax.data.table import labels, numbers
from arhmm_jax.estimation.decoding import decode_observations
from arhmm_jax.estimation.running import run
from arhmm_jax.model.hmm import HMM
from arhmm_jax.results.decoding import decoded_columns
from arhmm_jax.results.replicates import Replicate, first_values
from arhmm_jax.results.simulation import columns_of


def tables_of(
    model: HMM, responses: Responses, replicates: Iterable[Replicate]
) -> Iterator[pd.DataFrame]:
    """Columns of decoded states are decoded anew, and those of true states get the simulated."""
    frame = responses.frame

    def decoded(observations: Observations) -> dict[str, np.ndarray]:
        return decoded_columns(run(decode_observations(model, observations)), responses)

    free = {*frame.columns} - {*Uses.of(*model.regressions).names, *model.responses}
    true = {name for name in [model.constraints.known_states] if name and name in free}
    anew = free & {f"prob_{state}" for state in range(model.n_states)}
    states = {*map(str, range(model.n_states))}
    if "state" in free - true and {*labels(frame["state"]).categories} <= states:
        is_path = numbers(frame, "state", None) == decoded(responses.observations)["state"]
        (anew if is_path.all() else true).add("state")
    for observations, path in replicates:
        table, found = _moved(model, responses, observations), decoded(observations) if anew else {}
        for name in anew:
            table[name] = found[name]
        for name in true:
            table[name] = responses.in_users_order(path)
            table[name] = table[name].mask(frame[name].isna().to_numpy())
        yield table


def _moved(model: HMM, responses: Responses, replicate: Observations) -> pd.DataFrame:
    """The fitted table with simulated responses, and positions that start at the real ones."""
    frame, first = responses.frame, replicate.first
    columns = columns_of(model, replicate.values, first)
    if {"x", "y"} <= columns.keys() - {*model.responses} and {"x", "y"} <= {*frame.columns}:
        x, y = (frame[name].to_numpy(float, na_value=np.nan)[responses.source] for name in "xy")
        x0, y0 = (first_values(z, np.flatnonzero(first))[first.cumsum() - 1] for z in (x, y))
        moved = geometry.surface_of(frame).moved(x0, y0, columns["x"] + 1j * columns["y"])
        columns |= dict(zip("xy", (np.where(np.isnan(x), np.nan, z) for z in moved), strict=True))
        if geometry.surface_of(frame) is geometry.GLOBE:
            columns |= {"lon": columns["x"], "lat": columns["y"]}
    return frame.assign(**{name: responses.in_users_order(x) for name, x in columns.items()})
