"""The states of rows under a model."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int

from arhmm_jax.data.responses import Observations
from arhmm_jax.data.rows import Rows
from arhmm_jax.errors import InputError
from arhmm_jax.estimation import compiled
from arhmm_jax.estimation.work import Job, Program, Work
from arhmm_jax.model.hmm import HMM, Permutation
from arhmm_jax.recursions.arithmetic import LOG, SCALED, scaling_threshold


class Decoded(NamedTuple):
    log_likelihood: float
    path: Int[np.ndarray, " rows"]
    probabilities: Float[np.ndarray, "states rows"]


def decode_observations(
    model: HMM, observations: Observations, n_lags: tuple[int, ...] | None = None
) -> Work[Decoded]:
    return decode_rows(model, Rows.of(model.canonical(n_lags), observations))


def decode_rows(model: HMM, rows: Rows) -> Work[Decoded]:
    """Viterbi's path and the state probabilities. The rows may hold more lags than `model` has."""
    ((value, (path, probabilities)),) = yield from passed_over(compiled.decode, model, rows)
    return Decoded(value, path[0].astype(int), probabilities)


def sample_paths(model: HMM, rows: Rows, seeds: list[int]) -> Work[Int[np.ndarray, "draws rows"]]:
    found = yield from passed_over(compiled.sample_path, model, rows, seeds)
    return np.concatenate([path for _, path in found])


def passed_over(
    function: Callable[..., Any], model: HMM, rows: Rows, seeds: Sequence[int | None] = (None,)
) -> Work[list[tuple[float, Any]]]:
    """For each seed, the log-likelihood and what else the program found, by state and row."""
    arithmetic = SCALED if model.tpm.min() > scaling_threshold(np.float64) else LOG
    program, padded = Program(function, arithmetic), model.canonical(rows.shape.n_lags)
    found = yield [Job(program, rows, model.lags_needed, (padded, seed)) for seed in seeds]
    if not np.isfinite(found[0].log_likelihood):
        raise InputError(
            "These tracks are impossible under the model, so they have no states. Look for a "
            "probability of exactly 0 in zero_mass, tpm or initial, for known states that cannot "
            "follow each other, and for extreme values."
        )
    return [
        (float(value), jax.tree.map(partial(_by_row, length=length, n_rows=len(rows)), blocks))
        for value, blocks, length in found
    ]


def _by_row(
    blocks: Float[np.ndarray, "blocks states strands ..."], length: int, n_rows: int
) -> Float[np.ndarray, "states rows ..."]:
    strands = np.moveaxis(blocks[:length], 0, 2).copy()
    return strands.reshape(len(strands), -1, *blocks.shape[3:])[:, :n_rows]


def best_matching(overlap: Float[np.ndarray, "these those"]) -> tuple[Permutation, Permutation]:
    """Pair the states of two labellings, one to one, so that they share the most rows."""
    from scipy.optimize import linear_sum_assignment

    return linear_sum_assignment(overlap, maximize=True)
