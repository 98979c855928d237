"""The positions themselves, as a correlated random walk."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, PRNGKeyArray

from arhmm_jax.model.family import Centres, Column, Columns, Family, Features, Tails, Weights
from arhmm_jax.model.links import Known, Traced
from arhmm_jax.model.modules import as_call
from arhmm_jax.model.parameters import Deviation, Real


class RandomWalk(Family):
    """Jonsen's position model: each move is normal about `persistence` times the move before.

    It reads the columns `x` and `y`, whatever the response is called. Row t holds the move from fix
    t to fix t + 1, as the complex number `dx + i dy`, in metres if the positions are degrees.

    Args:
        persistence: For each state, any number. At 0 the walk has no direction.
        sd: For each state, the standard deviation of a move along either axis.
    """

    memory = 1

    persistence = Real()
    sd = Deviation()

    def __init__(self, *, persistence: Any = None, sd: Any = None) -> None:
        super().__init__(persistence=persistence, sd=sd)

    def __repr__(self) -> str:
        return as_call(self, **self.given)

    def features(self, x: Column) -> Columns:
        return np.abs(x), x.real.copy(), x.imag.copy()

    def embed(self, x: Traced) -> Features:
        return jnp.abs(x), x.real, x.imag

    def steady(self) -> Features:
        return (jnp.zeros_like(self.sd),) * 3

    def centre(self, lags: Sequence[Features]) -> Features:
        return tuple(self.persistence * component for component in lags[0][1:])

    def log_density(self, observed: Features, centre: Features) -> Traced:
        squared = (observed[1] - centre[0]) ** 2 + (observed[2] - centre[1]) ** 2
        return -squared / (2 * self.sd**2) - jnp.log(2 * np.pi * self.sd**2)

    def tails(self, observed: Columns, centre: Centres) -> Tails:
        """Of the distance from the expected position."""
        half = ((observed[1] - centre[0]) ** 2 + (observed[2] - centre[1]) ** 2) / (2 * self.sd**2)
        return -np.expm1(-half), 0.0, np.exp(-half)

    def noise(self, key: PRNGKeyArray) -> Complex[Array, " rows"]:
        return jax.lax.complex(*(self.sd * jax.random.normal(key, (2, len(self.sd)))))

    def respond(self, centre: Features, noise: Complex[Array, ""]) -> Complex[Array, ""]:
        return jax.lax.complex(*centre) + noise

    def guess(self, observed: Columns, centre: Centres, weights: Weights) -> dict[str, Known]:
        _, dx, dy = observed
        along = dx[1:] * dx[:-1] + dy[1:] * dy[:-1]
        before, later = observed[0][:-1] ** 2, weights[..., 1:]
        persistence = np.clip(later @ along / (later @ before + 1e-300), -0.9, 0.99)
        change = np.hypot(*(d[1:] - persistence[..., None] * d[:-1] for d in (dx, dy)))
        return {"persistence": persistence, "sd": 0.8 * np.vecdot(later, change) + 1e-300}
