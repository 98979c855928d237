"""The results of a batch: one for each group of a table, or the reason why there is none."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from arhmm_jax.data.groups import Groups
from arhmm_jax.errors import InputError
from arhmm_jax.estimation.tasks import Decoding
from arhmm_jax.results.decoding import decoded_columns
from arhmm_jax.results.fit import Fit
from arhmm_jax.results.members import run_members
from arhmm_jax.results.path import LassoPath, PathCriterion, check_criterion, true_states
from arhmm_jax.results.printing import Tabular
from arhmm_jax.results.tables import (
    CRITERIA_COLUMNS,
    PARAMETER_COLUMNS,
    criteria_columns,
    order_columns,
    parameter_entries,
)
from arhmm_jax.wording import counted

T = TypeVar("T")


class Batch(Tabular, Mapping[Hashable, T]):
    """A mapping from each group's label to its result, in order of first appearance.

    Attributes:
        failures: The reason for each group that has no result. Those are not in the mapping, but
            each is a row of `table`.
    """

    def __init__(
        self, groups: Groups, results: dict[Hashable, T], failures: dict[Hashable, str]
    ) -> None:
        self._groups, self._results, self.failures = groups, results, failures

    def __len__(self) -> int:
        return len(self._results)

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._results)

    def __getitem__(self, label: Hashable) -> T:
        if label in self.failures:
            raise KeyError(f"{label!r} has no result. {self.failures[label]}")
        return self._results[label]

    @abstractmethod
    def unconverged(self) -> dict[Hashable, str]:
        """The message of each member that has a result which did not converge."""

    def _table(
        self, records: Callable[[T], list[dict[str, Any]]], names: list[str]
    ) -> pd.DataFrame:
        """All members' records. A failure has one, which holds nothing but its reason."""
        own = [
            records(self[label])
            if label in self._results
            else [{"converged": False, "message": self.failures[label]}]
            for label in self._groups.rows
        ]
        names = list(dict.fromkeys([*names, "converged", "message"]))
        table = pd.DataFrame([record for part in own for record in part], columns=names)
        if self.failures:
            counts = [name for name in names if name.startswith("n_") or "_order_" in name]
            counts = [name for name in counts if not (table[name] % 1).any()]
            table = table.astype(dict.fromkeys(counts, "Int64"))
        return self._labelled(table, list(map(len, own)))

    def _labelled(self, table: pd.DataFrame, lengths: list[int]) -> pd.DataFrame:
        keys = self._groups.keys
        keys = keys.iloc[np.repeat(np.arange(len(keys)), lengths)].reset_index(drop=True)
        keys = keys.rename(columns={name: f"{name}_input" for name in keys if name in table})
        return pd.concat([keys, table], axis=1)

    def _headline(self) -> str:
        n_unconverged = len(self.unconverged())
        return (
            f"Batch of {counted(len(self._groups.rows), 'member')}: {len(self) - n_unconverged:,} "
            f"converged, {n_unconverged:,} did not, {len(self.failures):,} failed"
        )

    def _summary_names(self) -> list[str]:
        model = self._groups.model
        return [*CRITERIA_COLUMNS, *order_columns(model.responses, model.orders)]


class Fits(Batch[Fit]):
    """A `Fit` for each group."""

    @property
    def table(self) -> pd.DataFrame:
        """A row per group: its label, the criteria, the orders in use, and `converged` and
        `message`, which is the reason where there is no fit."""

        def record(fit: Fit) -> list[dict[str, Any]]:
            own = {name: getattr(fit, name) for name in (*extras, "converged", "message")}
            return [criteria_columns(fit) | order_columns(fit.model.responses, fit.orders) | own]

        extras = ["penalty", "n_evaluations"]
        return self._table(record, [*self._summary_names(), *extras])

    @property
    def parameters(self) -> pd.DataFrame:
        """Each fit's `parameters`, after its label."""
        own = [
            list(parameter_entries(self[label].model)) if label in self._results else []
            for label in self._groups.rows
        ]
        table = pd.DataFrame([entry for part in own for entry in part], columns=PARAMETER_COLUMNS)
        return self._labelled(table, list(map(len, own)))

    @property
    def coefficients(self) -> pd.DataFrame:
        """Each fit's `coefficients`, after its label."""
        return self._joined(lambda fit: fit.coefficients)

    @property
    def smooths(self) -> pd.DataFrame:
        """Each fit's `smooths`, after its label."""
        return self._joined(lambda fit: fit.smooths)

    def summary(self, **options: Any) -> pd.DataFrame:
        """Each fit's `summary`, after its label."""
        return self._joined(lambda fit: fit.summary(**options))

    def predict(self, what: str, covariates: Any = None, **options: Any) -> pd.DataFrame:
        """Each fit's `predict`, after its label."""
        return self._joined(lambda fit: fit.predict(what, covariates, **options))

    def _joined(self, table: Callable[[Fit], pd.DataFrame]) -> pd.DataFrame:
        own = {}
        for label, fit in self.items():
            try:
                own[label] = table(fit)
            except InputError as error:
                raise InputError(f"In {label!r}: {error}") from None
        joined = pd.concat(own.values() or [pd.DataFrame()], ignore_index=True)
        return self._labelled(joined, [len(own.get(label, ())) for label in self._groups.rows])

    def decode(self, tracks: Any = None, *, progress: bool | None = None) -> pd.DataFrame:
        """The states of the fitted table, or of other `tracks`, each group under its own fit.

        There is a row for each row of the table, with its index. It is empty where the group has
        no fit.
        """
        model, groups = self._groups.model, self._groups
        if tracks is not None:
            groups = Groups.of(model, tracks, groups.by)
            if unknown := [label for label in groups.rows if label not in self._groups.rows]:
                raise InputError(f"{unknown[0]!r} is not in the batch, so it has no fit to use.")
        models = {label: self[label].model for label in groups.rows if label in self._results}
        n_lags = np.max([[0] * len(model.n_lags), *(m.n_lags for m in models.values())], axis=0)
        done, failures = run_members(Decoding(tuple(n_lags.tolist())), groups, models, progress)
        for label, reason in failures.items():
            raise InputError(f"In {label!r}: {reason}")
        n_rows = len(groups.table)
        columns: dict[str, Any] = {"state": np.full(n_rows, -1)}
        columns |= {f"prob_{state}": np.full(n_rows, np.nan) for state in range(model.n_states)}
        for label, (responses, decoded) in done.items():
            for name, values in decoded_columns(decoded, responses).items():
                columns[name][groups.rows[label]] = values
        if len(done) < len(groups.rows):
            columns["state"] = pd.arrays.IntegerArray(columns["state"], columns["state"] < 0)
        return pd.DataFrame(columns, index=groups.table.index)

    def unconverged(self) -> dict[Hashable, str]:
        return {label: fit.message for label, fit in self.items() if not fit.converged}


class LassoPaths(Batch[LassoPath]):
    """A `LassoPath` for each group."""

    @property
    def table(self) -> pd.DataFrame:
        """Each path's `table`, after its label. `message` is the reason where there is no path."""
        return self._table(LassoPath.rows, ["penalty", *self._summary_names()])

    def best(
        self, criterion: PathCriterion = "bic", *, tracks: Any = None, states: Any = "state"
    ) -> Fits:
        """Each path's `best`. `tracks` are cut into groups as the fitted table was."""
        check_criterion(criterion, tracks)
        own = self._groups
        groups = own if tracks is None else Groups.of(own.model, tracks, own.by)
        true = true_states(groups.table, states) if criterion == "accuracy" else None
        fits, failures = {}, dict(self.failures)
        for label, path in self.items():
            try:
                if label not in groups.rows:
                    raise InputError("tracks have no rows for it.")
                rows = groups.rows[label]
                fits[label] = path.best(
                    criterion,
                    tracks=None if tracks is None else groups.table.iloc[rows],
                    states=None if true is None else true[rows],
                )
            except InputError as error:
                failures[label] = str(error)
        return Fits(own, fits, failures)

    def unconverged(self) -> dict[Hashable, str]:
        messages = {label: path.trouble for label, path in self.items()}
        return {label: message for label, message in messages.items() if message}
