"""What the covariates do, as tables on the user's scale."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy

from arhmm_jax.estimation.uncertainty import Uncertainty
from arhmm_jax.model.basis import Term
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.names import CHAIN, Cell
from arhmm_jax.model.regression import Regression
from arhmm_jax.results.intervals import critical, interval, standard_errors

KEYS = ["part", "parameter", "state", "term"]


class _Predictor(NamedTuple):
    """One linear predictor that has a formula. `number` is its regression's place in the model."""

    keys: tuple[str, str, int]
    number: int
    regression: Regression
    place: tuple[int, int]
    cell: Cell

    def terms(self, *kinds: str) -> Iterator[tuple[int, Term]]:
        used = self.regression.in_use[self.place]
        return (
            (k, t)
            for k, t in enumerate(self.regression.learnt.terms)
            if used[k] and t.kind in kinds
        )

    def on_users_scale(self, model: HMM, k: int) -> Any:
        """The coefficients of term `k` in `model`, whose leaves may have leading axes."""
        basis, (state, predictor) = self.regression.learnt, self.place
        term = basis.terms[k]
        own = model.regressions[self.number].coefficients[..., state, predictor, basis.columns[k]]
        return np.dot(own, term.transform.T) * (1 if term.kind == "offset" else basis.unit)

    def sd(self, k: int) -> float:
        basis, precision = self.regression.learnt, self.regression.precisions[self.place][k]
        return float(basis.unit * basis.terms[k].transform / np.sqrt(precision))

    def intercept(self, model: HMM) -> Any:
        """The predictor where all linear terms are 0. Smooths average 0."""
        _, name, state, to = self.cell
        if self.cell.part == CHAIN:
            average = np.log(model.tpm[..., state, to] / model.tpm[..., state, state])
        else:
            value = model.emissions[self.cell.part].values[name]
            average = model.parameter(self.regression).predictors(value)[..., state, self.place[1]]
        terms = self.terms("linear", "offset")
        return average - sum(self.on_users_scale(model, k) @ term.centre for k, term in terms)


def _predictors(model: HMM) -> Iterator[_Predictor]:
    for number, regression in enumerate(model.regressions):
        for (state, k), cell in regression.cells():
            has_value = cell.parameter != "phi" or model.emissions[cell.part].phi[state].any()
            if regression.formulas[state][k] and has_value:
                keys = cell.part or "chain", model.predictor_labels(regression, state)[k], state
                yield _Predictor(keys, number, regression, (state, k), cell)


Entries = Iterator[tuple[tuple[Any, ...], Any]]


def linear_entries(model: HMM, values: HMM) -> Entries:
    for own in _predictors(model):
        link = "logit" if own.cell.part == CHAIN else model.parameter(own.regression).link.name
        yield (*own.keys, "intercept", link), own.intercept(values)
        for k, term in own.terms("linear"):
            found = np.where(
                term.weights > 0, own.on_users_scale(values, k), complex(np.nan, np.nan)
            )
            yield from (
                ((*own.keys, name, link), found[..., i]) for i, name in enumerate(term.names)
            )


def _random(model: HMM, values: HMM) -> Entries:
    for own in _predictors(model):
        for k, term in own.terms("random"):
            found = own.on_users_scale(values, k)
            yield from (
                ((*own.keys, term.label, name), found[..., i]) for i, name in enumerate(term.names)
            )


def coefficient_table(model: HMM, uncertainty: Uncertainty | None = None) -> pd.DataFrame:
    return _table(linear_entries, "link", model, uncertainty)


def random_effect_table(model: HMM, uncertainty: Uncertainty | None = None) -> pd.DataFrame:
    return _table(_random, "level", model, uncertainty)


def _table(
    entries: Callable[[HMM, HMM], Entries],
    last_key: str,
    model: HMM,
    uncertainty: Uncertainty | None,
) -> pd.DataFrame:
    """With `uncertainty`, also standard errors and 95% intervals."""
    with np.errstate(all="ignore"):
        rows = [(*keys, float(np.real(value))) for keys, value in entries(model, model)]
        table = pd.DataFrame(rows, columns=[*KEYS, last_key, "estimate"])
    if uncertainty is None:
        return table
    se = standard_errors(lambda own: [x for _, x in entries(model, own)], model, uncertainty)
    lower, upper = interval(table["estimate"].to_numpy(float), se, critical(0.95))
    return table.assign(se=se, lower=lower, upper=upper)


def sd_entries(model: HMM, level: float) -> Iterator[tuple[Any, ...]]:
    """A summary's rows for the random effects' sds. The levels' own estimates vary by the sd and
    by their noise, and that sum has the chi-squared interval of a balanced design."""
    for own in _predictors(model):
        for k, term in own.terms("random"):
            sd, df = own.sd(k), len(term.names) - 1
            kept = np.clip(own.regression.edfs[own.place][k] / df, 1e-12, 1)
            total, tails = sd**2 / kept, np.array([(1 - level) / 2, (1 + level) / 2])
            ends = total * df / scipy.special.chdtri(df, tails) - total * (1 - kept)
            lower, upper = np.sqrt(np.maximum(ends, 0))
            se = sd / (kept * np.sqrt(2 * df))
            note = ""
            if kept * df < 0.01:
                # The estimate would have been negative, so the interval is as for a true 0.
                se, note = np.sqrt(total * np.sqrt(2 / df)), "at a bound: the sd is 0"
            yield *own.keys, f"sd of {term.label}", sd, se, lower, upper, note


def smooth_table(model: HMM) -> pd.DataFrame:
    rows: dict[tuple[Any, ...], tuple[float, float]] = {}
    for own in _predictors(model):
        edfs = own.regression.edfs[own.place]
        for k, term in own.terms("smooth", "random"):
            keys, sd = (*own.keys, term.label), own.sd(k) if term.kind == "random" else np.nan
            rows[keys] = rows.get(keys, (0.0,))[0] + edfs[k], sd
    return pd.DataFrame([(*keys, *own) for keys, own in rows.items()], columns=[*KEYS, "edf", "sd"])
