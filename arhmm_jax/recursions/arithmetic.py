"""The three ways in which the recursions hold and combine probabilities."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, DTypeLike, Float

from arhmm_jax.linalg import Values, outer_sums
from arhmm_jax.recursions.blocks import in_whole_batch

T = TypeVar("T")


class Arithmetic(NamedTuple):
    """Operations on a representation of probabilities.

    `total` sums over the first axis. `rescaling` gives a factor, and its log, that brings matrices
    along the first two near 1. `pair_sums(a, tpm, b)[i, j]` is the sum over t of the plain
    probabilities `a[i, t] tpm[i, j] b[j, t]`. `agree` is equality but for rounding.
    """

    zero: float
    one: float
    times: Callable[[Values, Values], Values]
    divide: Callable[[Values, Values], Values]
    total: Callable[[Values], Values]
    from_log: Callable[[Values], Values]
    to_log: Callable[[Values], Values]
    from_probability: Callable[[Values], Values]
    to_probability: Callable[[Values], Values]
    rescaling: Callable[[Values], tuple[Values, Values]]
    pair_sums: Callable[[Values, Values, Values], Values]
    agree: Callable[[Values, Values], Bool[Array, "..."]]

    def normalised(self, x: Values) -> Values:
        return self.divide(x, self.total(x))

    def identity(self, n_states: int) -> Float[Array, "states states"]:
        return jnp.where(np.eye(n_states, dtype=bool), self.one, self.zero)


def safe_log(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The logarithm of a probability. An exact 0 counts as structural: its derivative is 0."""
    return jnp.where(x == 0, -jnp.inf, jnp.log(jnp.where(x == 0, 1.0, x)))


def _same(x: Values) -> Values:
    return x


def _sum(x: Values) -> Values:
    # Term by term: XLA fuses these with their neighbours, which it does not do for a reduction.
    return reduce(jnp.add, jnp.unstack(x))


def _max(x: Values) -> Values:
    # One instruction, where `maximum` takes three in order to pass on any NaN.
    return reduce(lambda a, b: jax.lax.select(a > b, a, b), jnp.unstack(x))


def _log_divide(x: Values | float, y: Values) -> Values:
    """Subtract, taking 0 / 0 as 0: an unreachable state stays unreachable."""
    return x - jnp.where(y == -jnp.inf, 0.0, y)


def _log_sum_exp(x: Values) -> Values:
    """Like `jax.nn.logsumexp`, but with finite derivatives where every term is minus infinity."""
    largest = jax.lax.stop_gradient(_max(x))
    total = _sum(jnp.exp(_log_divide(x, largest)))
    return largest + jnp.log(jnp.where(largest == -jnp.inf, 1.0, total))


def _log_rescaling(maps: Values) -> tuple[Values, Values]:
    factor = _log_divide(0.0, _max(_max(maps)))
    return factor, factor


def _binary_rescaling(maps: Values) -> tuple[Values, Values]:
    """By a power of two, because XLA takes logs one number at a time."""
    size = _sum(maps[:, 0])
    factor = jnp.frexp(size)[0] / size
    return factor, (jnp.frexp(factor)[1] - 1).astype(size.dtype) * math.log(2)


def _agree(a: Values, b: Values, *, are_logs: bool) -> Bool[Array, "..."]:
    info = jnp.finfo(a.dtype)
    return jnp.isclose(a, b, 64 * info.eps, 64 * (info.eps if are_logs else info.tiny))


LOG = Arithmetic(
    zero=-jnp.inf,
    one=0.0,
    times=jnp.add,
    divide=_log_divide,
    total=_log_sum_exp,
    from_log=_same,
    to_log=_same,
    from_probability=safe_log,
    to_probability=jnp.exp,
    rescaling=_log_rescaling,
    pair_sums=lambda a, tpm, b: jnp.exp(a[:, None] + tpm[..., None] + b).sum(axis=-1),
    agree=partial(_agree, are_logs=True),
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
    from_probability=_same,
    to_probability=_same,
    rescaling=_binary_rescaling,
    pair_sums=lambda a, tpm, b: tpm * outer_sums(a, b),
    agree=partial(_agree, are_logs=False),
)
"""Rescaled probabilities: no exp or log inside the loop, and exact above `scaling_threshold`."""

MAX = LOG._replace(total=_max)
"""Log space with the maximum in place of the sum: Viterbi's algorithm."""


def scaling_threshold(dtype: DTypeLike) -> float:
    """The transition probability above which `SCALED` equals `LOG`, whatever the densities.

    With every transition probability above ε, each state has a prior of at least ε in each row, and
    the columns of a map differ by at most a factor of 1 / ε. No sum that the passes divide by is
    then below ε⁶, and no later row can raise the share of what underflows by more than 1 / ε². The
    threshold, 3e-37 in float64, keeps that to rounding.
    """
    info = jnp.finfo(dtype)
    return (float(info.tiny) / float(info.eps)) ** (1 / 8)


def in_fastest_exact_arithmetic(run: Callable[[Arithmetic], T], tpms: Float[Array, "..."]) -> T:
    """Call `run` with rescaled probabilities where that is exact, and in log space otherwise."""
    exact = jnp.all(tpms > scaling_threshold(tpms.dtype))
    return jax.lax.cond(in_whole_batch(exact), lambda: run(SCALED), lambda: run(LOG))
