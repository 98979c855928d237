"""Degrees of freedom, and the information criteria."""

import math
from dataclasses import dataclass

import numpy as np

from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.names import CHAIN, Cell


@dataclass(frozen=True, eq=False, repr=False)
class Criteria:
    """A log-likelihood, its degrees of freedom, and the number of rows that it scored."""

    loglik: float
    n_parameters: float
    n_rows: int

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.loglik

    @property
    def bic(self) -> float:
        return math.log(self.n_rows) * self.n_parameters - 2 * self.loglik


def count_parameters(model: HMM, n_segments: int, sparse: bool) -> float:
    """The degrees of freedom. For the lasso, those of the coefficients are the ones above 0.

    They are a whole number unless there are smooths or random effects.
    """
    n = model.n_states
    initials = {"estimated": 1, "per_track": n_segments}.get(model.initial_rule, 0)
    count = (n + initials) * (n - 1)
    for family in model.families:
        count += n * sum(p.n_columns(family) for p in list(family.parameters().values())[1:])
        count += int(np.count_nonzero(family.phi) if sparse else sum(family.orders))

    def is_counted(cell: Cell) -> bool:
        if cell.part == CHAIN:
            return True
        family = model.emissions[cell.part]
        if cell.parameter == "phi":
            is_there = cell.position < family.orders[cell.state]
            return is_there and not (sparse and model.value(cell) == 0)
        return cell.position >= family.parameters()[cell.parameter].n_implied

    count -= sum(map(is_counted, model.constraints.bound))
    effects = sum(
        regression.edfs[index].sum()
        for regression in model.regressions
        for index, cell in regression.cells()
        if cell not in model.constraints.followers
        and (cell.parameter != "phi" or model.emissions[cell.part].phi[cell.state].any())
    )
    return count + (float(effects) if model.is_penalised else int(effects))
