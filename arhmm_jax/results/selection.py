"""The result of `select_order`."""

from dataclasses import dataclass
from typing import Self

import pandas as pd

from arhmm_jax.data.responses import Responses
from arhmm_jax.estimation.orders import Selected, Tried
from arhmm_jax.results.fit import Fit
from arhmm_jax.results.path import LassoPath
from arhmm_jax.results.tables import criteria_columns, order_columns
from arhmm_jax.wording import counted


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Fit):
    """The `Fit` of the chosen orders, on all the rows that they can score.

    Attributes:
        path: The lasso path from which the search set out.
    """

    path: LassoPath
    _tried: list[Tried]

    @classmethod
    def made(cls, responses: Responses, selected: Selected) -> Self:
        path = LassoPath(responses, selected.path)
        return cls.on(responses, selected.estimate, path=path, _tried=selected.candidates)

    @property
    def candidates(self) -> pd.DataFrame:
        """Each combination of orders that was fitted, the best first, with the `stage` that came to
        it. All are scored on the rows of the largest orders, so the values are not the fit's."""
        return pd.DataFrame(
            order_columns(self.model.responses, tried.orders)
            | criteria_columns(tried.criteria)
            | {"converged": tried.converged, "stage": tried.stage}
            for tried in self._tried
        )

    def _headlines(self) -> list[str]:
        first, *others = super()._headlines()
        orders = "; ".join(
            f"{response} {', '.join(map(str, family.orders))}"
            for response, family in self.model.emissions.items()
        )
        tried = counted(len(self._tried), "candidate")
        return [first, f"Orders by state, the best of {tried}: {orders}", *others]
