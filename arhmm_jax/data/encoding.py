"""`encode`: from a table to the arrays that `log_likelihood` reads."""

from typing import Any

import jax
import numpy as np
from numpy.typing import DTypeLike

from arhmm_jax.data.layout import for_differentiating
from arhmm_jax.data.responses import read_responses
from arhmm_jax.data.rows import Rows
from arhmm_jax.errors import InputError
from arhmm_jax.model.encoded import Encoded
from arhmm_jax.model.hmm import HMM


def encode(model: HMM, tracks: Any, *, dtype: DTypeLike = np.float64) -> Encoded:
    """Check `tracks` against `model`, and turn them into arrays for `log_likelihood`.

    The result also serves models of lower order, which are then scored on the same rows. It is
    padded so that data of a similar length have the same shape, and share a compiled program.

    Args:
        model: Names the columns, and gives their distributions and orders.
        tracks: A table. Its `id` and `segment` columns, if any, separate independent sequences.
        dtype: The precision in which `log_likelihood` is to compute: float64 or float32.
    """
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise InputError(f"dtype is {dtype!r}. Give numpy.float64 or numpy.float32.")
    unfitted = isinstance(model, HMM) and not model.has_emission_values
    model, responses = read_responses(model, tracks, adapt=unfitted)
    rows = Rows.of(model, responses.observations)
    layout = for_differentiating(len(rows), rows.shape)
    blocks = jax.tree.map(
        lambda x: x.astype(dtype, copy=False) if x.dtype.kind == "f" else x,
        rows.in_blocks(layout, layout.n_blocks),
    )
    data = Encoded(
        blocks, model.lags_needed, None, layout.in_tree, np.dtype(dtype).name, model.design_columns
    )
    with jax.enable_x64(True):
        return jax.device_put(data)
