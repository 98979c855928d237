"""What all plots share."""

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which people with colour blindness can tell apart.
_COLOURS = ["#E69F00", "#0072B2", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#000000"]
DASHES = ["-", "--", "-.", ":"]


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


def legend_above(ax: "Axes", n_columns: int) -> None:
    legend = ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=n_columns, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)  # A column's name is text, whatever it holds.
