"""Observations as features, ready to be cut into blocks."""

from dataclasses import dataclass, field
from typing import Any, Self

import jax
import numpy as np
from jaxtyping import Bool, Int8
from numpy.lib.stride_tricks import as_strided

from arhmm_jax.data.layout import Layout, Shape
from arhmm_jax.data.responses import Observations
from arhmm_jax.model.encoded import Blocks, Design, LagsNeeded, Series
from arhmm_jax.model.family import MAX_ORDER, Column, Family
from arhmm_jax.model.hmm import HMM

STRETCH_ROWS = 504
"""A sample is made of stretches of this length."""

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
    _kept: dict[tuple[Layout, int, bool], Blocks] = field(default_factory=dict, init=False)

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
        if len(self) <= n_stretches * STRETCH_ROWS:
            return self
        within = np.tile(np.arange(STRETCH_ROWS), n_stretches)
        firsts = np.linspace(0, len(self) - STRETCH_ROWS, n_stretches).astype(int)
        chosen = firsts.repeat(STRETCH_ROWS) + within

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

    def in_blocks(self, layout: Layout, length: int) -> Blocks:
        """The rows in strands of this length."""
        n_full = len(self) // length

        def cut(x: np.ndarray, filler: Any = 0) -> np.ndarray:
            n_lags, rest = x.shape[-1] - len(self), x[..., n_full * length :]
            blocks = np.zeros((n_lags + layout.n_blocks, *x.shape[:-1], layout.n_strands), x.dtype)
            used, step = blocks[: n_lags + length], x.strides[-1]
            full = used[..., :n_full]
            full[:] = as_strided(x, full.shape, (step, *x.strides[:-1], length * step))
            used[..., n_full:] = filler
            used[: rest.shape[-1], ..., n_full : n_full + 1] = rest.T[..., None]
            return blocks

        series = {
            response: Series(tuple(cut(x, x[-1]) for x in s.features), cut(s.run))
            for response, s in self.series.items()
        }
        restart, padded = cut(self.restart, True), cut(np.zeros(len(self), bool), True)
        known = None if self.known is None else cut(self.known, -1)
        return Blocks(series, restart, padded, jax.tree.map(cut, self.designs), known)

    def kept_in_blocks(self, layout: Layout, length: int, *, on_device: bool) -> Blocks:
        """The blocks, made once for all the calls that read them. A copy of the rows has none."""
        key = layout, length, on_device and len(self) > RESIDENT_ROWS
        if key not in self._kept:
            blocks = self.in_blocks(layout, length)
            with jax.enable_x64(True):
                self._kept[key] = jax.device_put(blocks) if key[-1] else blocks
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
