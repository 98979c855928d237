"""Rows that put a spike into the likelihood, which a Hessian would mistake for information.

Where the terms of a mean angle nearly cancel, the least change in a coefficient swings that mean
round. The row's log-density is then steep over far less than a standard error, and bounded beyond.
"""

from dataclasses import replace

import numpy as np

from arhmm_jax.estimation.problem import Problem
from arhmm_jax.model.families.angles import Angle

REACH = 2.0
"""Over the root of the number of rows, about the change in the sum's length that one standard error
of a coefficient makes."""


def without_spikes(problem: Problem) -> tuple[Problem, dict[str, int]]:
    """The problem, whose model is fitted, without those angles, and how many each response had."""
    rows, series, counts = problem.rows, dict(problem.rows.series), {}
    for response, family in problem.model.emissions.items():
        if not isinstance(family, Angle) or not family.n_lags:
            continue
        own, shortest = series[response], min(REACH / np.sqrt(len(rows)), 0.1)
        is_short = np.zeros(len(rows), bool)
        for phi, mean in zip(family.phi, family.mean, strict=True):
            if 2 * phi.sum() > 1 - shortest:
                steady = (1 - phi.sum()) * np.array([np.cos(mean), np.sin(mean)])
                x, y = (
                    rest + np.convolve(feature[:-1], phi, "valid")
                    for rest, feature in zip(steady, own.features, strict=True)
                )
                is_short |= x * x + y * y < shortest**2
        if count := np.count_nonzero(is_short & (own.run > problem.lags_needed[response].min())):
            series[response], counts[response] = own._replace(run=own.run * ~is_short), int(count)
    return replace(problem, rows=replace(rows, series=series)) if counts else problem, counts
