"""Building and copying the model's modules."""

from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from arhmm_jax.errors import InputError

Module = TypeVar("Module")


def is_traced(value: object) -> bool:
    """Whether `value` holds numbers that are not known yet, and so cannot be checked."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))


def as_leaf(name: str, value: Any) -> Any:
    """Store the argument `name`: in NumPy, which keeps float64 whatever JAX's global setting."""
    if is_traced(value):
        return jnp.asarray(value, float)
    try:
        return np.array(value, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} is {value!r}. Give numbers, in rows of equal length.") from None


def replaced(module: Module, **fields: Any) -> Module:
    """A copy of a module with other fields, unchecked. Unlike `eqx.tree_at`, also static ones."""
    duplicate = object.__new__(type(module))
    vars(duplicate).update(vars(module), **fields)
    return duplicate
