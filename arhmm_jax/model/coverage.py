"""Which rows each state covers, as sums of smoothed probabilities."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from arhmm_jax.linalg import overlaid
from arhmm_jax.model.encoded import Block
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.terms import PerRow

Sums = Float[Array, " states"]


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
    """Each state's smoothed probabilities, summed over each kind of row.

    Attributes:
        real: Rows that are not padding.
        first: The first rows of segments. `first_squared` sums the squares.
        informative: For each response, the scored rows that tell of its centre and spread.
        seen: Rows in which the first response was observed. `level` is weighted by its value.
    """

    real: Sums
    first: Sums
    first_squared: Sums
    seen: Sums
    level: Sums
    informative: Float[Array, "responses states"]

    @staticmethod
    def of(sums: Float[Array, "kinds states"]) -> "Tally":
        real, first, first_squared, seen, level = sums[:5]
        return Tally(real, first, first_squared, seen, level, sums[5:])

    @staticmethod
    def no_sums(model: HMM) -> Float[Array, "kinds states"]:
        return jnp.zeros((5 + len(model.responses), model.n_states))

    @staticmethod
    def sums(
        model: HMM, block: Block, probabilities: PerRow, scored: list[PerRow]
    ) -> Float[Array, "kinds states"]:
        """A block's part. One array is quicker to sum than many."""
        real = probabilities * ~block.padded
        first = real * block.restart
        counted = (
            weights * family.is_informative(block.series[response].now)
            for (response, family), weights in zip(model.emissions.items(), scored, strict=True)
        )
        series = block.series[model.responses[0]]
        seen = probabilities * (series.run > 0)
        level = seen * model.families[0].level(series.now)
        kinds = real, first, first**2, seen, level, *counted
        return jnp.stack(list(map(overlaid, kinds))).sum(axis=-1)

    def coverage(self) -> Coverage:
        return Coverage(self.real, self.informative, self.level / (self.seen + 1e-300))
