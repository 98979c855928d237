"""Forecasts. The states' probabilities are exact, and the rest comes from simulated futures."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
import pandas as pd

from arhmm_jax.data import geometry
from arhmm_jax.data.future import extended
from arhmm_jax.data.responses import Responses, read_responses
from arhmm_jax.data.slices import on_all_cores
from arhmm_jax.errors import whole_number
from arhmm_jax.estimation.decoding import decode_observations
from arhmm_jax.estimation.running import run
from arhmm_jax.model.encoded import Design
from arhmm_jax.model.families.angles import Angle
from arhmm_jax.model.families.categorical import Categorical
from arhmm_jax.model.families.random_walk import RandomWalk
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.modules import replaced
from arhmm_jax.model.sampling import Setting
from arhmm_jax.results.intervals import checked_level
from arhmm_jax.results.simulation import Draws, draw_many, moves_in

MAX_STEPS, MAX_DRAWN = 10_000, 20_000_000
SEQUENCE_ROWS = 2000

Columns = dict[str, Any]


def forecast(
    model: HMM,
    responses: Responses,
    steps: int,
    covariates: Any,
    level: float,
    n_draws: int,
    seed: int,
) -> pd.DataFrame:
    steps, level = whole_number("steps", steps, 1, MAX_STEPS), checked_level(level)
    n_draws = whole_number("n_draws", n_draws, 100, MAX_DRAWN // steps)
    whole_number("seed", seed, 0)
    table, interval = extended(model, responses, steps, covariates)
    observations = read_responses(model, table)[1].observations
    probabilities = run(decode_observations(model, observations)).probabilities
    starts = np.flatnonzero(observations.first)
    origins = np.append(starts[1:], len(table)) - steps
    has_fixes = {"x", "y"} <= {*table.columns}
    fixes = table[["x", "y"]].to_numpy(float, na_value=np.nan) if has_fixes else None
    surface = geometry.surface_of(responses.frame) if has_fixes else geometry.PLANE
    is_observed = table["is_observed"].to_numpy()

    def of_track(number: int) -> Columns:
        start, origin = starts[number], origins[number]
        random = np.random.default_rng([seed, number])
        past = observations.at(np.s_[start:origin]).values
        designs = observations.at(np.s_[origin : origin + steps]).designs
        draws = _futures(model, probabilities[:, origin], past, designs, steps, n_draws, random)
        columns = _responses(model, draws, level)
        if fixes is None or (moves := moves_in(model, draws)) is None:
            return columns
        known = fixes[start : origin + is_observed[origin]]
        pending = None if is_observed[origin] else past
        return columns | _positions(surface, known, pending, moves, random, level)

    found = on_all_cores(of_track, range(len(starts)), len(starts) * steps * n_draws)
    rows = (origins[:, None] + np.arange(steps)).ravel()
    leading: Columns = {} if responses.track is None else {"id": table[responses.track].array[rows]}
    leading["horizon"] = np.tile(np.arange(1, steps + 1), len(origins))
    if interval is not None:
        leading["time"] = table["time"].array[rows] + interval
    leading |= {f"prob_{state}": own[rows] for state, own in enumerate(probabilities)}
    return pd.DataFrame(
        leading | {name: np.concatenate([own[name] for own in found]) for name in found[0]}
    )


def _futures(
    model: HMM,
    initial: np.ndarray,
    past: Draws,
    designs: Mapping[str, Design],
    steps: int,
    n_draws: int,
    random: np.random.Generator,
) -> Draws:
    """Each response by draw and step. The futures are the segments of a few long simulations."""
    count = max(SEQUENCE_ROWS // steps, 1)
    lags = {
        response: np.tile(_lags(past[response], f.reach, isinstance(f, RandomWalk)), (count, 1))
        for response, f in model.emissions.items()
    }
    restart = np.tile(np.arange(steps) == 0, count)
    repeated = jax.tree.map(lambda x: np.tile(x, count), dict(designs))
    setting = Setting(restart, repeated, {name: [] for name in designs}, lags)
    own = replaced(model, values=model.values | {"initial": initial}, initial_rule="given")
    seed, numbers = int(random.integers(2**62)), range(-(-n_draws // count))
    draws = draw_many(own, setting, seed, count * steps, numbers)[1]
    return {response: x.reshape(-1, steps)[:n_draws] for response, x in draws.items()}


def _lags(past: np.ndarray, reach: int, is_move: bool) -> np.ndarray:
    """The most recent first. A walk is forecast in axes along its last move."""
    lags = np.full(reach, np.nan, past.dtype)
    lags[: len(past)] = past[::-1][:reach]
    return np.abs(lags) + 0j if is_move else lags


def _responses(model: HMM, draws: dict[str, np.ndarray], level: float) -> Columns:
    columns: Columns = {}
    for response, family in model.emissions.items():
        x = draws[response]
        if isinstance(family, Categorical):
            shares = enumerate(family.categories or ())
            columns |= {f"{response}_{name}": (x == code).mean(axis=0) for code, name in shares}
        elif isinstance(family, Angle):
            middle = np.angle(np.exp(1j * x).mean(axis=0))
            columns |= _interval(response, middle + geometry.wrapped(x - middle), level)
        elif not isinstance(family, RandomWalk):
            columns |= _interval(response, x, level)
    return columns


def _interval(name: str, draws: np.ndarray, level: float) -> Columns:
    tails = [0.5, (1 - level) / 2, (1 + level) / 2]
    found = np.quantile(draws, tails, axis=0, method="inverted_cdf")
    return dict(zip([name, f"{name}_lower", f"{name}_upper"], found, strict=True))


def _positions(
    surface: geometry.Surface,
    fixes: np.ndarray,
    past: dict[str, np.ndarray] | None,
    moves: np.ndarray,
    random: np.random.Generator,
    level: float,
) -> Columns:
    """`moves` are relative to the last heading, which is random where the fixes do not show it.

    With `past`, the last of its rows has a step from the last fix, which is taken first.
    """
    heading = surface.heading(*fixes[-2:].T) if len(fixes) > 1 else np.nan
    lead = 0.0
    if past is not None:
        heading, lead = heading + past["angle"][-1], past["step"][-1]
    headings = random.uniform(-np.pi, np.pi, (len(moves), 1)) if np.isnan(heading) else heading
    ways = np.exp(1j * headings) * (lead + moves.cumsum(axis=1))
    middle = np.median(ways.real, axis=0) + 1j * np.median(ways.imag, axis=0)
    x, y = surface.moved(fixes[-1, 0], fixes[-1, 1], ways)
    columns = _interval("x", x, level) | _interval("y", y, level)
    radius = np.quantile(np.abs(ways - middle), level, axis=0)
    return (
        columns
        | dict(zip("xy", surface.moved(fixes[-1, 0], fixes[-1, 1], middle), strict=True))
        | {"radius": radius}
    )
