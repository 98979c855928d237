"""The rows that a simulation fills: their segments and covariates, and the table that results."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int

from arhmm_jax.data.formulas.covariates import required
from arhmm_jax.data.formulas.designs import Built, Uses
from arhmm_jax.data.formulas.new_rows import as_rows
from arhmm_jax.data.regressors import read_regressors
from arhmm_jax.data.responses import response_columns
from arhmm_jax.data.table import first_rows, sequences
from arhmm_jax.errors import InputError
from arhmm_jax.model.encoded import Design
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.sampling import Newcomers, Setting


@dataclass(frozen=True)
class Scenario:
    """One replicate's rows, with each segment's together.

    Attributes:
        carried: The columns that go into the result as they are.
        segments: Each row's, unless all rows are one.
    """

    n_rows: int
    carried: pd.DataFrame | None = None
    segments: Int[np.ndarray, " rows"] | None = None
    built: dict[str, Built] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, model: HMM, covariates: Any, n_steps: int | None) -> Self:
        if covariates is None and not model.regressions:
            return cls(n_steps or 1)
        uses, table = Uses.of(*model.regressions), as_rows(covariates, n_steps or 1)
        if covariates is None and uses.plain + uses.categories:
            raise InputError(
                f"The model has formulas. Give covariates=, with {', '.join(uses.names)}."
            )
        if n_steps not in (None, len(table)):
            raise InputError(
                f"n_steps is {n_steps}, but covariates has {len(table):,} rows. Leave it out."
            )
        uses.refuse_simulated([*response_columns(model), "state", "replicate"])
        segments, track = sequences(table)
        order = np.argsort(segments, kind="stable")
        table, segments = table.iloc[order], segments[order]
        names = [name for name in ("time", *uses.names) if name != track]
        carried = {"id": table[track]} if track is not None else {}
        if track is None and "id" in uses.groups:
            table = table.assign(id="a new animal")
        built, notes = read_regressors(model, table, segments, track, None)[1]
        carried |= {
            name: required(table, name) for name in names if name in table or name != "time"
        }
        if track is None:
            carried.pop("id", None)
        return cls(
            len(table),
            pd.DataFrame(carried, table.index),
            None if track is None else segments,
            built,
            notes,
        )

    @property
    def first(self) -> Bool[np.ndarray, " rows"]:
        return np.arange(self.n_rows) == 0 if self.segments is None else first_rows(self.segments)

    def setting(self, model: HMM, length: int, *, new_animals: bool = False) -> Setting:
        """For `length` rows, of which the last are padding. With `new_animals`, all get new random
        effects, on top of those that `model` has."""

        def padded(x: np.ndarray) -> np.ndarray:
            return np.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, length - self.n_rows)])

        designs = {name: Design(*map(padded, own.design)) for name, own in self.built.items()}
        newcomers: dict[str, list[Newcomers]] = {name: [] for name in designs}
        for regression in model.regressions:
            terms, _, randoms = self.built[regression.target]
            for term, values, level, strangers in randoms:
                animal = level if new_animals else strangers.codes.astype(np.int32)
                if (is_new := animal >= 0).any():
                    k = next(k for k, own in enumerate(terms) if own is term)
                    used, precisions = regression.in_use[..., k], regression.precisions[..., k]
                    sd = regression.learnt.unit * used / np.sqrt(np.where(used, precisions, 1))
                    newcomers[regression.target].append(
                        Newcomers(sd, padded(values * is_new), padded(animal))
                    )
        return Setting(padded(self.first), designs, newcomers)

    def table(self, drawn: dict[str, np.ndarray]) -> pd.DataFrame:
        """From columns that have a row for each replicate. A covariate is never overwritten."""
        n_replicates = len(drawn["state"])
        numbers = np.repeat(np.arange(n_replicates), self.n_rows)
        columns: dict[Any, Any] = {"replicate": numbers, "id": numbers}
        if self.segments is not None:
            columns["segment"] = np.tile(self.segments, n_replicates) + numbers * (
                self.segments[-1] + 1
            )
        notes = self.notes
        if self.carried is not None and {"x", "y"} & {*self.carried.columns} & drawn.keys():
            drawn = {name: column for name, column in drawn.items() if name not in ("x", "y")}
            notes = [*notes, "Positions are covariates here, so none follow from the steps."]
        columns |= {name: column.ravel() for name, column in drawn.items()}
        if self.carried is not None:
            rows = np.tile(np.arange(self.n_rows), n_replicates)
            carried = self.carried.drop(columns="segment", errors="ignore")
            columns |= {name: cells.array[rows] for name, cells in carried.items()}
        table = pd.DataFrame(columns)
        if notes:
            table.attrs["notes"] = notes
        return table
