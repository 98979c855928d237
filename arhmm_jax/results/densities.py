"""Each state's distribution of a response, marginal over the lags and the covariates."""

from typing import Any

import numpy as np
import pandas as pd
import scipy

from arhmm_jax.data.responses import Responses
from arhmm_jax.errors import InputError
from arhmm_jax.estimation.conditionals import Conditional, conditionals
from arhmm_jax.estimation.decoding import decode_observations
from arhmm_jax.estimation.running import run
from arhmm_jax.estimation.work import together
from arhmm_jax.model.families.angles import Angle
from arhmm_jax.model.families.categorical import Categorical
from arhmm_jax.model.families.counts import Count
from arhmm_jax.model.families.lengths import Length
from arhmm_jax.model.families.random_walk import RandomWalk
from arhmm_jax.model.hmm import HMM

N_BINS, PER_BIN, SAMPLE_ROWS = 40, 4, 400


def density_table(model: HMM, responses: Responses, response: str) -> pd.DataFrame:
    """A row per narrow bin: its `left` and `right` edges, the histogram of the scored rows as
    `observed`, and each state's density times its share of those rows. For categories and counts,
    a bin is a value. A walk is shown by the lengths of its moves, and lengths of 0 are left out."""
    observations, family = responses.observations, model.emissions[response]
    works: list[Any] = [conditionals(model, observations), decode_observations(model, observations)]
    (_, found), decoded = run(together(works))
    conditional, x = found[response], observations.values[response]
    x = np.abs(x) if isinstance(family, RandomWalk) else x
    x = np.arctan2(np.sin(x), np.cos(x)) if isinstance(family, Angle) else x
    scored = np.flatnonzero(conditional.scored)
    shown = x[scored][x[scored] > 0] if isinstance(family, Length) else x[scored]
    if len(shown) == 0:
        raise InputError(f"No row of these tracks has a scored {response!r} to draw.")
    edges, per_bin = _edges(family, shown)
    widths = np.diff(edges)
    counts = np.histogram(shown, edges[::per_bin])[0].repeat(per_bin) / per_bin
    columns = {"left": edges[:-1], "right": edges[1:], "observed": counts / len(scored) / widths}
    for state, weights in enumerate(decoded.probabilities[:, scored]):
        # Rows in proportion to their probability of this state bring its usual lags with them.
        total = weights.cumsum()
        n_sampled = SAMPLE_ROWS if family.reach or model.regressions else 1
        rows = scored[np.searchsorted(total, total[-1] * (np.arange(n_sampled) + 0.5) / n_sampled)]
        own = conditional.at(rows, np.s_[state : state + 1])
        with np.errstate(all="ignore"):
            masses = np.diff(_distribution(own, edges).mean(axis=(1, 2)))
        columns[f"state_{state}"] = np.maximum(masses, 0) / widths * total[-1] / len(scored)
    return pd.DataFrame(columns)


def _edges(family: Any, x: np.ndarray) -> tuple[np.ndarray, int]:
    if isinstance(family, Categorical):
        return np.arange(len(family.categories or ()) + 1) - 0.5, 1
    low, high = np.quantile(x, [0.002, 0.998])
    if isinstance(family, Count):
        width = (high - low) // N_BINS + 1
        return np.arange(np.floor(low), high + width + 1, width) - 0.5, 1
    margin = (high - low) / 10 or 1
    low, high = max(low - margin, x.min()), min(high + margin, x.max())
    if isinstance(family, Angle) and high - low > 4:
        low, high = -np.pi + 1e-8, np.pi - 1e-8
    return np.linspace(low, max(high, low + 1e-6), N_BINS * PER_BIN + 1), PER_BIN


def _distribution(conditional: Conditional, edges: np.ndarray) -> np.ndarray:
    """The distribution function, by edge, state and row."""
    family, centre, *_ = conditional
    x = edges[:, None, None]
    if isinstance(family, RandomWalk):
        return scipy.special.chndtr((x / family.sd) ** 2, 2, (np.hypot(*centre) / family.sd) ** 2)
    if isinstance(family, Count | Categorical):
        return family.tails(family.features(x + 0.5), centre)[0]
    return family.tails(family.features(x), centre)[0]
