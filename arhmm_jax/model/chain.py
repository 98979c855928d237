"""The Markov chain: its checks, its stationary distribution and its logits."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from arhmm_jax.errors import InputError
from arhmm_jax.model.links import odds_ratio
from arhmm_jax.model.modules import is_traced
from arhmm_jax.model.parameters import above_zero

Tpm = Float[Array, "states states *rows"]

RAREST = 1e-35
"""Covariates make no transition less probable than this, which keeps rescaled arithmetic exact."""


def check_probabilities(name: str, leaf: Array, shape: tuple[int, ...]) -> None:
    """Refuse an argument unless it has `shape` and each of its rows is a distribution."""
    if leaf.shape != shape:
        raise InputError(f"{name} has shape {leaf.shape}. For {shape[0]} states give {shape}.")
    if is_traced(leaf):
        return
    for index, row in enumerate(np.atleast_2d(np.asarray(leaf))):
        subject = f"Row {index} of {name}" if len(shape) == 2 else name
        if not (row >= 0).all():
            raise InputError(f"{subject} is {row.tolist()}. Give probabilities from 0 to 1.")
        if abs(row.sum() - 1) > 1e-6:
            raise InputError(
                f"{subject} is {row.tolist()}, which sums to {row.sum():.7g}. Make it sum to 1."
            )


def reachable(tpm: Float[np.ndarray, "states states"]) -> Bool[np.ndarray, "states states"]:
    """Whether the row's state leads to the column's, in any number of steps."""
    return np.linalg.matrix_power((tpm > 0) + np.eye(len(tpm)), len(tpm)) > 0


def stationary(tpm: Float[Any, "states states *rows"]) -> Float[Any, " states *rows"]:
    """Solve δ Γ = δ by Grassmann, Taksar and Heyman's (1985) elimination.

    It never subtracts, so tiny probabilities stay precise, and it works on many matrices at once.
    """
    xp, eliminated = tpm.__array_namespace__(), []
    for last in range(len(tpm) - 1, 0, -1):
        into, out = tpm[:last, last], tpm[last, :last]
        leaving = out.sum(axis=0)
        eliminated.append((into, leaving))
        tpm = tpm[:last, :last] + into[:, None] * (out / xp.where(leaving.real > 0, leaving, 1))
    shares = xp.ones_like(tpm[0])
    for into, leaving in reversed(eliminated):
        entering = (shares * into).sum(axis=0)
        leaving = xp.where((leaving + entering).real > 0, leaving, 1)
        shares = xp.concatenate([shares * leaving, entering[None]]) / (leaving + entering)
    return shares


def from_logits(
    logits: Float[Array, "rows others"], held: Bool[np.ndarray, "rows others"] | None = None
) -> Float[Array, "rows states"]:
    """Distributions from their logits. In row i, state i is the reference.

    Entries that are `held` are probabilities already, and the others share what those leave.
    """
    if held is None or not held.any():
        return _normalised(jnp.exp(_placed(logits)))
    given = _placed(logits * held)
    return _normalised(jnp.exp(_placed(jnp.where(held, -jnp.inf, logits))), given)


def to_logits(
    probabilities: Float[np.ndarray, "*starts rows states"],
    held: Bool[np.ndarray, "rows states"] | bool = False,
) -> Float[np.ndarray, "*starts rows others"]:
    """The inverse of `from_logits`."""
    *starts, n_rows, n_states = probabilities.shape
    logs = np.log(above_zero(probabilities))
    reference = np.eye(n_rows, n_states, dtype=bool)
    logits = np.where(held, probabilities, logs - logs[..., reference][..., None])
    return logits[..., ~reference].reshape(*starts, n_rows, n_states - 1)


def initial_from_logits(logits: Float[Array, " others"]) -> Float[Array, " states"]:
    """Logit j is that of a later state against state j, so that no state is the reference.

    With few segments the estimate lies on the boundary, and these go there independently.
    """
    reached = jnp.cumsum(jnp.append(0.0, jax.nn.log_sigmoid(logits)))
    return jnp.exp(reached + jnp.append(jax.nn.log_sigmoid(-logits), 0.0))


def initial_to_logits(
    initial: Float[np.ndarray, "starts states"],
) -> Float[np.ndarray, "starts others"]:
    later = initial[:, :0:-1].cumsum(axis=1)[:, ::-1]
    return np.log(above_zero(later)) - np.log(above_zero(initial[:, :-1]))


def shifted(
    tpm: Float[Array, "states states"],
    eta: Float[Array, "states others rows"],
    held: Bool[np.ndarray, "states states"],
) -> Float[Array, "states states rows"]:
    """A matrix for each row, with `eta` added to the logits of the entries that are not `held`."""
    odds = (tpm * ~held)[..., None] * odds_ratio(_placed(eta))
    moved = _normalised(odds, (tpm * held)[..., None] if held.any() else None)
    return jnp.where(tpm[..., None] > 0, jnp.maximum(moved, RAREST), 0)


def moves_renumbered(moves: np.ndarray, permutation: Sequence[int]) -> np.ndarray:
    """Renumber an array that has a row for each state, and in it an entry for each other state."""
    return np.stack([moves[i][[j - (j > i) for j in permutation if j != i]] for i in permutation])


def _placed(moves: Float[Array, "rows others ..."]) -> Float[Array, "rows states ..."]:
    """Put a 0 on the diagonal."""
    n_rows, n_others, *rest = moves.shape
    zero = jnp.zeros((n_rows, 1, *rest), moves.dtype)
    side = np.arange(n_others + 1) - np.arange(n_rows)[:, None]
    side = side.reshape(side.shape + (1,) * len(rest))
    left, right = jnp.concatenate([moves, zero], 1), jnp.concatenate([zero, moves], 1)
    return jnp.where(side < 0, left, jnp.where(side > 0, right, 0))


def _normalised(odds: Tpm, given: Tpm | None = None) -> Tpm:
    shares = odds / reduce(jnp.add, jnp.unstack(odds, axis=1))[:, None]
    return shares if given is None else given + (1 - given.sum(axis=1, keepdims=True)) * shares
