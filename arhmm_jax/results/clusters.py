"""Standard errors clustered by track."""

import numpy as np
import scipy

from arhmm_jax.data.responses import Responses
from arhmm_jax.data.rows import Rows
from arhmm_jax.data.table import rows_by_group
from arhmm_jax.errors import InputError
from arhmm_jax.estimation.problem import Problem
from arhmm_jax.estimation.running import run
from arhmm_jax.estimation.uncertainty import Clusters, Uncertainty, uncertainty

FEWEST_TRACKS = 3


def clustered(problem: Problem, responses: Responses, level: float) -> tuple[Uncertainty, float]:
    """The sandwich estimate, and the quantile of Student's t that goes with tracks like these."""
    parts = rows_by_group(responses.animals[responses.source])
    clusters = [Rows.of(problem.model, responses.observations.at(rows)) for rows in parts]
    counts = np.array([own.count_scored(problem.lags_needed) for own in clusters])
    if np.count_nonzero(counts) < FEWEST_TRACKS:
        raise InputError(
            f"Clustering needs at least {FEWEST_TRACKS} tracks, and better twenty. There are "
            f"{np.count_nonzero(counts)}. Use method='bootstrap' or the default."
        )
    # Satterthwaite's degrees of freedom, as Bell and McCaffrey (2002) use them for a mean.
    shares = counts / counts.sum()
    own = shares**2 / (1 - shares)
    df = 1 / (shares @ shares + own.sum() ** 2 - own @ own)
    z = float(scipy.special.stdtrit(df, (1 + level) / 2))
    return run(uncertainty(problem, Clusters(clusters, shares))), z
