"""Decoded states as a table."""

from typing import Any

import numpy as np
import pandas as pd

from arhmm_jax.data.encoding import in_blocks, on_device
from arhmm_jax.data.responses import Responses, read_responses
from arhmm_jax.errors import InputError
from arhmm_jax.estimation.compiled import decode_rows
from arhmm_jax.model.hmm import HMM


def decode(model: HMM, tracks: Any) -> pd.DataFrame:
    """The states of `tracks` under a model that has values.

    Returns:
        A row for each row of `tracks`, with its index. `state` is the most probable sequence of
        states (Viterbi's path); `prob_0`, `prob_1`, ... are each state's probability in that row,
        given the whole segment.
    """
    model, responses = read_responses(model, tracks)
    model.require_values()
    return decoded_table(model, responses)


def decoded_table(model: HMM, responses: Responses) -> pd.DataFrame:
    loglik, path, probabilities = decode_rows(model, on_device(in_blocks(model, responses)))
    if not np.isfinite(loglik):
        raise InputError(
            "These tracks are impossible under the model, so they have no states. Look for a "
            "probability of exactly 0 in zero_mass, tpm or initial, and for extreme values."
        )
    columns = {"state": path} | {f"prob_{state}": p for state, p in enumerate(probabilities)}
    ordered = {name: responses.in_users_order(column) for name, column in columns.items()}
    return pd.DataFrame(ordered, index=responses.frame.index)
