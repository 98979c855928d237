"""The result of `lasso_path`."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, overload

import numpy as np
import pandas as pd

from arhmm_jax.data.responses import Responses, read_responses
from arhmm_jax.data.rows import Rows
from arhmm_jax.data.table import absent
from arhmm_jax.errors import InputError, one_of
from arhmm_jax.estimation.decoding import Decoded, decode_rows
from arhmm_jax.estimation.estimate import Estimate
from arhmm_jax.estimation.running import run
from arhmm_jax.estimation.work import Work, together
from arhmm_jax.results.decoding import accuracy, require_paired
from arhmm_jax.results.fit import Fit
from arhmm_jax.results.printing import Tabular
from arhmm_jax.results.tables import criteria_columns, order_columns
from arhmm_jax.wording import counted

PathCriterion = Literal["bic", "aic", "held_out", "accuracy"]


class LassoPath(Tabular, Sequence[Fit]):
    """The fits at a falling sequence of penalties. `path[i]` is the `Fit` of row i of `table`."""

    def __init__(self, responses: Responses, estimates: list[Estimate]) -> None:
        self._responses, self._estimates = responses, estimates

    def __len__(self) -> int:
        return len(self._estimates)

    @overload
    def __getitem__(self, index: int) -> Fit: ...
    @overload
    def __getitem__(self, index: slice) -> "LassoPath": ...
    def __getitem__(self, index: int | slice) -> "Fit | LassoPath":
        if isinstance(index, slice):
            return LassoPath(self._responses, self._estimates[index])
        return Fit.on(self._responses, self._estimates[index])

    @property
    def table(self) -> pd.DataFrame:
        """A row per penalty. The degrees of freedom, `n_parameters`, count the coefficients above
        0, an order is the last such lag, and `converged` checks the optimality conditions."""
        return pd.DataFrame(self.rows())

    def rows(self) -> list[dict[str, Any]]:
        """The table as a list of records."""
        return [
            {"penalty": point.penalty}
            | criteria_columns(point)
            | order_columns(point.model.responses, point.orders)
            | {"converged": point.converged}
            for point in self._estimates
        ]

    @property
    def coefficients(self) -> pd.DataFrame:
        """The trajectories as a tidy table: `penalty`, `response`, `state`, `lag` and `phi`."""
        entries = [
            (point.penalty, response, state, lag + 1, phi)
            for point in self._estimates
            for response, family in point.model.emissions.items()
            for (state, lag), phi in np.ndenumerate(family.phi)
            if lag < family.orders[state]
        ]
        return pd.DataFrame(entries, columns=["penalty", "response", "state", "lag", "phi"])

    def best(
        self, criterion: PathCriterion = "bic", *, tracks: Any = None, states: Any = "state"
    ) -> Fit:
        """The fit with the best of `scores`. Of equals it is the one with the largest penalty, and
        a point that did not converge is chosen only if none did."""
        scores = self.scores(criterion, tracks=tracks, states=states).to_numpy()
        losses = scores if criterion in ("aic", "bic") else -scores
        return self[
            int(np.lexsort(np.array([losses, [not e.converged for e in self._estimates]]))[0])
        ]

    def scores(
        self, criterion: PathCriterion = "bic", *, tracks: Any = None, states: Any = "state"
    ) -> pd.Series:
        """Each penalty's value of a criterion.

        Args:
            criterion: `"bic"` or `"aic"`, which are better when lower; `"held_out"`, the
                log-likelihood of `tracks`; or `"accuracy"`, that of the decoded states.
            tracks: Tracks that were not fitted. The accuracy is by default that on the fitted ones.
            states: For the accuracy, the column of true states, or the states themselves.
        """
        check_criterion(criterion, tracks)
        responses = self._responses
        if tracks is not None:
            _, responses = read_responses(self._estimates[0].model, tracks)
        if criterion == "held_out":
            values = self._decoded(responses, lambda decoded: decoded.log_likelihood)
        elif criterion == "accuracy":
            true = true_states(responses.frame, states)[responses.source]
            values = self._decoded(responses, lambda decoded: accuracy(decoded.path, true))
        else:
            values = [getattr(point, criterion) for point in self._estimates]
        penalties = pd.Index([point.penalty for point in self._estimates], name="penalty")
        return pd.Series(values, penalties, name=criterion)

    @property
    def trouble(self) -> str | None:
        """What is wrong, if some point did not converge."""
        bad = [point for point in self._estimates if not point.converged]
        if not bad:
            return None
        return (
            f"{len(bad)} of {counted(len(self), 'point')} of the path did not converge. At penalty "
            f"{bad[0].penalty:.4g}: {bad[0].message}"
        )

    def _decoded(self, responses: Responses, score: Callable[[Decoded], float]) -> list[float]:
        rows = Rows.of(self._estimates[0].model, responses.observations)
        if not rows.count_scored(self._estimates[0].model.lags_needed):
            raise InputError(
                "No row of tracks has the lags that the model needs. Give longer ones."
            )

        def work(point: Estimate) -> Work[float]:
            return score((yield from decode_rows(point.model, rows)))

        return run(together(map(work, self._estimates)))

    def _headline(self) -> str:
        return f"Lasso path of {counted(len(self), 'point')}"


def check_criterion(criterion: PathCriterion, tracks: Any) -> None:
    one_of("criterion", criterion, "bic", "aic", "held_out", "accuracy")
    if criterion == "held_out" and tracks is None:
        raise InputError(
            "The criterion 'held_out' needs tracks=, with tracks that were not fitted."
        )
    if criterion in ("aic", "bic") and tracks is not None:
        raise InputError(f"{criterion!r} uses no other tracks. To score them, choose 'held_out'.")


def true_states(frame: pd.DataFrame, states: Any) -> np.ndarray:
    """A state for each row of `frame`, from the name of a column or from the states."""
    if np.ndim(states) == 0:
        if states not in frame.columns:
            raise absent(
                frame.columns, repr(states), "Name the one with the true states, with states=."
            )
        states = frame[states]
    require_paired(frame.iloc[:, 0], states)
    return np.asarray(states)
