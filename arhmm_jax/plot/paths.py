"""The lasso path."""

from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np

from arhmm_jax.errors import InputError
from arhmm_jax.plot.style import DASHES, finished, given_or_new, state_colours
from arhmm_jax.results.path import LassoPath
from arhmm_jax.results.selection import Selection

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NOTABLE = 0.05
"""A trajectory that reaches this is labelled with its lag."""


def coefficients(path: LassoPath | Selection, *, ax: "Axes | None" = None) -> "Axes":
    """Each coefficient against the penalty, as in the paper's Figure 6: `path.coefficients`."""
    path, ax = _as_path(path), given_or_new(ax)
    model, penalties = path[0].model, path.table["penalty"].to_numpy()
    colours, dashes = state_colours(model.n_states), dict(zip(model.responses, cycle(DASHES)))
    lines: Any = path.coefficients.groupby(["response", "state", "lag"], sort=False)["phi"]
    labels = []
    for (response, state, lag), phi in lines:
        name, notable = f"{response}, state {state}" if lag == 1 else None, phi.max() >= NOTABLE
        style = {"color": colours[state], "linestyle": dashes[response]}
        ax.plot(penalties, phi, label=name, linewidth=1.6 if notable else 0.7, **style)
        if notable:
            labels.append((phi.to_numpy(), lag, colours[state]))
    _penalty_axis(ax, penalties)
    _label(ax, penalties, labels)
    for criterion, fit, gap in [("BIC", path.best("bic"), 1), ("AIC", path.best("aic"), 4)]:
        ax.axvline(
            fit.penalty, color="0.3", linewidth=1, dashes=(1, gap), label=f"best {criterion}"
        )
    return finished(ax, path.coefficients, ax.get_xlabel(), "coefficient φ, marked with its lag", 3)


def criteria(path: LassoPath | Selection, *, ax: "Axes | None" = None) -> "Axes":
    """AIC and BIC against the penalty, each as its distance from its best: `path.table`."""
    table, ax = _as_path(path).table, given_or_new(ax)
    penalties = table["penalty"].to_numpy()
    proper = table[table["converged"]] if table["converged"].any() else table
    for criterion, dash in [("bic", "-"), ("aic", "--")]:
        best = proper.iloc[proper[criterion].to_numpy().argmin()]
        distance = table[criterion] - best[criterion]
        ax.plot(penalties, distance, dash, color="0.15", label=criterion.upper())
        ax.plot(best["penalty"], 0, "o", color="0.15", fillstyle="full" if dash == "-" else "none")
    _penalty_axis(ax, penalties)
    ax.set_yscale("symlog", linthresh=10)
    ax.yaxis.set_major_formatter("{x:g}")
    ax.set_ylim(bottom=min(ax.dataLim.y0, 0) - 1)
    return finished(ax, table, ax.get_xlabel(), "distance from the best")


def _as_path(path: LassoPath | Selection) -> LassoPath:
    if not isinstance(path, LassoPath | Selection):
        raise InputError(
            f"path is a {type(path).__name__}. Give what lasso_path or select_order returns for "
            "one data set."
        )
    return path.path if isinstance(path, Selection) else path


def _penalty_axis(ax: "Axes", penalties: np.ndarray) -> None:
    """Logarithmic, with room for 0 at its left end."""
    smallest = penalties[penalties > 0].min(initial=np.inf)
    linear = 10 ** np.floor(np.log10(smallest)) if smallest < np.inf else 1
    ax.set_xscale("symlog", linthresh=linear, linscale=0.25)
    ax.xaxis.set_major_formatter("{x:g}")
    ax.set(xlabel="penalty λ")
    if len(penalties) > 1:
        ax.set_xlim(penalties.min() - linear / 4, penalties.max() * 1.2)


def _label(ax: "Axes", penalties: np.ndarray, lines: list[tuple[np.ndarray, int, Any]]) -> None:
    """Write each lag on its line, at the first place from the left that no other label covers."""
    height, taken = np.ptp(ax.get_ylim()) / 25, list[tuple[int, float]]()
    places = range(max(len(penalties) - 2, 0), -1, -1)
    box = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
    for phi, lag, colour in sorted(lines, key=lambda line: np.count_nonzero(line[0])):
        free = (k for k in places if all(k != at or abs(phi[k] - y) > height for at, y in taken))
        place = next(free, places[0])
        taken.append((place, phi[place]))
        ax.text(
            penalties[place],
            phi[place],
            str(lag),
            color=colour,
            bbox=box,
            ha="center",
            va="center",
            size="small",
        )
