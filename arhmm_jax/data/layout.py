"""Into which blocks rows are cut, which depends on the hardware. Each layout is compiled once."""

from typing import NamedTuple

import jax

from arhmm_jax.data.capacity import capacity, rounded_up
from arhmm_jax.model.regression import Size
from arhmm_jax.recursions.rows import Depth

BLOCK_ROWS = 504
"""On a CPU: enough to hide the cost of a loop step, few enough for the cache, and no power of two,
which would alias in it."""

WORKING_BYTES = 2**31
"""What one call may ask of a device's memory for its intermediate results."""


class Layout(NamedTuple):
    """The blocks. With `skips`, loops stop after those that hold data, so spares cost no time."""

    n_blocks: int
    block_rows: int
    skips: bool = False
    depth: Depth = Depth.ROWS

    @property
    def n_rows(self) -> int:
        return self.n_blocks * self.block_rows

    def n_used(self, n_rows: int) -> int | None:
        return -(-n_rows // self.block_rows) if self.skips else None


class Shape(NamedTuple):
    """What a layout depends on besides the number of rows."""

    n_states: int
    n_lags: tuple[int, ...]
    sizes: tuple[Size, ...] = ()

    @property
    def row_bytes(self) -> int:
        """Roughly the intermediate results of one row: its scores, filters and probabilities."""
        effects = sum(s.n_predictors * (s.n_dense + 6) * (s.n_grouped + 1) for s in self.sizes)
        return 8 * self.n_states * (self.n_states + sum(p + 4 for p in self.n_lags) + 16 + effects)


def accelerated() -> bool:
    return jax.default_backend() != "cpu"


def for_fitting(n_rows: int, shape: Shape) -> Layout:
    """Spare blocks cost nothing but memory here, so small data get many."""
    if accelerated():
        return _wide(n_rows, shape)
    needed = -(-n_rows // BLOCK_ROWS)
    roomy = rounded_up(needed * 9 // 8 + 1)
    if roomy < 1024:
        roomy = max(8, 2 ** (needed * 5 // 4).bit_length())
    return Layout(capacity(("fit", shape), needed, roomy), BLOCK_ROWS, skips=True)


def for_differentiating(n_rows: int, shape: Shape) -> Layout:
    """Reverse mode cannot skip blocks, so there are few spares."""
    if accelerated():
        return _wide(n_rows, shape)
    roomy = (n_rows + min(n_rows // 8, 2**17)) // BLOCK_ROWS + 1
    needed = -(-n_rows // BLOCK_ROWS)
    return Layout(capacity(("log_likelihood", shape), needed, roomy), BLOCK_ROWS)


def _wide(n_rows: int, shape: Shape) -> Layout:
    """One block if memory allows. Lengths are coarse, since padding costs a GPU far less than
    compiling does."""
    block_rows = BLOCK_ROWS
    while block_rows < n_rows and 4 * block_rows * shape.row_bytes <= WORKING_BYTES:
        block_rows *= 4
    return Layout(-(-n_rows // block_rows), block_rows, depth=Depth.TREE)
