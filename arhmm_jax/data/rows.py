"""Observations as features, ready to be cut into blocks."""

from dataclasses import dataclass, field
from typing import Any, Self

import jax
import numpy as np
from jaxtyping import Bool, Int8

from arhmm_jax.data.layout import BLOCK_ROWS, Layout, Shape
from arhmm_jax.data.responses import Observations
from arhmm_jax.model.encoded import Blocks, Design, LagsNeeded, Series
from arhmm_jax.model.family import MAX_ORDER, Column, Family
from arhmm_jax.model.hmm import HMM

RESIDENT_ROWS = 10_000
"""Fewer rows stay in NumPy: each call sends them in less time than `device_put` takes once."""


@dataclass(frozen=True, eq=False)
class Rows:
    """All segments end to end, in NumPy, with the features of the families that read them."""

    series: dict[str, Series]
    restart: Bool[np.ndarray, " rows"]
    shape: Shape
    designs: dict[str, Design]
    known: Int8[np.ndarray, " rows"] | None
    _kept: dict[tuple[Layout, bool], Blocks] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, model: HMM, observations: Observations) -> Self:
        values, first, designs, known = observations
        series = {name: _series(f, values[name], first) for name, f in model.emissions.items()}
        shape = Shape(model.n_states, model.n_lags, tuple(r.size for r in model.regressions))
        return cls(series, first, shape, dict(designs), known)

    def __len__(self) -> int:
        return len(self.restart)

    def sample(self, n_stretches: int) -> "Rows":
        """Up to so many stretches from all over the rows, each starting a segment."""
        if len(self) <= n_stretches * BLOCK_ROWS:
            return self
        within = np.tile(np.arange(BLOCK_ROWS), n_stretches)
        firsts = np.linspace(0, len(self) - BLOCK_ROWS, n_stretches).astype(int)
        chosen = firsts.repeat(BLOCK_ROWS) + within

        def sampled(series: Series) -> Series:
            with_lags = np.concatenate([np.arange(series.n_lags), chosen + series.n_lags])
            run = np.minimum(series.run[chosen], within + 1).astype(np.int8)
            return Series(tuple(x[with_lags] for x in series.features), run)

        series = {response: sampled(series) for response, series in self.series.items()}
        others = jax.tree.map(lambda x: x[..., chosen], (self.designs, self.known))
        return Rows(series, self.restart[chosen] | (within == 0), self.shape, *others)

    def count_scored(self, lags_needed: LagsNeeded) -> int:
        """The number of rows in which some response is scored in some state."""
        scored = [s.run > lags_needed[response].min() for response, s in self.series.items()]
        return int(np.count_nonzero(np.any(scored, axis=0)))

    def in_blocks(self, layout: Layout) -> Blocks:
        step, n_full = layout.block_rows, len(self) // layout.block_rows

        def cut(x: np.ndarray, filler: Any) -> np.ndarray:
            blocks = np.empty((layout.n_blocks, len(x) - len(self) + step), x.dtype)
            strides, rest = (step * x.itemsize, x.itemsize), x[n_full * step :]
            blocks[:n_full] = np.ndarray(blocks[:n_full].shape, x.dtype, x, strides=strides)
            blocks[n_full:] = filler
            blocks[n_full : n_full + 1, : len(rest)] = rest
            return blocks

        def cut_each(x: np.ndarray) -> np.ndarray:
            blocks = np.zeros((layout.n_blocks, *x.shape[:-1], step), x.dtype)
            whole, rest = np.split(x, [n_full * step], axis=-1)
            blocks[:n_full] = np.moveaxis(whole.reshape(*x.shape[:-1], n_full, step), -2, 0)
            blocks[n_full : n_full + 1, ..., : rest.shape[-1]] = rest
            return blocks

        series = {
            response: Series(tuple(cut(x, x[-1]) for x in s.features), cut(s.run, 0))
            for response, s in self.series.items()
        }
        restart, padded = cut(self.restart, True), cut(np.zeros(len(self), bool), True)
        known = None if self.known is None else cut(np.ascontiguousarray(self.known), -1)
        return Blocks(series, restart, padded, jax.tree.map(cut_each, self.designs), known)

    def kept_in_blocks(self, layout: Layout, *, on_device: bool) -> Blocks:
        """The blocks, made once for all the calls that read them. A copy of the rows has none."""
        key = layout, on_device and len(self) > RESIDENT_ROWS
        if key not in self._kept:
            blocks = self.in_blocks(layout)
            with jax.enable_x64(True):
                self._kept[key] = jax.device_put(blocks) if key[1] else blocks
        return self._kept[key]


def _series(family: Family, x: Column, restart: Bool[np.ndarray, " rows"]) -> Series:
    missing = np.isnan(x)
    filler = 0.5 if missing.all() else x[missing.argmin()]
    values = np.concatenate([np.full(family.reach, filler), x])
    values[family.reach :][missing] = filler
    return Series(family.features(values), _runs(missing, restart))


def _runs(
    missing: Bool[np.ndarray, " rows"], restart: Bool[np.ndarray, " rows"]
) -> Int8[np.ndarray, " rows"]:
    edges = np.flatnonzero(np.concatenate([missing | restart, [True]]))
    breaks, lengths = edges[:-1], edges[1:] - edges[:-1]
    run = np.arange(len(missing), dtype=np.int32)
    run -= (breaks - ~missing[breaks]).astype(np.int32).repeat(lengths)
    return np.minimum(run, MAX_ORDER + 1, out=run).astype(np.int8)
