"""The states of rows under a model."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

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
    ((value, path, probabilities),) = yield from passed_over(compiled.decode, model, rows)
    states = path.ravel()[: len(rows)].astype(int)
    return Decoded(float(value), states, by_row(probabilities, len(rows)))


def sample_paths(model: HMM, rows: Rows, seeds: list[int]) -> Work[Int[np.ndarray, "draws rows"]]:
    found = yield from passed_over(compiled.sample_path, model, rows, seeds)
    return np.stack([path.ravel()[: len(rows)] for _, path in found])


def passed_over(
    function: Callable[..., Any], model: HMM, rows: Rows, seeds: Sequence[int | None] = (None,)
) -> Work[list[Any]]:
    """A program's result for each seed. Each begins with the log-likelihood."""
    arithmetic = SCALED if model.tpm.min() > scaling_threshold(np.float64) else LOG
    program, padded = Program(function, arithmetic), model.canonical(rows.shape.n_lags)
    found = yield [Job(program, rows, model.lags_needed, (padded, seed)) for seed in seeds]
    if not np.isfinite(found[0][0]):
        raise InputError(
            "These tracks are impossible under the model, so they have no states. Look for a "
            "probability of exactly 0 in zero_mass, tpm or initial, for known states that cannot "
            "follow each other, and for extreme values."
        )
    return found


def by_row(blocks: Float[np.ndarray, "blocks states rows ..."], n_rows: int) -> np.ndarray:
    used = blocks[: -(-n_rows // blocks.shape[2])].swapaxes(0, 1).copy()
    return used.reshape(len(used), -1, *blocks.shape[3:])[:, :n_rows]


def best_matching(overlap: Float[np.ndarray, "these those"]) -> tuple[Permutation, Permutation]:
    """Pair the states of two labellings, one to one, so that they share the most rows."""
    from scipy.optimize import linear_sum_assignment

    return linear_sum_assignment(overlap, maximize=True)
