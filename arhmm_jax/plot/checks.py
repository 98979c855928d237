"""Whether the model fits: its residuals, and its simulations beside the data."""

from itertools import chain, cycle
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
import scipy

from arhmm_jax.data import geometry
from arhmm_jax.errors import InputError, one_of, whole_number
from arhmm_jax.plot.selection import longest_segment
from arhmm_jax.plot.style import DASHES, finished, given_or_new, length_unit
from arhmm_jax.results.checking import autocorrelation
from arhmm_jax.results.fit import Fit, require_fit
from arhmm_jax.results.replicates import replicates
from arhmm_jax.results.simulation import moves_in

if TYPE_CHECKING:
    from matplotlib.axes import Axes

N_QUANTILES, N_LAGS = 400, 20
MOST_ROWS, FEW_ROWS = 2000, 100_000
GREYS = ["0.1", "0.5"]
"""Colours belong to the states."""


def residuals(
    fit: Fit,
    kind: Literal["qq", "density", "acf"] = "qq",
    tracks: Any = None,
    *,
    ax: "Axes | None" = None,
) -> "Axes":
    """Each response's pseudo-residuals against what a true model would give, which is shaded."""
    one_of("kind", kind, "qq", "density", "acf")
    responses = require_fit(fit).read(tracks)
    ordered = fit.residuals(tracks).iloc[responses.source]
    return draw_residuals(ordered, responses.observations.first, kind, given_or_new(ax))


def draw_residuals(found: pd.DataFrame, first: np.ndarray, kind: str, ax: "Axes") -> "Axes":
    tabulate, x, y = {
        "qq": (_quantiles, "normal quantile", "residual"),
        "density": (_histogram, "residual", "density"),
        "acf": (_correlations, "lag (rows)", "autocorrelation of residuals"),
    }[kind]
    tables = {name: tabulate(own.to_numpy(), first) for name, own in found.items() if own.count()}
    if not tables:
        raise InputError("No row of these tracks is scored, so there are no residuals.")
    widest = tables[found[list(tables)].count().idxmin()]
    ax.fill_between(widest["x"], widest["lower"], widest["upper"], color="0.88", linewidth=0)
    for (name, table), grey, dash in zip(tables.items(), cycle(GREYS), cycle(DASHES)):
        style: Any = {"marker": ".", "markersize": 3} if kind == "acf" else {}
        ax.plot(table["x"], table["y"], color=grey, linestyle=dash, label=f" {name}", **style)
    ax.locator_params("x", integer=True)
    return finished(
        ax, pd.concat(tables, names=["response"]).reset_index(0).reset_index(drop=True), x, y
    )


def _quantiles(z: np.ndarray, first: np.ndarray) -> pd.DataFrame:
    """Order statistics that lie evenly along the axis, with their pointwise 95% range."""
    z = np.sort(z[~np.isnan(z)])
    n, normal = len(z), scipy.special.ndtri
    reach = normal(0.5 / n)
    ranks = np.unique(
        np.floor(n * scipy.special.ndtr(np.linspace(reach, -reach, N_QUANTILES)))
    ).astype(int)
    lower, upper = (
        normal(scipy.special.betaincinv(ranks + 1, n - ranks, p)) for p in (0.025, 0.975)
    )
    return pd.DataFrame(
        {"x": normal((ranks + 0.5) / n), "y": z[ranks], "lower": lower, "upper": upper}
    )


def _histogram(z: np.ndarray, first: np.ndarray) -> pd.DataFrame:
    z, edges = z[~np.isnan(z)], np.linspace(-4, 4, 33)
    shares, width = np.diff(scipy.special.ndtr(edges)), edges[1] - edges[0]
    reach = 1.96 * np.sqrt(shares * (1 - shares) / len(z))
    table = pd.DataFrame(
        {
            "y": np.histogram(z, edges)[0] / len(z),
            "lower": np.maximum(shares - reach, 0),
            "upper": shares + reach,
        }
    )
    return (table / width).assign(x=edges[1:] - width / 2)[["x", "y", "lower", "upper"]]


def _correlations(z: np.ndarray, first: np.ndarray) -> pd.DataFrame:
    reach = 1.96 / np.sqrt(np.count_nonzero(~np.isnan(z)))
    y = autocorrelation(z[None], first, N_LAGS)
    return pd.DataFrame({"x": np.arange(1, N_LAGS + 1), "y": y, "lower": -reach, "upper": reach})


def check(checked: pd.DataFrame, *, ax: "Axes | None" = None) -> "Axes":
    """What `fit.check()` returned: the observed values, and the simulations' range."""
    if not isinstance(checked, pd.DataFrame) or "p_value" not in checked.columns:
        raise InputError("Give the table that fit.check() returns.")
    ax, keys = given_or_new(ax), checked.columns[: checked.columns.get_loc("observed")]
    if list(keys) == ["response", "lag"]:
        for (name, own), grey, dash in zip(
            checked.groupby("response", sort=False), cycle(GREYS), cycle(DASHES)
        ):
            ax.fill_between(
                own["lag"], own["lower"], own["upper"], color=grey, alpha=0.2, linewidth=0
            )
            ax.plot(own["lag"], own["observed"], ".", color=grey, linestyle=dash, label=f" {name}")
        return finished(ax, checked, "lag (rows)", "autocorrelation, with simulations shaded")
    places = np.arange(len(checked))
    ax.vlines(
        places, checked["lower"], checked["upper"], color="0.75", linewidth=6, label="simulated"
    )
    ax.plot(places, checked["observed"], "o", color="0.1", label="observed")
    ax.set_xticks(places, checked[keys].astype(str).agg(", ".join, axis=1), parse_math=False)
    return finished(ax, checked, "", "statistic")


def simulated(
    fit: Fit,
    tracks: Any = None,
    *,
    track: Any = None,
    n_replicates: int = 3,
    seed: int = 0,
    ax: "Axes | None" = None,
) -> "Axes":
    """The longest segment, of all or of one `track`, and simulations of it, side by side at one
    scale. All are drawn from their steps and turns, of which there are at most 2,000."""
    whole = require_fit(fit).read(tracks)
    rows = longest_segment(whole, track, MOST_ROWS)
    if moves_in(fit.model, whole.values) is None:
        raise InputError("The model has neither step and angle nor a random walk, so no tracks.")
    # Few rows are simulated whole, with the program that `check` compiles.
    is_short = len(whole.segments) <= FEW_ROWS
    responses = whole if is_short else fit.read(whole.frame.iloc[rows])
    shown = whole.in_users_order(np.arange(len(whole.segments)))[rows] if is_short else np.s_[:]
    count = whole_number("n_replicates", n_replicates, 1, 20)
    drawn = chain.from_iterable(replicates(fit.model, responses, count, seed))
    every = [responses.observations.at(shown), *(own.observations.at(shown) for own in drawn)]
    ways = [
        geometry.positions(np.asarray(moves_in(fit.model, own.values)), own.first) for own in every
    ]
    gap, left, tables, ax = max(np.ptp(x) for x, _ in ways) / 8, 0.0, [], given_or_new(ax)
    for number, (x, y) in enumerate(ways):
        name = f"simulated {number}" if number else "observed"
        x, y = x - x.min() + left, y - (y.min() + y.max()) / 2
        label = name.split()[0] if number < 2 else None
        ax.plot(x, y, color="0.55" if number else "0.1", linewidth=0.8, label=label)
        tables.append(pd.DataFrame({"track": name, "x": x, "y": y}))
        left = x.max() + gap
    ax.set_aspect("equal", adjustable="datalim")
    unit = length_unit(responses.frame)
    return finished(
        ax, pd.concat(tables, ignore_index=True), f"distance ({unit})", f"distance ({unit})"
    )
