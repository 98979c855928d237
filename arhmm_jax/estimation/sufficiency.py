"""How many rows a model can use, and whether they are enough."""

import numpy as np

from arhmm_jax.data.responses import Responses
from arhmm_jax.errors import InputError
from arhmm_jax.estimation.candidates import SPARE_ROWS
from arhmm_jax.model.coordinates import table_columns
from arhmm_jax.model.encoded import Encoded
from arhmm_jax.model.hmm import HMM


def require_enough(model: HMM, responses: Responses, rows: Encoded) -> None:
    """Refuse a response with too few rows for its order and the states, or with a single value."""
    for response, family in model.emissions.items():
        x = responses.values[response]
        usable = int((rows.blocks.series[response].run > family.n_lags).sum())
        needed = model.n_states * (len(table_columns(family)) + SPARE_ROWS)
        if usable < needed:
            longest = np.diff(np.flatnonzero(responses.first), append=len(x)).max()
            raise InputError(
                f"Column {response!r} has too few rows for order {family.n_lags} with n_states="
                f"{model.n_states}: {usable} can be used, and {needed} are needed. A row can be "
                f"used if it and the {family.n_lags} before it in its track are not missing; the "
                f"longest track has {longest}. Lower the order or the number of states, or give "
                "more data."
            )
        if np.nanmin(x) == np.nanmax(x):
            raise InputError(
                f"Column {response!r} is {np.nanmin(x)} in every row, so it cannot tell states "
                "apart. Leave it out of the model."
            )


def count_scored(rows: Encoded) -> int:
    """The number of rows in which some response is scored in some state."""
    scored = [s.run > rows.lags_needed[name].min() for name, s in rows.blocks.series.items()]
    return int(np.any(scored, axis=0).sum())
