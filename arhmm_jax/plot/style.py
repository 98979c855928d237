"""What all plots share."""

from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from arhmm_jax.data.geometry import GLOBE, surface_of
from arhmm_jax.errors import InputError
from arhmm_jax.model.families.angles import Angle
from arhmm_jax.model.families.random_walk import RandomWalk
from arhmm_jax.results.fit import Fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which people with colour blindness can tell apart.
_COLOURS = ["#E69F00", "#0072B2", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#000000"]
DASHES = ["-", "--", "-.", ":"]

_DRAWN: "WeakKeyDictionary[Axes, pd.DataFrame]" = WeakKeyDictionary()


def state_colours(n_states: int) -> list[Any]:
    if n_states <= len(_COLOURS):
        return _COLOURS[:n_states]
    import matplotlib

    return list(matplotlib.colormaps["viridis"](np.linspace(0, 1, n_states)))


def given_or_new(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(layout="constrained")[1]


def finished(ax: "Axes", table: pd.DataFrame, x: str, y: str, n_columns: int = 5) -> "Axes":
    """Label the axes, put the legend above them, and keep the table for `data`."""
    # A column's name is text, whatever it holds.
    ax.set_xlabel(x, parse_math=False)
    ax.set_ylabel(y, parse_math=False)
    if ax.get_legend_handles_labels()[0]:
        legend = ax.legend(
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            ncols=n_columns,
            frameon=False,
            columnspacing=1.2,
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
    _DRAWN[ax] = table
    return ax


def data(ax: "Axes") -> pd.DataFrame:
    """The table behind the last of these plots on `ax`."""
    if ax not in _DRAWN:
        raise InputError("Give the axes that a function of arhmm_jax.plot has returned.")
    return _DRAWN[ax]


def length_unit(tracks: pd.DataFrame) -> str:
    return "m" if "x" in tracks.columns and surface_of(tracks) is GLOBE else "unit of x and y"


def axis_label(fit: Fit, column: str, tracks: pd.DataFrame) -> str:
    family = fit.model.emissions.get(column)
    if isinstance(family, RandomWalk):
        return f"length of a move ({length_unit(tracks)})"
    if isinstance(family, Angle) or column == "angle":
        return f"{column} (radians)"
    return (
        f"step ({length_unit(tracks)})"
        if column == "step" and "x" in tracks.columns
        else str(column)
    )
