"""A loop over the rows of a block, in as few sequential steps as suit the hardware.

A step of a loop costs a CPU some 15 nanoseconds and a GPU microseconds, however little it does. So
the rows can be cut into short chunks. All chunks at once find the map from the carry that enters
them to the carry that leaves. Composing those maps gives each chunk its true first carry, and all
chunks at once then run the ordinary step.
"""

from collections.abc import Callable
from enum import Enum, auto
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, PyTree, Shaped

from arhmm_jax.recursions.arithmetic import CHUNK_ROWS, Arithmetic

Step = Callable[[Array, Any], Array]
Images = Shaped[Array, "*carry basis chunks"]


class Depth(Enum):
    """What is done in sequence: each row, each chunk, or each level of a tree of chunks."""

    ROWS = auto()
    CHUNKS = auto()
    TREE = auto()


class Maps(NamedTuple):
    """Maps from carries to carries, each held as the images of the carries in `basis`.

    `extend(images, row)` follows a map by one more row, and `compose(first, second)` by a map.
    `rescale` keeps images from underflowing, where their scale does not matter.
    """

    basis: Shaped[Array, "*carry basis"]
    extend: Step
    compose: Callable[[Images, Images], Images]
    rescale: Callable[[Images], Images] = lambda images: images

    @staticmethod
    def linear(arithmetic: Arithmetic, move: Step, like: Array) -> "Maps":
        """For a `move` that is linear in a vector `like` this."""

        def compose(first: Images, second: Images) -> Images:
            terms = arithmetic.times(first[:, None], second.swapaxes(0, 1)[:, :, None])
            return arithmetic.total(terms)

        basis = jnp.where(jnp.eye(len(like), dtype=bool), arithmetic.one, arithmetic.zero)
        return Maps(basis.astype(like.dtype), move, compose)

    @staticmethod
    def projective(arithmetic: Arithmetic, move: Step, like: Array) -> "Maps":
        """The same, for a vector whose scale does not matter."""

        def rescale(images: Images) -> Images:
            size = arithmetic.total(arithmetic.total(jax.lax.stop_gradient(images)))
            return arithmetic.divide(images, size)

        return Maps.linear(arithmetic, move, like)._replace(rescale=rescale)

    @staticmethod
    def between_states(step: Step, n_states: int) -> "Maps":
        """For a `step` from one state to another."""
        return Maps(jnp.arange(n_states, dtype=jnp.int32), step, lambda a, b: picked(b[:, None], a))


class Scanned(NamedTuple):
    """The last carry, and the carry that each row received. With chunks, also the carry that
    entered each, and what its map made of that."""

    last: Array
    received: Shaped[Array, "*carry rows"]
    chunks: tuple[Images, Images] | None = None


def picked(choices: Array, index: Array) -> Array:
    """`choices[index]` along the first axis, with the other axes broadcast. Unlike a gather, XLA
    vectorises this."""
    first, *others = jnp.unstack(choices)
    found = jnp.broadcast_to(first, jnp.broadcast_shapes(first.shape, index.shape))
    for number, own in enumerate(others, 1):
        found = jnp.where(index == number, own, found)
    return found


def scan_rows(
    step: Step, carry: Array, rows: PyTree[Array], maps: Maps, depth: Depth, reverse: bool = False
) -> Scanned:
    """Apply `step` along the last axis of `rows`, whose length is a multiple of `CHUNK_ROWS`.

    `step` must broadcast over extra last axes of both its arguments.
    """

    def scanned(step: Step, carry: Array, inputs: PyTree[Array]) -> tuple[Array, Array]:
        by_step = jax.tree.map(lambda x: jnp.moveaxis(x, -1, 0), inputs)
        last, received = jax.lax.scan(lambda c, x: (step(c, x), c), carry, by_step, reverse=reverse)
        return last, jnp.moveaxis(received, 0, -1)

    if depth is Depth.ROWS:
        return Scanned(*scanned(step, carry, rows))

    def joined(first: Images, second: Images) -> Images:
        return maps.rescale(maps.compose(first, second))

    chunks = jax.tree.map(lambda x: x.reshape(*x.shape[:-1], 1, -1, CHUNK_ROWS), rows)
    n_chunks, first = jax.tree.leaves(chunks)[0].shape[-2], carry[..., None, None]
    identity = jnp.broadcast_to(maps.basis[..., None], (*maps.basis.shape, n_chunks))
    own = scanned(maps.extend, identity, chunks)[0]
    if depth is Depth.CHUNKS:
        last, entering = scanned(joined, first, maps.rescale(own)[..., None, :])
        entering = entering[..., 0, :]
    else:
        so_far = jax.lax.associative_scan(joined, maps.rescale(own), reverse, own.ndim - 1)
        leaving = joined(first, so_far)
        last = leaving[..., :1] if reverse else leaving[..., -1:]
        parts = [leaving[..., 1:], first] if reverse else [first, leaving[..., :-1]]
        entering = jnp.concatenate(parts, axis=-1)
    received = scanned(step, entering, chunks)[1].reshape(*carry.shape, -1)
    return Scanned(last[..., 0, 0], received, (entering, maps.compose(entering, own)))
