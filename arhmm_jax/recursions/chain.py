"""The transitions between the rows, and loops that follow them through the blocks."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import jax
from jaxtyping import Array, Bool, Float, Int, PyTree

from arhmm_jax.recursions.arithmetic import Arithmetic
from arhmm_jax.recursions.blocks import Scanned, Step, scan_blocks, scan_on
from arhmm_jax.recursions.steps import Restart, Tpm

T = TypeVar("T")
RowStep = Callable[[T, Tpm, Restart, Any], tuple[T, Any]]
Tpms = Float[Array, "states states"] | Float[Array, "blocks states states strands"]
"""The transition probabilities: one matrix for all rows, or the matrix that leads into each."""

FORGETTING_ROWS = 32
"""Shorter strands have seldom all forgotten how they were entered, so it is not worth asking."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Timeline:
    """Where segments start, how many blocks are in use, and whether strands are joined in a tree
    rather than one by one."""

    restart: Bool[Array, "blocks strands"]
    n_used: Int[Array, ""] | None
    in_tree: bool = field(metadata={"static": True})

    @property
    def length(self) -> Int[Array, ""] | int:
        """That of each strand."""
        return len(self.restart) if self.n_used is None else self.n_used

    @property
    def is_long(self) -> bool:
        return len(self.restart) > FORGETTING_ROWS


class Chain(NamedTuple):
    """Scans `step(carry, tpm, restart, block)` over the blocks in use, with `tpm` held as the
    arithmetic holds probabilities."""

    arithmetic: Arithmetic
    tpms: Tpms
    timeline: Timeline

    @property
    def n_states(self) -> int:
        return self.tpms.shape[1]

    def identity(self) -> Float[Array, "states states strands"]:
        """The maps of strands without rows."""
        maps = self.arithmetic.identity(self.n_states).astype(self.tpms.dtype)
        return maps[..., None].repeat(self.timeline.restart.shape[1], axis=-1)

    def scan(
        self, step: RowStep[T], carry: T, blocks: PyTree[Array], *, reverse: bool = False
    ) -> tuple[T, Any]:
        advance, inputs = self._bound(step, blocks)
        return scan_blocks(advance, carry, inputs, self.timeline.n_used, reverse=reverse)

    def scan_on(
        self,
        step: RowStep[T],
        done: Scanned,
        blocks: PyTree[Array],
        *,
        end: Int[Array, ""] | None = None,
        reverse: bool = False,
        until: Callable[[T], Bool[Array, ""]] | None = None,
    ) -> Scanned:
        advance, inputs = self._bound(step, blocks)
        n_blocks = self.timeline.length if end is None else end
        return scan_on(advance, done, inputs, n_blocks, reverse=reverse, until=until)

    def _bound(self, step: RowStep[T], blocks: PyTree[Array]) -> tuple[Step[T], PyTree[Array]]:
        held = self.arithmetic.from_probability
        shared = held(self.tpms) if self.tpms.ndim == 2 else None

        def advance(carry: T, block: tuple[Tpm, Restart, Any]) -> tuple[T, Any]:
            return step(carry, held(block[0]) if shared is None else shared, *block[1:])

        return advance, (self.tpms if shared is None else None, self.timeline.restart, blocks)
