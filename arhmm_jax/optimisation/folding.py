"""Any optax optimiser, made to stay in a box."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from arhmm_jax.optimisation.box import SNAP, Box, Vector

OVERSHOOT = 1e-9
"""How far past a bound the fold reaches, so that the bound itself is hit and not just neared."""


class FoldedState(NamedTuple):
    position: Vector
    inner: optax.OptState


def folded(
    optimizer: optax.GradientTransformation, box: Box
) -> optax.GradientTransformationExtraArgs:
    """Let `optimizer` move freely in coordinates that a sine folds into `box`.

    Clipping would mislead a line search, and a sigmoid would put each bound infinitely far away.
    Under a sine, an optimum on a bound is an ordinary smooth minimum.
    """
    inner = optax.with_extra_args_support(optimizer)
    narrow = box.upper - box.lower <= 1
    middle = jnp.where(narrow, (box.upper + box.lower) / 2, 0.0)
    radius = jnp.where(narrow, (box.upper - box.lower) / 2, 0.0) + OVERSHOOT

    def fold(position: Vector) -> Vector:
        return box.clip(jnp.where(narrow, middle + radius * jnp.sin(position), position))

    def init(params: Any) -> FoldedState:
        # On the fold itself the gradient is 0, so a start on a bound moves just inside.
        angle = jnp.arcsin(jnp.clip((params - middle) / radius, -0.99, 0.99))
        position = jnp.where(narrow, angle, params)
        return FoldedState(position, inner.init(position))

    def update(
        updates: Any,
        state: Any,
        params: Any = None,
        *,
        value: Float[Array, ""],
        value_fn: Callable[[Vector], Float[Array, ""]],
        **_: Any,
    ) -> tuple[Vector, FoldedState]:
        point, pull_back = jax.vjp(fold, state.position)
        (gradient,) = pull_back(updates)

        def advance() -> FoldedState:
            extras = {"value": value, "grad": gradient, "value_fn": lambda x: value_fn(fold(x))}
            step, inner_state = inner.update(gradient, state.inner, state.position, **extras)
            return FoldedState(state.position + step, inner_state)

        # A start that was moved inside is evaluated again there before the first step.
        new = jax.lax.cond(jnp.abs(point - params).max() <= SNAP, advance, lambda: state)
        return fold(new.position) - params, new

    return optax.GradientTransformationExtraArgs(init, update)
