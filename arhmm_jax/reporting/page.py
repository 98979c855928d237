"""`report`: one self-contained page, on which all of the user's text stays text."""

import base64
import math
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from typing import Any

import pandas as pd

from arhmm_jax.data.formulas.designs import Uses
from arhmm_jax.data.responses import response_columns
from arhmm_jax.model.effects import as_arguments
from arhmm_jax.model.families.categorical import Categorical
from arhmm_jax.plot.selection import first_tracks
from arhmm_jax.reporting import figures, reading
from arhmm_jax.reporting.figures import Picture
from arhmm_jax.results.disk import Where, write_whole
from arhmm_jax.results.fit import Fit, require_fit
from arhmm_jax.results.selection import Selection
from arhmm_jax.wording import counted

N_CANDIDATES = 8
N_REPLICATES, CHECKED_ROWS = 39, 100_000


def report(fit: Fit, path: Where, *, title: str = "Behavioural states") -> None:
    """Write a page of HTML that needs no other file: what was done to the data, the model, its
    estimates, the choice of orders, plots, and what the checks say. The tracks are on its map."""
    write_whole(path, page(require_fit(fit), title)[0])


def overview(fit: Fit) -> dict[str, Picture | None]:
    """The pictures that the command also writes as files."""
    return {
        "map": figures.track_map(fit),
        "path": figures.lasso_path(fit),
        "effects": figures.effects(fit),
    }


def page(fit: Fit, title: str) -> tuple[str, dict[str, Picture | None]]:
    """The HTML, and the pictures of its `overview`."""
    import jinja2

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters |= {"cell": _cell, "base64": lambda data: base64.b64encode(data).decode()}
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    summary = fit.summary()
    with ThreadPoolExecutor(1) as background:  # The checks compile while the pictures are drawn.
        checks = background.submit(_checks, fit)
        pictures, states = overview(fit), list(figures.states(fit))
        found = checks.result()
    html = template.render(
        title=title,
        fit=fit,
        preparation=fit.tracks.attrs.get("preparation", {}).get("summary", "").splitlines(),
        model=_described(fit),
        summary=summary,
        smooths=fit.smooths if fit.model.is_penalised else None,
        candidates=fit.candidates if isinstance(fit, Selection) else None,
        checked_rows=CHECKED_ROWS,
        n_candidates=N_CANDIDATES,
        pictures=pictures,
        states=states,
        findings=reading.findings(*found, fit.observations.first) if found else [],
        checks=list(figures.checks(fit, *found)) if found else [],
    )
    return html, pictures


def _checks(fit: Fit) -> tuple[pd.DataFrame, pd.DataFrame | None] | None:
    """The residuals in the order of the observations, and `fit.check`, where the model has them."""
    model = fit.model
    if not math.isfinite(fit.loglik) or not all(map(figures.has_distribution, model.families)):
        return None
    residuals = fit.residuals().iloc[fit.read().source]
    is_circular = {*Uses.of(*model.regressions).names} & {*response_columns(model)}
    if is_circular or all(isinstance(family, Categorical) for family in model.families):
        return residuals, None
    some = None if len(residuals) <= CHECKED_ROWS else first_tracks(fit.read(), CHECKED_ROWS)
    return residuals, fit.check(tracks=some, n_replicates=N_REPLICATES)


def _described(fit: Fit) -> dict[str, Any]:
    model = fit.model
    lines: dict[str, Any] = {"States": model.n_states}
    for (response, family), orders in zip(model.emissions.items(), fit.orders, strict=True):
        lags = f", of order {' and '.join(map(str, orders))} by state" if any(orders) else ""
        lines[f"Response “{response}”"] = f"{type(family).__name__}{lags}"
    arguments = as_arguments(model.regressions) | model.constraints.as_arguments()
    lines |= {name.replace("_", " ").capitalize(): x for name, x in arguments.items() if x}
    lines["Initial distribution"] = model.initial_rule.replace("_", " ")
    if fit.penalty:
        lines["Lasso penalty"] = fit.penalty
    lines["Scored"] = f"{fit.n_rows:,} rows in {counted(fit.origin['n_segments'], 'segment')}"
    lines["Log-likelihood"] = f"{fit.loglik:,.2f}, with {round(fit.n_parameters, 1):g} parameters"
    return lines | {"AIC and BIC": f"{fit.aic:,.1f} and {fit.bic:,.1f}"}


def _cell(value: Any) -> str:
    if not isinstance(value, float):
        return "" if pd.isna(value) else str(value)
    if not math.isfinite(value):
        return {math.inf: "∞", -math.inf: "−∞"}.get(value, "–")
    return f"{value:,.1f}" if 1e3 <= abs(value) < 1e9 else f"{value:#.4g}"
