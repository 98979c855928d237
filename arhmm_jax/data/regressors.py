"""A table's covariates, made ready for a model that is to be fitted or that has been."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Int

from arhmm_jax.data.formulas import designs
from arhmm_jax.data.formulas.designs import Built, Uses
from arhmm_jax.data.formulas.evaluation import Evaluation
from arhmm_jax.data.table import group_codes
from arhmm_jax.errors import InputError
from arhmm_jax.model.family import Column
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.links import IDENTITY
from arhmm_jax.model.modules import replaced
from arhmm_jax.model.names import CHAIN
from arhmm_jax.model.regression import Regression
from arhmm_jax.wording import counted, listed


class Regressors(NamedTuple):
    """Each regression's columns under its target, and what the user should know of them."""

    built: dict[str, Built]
    notes: list[str]


def read_regressors(
    model: HMM,
    table: pd.DataFrame,
    segments: Int[np.ndarray, " rows"],
    track: Hashable | None,
    responses: Mapping[str, Column] | None,
) -> tuple[HMM, Regressors]:
    """Given the `responses` that it is to be fitted to, the model learns its bases here."""
    if not model.regressions:
        return model, Regressors({}, [])
    _refuse_circles(model)
    animals = segments if track is None else group_codes(table, [track])
    values, notes = designs.read_covariates(
        model, table, animals, track, anew=responses is not None
    )
    if responses is None:
        model.require_values()
        built = {r.target: designs.build(r, values, table, track) for r in model.regressions}
        return model, Regressors(built, notes + _strangers(built))
    grouping, regressions, built = designs.choose_grouping(model, values, segments), [], {}
    for regression in model.regressions:
        on, unit = Evaluation(values, table, track, {}), _unit(model, regression, responses)
        basis, built[regression.target] = designs.learn(regression, on, grouping, unit)
        regressions.append(regression.with_basis(basis, len(model.predictor_labels(regression))))
    model = replaced(model, regressions=tuple(regressions))
    return model, Regressors(built, notes + _aliases(model))


def _refuse_circles(model: HMM) -> None:
    """A row's response cannot explain itself, or the state that it is drawn in."""
    uses = {
        part: {*Uses.of(*(r for r in model.regressions if r.part == part)).names}
        & {*model.responses}
        for part in (CHAIN, *model.responses)
    }
    for part, names in uses.items():
        for name in names:
            if part == CHAIN or part in uses[name]:
                raise InputError(
                    f"{name!r} is a response, so as a covariate here it would explain itself. For "
                    "its earlier values, give its family an order, or add a column of them."
                )


def _unit(model: HMM, regression: Regression, responses: Mapping[str, Column]) -> float:
    """Effects on a mean of any sign are in the data's unit. Shared ones must have the same."""
    if regression.part == CHAIN or model.parameter(regression).link is not IDENTITY:
        return 1.0
    groups = (
        group
        for group in model.constraints.shared
        if regression.target in [c.target for c in group]
    )
    parts = {regression.part, *(cell.part for group in groups for cell in group)}
    observed = (np.real(x[~np.isnan(x)]) for x in map(responses.__getitem__, parts))
    return float(
        max((model.parameter(regression).units(x)[1] for x in observed if len(x)), default=1)
    )


def _aliases(model: HMM) -> list[str]:
    terms = [term for regression in model.regressions for term in regression.learnt.terms]
    linear = [zip(t.names, t.weights, strict=True) for t in terms if t.kind == "linear"]
    names = dict.fromkeys(name for term in linear for name, weight in term if not weight)
    return [
        f"{name!r} has no estimate: it is constant, or follows from other terms." for name in names
    ]


def _strangers(built: Mapping[str, Built]) -> list[str]:
    new = {own.term.group: own.strangers.categories for b in built.values() for own in b.randoms}
    return [
        f"{group!r} has {counted(len(levels), 'value')} that the model was not fitted to "
        f"({listed(list(levels), 5)}), with no random effects."
        for group, levels in new.items()
        if len(levels)
    ]
