"""`simulate`: from a model to a table of tracks."""

from functools import partial
from typing import Any

import jax
import numpy as np
import pandas as pd
from jaxtyping import Array

from arhmm_jax.data import geometry, layout
from arhmm_jax.data.capacity import rounded_up
from arhmm_jax.data.scenario import Scenario
from arhmm_jax.data.slices import on_all_cores
from arhmm_jax.errors import InputError, whole_number
from arhmm_jax.estimation.lanes import COMPILER_OPTIONS
from arhmm_jax.model.families.random_walk import RandomWalk
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.modules import replaced
from arhmm_jax.model.sampling import Setting, draw
from arhmm_jax.recursions.blocks import scan_blocks

MAX_ROWS = 200_000_000
GPU_ROWS, CPU_ROWS = 2**23, 2**16
"""About how many rows one compiled call draws."""

Draws = dict[str, np.ndarray]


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
    n_replicates = whole_number("n_replicates", n_replicates, 1, MAX_ROWS // scenario.n_rows)
    states, draws = draw_replicates(model, scenario, range(n_replicates), seed)
    return scenario.table({"state": states} | columns_of(model, draws, scenario.first))


def draw_replicates(
    model: HMM,
    scenario: Scenario,
    numbers: range,
    seed: int,
    lags: dict[str, np.ndarray] | None = None,
    new_animals: bool = False,
) -> tuple[np.ndarray, Draws]:
    seed = whole_number("seed", seed, 0, 2**63 - 1)
    length = rounded_up(max(scenario.n_rows, 128))
    setting = scenario.setting(model, length, new_animals=new_animals)._replace(lags=lags or {})
    if scenario.segments is None and not lags:
        setting = setting._replace(restart=None)
    if new_animals:
        regressions = tuple(own.without_random_effects() for own in model.regressions)
        model = replaced(model, regressions=regressions)
    drawn = draw_many(model, setting, seed, length, numbers)
    return jax.tree.map(lambda x: x[:, : scenario.n_rows], drawn)


def draw_many(
    model: HMM, setting: Setting, seed: int, n_steps: int, numbers: range
) -> tuple[np.ndarray, Draws]:
    """A GPU draws sequences side by side. A CPU's cores take them in turn, with one program for
    any number."""
    model, is_wide = model.canonical(), layout.accelerated()
    size = max(min(GPU_ROWS // n_steps, len(numbers)) if is_wide else CPU_ROWS // n_steps, 1)

    def part(start: int) -> tuple[np.ndarray, Draws]:
        own, count = np.arange(start, start + size), min(size, numbers.stop - start)
        with jax.enable_x64(True):
            drawn = _replicates(model, setting, seed, own, None if is_wide else count, n_steps)
        return jax.tree.map(lambda x: np.asarray(x)[:count], drawn)

    parts = on_all_cores(part, numbers[::size], n_steps * len(numbers))
    return jax.tree.map(lambda *own: np.concatenate(own), *parts)


def moves_in(model: HMM, draws: Draws) -> np.ndarray | None:
    """Each step as `dx + i dy`, if the model moves. One that is missing goes nowhere."""
    for response, family in model.emissions.items():
        if isinstance(family, RandomWalk):
            return np.nan_to_num(draws[response])
    if {"step", "angle"} <= draws.keys():
        return geometry.moves_of(np.nan_to_num(draws["step"]), np.nan_to_num(draws["angle"]))
    return None


def columns_of(model: HMM, draws: Draws, first: np.ndarray) -> Draws:
    """The responses as a table holds them, and positions that start each segment at the origin."""
    emissions = model.emissions.items()
    columns = {r: f.as_column(draws[r]) for r, f in emissions if not isinstance(f, RandomWalk)}
    if {"step", "angle"} <= columns.keys():
        columns["angle"] = np.where(geometry.undefined_turns(draws["step"]), np.nan, draws["angle"])
    if (moves := moves_in(model, draws)) is None:
        return columns
    positions = zip("xy", geometry.positions(moves, first), strict=True)
    return columns | {name: x for name, x in positions if name not in columns}


@partial(jax.jit, static_argnames="n_steps", compiler_options=COMPILER_OPTIONS)
def _replicates(
    model: HMM, setting: Setting, seed: int, numbers: Array, n_used: Array | None, n_steps: int
) -> tuple[Array, dict]:
    def replicate(number: Array) -> tuple[Array, dict]:
        return draw(model, jax.random.fold_in(jax.random.key(seed), number), n_steps, setting)

    if n_used is None:
        return jax.vmap(replicate)(numbers)
    return scan_blocks(lambda _, number: (None, replicate(number)), None, numbers, n_used)[1]
