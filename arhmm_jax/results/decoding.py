"""Decoded states as a table, and their accuracy."""

from typing import Any

import numpy as np
import pandas as pd

from arhmm_jax.data.responses import Responses, read_responses
from arhmm_jax.data.rows import Rows
from arhmm_jax.errors import InputError, whole_number
from arhmm_jax.estimation.decoding import Decoded, best_matching, decode_observations, sample_paths
from arhmm_jax.estimation.running import run
from arhmm_jax.model.hmm import HMM

MAX_DRAWS, MAX_DRAWN = 100_000, 1_000_000_000


def decode(model: HMM, tracks: Any) -> pd.DataFrame:
    """The states of `tracks` under a model that has values.

    Returns:
        A row for each row of `tracks`, with its index. `state` is the most probable sequence of
        states (Viterbi's path); `prob_0`, `prob_1`, ... are each state's probability in that row,
        given the whole segment. `attrs["notes"]` tells of any covariates that were filled in.
    """
    model, responses = read_responses(model, tracks)
    model.require_values()
    return decoded_table(model, responses)


def decoded_table(model: HMM, responses: Responses) -> pd.DataFrame:
    decoded = run(decode_observations(model, responses.observations))
    table = pd.DataFrame(decoded_columns(decoded, responses), responses.frame.index, copy=False)
    if responses.notes:
        table.attrs["notes"] = responses.notes
    return table


def sampled_table(model: HMM, responses: Responses, n_draws: int, seed: int) -> pd.DataFrame:
    rows = Rows.of(model, responses.observations)
    n_draws = whole_number("n_draws", n_draws, 1, min(MAX_DRAWS, MAX_DRAWN // len(rows)))
    seeds = np.random.default_rng(whole_number("seed", seed, 0)).integers(2**62, size=n_draws)
    paths = run(sample_paths(model, rows, seeds.tolist()))
    return pd.DataFrame(responses.in_users_order(paths.T), responses.frame.index).rename_axis(
        columns="draw"
    )


def decoded_columns(decoded: Decoded, responses: Responses) -> dict[str, np.ndarray]:
    probabilities = {f"prob_{state}": p for state, p in enumerate(decoded.probabilities)}
    columns = {"state": decoded.path} | probabilities
    return {name: responses.in_users_order(column) for name, column in columns.items()}


def accuracy(decoded: Any, true: Any) -> float:
    """The share of rows whose decoded state is the true one, under the best matching of labels.

    A model's states have no names, so they are first paired one to one with the true states, in
    the way that agrees most often. Labels may be numbers or text. Rows where either is missing do
    not count.
    """
    require_paired(decoded, true)
    found, known = (pd.Series(states).array.factorize()[0] for states in (decoded, true))
    both = (found >= 0) & (known >= 0)
    if not both.any():
        raise InputError("No row has both a decoded and a true state.")
    shape = found.max() + 1, known.max() + 1
    pairs = np.ravel_multi_index((found[both], known[both]), shape)
    overlap = np.bincount(pairs, minlength=shape[0] * shape[1]).reshape(shape)
    return float(overlap[best_matching(overlap)].sum() / both.sum())


def require_paired(decoded: Any, true: Any) -> None:
    """Refuse true states that do not belong to the decoded rows, one to each."""
    if np.ndim(decoded) != 1 or np.shape(decoded) != np.shape(true):
        raise InputError(
            f"The decoded states have shape {np.shape(decoded)} and the true ones "
            f"{np.shape(true)}. Give a column of each, with a state for every row."
        )
    indexes = [states.index for states in (decoded, true) if isinstance(states, pd.Series)]
    if len(indexes) == 2 and not indexes[0].equals(indexes[1]):
        raise InputError("The decoded and the true states have different indexes. Align them.")
