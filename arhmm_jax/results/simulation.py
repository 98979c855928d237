"""`simulate`: from a model to a table of tracks."""

from functools import partial
from typing import Any

import jax
import numpy as np
import pandas as pd

from arhmm_jax.data import geometry, layout
from arhmm_jax.data.capacity import rounded_up
from arhmm_jax.data.scenario import Scenario
from arhmm_jax.errors import InputError, whole_number
from arhmm_jax.estimation.lanes import COMPILER_OPTIONS
from arhmm_jax.model.families.random_walk import RandomWalk
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.sampling import Setting, draw

MAX_ROWS = 200_000_000
GPU_ROWS = 2**23
"""A GPU draws replicates side by side, so many rows at a time."""


def simulate(
    model: HMM,
    n_steps: int | None = None,
    *,
    covariates: Any = None,
    n_replicates: int = 1,
    seed: int = 0,
) -> pd.DataFrame:
    """Simulate tracks from a model that has values.

    Args:
        model: A model built with values, or `fit.model`.
        n_steps: The number of rows in each track, unless `covariates` have rows.
        covariates: A table, each row of which gets a simulated one in each replicate, in its
            track and segment. Or a dict, in which single values hold for all rows. Animals that
            were fitted keep their random effects, and others get new ones in each replicate.
        n_replicates: The number of independent copies. Asking for more keeps the earlier ones.
        seed: The same seed gives the same tracks.

    Returns:
        The columns `replicate`, `id` (by default the same), `state`, each response, the covariates,
        and, for a model of `step` and `angle` or a random walk, the positions `x` and `y`, which
        start at the origin.
    """
    if not isinstance(model, HMM):
        raise InputError(f"model is a {type(model).__name__}. Give an HMM, such as fit.model.")
    model.require_values()
    if covariates is None or n_steps is not None:
        n_steps = whole_number("n_steps", n_steps, 1, MAX_ROWS)
    scenario = Scenario.of(model, covariates, n_steps)
    n_steps = scenario.n_rows
    n_replicates = whole_number("n_replicates", n_replicates, 1, MAX_ROWS // n_steps)
    seed = whole_number("seed", seed, 0, 2**63 - 1)
    length = rounded_up(max(n_steps, 128))
    at_once = min(max(GPU_ROWS // length, 1), n_replicates) if layout.accelerated() else None
    setting = scenario.setting(model, length)
    with jax.enable_x64(True):
        drawn = _replicates(model.canonical(), setting, seed, length, n_replicates, at_once)
    states, draws = jax.tree.map(lambda x: np.asarray(x)[:, :n_steps], drawn)
    return scenario.table({"state": states} | _columns(model, draws, scenario.first))


def _columns(model: HMM, draws: dict[str, np.ndarray], first: np.ndarray | None) -> dict[str, Any]:
    walks = [name for name, family in model.emissions.items() if isinstance(family, RandomWalk)]
    columns = {
        r: family.as_column(draws[r]) for r, family in model.emissions.items() if r not in walks
    }
    moves = draws[walks[0]] if walks else None
    if {"step", "angle"} <= columns.keys():
        moves = geometry.moves_of(draws["step"], draws["angle"]) if moves is None else moves
        columns["angle"] = geometry.without_undefined_turns(draws["step"], draws["angle"])
    if moves is None:
        return columns
    positions = zip("xy", geometry.positions(moves, first), strict=True)
    return columns | {name: x for name, x in positions if name not in columns}


@partial(jax.jit, static_argnums=(3, 4, 5), compiler_options=COMPILER_OPTIONS)
def _replicates(
    model: HMM, setting: Setting, seed: int, n_steps: int, n_replicates: int, at_once: int | None
) -> tuple[jax.Array, dict]:
    def replicate(number: jax.Array) -> tuple[jax.Array, dict]:
        return draw(model, jax.random.fold_in(jax.random.key(seed), number), n_steps, setting)

    return jax.lax.map(replicate, np.arange(n_replicates), batch_size=at_once)
