"""The default optimiser: a quasi-Newton method for a box, as an optax transformation."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float, Int

from arhmm_jax.optimisation.box import Box, Matrix, Vector, diagonal, minimise_quadratic

ROUNDING = 1e-14
"""The relative error allowed for in a value, so that the last tiny steps can be accepted."""


class BoundedBFGS(optax.GradientTransformationExtraArgs):
    """The type of `bounded_bfgs()`, which marks a transformation that keeps to a box by itself."""


class BFGSState(NamedTuple):
    """The last accepted point, the model of the objective there, and the step being tried."""

    point: Vector
    value: Float[Array, ""]
    gradient: Vector
    scale: Vector
    matrix: Matrix
    age: Int[Array, ""]
    step: Vector

    def taught_by(self, earlier: "BFGSState") -> "BFGSState":
        """A first state that keeps the matrix learnt on a similar problem. Its age marks it."""
        return self._replace(scale=earlier.scale, matrix=earlier.matrix, age=self.age - 1)


def bounded_bfgs() -> BoundedBFGS:
    """Damped BFGS within bounds, guided by an estimate of the Hessian. The default of `fit`.

    Its `update(gradient, state, params, *, value, information=None, box=None)` takes one evaluation
    of the objective at the vector `params`, and moves on to the next point to evaluate: along a new
    direction if this one was good enough, else part of the way back. A loop around it therefore
    has no inner line search, which would make every member of a `vmap` wait for the slowest.

    `information` is any positive semi-definite estimate of the Hessian at `params`. It is the first
    matrix, replaces the matrix while the value still falls quickly, and rescales it in between.
    `box` is a pair of lower and upper bounds.
    """
    return BoundedBFGS(_init, _update)


def _init(params: Any) -> BFGSState:
    zeros = jnp.zeros_like(params)
    infinity = jnp.array(jnp.inf, zeros.dtype)
    return BFGSState(params, infinity, zeros, zeros + 1, jnp.diag(zeros + 1), jnp.array(0), zeros)


def _update(
    updates: Any,
    state: Any,
    params: Any = None,
    *,
    value: Float[Array, ""],
    information: Matrix | None = None,
    box: tuple[Vector, Vector] | None = None,
    **_: Any,
) -> tuple[Vector, BFGSState]:
    gradient = updates
    lower, upper = (-jnp.inf, jnp.inf) if box is None else box
    slope = jnp.sum(state.gradient * state.step)
    accepted = value <= state.value + 1e-4 * slope + ROUNDING * jnp.abs(state.value)
    accepted &= jnp.isfinite(value + jnp.sum(gradient))

    def move_on() -> BFGSState:
        scale, matrix, age = _learn(state, value, gradient, information)
        # A quadratic is not trusted far: a logit that leaps loses its gradient and cannot return.
        reach = jnp.minimum(jnp.maximum(jnp.abs(params) / 4, 1.0), (upper - lower) / 3)
        curvature = matrix
        if information is not None:
            own = diagonal(information)
            fading = _is_fading(state, params, value, gradient, own)
            curvature = jnp.where(fading | fading[:, None], jnp.diag(own), matrix)
            reach = jnp.where(fading, 2 * reach, reach)
        room = Box(jnp.maximum(lower - params, -reach), jnp.minimum(upper - params, reach))
        step = minimise_quadratic(curvature, gradient, room)
        return BFGSState(params, value, gradient, scale, matrix, age, step)

    def go_back() -> BFGSState:
        parabola = -slope / (2 * (value - state.value - slope))
        shrink = jnp.where(parabola > 0.1, jnp.minimum(parabola, 0.5), 0.1)
        # Where even a tiny step fails, the matrix is at fault: begin anew from the same point.
        anew = ~(-slope > ROUNDING * jnp.abs(state.value))
        return state._replace(
            step=jnp.where(anew, 0.0, shrink * state.step),
            value=jnp.where(anew, jnp.inf, state.value),
        )

    new = jax.lax.cond(accepted, move_on, go_back)
    return new.point + new.step - params, new


def _is_fading(
    state: BFGSState, params: Vector, value: Float[Array, ""], gradient: Vector, information: Vector
) -> Bool[Array, " n"]:
    """Where the objective levels off like exp(-|x|), as it does along the logit of a probability
    that tends to 0. Newton's step is never longer than 1 there, but the information's is."""
    decay = jnp.log(gradient / state.gradient) + jnp.abs(state.step)
    is_far = -gradient * jnp.sign(params) > 3 * information
    # While others still move, a logit that seems to fade may yet have to return.
    is_calm = state.value - value < 0.1
    return is_far & is_calm & (state.step * params > 0) & (jnp.abs(decay) < 0.25)


def _learn(
    state: BFGSState, value: Float[Array, ""], gradient: Vector, information: Matrix | None
) -> tuple[Vector, Matrix, Int[Array, ""]]:
    """The scales, the matrix and its age after an accepted step."""
    first = (state.value == jnp.inf) & (state.age >= 0)
    scale, matrix, age = state.scale, state.matrix, state.age + 1
    if information is not None:
        scale = jnp.sqrt(diagonal(information))
        ratio = scale / state.scale
        # Far from the optimum, what earlier steps have taught no longer holds.
        refresh = first | ((state.value - value > 1) & (age >= 3))
        matrix = jnp.where(refresh, information, matrix * ratio * ratio[:, None])
        age = jnp.where(refresh, 0, age)

    step, change = state.step, gradient - state.gradient
    expected = jnp.sum(matrix * step, axis=1)
    modelled, found = jnp.sum(step * expected), jnp.sum(step * change)
    # Powell's damping keeps the matrix positive definite where the objective is not convex.
    trust = jnp.where(found < 0.2 * modelled, 0.8 * modelled / (modelled - found), 1.0)
    change = trust * change + (1 - trust) * expected
    correction = (
        change * change[:, None] / jnp.maximum(found, 0.2 * modelled)
        - expected * expected[:, None] / modelled
    )
    return scale, jnp.where(modelled > np.finfo(step.dtype).tiny, matrix + correction, matrix), age
