"""Positions on a grid: the steps take few values, and a state could narrow onto one of them.

So no state may be narrower than the rounding itself, given the length of its steps. That is a bound
on the estimates, and leaves the likelihood as it is. The grid is found in the steps, which show it
whether it was in metres or degrees, and after any projection.
"""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float

from arhmm_jax.model.families.angles import Angle
from arhmm_jax.model.families.lengths import Length
from arhmm_jax.model.hmm import HMM

SAMPLE = 1500
SAME, WIDEST = 0.003, 0.02
"""On a grid in degrees, equal steps differ a little: from the next by this share, or in all."""

STEP_NOISE, TURN_NOISE = 0.5, 0.85
"""The least sd of a step, and of a turn times the step, in spacings of the shortest steps. On a
square grid that is about 0.29 and 0.5 cells, which is what rounding adds to one end of a step."""

RUNGS = 3
"""Floors are rounded to so many values per doubling, so that starts can agree on one."""


class Grid(NamedTuple):
    """The response that is on a grid, the spacing of its lowest values, and its positive range."""

    response: int
    spacing: float
    shortest: float
    longest: float

    @classmethod
    def of(cls, model: HMM, values: dict[str, Float[np.ndarray, " rows"]]) -> Self | None:
        for index, (name, family) in enumerate(model.emissions.items()):
            if isinstance(family, Length) and (spacing := _spacing(x := values[name])):
                return cls(index, spacing, x[x > 0].min(), np.nanmax(x))
        return None

    def floors(
        self, model: HMM, levels: Float[np.ndarray, " states"] | None = None
    ) -> Float[np.ndarray, "responses states"]:
        """The least relative spreads. `levels` are the first response's averages under `model`.

        Without them, these are floors that hold for any state.
        """
        steps = np.full(model.n_states, self.longest)
        if levels is not None:
            family = model.emissions[model.responses[self.response]]
            moving = 1 - family.zero_mass if family.has_zero_mass else 1
            steps = np.clip(family.mean if self.response else levels / moving, *self[2:])
        relative = 2 ** (np.round(RUNGS * np.log2(self.spacing / steps)) / RUNGS)
        noise = [TURN_NOISE * isinstance(family, Angle) for family in model.families]
        noise[self.response] = STEP_NOISE
        return np.outer(noise, relative)


def _spacing(x: Float[np.ndarray, " rows"]) -> float:
    """The wider distances between the lowest values that recur, or 0 if hardly any do."""
    stride = len(x) // SAMPLE + 1
    now, before = x[1::stride], x[:-1:stride]
    # A run of equal steps is interpolation, and says nothing of a grid.
    steps = np.sort(now[(now > 0) & ~(np.abs(now - before) <= SAME * now)])
    breaks = np.flatnonzero(steps[1:] - steps[:-1] > SAME * steps[1:]) + 1
    if len(breaks) == 0:
        return 0.0
    edges = np.concatenate([[0], breaks, [len(steps)]])
    low, high, counts = steps[edges[:-1]], steps[edges[1:] - 1], np.diff(edges)
    gaps = np.concatenate([[np.inf], low[1:] - high[:-1], [np.inf]])
    room = np.minimum(np.minimum(gaps[:-1], gaps[1:]) / 10, WIDEST * low)
    recurring = np.flatnonzero((counts >= 4) & (high - low <= room))
    # Two such values could also be two narrow states, unless they recur exactly.
    enough = 2 if (high - low <= 1e-6 * low)[recurring].all() else 3
    if len(recurring) < enough or counts[recurring].sum() < 0.03 * len(steps):
        return 0.0
    lowest = low[recurring[0] : recurring[:6][-1] + 1]
    # No step on a grid is more than twice the next shorter one.
    spacings = np.diff(lowest)[lowest[1:] < 2.05 * lowest[:-1]]
    return float(np.quantile(spacings, 0.75)) if len(spacings) else 0.0
