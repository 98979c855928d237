"""Tracks on a map."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from arhmm_jax.data.geometry import GLOBE, Surface, surface_of
from arhmm_jax.data.table import absent
from arhmm_jax.plot.style import finished, given_or_new, state_colours
from arhmm_jax.results.fit import Fit, require_fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def tracks(fit: Fit, tracks: Any = None, *, ax: "Axes | None" = None) -> "Axes":
    """A map of the fitted tracks, or of other `tracks`, with each step in its state's colour."""
    responses = require_fit(fit).read(tracks)
    frame = responses.frame
    if not {"x", "y"} <= set(frame.columns):
        raise absent(frame.columns, "'x' or 'y'", "A map needs positions, as prepare returns them.")
    order = responses.source
    states = fit.decode(tracks)["state"].to_numpy()[order]
    fixes = frame[["x", "y"]].to_numpy(float, copy=True)[order]
    has_step = ~np.roll(responses.observations.first, -1)

    if surface_of(frame) is GLOBE:
        fixes[:, 0] = _in_one_piece(fixes[:, 0])
        has_step &= ~(np.abs(np.diff(fixes[:, 0], append=0)) > 180)

    ax = given_or_new(ax)
    # One line per state, the rarest on top, which draws far faster than a line per step.
    layers = np.argsort(np.argsort(-np.bincount(states, minlength=fit.model.n_states)))
    for state, colour in enumerate(state_colours(fit.model.n_states)):
        line = _broken_line(fixes, has_step & (states == state))
        zorder = 2 + layers[state] / 100
        ax.plot(*line.T, color=colour, linewidth=1, label=f"state {state}", zorder=zorder)
    table = pd.DataFrame({"x": fixes[:, 0], "y": fixes[:, 1], "state": states}, frame.index[order])
    return finished(ax, table, *as_map(ax, surface_of(frame), fixes[:, 1]))


def as_map(ax: "Axes", surface: Surface, y: np.ndarray) -> tuple[str, str]:
    """Give both axes one scale of distance. Returns their labels."""
    if surface is not GLOBE:
        ax.set_aspect("equal", adjustable="datalim")
        return "x", "y"
    middle = (np.nanmin(y) + np.nanmax(y)) / 2
    ax.set_aspect(1 / max(np.cos(np.radians(middle)), 0.02), adjustable="datalim")
    ax.ticklabel_format(useOffset=False)
    return "longitude (°)", "latitude (°)"


def _in_one_piece(longitudes: np.ndarray) -> np.ndarray:
    """From -180 to 180, or from 0 to 360 for tracks that lie around the antimeridian."""
    ranges = (longitudes + 180) % 360 - 180, longitudes % 360
    return min(ranges, key=lambda lon: round(np.nanmax(lon) - np.nanmin(lon)))


def _broken_line(fixes: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """The fixes at both ends of the steps that are `drawn`, with NaN wherever the pen lifts."""
    rows = np.flatnonzero(drawn | np.roll(drawn, 1))
    return np.insert(fixes[rows], np.flatnonzero(~drawn[rows]) + 1, np.nan, axis=0)
