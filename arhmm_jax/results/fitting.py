"""`fit`: from a model and a table to a `Fit`."""

import warnings
from numbers import Real
from typing import Any

import numpy as np
import optax

from arhmm_jax.data.responses import read_responses
from arhmm_jax.errors import ConvergenceWarning, InputError, whole_number
from arhmm_jax.estimation.search import Settings, search
from arhmm_jax.model.hmm import HMM
from arhmm_jax.optimisation.bfgs import BoundedBFGS, bounded_bfgs
from arhmm_jax.optimisation.loop import Limits
from arhmm_jax.results.fit import Fit
from arhmm_jax.results.progress import progress_bar

TOLERANCE = 1e-7
"""The gain in log-likelihood that may be left. Estimates are then within a thousandth of a standard
error of the optimum."""


def fit(
    model: HMM,
    tracks: Any,
    *,
    n_starts: int | None = None,
    penalty: float = 0.0,
    optimizer: optax.GradientTransformation | None = None,
    seed: int = 0,
    max_evaluations: int | None = None,
    progress: bool | None = None,
) -> Fit:
    """Estimate `model` from `tracks` by maximising `log L - penalty Σ φ`.

    Args:
        model: The model. Values in it are the first start; none are needed.
        tracks: A table with a column for each response, such as `prepare` returns. Its `id` and
            `segment` columns, if any, separate independent sequences.
        n_starts: How many starts to try. By default, until six agree on the best optimum.
        penalty: The lasso's λ.
        optimizer: Any optax optimiser, in place of `bounded_bfgs()`.
        seed: Decides the starts after the first.
        max_evaluations: The limit per start: by default 2,000, or 20,000 for another optimiser.
        progress: Whether work of over two seconds shows a bar. By default it does in a terminal
            or a notebook.

    Raises:
        InputError: The data or an argument cannot be used.

    Warns:
        ConvergenceWarning: No start reached a proper optimum.
    """
    if not isinstance(penalty, Real) or not 0 <= float(penalty) < np.inf:
        raise InputError(f"penalty is {penalty!r}. Give a finite number of at least 0.")
    if optimizer is None:
        optimizer = bounded_bfgs()
    elif not isinstance(optimizer, optax.GradientTransformation):
        raise InputError(f"optimizer is {optimizer!r}. Give one from optax, like optax.adam(0.02).")
    evaluations, patience = (2_000, 50) if isinstance(optimizer, BoundedBFGS) else (20_000, 1_000)
    if max_evaluations is not None:
        evaluations = whole_number("max_evaluations", max_evaluations, 1)
    if n_starts is not None:
        n_starts = whole_number("n_starts", n_starts, 1)
    seed = whole_number("seed", seed, 0)

    model, responses = read_responses(model, tracks, adapt=True)
    limits = Limits(TOLERANCE, evaluations, patience)
    with progress_bar("Fitting", "start", progress) as report:
        settings = Settings(n_starts, float(penalty), optimizer, limits, seed, report)
        result = Fit.of(search(model, responses, settings), responses, settings)
    if not result.converged:
        warnings.warn(result.message, ConvergenceWarning, stacklevel=2)
    return result
