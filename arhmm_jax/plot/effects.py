"""What a covariate does."""

import textwrap
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from arhmm_jax.errors import InputError
from arhmm_jax.model.names import TPM
from arhmm_jax.plot.style import DASHES, finished, given_or_new, state_colours
from arhmm_jax.results.fit import Fit, require_fit
from arhmm_jax.results.prediction import STATIONARY

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_AXES = {TPM: "transition probability", STATIONARY: "stationary probability"}


def effect(
    fit: Fit,
    what: str,
    along: str,
    *,
    at: dict[str, Any] | None = None,
    level: float = 0.95,
    ax: "Axes | None" = None,
) -> "Axes":
    """A prediction over one covariate's range, with bands: `fit.predict(what, at, along=along)`.

    Args:
        what: `"tpm"` for the moves between states, `"stationary"`, or one such as `"step.mean"`.
        at: A value each for other covariates, or for `id`. The rest are at typical values.
    """
    is_single = isinstance(at, Mapping | None) and not any(map(np.ndim, (at or {}).values()))
    if what in require_fit(fit).model.responses or not is_single:
        raise InputError(
            "A plot shows one parameter, such as 'step.mean', at single values: at={'wind': 5}."
        )
    table, ax = fit.predict(what, at, along=along, level=level), given_or_new(ax)
    x = table[f"{along}_input" if f"{along}_input" in table else along]
    kinds = table["to"] if what == TPM else table.get("parameter", table["state"] * 0)
    if what == TPM:
        kinds = kinds.where(table["to"] != table["state"]).astype("Int64")
    lines: Any = table.assign(x=x.array).groupby([table["state"].array, kinds.array], sort=False)
    colours, n_states = state_colours(fit.model.n_states), fit.model.n_states
    per_state, is_category = lines.ngroups // n_states, x.dtype.kind != "f"
    for number, ((state, kind), own) in enumerate(lines):
        label = (
            f"{state} → {kind}" if what == TPM else f"state {state}" + f", {kind}" * (per_state > 1)
        )
        style = {"color": colours[state], "linestyle": DASHES[number % per_state % len(DASHES)]}
        if is_category:
            places = np.arange(len(own)) + 0.5 * ((number + 0.5) / lines.ngroups - 0.5)
            ax.vlines(places, own["lower"], own["upper"], **style)
            ax.plot(
                places,
                own["estimate"],
                "osD^"[number % per_state % 4],
                color=colours[state],
                label=label,
            )
            is_crowded = own["x"].str.len().max() * len(own) > 40
            ax.set_xticks(range(len(own)), own["x"], parse_math=False, rotation=90 * is_crowded)
        else:
            ax.fill_between(
                own["x"], own["lower"], own["upper"], color=colours[state], alpha=0.2, lw=0
            )
            ax.plot(own["x"], own["estimate"], label=label, **style)
    if what in _AXES:
        ax.set_ylim(0, 1 if what == STATIONARY else min(ax.get_ylim()[1], 1))
    held = table.iloc[0, : table.columns.get_loc("state")].drop(x.name)
    others = ", ".join(
        f"{k} = {v:.3g}" if isinstance(v, float) else f"{k} = {v}" for k, v in held.items()
    )
    label = textwrap.shorten(f"{along} (at {others})", 60, placeholder=" …)") if others else along
    return finished(ax, table, label, _AXES.get(what, what), 4)
