"""Data as the compiled code reads them: all segments end to end, cut into strands of equal length.

Block k holds the k-th row of every strand. The arrays are NumPy's until sent to the device.
"""

from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Bool, Float, Int, Int8

from arhmm_jax.recursions.blocks import take
from arhmm_jax.recursions.chain import Timeline

LagsNeeded = dict[str, Int8[Any, " states"]]
"""For each response and state, how many lags a row must have to be scored."""


class Series(NamedTuple):
    """One response.

    Attributes:
        features: The family's features. Each strand repeats the rows before it that its lags need.
            A missing value is replaced by an observed one, so that no NaN reaches a gradient.
        run: For how many rows of its segment, this one included, the response has been observed
            without a break; counted up to one more than the largest possible order.
    """

    features: tuple[Float[Any, "lags_and_rows ..."], ...]
    run: Int8[Any, "rows ..."]

    @property
    def n_lags(self) -> int:
        return len(self.features[0]) - len(self.run)

    def lagged(self, lag: int) -> tuple[Any, ...]:
        """The features `lag` rows earlier."""
        start = self.n_lags - lag
        return tuple(x[start : start + len(self.run)] for x in self.features)

    def at(self, index: Int[Any, ""]) -> "Recent":
        # One by one: XLA does not vectorise what reads slices of a slice.
        rows = [take(self.features, index + self.n_lags - k) for k in range(self.n_lags + 1)]
        return Recent(rows[0], rows[1:], take(self.run, index))


class Recent(NamedTuple):
    """One row of each strand of a `Series`, and the rows before it, the most recent first."""

    now: tuple[Float[Any, " rows"], ...]
    lags: list[tuple[Float[Any, " rows"], ...]]
    run: Int8[Any, " rows"]


class Design(NamedTuple):
    """The columns of one regression.

    Random effects of the grouping would be columns that are 0 in all but one level's rows. Each is
    one row of `grouped` instead, which belongs to the coefficient of that row's `level`.
    """

    dense: Float[Any, "*blocks dense rows"]
    grouped: Float[Any, "*blocks grouped rows"]
    level: Int[Any, "*blocks rows"]


class Blocks(NamedTuple):
    """The rows. Each padded row is a segment of its own, in which nothing is observed.

    `designs` holds each regression's under its target, and `known` each row's state, or -1.
    """

    series: dict[str, Series]
    restart: Bool[Any, "*blocks rows"]
    padded: Bool[Any, "*blocks rows"]
    designs: dict[str, Design]
    known: Int8[Any, "*blocks rows"] | None

    def at(self, index: Int[Any, ""]) -> "Block":
        series = {response: series.at(index) for response, series in self.series.items()}
        return Block(series, *take(self[1:], index))


class Block(NamedTuple):
    """One of the `Blocks`."""

    series: dict[str, Recent]
    restart: Bool[Any, " rows"]
    padded: Bool[Any, " rows"]
    designs: dict[str, Design]
    known: Int8[Any, " rows"] | None


class Encoded(eqx.Module):
    """Tracks as a pytree of arrays, made by `encode` for `log_likelihood`.

    Attributes:
        blocks: The rows.
        lags_needed: Which of them are scored.
        n_used: The number of blocks that hold data, where the rest are to be skipped.
        in_tree: Whether the strands are joined in a tree.
        precision: The precision that was asked for.
        columns: What the designs were made for: `HMM.design_columns`.
    """

    blocks: Blocks
    lags_needed: LagsNeeded
    n_used: Int[Any, ""] | None = None
    in_tree: bool = eqx.field(default=False, static=True)
    precision: str = eqx.field(default="float64", static=True)
    columns: tuple[Any, ...] = eqx.field(default=(), static=True)

    @property
    def timeline(self) -> Timeline:
        return Timeline(self.blocks.restart, self.n_used, self.in_tree)

    @property
    def numbers(self) -> Int[Any, " blocks"]:
        """What a loop scans, to read its block with `blocks.at`."""
        return jnp.arange(len(self.blocks.restart))

    @property
    def dtype(self) -> jnp.dtype:
        return next(iter(self.blocks.series.values())).features[0].dtype
