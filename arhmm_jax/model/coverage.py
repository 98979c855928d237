"""Which rows each state covers, as sums of smoothed probabilities."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Float

from arhmm_jax.model.encoded import Blocks, Encoded
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.likelihood import PerRow, scored


class Coverage(NamedTuple):
    """For each state: its rows, those of them that each response scores, and the first response's
    average over them."""

    rows: Float[Any, " states"]
    scored: tuple[Float[Any, " states"], ...]
    levels: Float[Any, " states"]


class Tally(NamedTuple):
    """Smoothed probabilities in each kind of row, to be added over blocks and only then over rows.

    Attributes:
        real: Rows that are not padding.
        first: The first rows of segments. `first_squared` holds the squares.
        scored: For each response, the rows in which it counts.
        seen: Rows in which the first response was observed. `level` is weighted by its value.
    """

    real: PerRow
    first: PerRow
    first_squared: PerRow
    scored: tuple[PerRow, ...]
    seen: PerRow
    level: PerRow

    @staticmethod
    def empty(model: HMM, data: Encoded) -> "Tally":
        zeros = jnp.zeros((model.n_states, data.blocks.restart.shape[-1]))
        return Tally(zeros, zeros, zeros, (zeros,) * len(model.responses), zeros, zeros)

    @staticmethod
    def of(model: HMM, data: Encoded, block: Blocks, probabilities: PerRow) -> "Tally":
        real = probabilities * ~block.padded
        first = real * block.restart
        counted = tuple(
            probabilities * scored(block.series[response].run, data.lags_needed[response])
            for response in model.responses
        )
        series = block.series[model.responses[0]]
        seen = probabilities * (series.run > 0)
        level = seen * model.families[0].unembed(series.lagged(0))
        return Tally(real, first, first**2, counted, seen, level)

    def coverage(self) -> Coverage:
        levels = self.level.sum(axis=1) / (self.seen.sum(axis=1) + 1e-300)
        return Coverage(self.real.sum(axis=1), tuple(x.sum(axis=1) for x in self.scored), levels)
