"""From a table to the blocks of arrays that compiled code reads."""

from typing import Any

import jax
import numpy as np
from jaxtyping import Bool, Int8
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import DTypeLike

from arhmm_jax.data.capacity import capacity, rounded_up
from arhmm_jax.data.responses import Responses, read_responses
from arhmm_jax.errors import InputError
from arhmm_jax.model.encoded import Blocks, Encoded, Series
from arhmm_jax.model.family import Column, Family
from arhmm_jax.model.hmm import HMM

BLOCK_ROWS = 504
"""Enough to hide the cost of a loop step, and no power of two, which would alias in the cache."""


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
    data = in_blocks(model, responses)
    n_rows, n_blocks = len(responses.first), len(data.blocks.restart)
    roomy = (n_rows + min(n_rows // 8, 2**17)) // BLOCK_ROWS + 1
    extra = capacity(("log_likelihood", _shape(data)), n_blocks, roomy) - n_blocks

    def repeat_last(x: np.ndarray) -> np.ndarray:
        more = np.repeat(x[-1:], extra, axis=0)
        filler = {"f": more, "b": np.ones_like(more), "i": np.zeros_like(more)}[x.dtype.kind]
        return np.concatenate([x, filler], dtype=dtype if x.dtype.kind == "f" else None)

    blocks = jax.tree.map(repeat_last, data.blocks)
    with jax.enable_x64(True):
        return jax.device_put(Encoded(blocks, data.lags_needed, precision=np.dtype(dtype).name))


def in_blocks(model: HMM, responses: Responses) -> Encoded:
    """Lay the rows out in as many blocks as they need, in NumPy."""
    n_rows = len(responses.first)
    padding = -n_rows % BLOCK_ROWS
    restart = np.concatenate([responses.first, np.ones(padding, bool)])
    padded = np.arange(len(restart)) >= n_rows
    series, lags_needed = {}, {}
    for response, family in model.emissions.items():
        series[response] = _series(family, responses.values[response], restart)
        needed = family.order if model.conditioning == "per_state" else family.n_lags
        lags_needed[response] = np.full(model.n_states, needed, np.int8)
    blocks = Blocks(series, restart.reshape(-1, BLOCK_ROWS), padded.reshape(-1, BLOCK_ROWS))
    return Encoded(blocks, lags_needed)


def on_device(data: Encoded) -> Encoded:
    """Send blocks to the device, followed by spare ones that loops skip.

    Only the number with the spares is compiled in. They cost nothing but memory, so small data get
    many.
    """
    n_used = len(data.blocks.restart)
    roomy = rounded_up(n_used * 9 // 8 + 1)
    if roomy < 1024:
        roomy = max(8, 2 ** (n_used * 5 // 4).bit_length())
    n_blocks = capacity(("fit", _shape(data)), n_used, roomy)

    def extend(x: np.ndarray) -> np.ndarray:
        whole = np.zeros((n_blocks, *x.shape[1:]), x.dtype)
        whole[:n_used] = x
        return whole

    extended = Encoded(jax.tree.map(extend, data.blocks), data.lags_needed, np.int64(n_used))
    if n_blocks <= 16:
        return extended  # Each call sends so little in less time than `device_put` takes once.
    with jax.enable_x64(True):
        return jax.device_put(extended)


def _shape(data: Encoded) -> tuple[tuple[int, int], ...]:
    return tuple((s.n_lags, len(data.lags_needed[name])) for name, s in data.blocks.series.items())


def _series(family: Family, x: Column, restart: Bool[np.ndarray, " padded_rows"]) -> Series:
    n_lags = family.n_lags
    values = np.full(n_lags + len(restart), np.nan)
    values[n_lags : n_lags + len(x)] = x
    missing = np.isnan(values)
    values[missing] = 1.0 if missing.all() else values[missing.argmin()]
    features = tuple(
        sliding_window_view(feature, n_lags + BLOCK_ROWS)[::BLOCK_ROWS]
        for feature in family.features(values)
    )
    return Series(features, _runs(~missing[n_lags:], restart, n_lags).reshape(-1, BLOCK_ROWS))


def _runs(
    observed: Bool[np.ndarray, " rows"], restart: Bool[np.ndarray, " rows"], n_lags: int
) -> Int8[np.ndarray, " rows"]:
    run = observed.astype(np.int8)
    continues = (observed & ~restart)[1:]
    for _ in range(n_lags):
        run[1:] = observed[1:] + continues * run[:-1]
    return run
