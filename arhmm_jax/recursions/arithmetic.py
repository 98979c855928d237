"""The three ways in which the one forward recursion holds and combines probabilities."""

import math
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, DTypeLike, Float

from arhmm_jax.linalg import Values, outer_sums

T = TypeVar("T")

CHUNK_ROWS = 7
"""So many rows' probabilities are multiplied without rescaling."""


class Arithmetic(NamedTuple):
    """Operations on a representation of probabilities.

    `total` sums over the first axis. `pair_sums(a, tpm, b)[i, j]` is the sum over t of the plain
    probabilities `a[i, t] tpm[i, j] b[j, t]`.
    """

    zero: float
    one: float
    times: Callable[[Values, Values], Values]
    divide: Callable[[Values, Values], Values]
    total: Callable[[Values], Values]
    from_log: Callable[[Values], Values]
    to_log: Callable[[Values], Values]
    to_probability: Callable[[Values], Values]
    pair_sums: Callable[[Values, Values, Values], Values]


def _same(x: Values) -> Values:
    return x


def _sum(x: Values) -> Values:
    # Term by term: XLA fuses these with their neighbours, which it does not do for a reduction.
    return reduce(jnp.add, jnp.unstack(x))


def _max(x: Values) -> Values:
    return reduce(jnp.maximum, jnp.unstack(x))


def _log_divide(x: Values, y: Values) -> Values:
    """Subtract, taking 0 / 0 as 0: an unreachable state stays unreachable."""
    return x - jnp.where(y == -jnp.inf, 0.0, y)


def _log_sum_exp(x: Values) -> Values:
    """Like `jax.nn.logsumexp`, but with finite derivatives where every term is minus infinity."""
    largest = jax.lax.stop_gradient(_max(x))
    total = _sum(jnp.exp(_log_divide(x, largest)))
    return largest + jnp.log(jnp.where(largest == -jnp.inf, 1.0, total))


LOG = Arithmetic(
    zero=-jnp.inf,
    one=0.0,
    times=jnp.add,
    divide=_log_divide,
    total=_log_sum_exp,
    from_log=_same,
    to_log=_same,
    to_probability=jnp.exp,
    pair_sums=lambda a, tpm, b: jnp.exp(a[:, None] + tpm[..., None] + b).sum(axis=-1),
)
"""Log space: the definition, exact for any input."""

SCALED = Arithmetic(
    zero=0.0,
    one=1.0,
    times=jnp.multiply,
    divide=jnp.divide,
    total=_sum,
    from_log=jnp.exp,
    to_log=jnp.log,
    to_probability=_same,
    pair_sums=lambda a, tpm, b: tpm * outer_sums(a, b),
)
"""Rescaled probabilities: no exp or log inside the loop, and exact above `scaling_threshold`."""

MAX = LOG._replace(total=_max)
"""Log space with the maximum in place of the sum: Viterbi's algorithm."""


def scaling_threshold(dtype: DTypeLike) -> float:
    """The transition probability above which `SCALED` equals `LOG`, whatever the densities.

    With every transition probability above ε, each state has a prior of at least ε in each row, so
    a chunk's total is at least ε⁷. What underflows is then below tiny / ε⁷ of it, and no later row
    can raise its share by more than 1 / ε. The threshold, 3e-37 in float64, keeps that to rounding.
    """
    info = jnp.finfo(dtype)
    return (float(info.tiny) / float(info.eps)) ** (1 / (CHUNK_ROWS + 1))


def in_fastest_exact_arithmetic(run: Callable[[Arithmetic], T], log_tpm: Float[Array, "..."]) -> T:
    """Call `run` with rescaled probabilities where that is exact, and in log space otherwise."""
    exact = jnp.all(log_tpm > math.log(scaling_threshold(log_tpm.dtype)))
    return jax.lax.cond(_in_whole_batch(exact), lambda: run(SCALED), lambda: run(LOG))


@jax.custom_batching.custom_vmap
def _in_whole_batch(flag: Bool[Array, ""]) -> Bool[Array, ""]:
    """Keep a condition scalar under `vmap`, which would otherwise run both of its branches."""
    return flag


@_in_whole_batch.def_vmap
def _(size: int, batched: list[bool], flags: Bool[Array, " batch"]) -> tuple[Array, bool]:
    return _in_whole_batch(flags.all()), False
