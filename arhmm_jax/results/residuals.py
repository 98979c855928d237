"""One-step-ahead pseudo-residuals, which are independent and standard normal under the model."""

import numpy as np
import pandas as pd
import scipy
from jaxtyping import Float

from arhmm_jax.data.responses import Responses
from arhmm_jax.data.slices import in_slices
from arhmm_jax.errors import whole_number
from arhmm_jax.estimation.conditionals import Conditional, conditionals
from arhmm_jax.estimation.running import run
from arhmm_jax.model.hmm import HMM

FARTHEST = 1e-300
"""The smallest tail, whose residual is 37."""


def residual_table(model: HMM, responses: Responses, seed: int) -> pd.DataFrame:
    random = np.random.default_rng(whole_number("seed", seed, 0))
    states, found = run(conditionals(model, responses.observations))
    columns = {
        response: responses.in_users_order(_residuals(own, states, random.random(states.shape[1:])))
        for response, own in found.items()
    }
    return pd.DataFrame(columns, responses.frame.index)


def _residuals(
    conditional: Conditional, states: Float[np.ndarray, "states rows"], uniforms: np.ndarray
) -> Float[np.ndarray, " rows"]:
    """The smaller tail decides, so both are as precise far out. A point mass is split at random."""

    def of(rows: slice) -> np.ndarray:
        family, centre, observed, scored = conditional.at(rows)
        with np.errstate(all="ignore"):
            below, at, above = (
                (states[:, rows] * p).sum(axis=0) for p in family.tails(observed, centre)
            )
        below, above = below + uniforms[rows] * at, above + (1 - uniforms[rows]) * at
        z = scipy.special.ndtri(np.maximum(np.minimum(below, above), FARTHEST))
        return np.where(scored, np.where(below < above, z, -z), np.nan)

    return np.concatenate(in_slices(of, states.shape[1]))
