"""Standard errors clustered by track."""

import scipy

from arhmm_jax.data.responses import Responses
from arhmm_jax.data.rows import Rows
from arhmm_jax.data.table import group_codes, rows_by_group
from arhmm_jax.errors import InputError
from arhmm_jax.estimation.problem import Problem
from arhmm_jax.estimation.running import run
from arhmm_jax.estimation.uncertainty import Uncertainty, uncertainty

FEWEST_TRACKS = 3


def clustered(problem: Problem, responses: Responses, level: float) -> tuple[Uncertainty, float]:
    """The sandwich estimate, and the quantile of Student's t that goes with so many tracks."""
    keys = [] if responses.track is None else [responses.track]
    parts = rows_by_group(group_codes(responses.frame, keys)[responses.source])
    if len(parts) < FEWEST_TRACKS:
        raise InputError(
            f"Clustering needs at least {FEWEST_TRACKS} tracks, and better twenty. There are "
            f"{len(parts)}. Use method='bootstrap' or the default."
        )
    clusters = [Rows.of(problem.model, responses.observations.at(rows)) for rows in parts]
    z = float(scipy.special.stdtrit(len(parts) - 1, (1 + level) / 2))
    return run(uncertainty(problem, clusters)), z
