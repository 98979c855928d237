"""Each response's distribution in each state and row, given the rows before it, in NumPy."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float

from arhmm_jax.data.responses import Observations
from arhmm_jax.data.rows import Rows
from arhmm_jax.estimation import compiled
from arhmm_jax.estimation.decoding import passed_over
from arhmm_jax.estimation.work import Work
from arhmm_jax.model.family import Centres, Columns, Family
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.modules import replaced


class Conditional(NamedTuple):
    """One response. The family's values have an axis for the rows, or of length 1 in its place."""

    family: Family
    centre: Centres
    observed: Columns
    scored: Bool[np.ndarray, " rows"]

    def at(self, rows: Any, states: slice = np.s_[:]) -> "Conditional":
        family = jax.tree.map(
            lambda x: x[states, rows if x.shape[1] > 1 else np.s_[:]], self.family
        )
        centre, observed = [x[states, rows] for x in self.centre], [x[rows] for x in self.observed]
        return Conditional(family, tuple(centre), tuple(observed), self.scored[rows])


def conditionals(
    model: HMM, observations: Observations
) -> Work[tuple[Float[np.ndarray, "states rows"], dict[str, Conditional]]]:
    """The states' probabilities given the earlier rows, and the responses' distributions."""
    rows = Rows.of(model, observations)
    ((_, expected),) = yield from passed_over(compiled.one_step_ahead, model, rows)
    states, centres, varying = expected
    found = {}
    for response, family in model.emissions.items():
        series, own = rows.series[response], family.at(np.s_[:, None])
        scored = series.run > model.lags_needed[response].max()
        own = replaced(own, values=own.values | varying[response])
        found[response] = Conditional(own, centres[response], series.lagged(0), scored)
    return states, found
