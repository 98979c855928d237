"""Linear algebra that suits both a CPU and a GPU, also under `vmap`."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

Values = Float[Array, "..."]


def solve_positive_definite(
    matrix: Float[Array, "n n"], vector: Float[Array, " n"]
) -> Float[Array, " n"]:
    def solve(matrix: Values, vector: Values) -> Values:
        factor = jax.lax.linalg.cholesky(matrix, symmetrize_input=False)
        return jax.scipy.linalg.cho_solve((factor, True), vector)

    return _unbatched_on_cpu(solve, matrix, vector)


def _unbatched_on_cpu(function: Callable[..., Values], *arguments: Values) -> Values:
    """A batched LAPACK call waits for threads of the pool that it runs in, so programs that run at
    the same time can wait for each other forever."""

    @jax.custom_batching.custom_vmap
    def call(*arguments: Values) -> Values:
        return function(*arguments)

    @call.def_vmap
    def _(size: int, batched: list[bool], *arguments: Values) -> tuple[Values, bool]:
        def one_by_one(*arguments: Values) -> Values:
            return jax.lax.map(lambda own: call(*own), arguments)

        whole = [
            x if has else jnp.broadcast_to(x, (size, *x.shape))
            for x, has in zip(arguments, batched, strict=True)
        ]
        return jax.lax.platform_dependent(*whole, cpu=one_by_one, default=jax.vmap(function)), True

    return call(*arguments)


def outer_sums(
    a: Float[Array, "*batch i rows"], b: Float[Array, "*batch j rows"]
) -> Float[Array, "*batch i j"]:
    """`a @ b.mT`. With so few results and so many rows, a GPU is kept busy only by a reduction."""
    return jax.lax.platform_dependent(a, b, cpu=_by_product, default=_by_reduction)


def _by_product(a: Values, b: Values) -> Values:
    return jnp.einsum("...it,...jt->...ij", a, b)


def _by_reduction(a: Values, b: Values) -> Values:
    return (a[..., :, None, :] * b[..., None, :, :]).sum(axis=-1)
