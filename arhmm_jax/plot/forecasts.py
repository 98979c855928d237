"""Where a track may go next."""

from typing import TYPE_CHECKING, Any

import numpy as np

from arhmm_jax.data.geometry import surface_of, wrapped
from arhmm_jax.errors import one_of
from arhmm_jax.model.families.angles import Angle
from arhmm_jax.plot.maps import as_map
from arhmm_jax.plot.selection import chosen_rows
from arhmm_jax.plot.style import axis_label, finished, given_or_new
from arhmm_jax.results.fit import Fit, require_fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_CIRCLES = 10


def forecast(
    fit: Fit,
    what: str | None = None,
    tracks: Any = None,
    *,
    track: Any = None,
    steps: int = 10,
    ax: "Axes | None" = None,
    **options: Any,
) -> "Axes":
    """The end of one `track`, by default the last, and `fit.forecast` of it with these `options`.

    Args:
        what: `"position"`, the default where there is one, or a response.
    """
    responses = require_fit(fit).read(tracks)
    rows = chosen_rows(responses, track)
    frame = responses.frame.iloc[rows[responses.segments[rows] == responses.segments[rows[-1]]]]
    table = fit.forecast(steps, frame, **options)
    recent = frame.tail(3 * steps)
    ax = given_or_new(ax)
    choices = ["position"] * ("radius" in table) + [
        r for r in fit.model.responses if f"{r}_lower" in table
    ]
    what = one_of("what", next(iter(choices), "") if what is None else what, *choices)
    shade: Any = {"color": "0.5", "linewidth": 0}
    if what != "position":
        past = recent[what].to_numpy(float, na_value=np.nan)
        past = past[: len(past) - np.isnan(past[-1])]
        ahead = table[[what, f"{what}_lower", f"{what}_upper"]].to_numpy(float).T
        if isinstance(fit.model.emissions[what], Angle):  # Reversals must not jump at ±π.
            ahead = ahead + np.unwrap(ahead[0]) - ahead[0]
            past = ahead[0, 0] + wrapped(past - ahead[0, 0])
        ax.plot(np.arange(1 - len(past), 1), past, ".-", color="0.1", label="observed")
        ax.fill_between(table["horizon"], ahead[1], ahead[2], alpha=0.25, **shade)
        ax.plot(table["horizon"], ahead[0], ".--", color="0.4", label="forecast")
        return finished(ax, table, "steps ahead", axis_label(fit, what, frame))
    surface, circle = surface_of(frame), np.exp(1j * np.linspace(0, 2 * np.pi, 90))
    for _, row in table.iloc[:: -((steps - 1) // MOST_CIRCLES + 1)].iterrows():
        ax.fill(*surface.moved(row["x"], row["y"], row["radius"] * circle), alpha=0.08, **shade)
    x = recent["x"].to_numpy(float, na_value=np.nan)
    ax.plot(surface.beside(x, table["x"].iloc[0]), recent["y"], ".-", color="0.1", label="observed")
    ax.plot(table["x"], table["y"], ".--", color="0.4", label="forecast")
    return finished(ax, table, *as_map(ax, surface, table["y"].to_numpy()))
