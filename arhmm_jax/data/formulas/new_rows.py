"""The covariates at which to predict: those that are given, and typical values for the others."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from arhmm_jax.data.formulas import covariates
from arhmm_jax.data.formulas.designs import Uses, build, fitted_covariates
from arhmm_jax.data.responses import response_columns
from arhmm_jax.data.table import as_frame, group_codes, refuse_cells, sequences
from arhmm_jax.errors import InputError
from arhmm_jax.model.basis import Covariate
from arhmm_jax.model.encoded import Design
from arhmm_jax.model.hmm import HMM
from arhmm_jax.wording import listed

GRID_POINTS = 100


def as_rows(given: Any, n_rows: int = 1) -> pd.DataFrame:
    """A table, in which single values stand for all rows."""
    if isinstance(given, pd.Series):
        given = given.to_frame() if isinstance(given.name, str) else given.to_dict()
    if given is None or (isinstance(given, Mapping) and not any(map(np.ndim, given.values()))):
        return pd.DataFrame(given, pd.RangeIndex(n_rows))
    return as_frame(given)


def completed(model: HMM, part: str, given: Any, along: str | None) -> pd.DataFrame:
    """The covariates of a response or of the chain. Each given row is repeated `along` a range."""
    table, fitted = as_rows(given), fitted_covariates(*model.regressions)
    own = {name: cells for name in fitted if (cells := covariates.column(table, name)) is not None}
    regressions = [regression for regression in model.regressions if regression.part == part]
    uses = Uses.of(*regressions)
    unknown = [name for name in table.columns if name not in fitted and name != "time"]
    if along is not None and (not isinstance(along, str) or along not in fitted):
        unknown = [along]
    # A whole table of tracks is fine, but a misspelt name must not turn into a typical value.
    is_complete = fitted and fitted.keys() <= own.keys() and along is None
    if unknown and not is_complete:
        has = f"Its covariates are {listed(list(fitted))}" if fitted else "It has none"
        raise InputError(f"{unknown[0]!r} is no covariate of the model. {has}.")
    if {*response_columns(model)} <= {*table.columns}:
        own |= _filled_as_in_a_fit(table, own)
    frame = pd.DataFrame(own, table.index)
    if along is not None:
        if along in table.columns:
            raise InputError(
                f"{along!r} has a value, and is also to run along its range. Give one."
            )
        grid = _grid(fitted[along])
        frame = frame.iloc[np.arange(len(frame)).repeat(len(grid))].reset_index(drop=True)
        frame[along] = np.tile(grid, len(table))
    for name in uses.plain + uses.categories:
        if name not in frame.columns:
            frame[name] = fitted_covariates(*regressions)[name].typical
    return frame


def _filled_as_in_a_fit(tracks: pd.DataFrame, own: dict[str, pd.Series]) -> dict[str, pd.Series]:
    segments, track = sequences(tracks)
    animals = segments if track is None else group_codes(tracks, [track])
    return {
        name: cells.iloc[covariates.sources(cells, animals, tracks, track)].set_axis(tracks.index)
        for name, cells in own.items()
        if cells.hasnans
    }


def designs_at(model: HMM, part: str, frame: pd.DataFrame) -> dict[str, Design]:
    """Where the group of a random effect is absent or empty, these are the population's."""
    regressions = [regression for regression in model.regressions if regression.part == part]
    uses, fitted = Uses.of(*regressions), fitted_covariates(*regressions)
    frame = frame.assign(**{name: np.nan for name in uses.groups if name not in frame.columns})
    values = {
        name: covariates.read(frame, name, fitted[name].levels is not None, None)
        for name in uses.names
    }
    for name in uses.plain + uses.categories:
        refuse_cells(frame, name, pd.isna(values[name]), "Give a value to predict at.", None)
    built = {own.target: build(own, values, frame, None) for own in regressions}
    for term, _, _, strangers in (random for own in built.values() for random in own.randoms):
        remedy = (
            f"The model was not fitted to that one. It has {listed(term.names)}. For the "
            "population, leave the column out."
        )
        refuse_cells(frame, term.group, strangers.codes >= 0, remedy, None)
    return {target: own.design for target, own in built.items()}


def _grid(covariate: Covariate) -> np.ndarray:
    if covariate.levels is not None:
        return np.array(covariate.levels, object)
    return np.linspace(covariate.low, covariate.high, GRID_POINTS)
