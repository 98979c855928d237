"""A model's formulas on a table: the design of each of its regressions."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Int

from arhmm_jax.data.formulas import covariates
from arhmm_jax.data.formulas.covariates import Values
from arhmm_jax.data.formulas.evaluation import Evaluation
from arhmm_jax.data.formulas.linear import linear_term, named_columns, offset_term
from arhmm_jax.data.formulas.parsing import PERIODS, Formula, parsed
from arhmm_jax.data.formulas.random_effects import RandomColumn, random_column
from arhmm_jax.data.formulas.smooths import smooth_terms
from arhmm_jax.errors import InputError
from arhmm_jax.model.basis import Basis, Covariate, Term
from arhmm_jax.model.encoded import Design
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.regression import Regression
from arhmm_jax.wording import listed


class Built(NamedTuple):
    """A regression's terms on some rows."""

    terms: list[Term]
    design: Design
    randoms: list[RandomColumn]


class Uses(NamedTuple):
    """The columns that formulas name: as numbers or whatever they hold, as categories, and as the
    groups of random effects."""

    plain: list[str]
    categories: list[str]
    groups: list[str]

    @staticmethod
    def of(*regressions: Regression) -> "Uses":
        formulas = [formula for own in regressions for formula in _formulas(own).values()]
        expressions = [expression for formula in formulas for expression in formula.expressions]
        named = [e for e in expressions if e.is_category and e.is_column]
        plain = [
            name for e in expressions if not (e.is_category and e.is_column) for name in e.columns
        ]
        groups = [random.group for formula in formulas for random in formula.randoms]
        return Uses(plain, [expression.text for expression in named], groups)

    def refuse_simulated(self, names: list[str]) -> None:
        for name in {*self.names} & {*names}:
            raise InputError(
                f"{name!r} is simulated, so a model that has it as a covariate too cannot be."
            )

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.plain, *self.categories, *self.groups]))


def fitted_covariates(*regressions: Regression) -> dict[str, Covariate]:
    return {own.name: own for r in regressions if r.basis for own in r.basis.covariates}


def read_covariates(
    model: HMM,
    table: pd.DataFrame,
    animals: Int[np.ndarray, " rows"],
    track: Hashable | None,
    *,
    anew: bool,
) -> tuple[dict[str, Values], list[str]]:
    """The covariates, and notes on those that had to be filled in."""
    uses = Uses.of(*model.regressions)
    fitted = {} if anew else fitted_covariates(*model.regressions)
    values, notes = {}, []
    for name in uses.names:
        if name in fitted:
            is_category = fitted[name].levels is not None
        else:
            is_text = covariates.holds_categories(covariates.required(table, name))
            is_category = is_text or name == track or name not in uses.plain
        read = covariates.read(table, name, is_category, track)
        values[name], own = covariates.filled(read, name, animals, table, track)
        notes += own
    return values, notes


def choose_grouping(
    model: HMM, values: Mapping[str, Values], segments: Int[np.ndarray, " rows"]
) -> str | None:
    """Of the groups that no segment crosses, the one with the most levels."""
    sizes = {}
    for name in Uses.of(*model.regressions).groups:
        codes, levels = pd.factorize(values[name])
        own = np.zeros(segments.max() + 1, codes.dtype)
        own[segments] = codes
        if (own[segments] == codes).all():
            sizes[name] = len(levels)
    return max(sizes, key=lambda name: sizes[name], default=None)


def learn(
    regression: Regression, on: Evaluation, grouping: str | None, unit: float
) -> tuple[Basis, Built]:
    built, uses = _build(regression, on, grouping, unit), Uses.of(regression)
    smooths = (own for formula in _formulas(regression).values() for own in formula.smooths)
    periods = PERIODS | {own.x.text: own.period for own in smooths if own.period}
    labelling = uses.categories + uses.groups
    described = tuple(
        covariates.described(name, on.values[name], name in labelling, periods.get(name))
        for name in uses.names
    )
    return Basis(tuple(built.terms), described, grouping, unit, on.memory), built


def build(
    regression: Regression,
    values: Mapping[str, Values],
    table: pd.DataFrame,
    track: Hashable | None,
) -> Built:
    """The columns that a regression with coefficients has for other rows."""
    basis = regression.basis
    if basis is None:
        return _by_name(regression, Evaluation(values, table, track, {}))
    on = Evaluation(values, table, track, dict(basis.memory))
    return _build(regression, on, basis.grouping, basis.unit)


def _formulas(regression: Regression) -> dict[str, Formula]:
    return {text: parsed(text) for text in regression.distinct_formulas}


def _build(regression: Regression, on: Evaluation, grouping: str | None, unit: float) -> Built:
    dense, randoms = [], []
    for text, formula in _formulas(regression).items():
        dense += [linear_term(text, formula.linear, on)] if formula.linear else []
        dense += [offset_term(text, offset, on) for offset in formula.offsets]
        dense += [term for smooth in formula.smooths for term in smooth_terms(text, smooth, on)]
        randoms += [random_column(text, random, on) for random in formula.randoms]
    grouped = [own for own in randoms if own.term.group == grouping]
    for term, values, level, _ in randoms:
        if term.group != grouping:
            on.make_room(len(term.names), term.label)
            dense.append((term, values * (level == np.arange(len(term.names))[:, None])))
    if not dense and not grouped:
        raise InputError(f"The formula of {regression.target} has no terms left. Leave it out.")
    nothing = np.zeros((0, len(on.table)))
    design = Design(
        np.vstack(
            [nothing, *(x if term.kind == "offset" or unit == 1 else unit * x for term, x in dense)]
        ),
        np.vstack([nothing, *(unit * own.values * (own.level >= 0) for own in grouped)]),
        np.maximum(grouped[0].level, 0) if grouped else np.zeros(len(on.table), np.int8),
    )
    return Built([*(term for term, _ in dense), *(own.term for own in grouped)], design, randoms)


def _by_name(regression: Regression, on: Evaluation) -> Built:
    """For coefficients that were given, the user's own columns."""
    columns: dict[str, np.ndarray] = {}
    for text, formula in _formulas(regression).items():
        if formula.offsets or formula.smooths or formula.randoms:
            raise InputError(
                f"Coefficients can be given for linear terms only, and {text!r} has others. Fit "
                "the model, or compute those terms as columns."
            )
        columns.update(zip(*named_columns(formula.linear, on, contrasts=False), strict=True))
    plain = {name.replace(" ", ""): x for name, x in columns.items()}
    keys = [str(name).replace(" ", "").replace("**", "^") for name in regression.names]
    for name, key in zip(regression.names, keys, strict=True):
        if key not in plain:
            raise InputError(
                f"{regression.target} has a coefficient for {name!r}, but on these rows its "
                f"formula has the columns {listed(list(columns), 30)}."
            )
    dense = np.reshape([plain[key] for key in keys], (len(keys), len(on.table)))
    return Built([], Design(dense, dense[:0], np.zeros(len(on.table), np.int8)), [])
