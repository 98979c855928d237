"""Each track's last segment, with empty rows for the steps that are to be forecast."""

from typing import Any

import numpy as np
import pandas as pd

from arhmm_jax.data.formulas import covariates
from arhmm_jax.data.formulas.designs import Uses
from arhmm_jax.data.formulas.new_rows import as_rows
from arhmm_jax.data.geometry import GLOBE, surface_of
from arhmm_jax.data.responses import Responses, response_columns
from arhmm_jax.data.table import find_column, labels
from arhmm_jax.errors import InputError
from arhmm_jax.model.hmm import HMM
from arhmm_jax.wording import listed


def extended(model: HMM, responses: Responses, steps: int, given: Any) -> tuple[pd.DataFrame, Any]:
    """The table, in which the last `steps` rows of each segment lie ahead, and the time of a step.

    A track's last row is the first of those if the step that leaves it is missing.
    """
    frame, track, uses = responses.frame, responses.track, Uses.of(*model.regressions)
    uses.refuse_simulated(response_columns(model))
    animals = responses.animals
    segments = pd.Series(responses.segments)
    is_past = _up_to_last_fix(frame, animals)
    last = segments.where(is_past).groupby(animals).transform("last")
    keys = [find_column(frame, name) for name in ("id", "segment")]
    names = [*keys, "time", "x", "y", *response_columns(model), *uses.names]
    table = frame[
        [name for name in dict.fromkeys([*names, model.constraints.known_states]) if name in frame]
    ]
    carried = [name for name in uses.names if name in table and name not in keys]
    table = table.assign(**table[carried].groupby(animals).ffill())
    leading = "step" if "step" in model.responses else model.responses[0]
    rows = np.flatnonzero((segments == last) & is_past)
    rows = rows[np.argsort(animals[rows], kind="stable")]
    ends = np.flatnonzero(np.diff(animals[rows], append=-1))
    counts = np.ones(len(rows), int)
    counts[ends] = steps + ~np.isnan(responses.values[leading][rows[ends]])
    ahead = np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
    table = table.iloc[rows.repeat(counts)].reset_index(drop=True)

    interval = None
    if "time" in table and table["time"].dtype.kind in "Mmfiu":
        interval = frame["time"].diff()[(segments.diff() == 0).to_numpy()].median()
        if not pd.isna(interval):
            table["time"] = table["time"] + ahead * interval
    for name in {*response_columns(model), model.constraints.known_states} & {*table.columns}:
        table[name] = table[name].mask(ahead > 0)
    if "x" in table and surface_of(frame) is GLOBE:
        table["lon"] = table["x"]
    table["is_observed"] = ahead == 0
    if given is not None:
        future = (counts.cumsum()[ends, None] + np.arange(-steps, 0)).ravel()
        _set_covariates(table, future, as_rows(given, steps), steps, track, uses.names)
    return table, None if pd.isna(interval) else interval


def _up_to_last_fix(frame: pd.DataFrame, animals: np.ndarray) -> np.ndarray:
    """Rows after an animal's last position are no place to set out from."""
    if not {"x", "y"} <= {*frame.columns}:
        return np.ones(len(frame), bool)
    rows = pd.Series(np.arange(len(frame)))
    with_fix = rows.where(frame[["x", "y"]].notna().all(axis=1).to_numpy())
    return ~(rows > with_fix.groupby(animals).transform("last")).to_numpy()


def _set_covariates(
    table: pd.DataFrame,
    future: np.ndarray,
    given: pd.DataFrame,
    steps: int,
    track: Any,
    names: list[str],
) -> None:
    if track in given.columns:
        own = pd.Index(pd.unique(labels(table[track])), dtype=object).get_indexer(
            pd.Index(labels(given[track]), dtype=object)
        )
        if not np.array_equal(np.sort(own), np.arange(len(future)) // steps):
            raise InputError(f"covariates must have {steps} rows for each track, and no others.")
        given = given.iloc[np.argsort(own, kind="stable")].drop(columns=track)
    elif len(given) != steps:
        raise InputError(
            f"covariates has {len(given):,} rows. Give one for each of the {steps} steps."
        )
    for name, cells in given.items():
        if name not in names:
            raise InputError(
                f"{name!r} is no covariate of the model. It has {listed(names) or 'none'}."
            )
        column = covariates.required(table, str(name)).astype(object).copy()
        column.iloc[future] = np.resize(cells.to_numpy(object), len(future))
        table[name] = column.infer_objects()
