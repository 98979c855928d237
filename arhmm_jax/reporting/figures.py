"""A fit's figures, each with its caption."""

import io
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from arhmm_jax import plot
from arhmm_jax.data.formulas.designs import Uses
from arhmm_jax.model.family import Family
from arhmm_jax.plot.checks import draw_residuals
from arhmm_jax.results.fit import Fit
from arhmm_jax.results.selection import Selection
from arhmm_jax.results.simulation import moves_in

MOST_EFFECTS = 12

Panel = Callable[..., Any]


class Picture(NamedTuple):
    caption: str
    png: bytes


def picture(caption: str, panels: list[Panel], n_columns: int = 2, height: float = 3.3) -> Picture:
    """Margins are fixed, since working them out takes longer than drawing."""
    from matplotlib.figure import Figure

    n_columns = min(n_columns, len(panels))
    n_rows = -(-len(panels) // n_columns)
    figure, width = Figure(figsize=(10, height * n_rows)), 10 / n_columns
    for number, panel in enumerate(panels):
        row, column = divmod(number, n_columns)
        left, bottom = column * width + 0.85, (n_rows - 1 - row) * height + 0.55
        box = (
            left / 10,
            bottom / (height * n_rows),
            (width - 1.05) / 10,
            (height - 1.2) / (height * n_rows),
        )
        panel(ax=figure.add_axes(box))
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=120, pil_kwargs={"compress_level": 3})
    return Picture(caption, file.getvalue())


def track_map(fit: Fit, tracks: Any = None) -> Picture | None:
    if not {"x", "y"} <= {*(fit.tracks if tracks is None else tracks).columns}:
        return None
    return picture(
        "Each step in the colour of its decoded state.",
        [partial(plot.tracks, fit, tracks)],
        height=7,
    )


def lasso_path(fit: Fit) -> Picture | None:
    if not isinstance(fit, Selection):
        return None
    panels: list[Panel] = [partial(plot.coefficients, fit), partial(plot.criteria, fit)]
    return picture(
        "The coefficients and the criteria as the lasso's penalty falls.", panels, height=4.5
    )


def effects(fit: Fit) -> Picture | None:
    panels: list[Panel] = []
    for regression in fit.model.regressions:
        uses = Uses.of(regression)
        whats = [regression.target] if regression.part else ["tpm", "stationary"]
        names = dict.fromkeys(uses.plain + uses.categories)
        panels += [partial(plot.effect, fit, what, name) for name in names for what in whats]
    caption = "Each covariate's effect with 95% bands, the others at typical values."
    return picture(caption, panels[:MOST_EFFECTS]) if panels else None


def has_distribution(family: Family) -> bool:
    return type(family).cdf is not Family.cdf or type(family).tails is not Family.tails


def states(fit: Fit) -> Iterator[Picture]:
    panels: list[Panel] = [partial(plot.series, fit), partial(plot.probabilities, fit)]
    yield picture(
        "The decoded states and their probabilities, with all tracks end to end.", panels, 1, 2.7
    )
    if all(map(has_distribution, fit.model.families)):
        panels = [partial(plot.densities, fit, response) for response in fit.model.responses]
        yield picture(
            "Histograms, under each state's density weighted by its share of the time.", panels
        )


def checks(fit: Fit, residuals: pd.DataFrame, checked: pd.DataFrame | None) -> Iterator[Picture]:
    first = fit.observations.first
    panels: list[Panel] = [
        partial(draw_residuals, residuals, first, kind) for kind in ("qq", "density", "acf")
    ]
    caption = "The residuals, which a true model keeps in the shaded ranges 95% of the time"
    if checked is None:
        yield picture(f"{caption}.", panels)
        return
    yield picture(
        f"{caption}, and the tracks' own autocorrelation.", [*panels, partial(plot.check, checked)]
    )
    if moves_in(fit.model, fit.observations.values) is not None:
        yield picture(
            "The longest segment beside three simulations of it.",
            [partial(plot.simulated, fit)],
            height=4,
        )
