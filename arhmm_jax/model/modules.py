"""Building and copying the model's modules."""

from typing import Any, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from arhmm_jax.errors import InputError


class Module(eqx.Module):
    """An equinox module whose methods are plain ones.

    equinox builds a pytree for each method that is looked up, a tenth of the time of a small fit.
    """

    __getattribute__ = object.__getattribute__


M = TypeVar("M", bound=eqx.Module)


def is_traced(value: object) -> bool:
    """Whether `value` holds numbers that are not known yet, and so cannot be checked."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))


def as_leaf(name: str, value: Any) -> Any:
    """Store the argument `name`: in NumPy, which keeps float64 whatever JAX's global setting."""
    if isinstance(value, str):
        raise InputError(
            f"{name} is {value!r}. Give numbers here, and a formula to the HMM, as formulas= or "
            "transitions=."
        )
    if is_traced(value):
        return jnp.asarray(value, float)
    try:
        return np.array(value, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} is {value!r}. Give numbers, in rows of equal length.") from None


def replaced(module: M, **fields: Any) -> M:
    """A copy of a module with other fields, unchecked. Unlike `eqx.tree_at`, also static ones."""
    duplicate = object.__new__(type(module))
    vars(duplicate).update(vars(module), **fields)
    return duplicate


def as_call(module: Module, **arguments: Any) -> str:
    """A module written as the call that builds it, with numbers to six digits."""

    def written(value: Any) -> str:
        if not isinstance(value, np.ndarray | jax.Array) or is_traced(value):
            return repr(value)
        if value.size > 1000:
            return f"<array of shape {value.shape}>"
        return str(np.vectorize(lambda x: float(f"{x:.6g}"), [float])(np.asarray(value)).tolist())

    given = [f"{name}={written(value)}" for name, value in arguments.items() if value is not None]
    return f"{type(module).__name__}({', '.join(given)})"


def as_tuples(nested: Any) -> Any:
    """Nested lists as a static field holds them."""
    return tuple(map(as_tuples, nested)) if isinstance(nested, list) else nested
