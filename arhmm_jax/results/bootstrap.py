"""The parametric bootstrap: the model fitted again to data simulated from it."""

import warnings
from contextlib import closing

import jax
import numpy as np
import pandas as pd

from arhmm_jax.data.responses import Responses
from arhmm_jax.errors import ConvergenceWarning, InputError, whole_number
from arhmm_jax.estimation import pieces
from arhmm_jax.estimation.estimate import Estimate
from arhmm_jax.estimation.tasks import Fitting
from arhmm_jax.model.hmm import HMM
from arhmm_jax.results.arguments import checked_settings
from arhmm_jax.results.effects import KEYS
from arhmm_jax.results.progress import progress_bar
from arhmm_jax.results.quantities import LEAVING, quantities
from arhmm_jax.results.replicates import replicates

TOLERATED = 0.02
"""The share of refits that may fail without a warning."""


def refits(
    fit: Estimate, responses: Responses, n_replicates: int, seed: int, progress: bool | None
) -> tuple[list[int], HMM]:
    """The replicates whose fit converged, and their models with a leading axis.

    Each climbs from the fit's estimates, so its states keep their numbers. Animals get new random
    effects, since those are part of what a population's estimates are uncertain by.
    """
    whole_number("n_replicates", n_replicates, 2)
    task, models, n_done = Fitting(checked_settings(n_starts=1), fit.penalty), {}, 0
    with progress_bar("Bootstrap", " fits", progress) as report:
        for part in replicates(fit.model, responses, n_replicates, seed, new_animals=True):
            members = {
                n: pieces.Member(fit.model, own.observations) for n, own in enumerate(part, n_done)
            }
            cuts = pieces.cut(task, members, for_executor=False)
            with closing(pieces.run_pieces(task, members, cuts, None)) as finished:
                for results in finished:
                    for number, result in results.items():
                        if isinstance(result, Estimate) and result.converged:
                            models[number] = result.model.canonical()
                    n_done += len(results)
                    report(n_done, n_replicates)
    message = f"{n_replicates - len(models):,} of {n_replicates:,} refits did not converge"
    if len(models) < 2:
        raise InputError(f"{message}. Fit a simpler model.")
    if len(models) < (1 - TOLERATED) * n_replicates:
        warnings.warn(f"{message}, and are left out.", ConvergenceWarning, stacklevel=3)
    numbers = sorted(models)
    return numbers, jax.tree.map(lambda *leaves: np.stack(leaves), *map(models.get, numbers))


def bootstrap_table(model: HMM, numbers: list[int], models: HMM) -> pd.DataFrame:
    with np.errstate(all="ignore"):
        own = list(quantities(model, models))
        values = [1 / q.value if q.keys[:2] == ("chain", LEAVING) else q.value for q in own]
    keys = pd.DataFrame([quantity.keys for quantity in own], columns=KEYS)
    table = keys.iloc[np.tile(np.arange(len(own)), len(numbers))].reset_index(drop=True)
    table.insert(0, "replicate", np.repeat(numbers, len(own)))
    return table.assign(estimate=np.real(values).T.ravel())
