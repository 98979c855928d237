"""Into how many strands and blocks rows are cut on this hardware. Each layout is compiled once."""

from typing import NamedTuple

import jax

from arhmm_jax.data.capacity import capacity, rounded_up
from arhmm_jax.model.regression import Size

UNIT = 512
"""On a CPU, room is made for a multiple of so many rows."""

WORKING_BYTES = 2**31
"""What one call may ask of a device's memory for its intermediate results."""


class Layout(NamedTuple):
    """The blocks. With `skips`, loops stop after those that hold data, so spares cost no time."""

    n_blocks: int
    n_strands: int
    skips: bool = False
    in_tree: bool = False

    @property
    def n_rows(self) -> int:
        return self.n_blocks * self.n_strands

    def length(self, n_rows: int) -> int:
        """The length of the strands of so many rows."""
        return self.n_used(n_rows) or self.n_blocks

    def n_used(self, n_rows: int) -> int | None:
        return -(-n_rows // self.n_strands) if self.skips else None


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
    """Spare blocks cost little but memory here, so small data get many. The strands depend on the
    rows alone, so that no rounding or random draw depends on what was fitted before."""
    if accelerated():
        return _wide(n_rows, shape)
    needed, n_strands = -(-n_rows // UNIT), _n_strands(n_rows, shape)
    roomy = rounded_up(needed * 9 // 8 + 1)
    if roomy < 1024:
        roomy = max(8, 2 ** (needed * 5 // 4).bit_length())
    room = UNIT * capacity(("fit", shape, n_strands), needed, roomy)
    return Layout(room // n_strands, n_strands, skips=True)


def for_differentiating(n_rows: int, shape: Shape) -> Layout:
    """Reverse mode cannot skip blocks, so there are few spares."""
    if accelerated():
        return _wide(n_rows, shape)
    roomy = (n_rows + min(n_rows // 8, 2**17)) // UNIT + 1
    room = UNIT * capacity(("log_likelihood", shape), -(-n_rows // UNIT), roomy)
    n_strands = _n_strands(room, shape)
    return Layout(room // n_strands, n_strands)


def _n_strands(n_rows: int, shape: Shape) -> int:
    """On a CPU: enough to hide the cost of a loop's step, and few enough that joining them is quick
    and their maps stay in the cache."""
    n_strands = UNIT if n_rows > 2**14 and shape.n_states < 4 else UNIT // 2
    while n_strands > 64 and n_strands * shape.n_states**2 > 2**14:
        n_strands //= 2
    return n_strands


def _wide(n_rows: int, shape: Shape) -> Layout:
    """Eight blocks, unless strands would be more than keep a GPU busy or fit in its memory. Their
    number is coarse, since padding costs a GPU far less than compiling does."""
    n_strands, most = 64, min(2**20, WORKING_BYTES // shape.row_bytes)
    while 8 * n_strands < n_rows and 4 * n_strands <= most:
        n_strands *= 4
    return Layout(max(8, -(-n_rows // n_strands)), n_strands, in_tree=True)
