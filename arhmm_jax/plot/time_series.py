"""Tracks along time. Long ones are drawn in narrow bins of rows, which looks the same."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from arhmm_jax.data.table import absent, numbers
from arhmm_jax.model.families.categorical import Categorical
from arhmm_jax.plot.selection import chosen_rows
from arhmm_jax.plot.style import axis_label, finished, given_or_new, state_colours
from arhmm_jax.results.fit import Fit, require_fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_POINTS, N_BINS = 5000, 1000


def series(
    fit: Fit,
    column: str | None = None,
    tracks: Any = None,
    *,
    track: Any = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """A column, by default the first response, in the colours of the decoded states.

    All tracks lie end to end, or with `track=` one is drawn against its times.
    """
    frame, table, x_name = _decoded(fit, tracks, track)
    column = fit.model.responses[0] if column is None else column
    if column in frame.columns and not isinstance(fit.model.emissions.get(column), Categorical):
        values = numbers(frame, column, None)
    elif column in fit.model.responses:
        values = np.abs(fit.read(frame).values[column])
    else:
        raise absent(frame.columns, repr(column), "Name the one to draw.")
    table, ax = table[[x_name, "state"]].assign(value=values), given_or_new(ax)
    colours = state_colours(fit.model.n_states)
    if len(table) <= MOST_POINTS:
        ax.plot(table[x_name], values, color="0.8", linewidth=0.5, zorder=1)
        shown = table
    else:
        # One point for each cell of a fine grid that holds any, for each state.
        low, high = np.nanmin(values), np.nanmax(values)
        cells = np.nan_to_num((values - low) / (high - low or 1) * 200, nan=201).astype(int)
        cells = (cells * N_BINS + _bins(len(table))) * len(colours) + table["state"].to_numpy()
        shown = table[~pd.Series(cells).duplicated().to_numpy()]
    for state, colour in enumerate(colours):
        own = shown[shown["state"] == state]
        size = 3 if len(table) <= MOST_POINTS else 1.5
        ax.plot(
            own[x_name], own["value"], ".", color=colour, markersize=size, label=f"state {state}"
        )
    if isinstance(family := fit.model.emissions.get(column), Categorical):
        names = list(family.categories or ())
        ax.set_yticks(range(len(names)), names, parse_math=False)
        table["value"] = table["value"].map(dict(enumerate(names)))
    return finished(ax, table, x_name, axis_label(fit, column, frame))


def probabilities(
    fit: Fit, tracks: Any = None, *, track: Any = None, ax: "Axes | None" = None
) -> "Axes":
    """The states' probabilities given all the data, stacked. `track` is as for `series`."""
    (_, table, x_name), ax = _decoded(fit, tracks, track), given_or_new(ax)
    table = table.drop(columns="state")
    if len(table) > MOST_POINTS:
        table = table.groupby(_bins(len(table))).mean()
    labels = [f"state {j}" for j in range(fit.model.n_states)]
    colours = state_colours(fit.model.n_states)
    ax.stackplot(
        table[x_name],
        table.drop(columns=x_name).T,
        labels=labels,
        colors=colours,
        step="post",
        linewidth=0,
    )
    ax.margins(0)
    return finished(ax, table, x_name, "probability")


def _decoded(fit: Fit, tracks: Any, track: Any) -> tuple[pd.DataFrame, pd.DataFrame, str]:
    """The chosen rows in order, their states and places on the x axis, and that axis's name."""
    responses = require_fit(fit).read(tracks)
    frame = responses.frame.iloc[chosen_rows(responses, track)]
    table = fit.decode(frame)
    if track is not None and "time" in frame.columns and frame["time"].dtype.kind in "Mfiu":
        times = (
            frame["time"].dt.tz_localize(None) if frame["time"].dtype.kind == "M" else frame["time"]
        )
        return frame, table.assign(time=times.array), "time"
    return frame, table.assign(row=np.arange(len(table))), "row"


def _bins(n_rows: int) -> np.ndarray:
    return np.arange(n_rows) * N_BINS // n_rows
