"""Which rows each state covers, as sums of smoothed probabilities."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Float

from arhmm_jax.model.encoded import Blocks, Encoded
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.likelihood import PerRow


class Coverage(NamedTuple):
    """For each state: its rows, those that tell of each response's centre and spread, and the
    first response's average."""

    rows: Float[Any, " states"]
    informative: Float[Any, "responses states"]
    levels: Float[Any, " states"]

    @staticmethod
    def empty(n_states: int, n_responses: int) -> "Coverage":
        zeros = jnp.zeros(n_states)
        return Coverage(zeros, jnp.zeros((n_responses, n_states)), zeros)


class Tally(NamedTuple):
    """Smoothed probabilities in each kind of row, to be added over blocks and only then over rows.

    Attributes:
        real: Rows that are not padding.
        first: The first rows of segments. `first_squared` holds the squares.
        informative: For each response, the scored rows that tell of its centre and spread.
        seen: Rows in which the first response was observed. `level` is weighted by its value.
    """

    real: PerRow
    first: PerRow
    first_squared: PerRow
    informative: tuple[PerRow, ...]
    seen: PerRow
    level: PerRow

    @staticmethod
    def empty(model: HMM, data: Encoded) -> "Tally":
        zeros = jnp.zeros((model.n_states, data.blocks.restart.shape[-1]))
        return Tally(zeros, zeros, zeros, (zeros,) * len(model.responses), zeros, zeros)

    @staticmethod
    def of(model: HMM, block: Blocks, probabilities: PerRow, scored: list[PerRow]) -> "Tally":
        real = probabilities * ~block.padded
        first = real * block.restart
        counted = tuple(
            weights * family.is_informative(block.series[response].lagged(0))
            for (response, family), weights in zip(model.emissions.items(), scored, strict=True)
        )
        series = block.series[model.responses[0]]
        seen = probabilities * (series.run > 0)
        level = seen * model.families[0].level(series.lagged(0))
        return Tally(real, first, first**2, counted, seen, level)

    def coverage(self) -> Coverage:
        levels = self.level.sum(axis=1) / (self.seen.sum(axis=1) + 1e-300)
        informative = jnp.stack([x.sum(axis=1) for x in self.informative])
        return Coverage(self.real.sum(axis=1), informative, levels)
