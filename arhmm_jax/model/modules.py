"""How modules hold parameters: in float64 whatever JAX's setting, and read as NumPy arrays."""

from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from arhmm_jax.errors import InputError

Module = TypeVar("Module")


def is_traced(value: object) -> bool:
    """Whether `value` holds numbers that are not known yet, and so cannot be checked."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))


def as_leaf(name: str, value: Any) -> jax.Array:
    """Store the argument `name`. Unlike a NumPy array, a JAX one enters `jit` with all 64 bits."""
    with jax.enable_x64(True):
        if is_traced(value):
            return jnp.asarray(value, jnp.float64)
        try:
            numbers = np.array(value, np.float64)
        except (TypeError, ValueError):
            raise InputError(
                f"{name} is {value!r}. Give numbers, in rows of equal length."
            ) from None
        with jax.ensure_compile_time_eval():
            return jax.device_put(numbers)


def readable(leaf: Any) -> Any:
    """Hand out a parameter. Arithmetic on a JAX array would round it to float32 by default."""
    return np.asarray(leaf) if isinstance(leaf, jax.Array) and not is_traced(leaf) else leaf


def replaced(module: Module, **fields: Any) -> Module:
    """A copy of a module with other fields, unchecked. Unlike `eqx.tree_at`, it reaches static ones."""
    duplicate = object.__new__(type(module))
    vars(duplicate).update(vars(module), **fields)
    return duplicate
