"""The states' distributions."""

from typing import TYPE_CHECKING, Any

import numpy as np

from arhmm_jax.errors import one_of
from arhmm_jax.model.families.categorical import Categorical
from arhmm_jax.model.families.counts import Count
from arhmm_jax.plot.style import axis_label, finished, given_or_new, state_colours
from arhmm_jax.results.densities import density_table
from arhmm_jax.results.fit import Fit, require_fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def densities(
    fit: Fit, response: str | None = None, tracks: Any = None, *, ax: "Axes | None" = None
) -> "Axes":
    """A response's histogram under each state's density, weighted by the state's share.

    With lags or covariates, a density is the average over those that occur in its state.
    """
    model, responses = require_fit(fit).model, fit.read(tracks)
    response = one_of(
        "response", model.responses[0] if response is None else response, *model.responses
    )
    table, ax = density_table(model, responses, response), given_or_new(ax)
    family, middles = model.emissions[response], (table["left"] + table["right"]) / 2
    ax.stairs(
        table["observed"],
        np.append(table["left"], table["right"].iloc[-1]),
        fill=True,
        color="0.85",
    )
    style = "o" if isinstance(family, Categorical | Count) else "-"
    states = table.filter(like="state_")
    for state, colour in enumerate(state_colours(model.n_states)):
        ax.plot(middles, states.iloc[:, state], style, color=colour, label=f"state {state}")
    total = "_" if style == "o" else "--"
    ax.plot(
        middles, states.sum(axis=1), total, color="0.15", linewidth=1, markersize=12, label="all"
    )
    if isinstance(family, Categorical):
        ax.set_xticks(middles, family.categories, parse_math=False)
    return finished(ax, table, axis_label(fit, response, responses.frame), "density")
