"""Joining the strands: from the map of each, what enters each."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, Shaped

from arhmm_jax.recursions.arithmetic import Arithmetic
from arhmm_jax.recursions.steps import Maps, PerRow, picked

Tables = Int[Array, "states strands"]


def entering(arithmetic: Arithmetic, maps: Maps, *, in_tree: bool, reverse: bool = False) -> PerRow:
    """The distribution that each map is applied to, when the first is applied to a uniform one."""

    def advance(x: Array, maps: Array) -> Array:
        return arithmetic.divide(applied(arithmetic, maps, x), arithmetic.total(x))

    def compose(first: Maps, second: Maps) -> Maps:
        both = applied(arithmetic, second[:, :, None], first)
        return arithmetic.divide(both, jax.lax.stop_gradient(both).max(axis=(0, 1)))

    uniform = jnp.full(len(maps), arithmetic.one, maps.dtype)
    return arithmetic.normalised(_received(advance, compose, uniform, maps, in_tree, reverse))


def applied(arithmetic: Arithmetic, maps: Array, x: Float[Array, "states ..."]) -> Array:
    return arithmetic.total(arithmetic.times(maps.swapaxes(0, 1), x[:, None]))


def factors(arithmetic: Arithmetic, maps: Maps) -> tuple[Float[Array, "states 1 strands"], PerRow]:
    """Where a map has rank one: what leaves it, and the share of that from each entering state."""
    leaving = arithmetic.total(maps.swapaxes(0, 1))
    return leaving[:, None], arithmetic.normalised(arithmetic.total(maps))


def have_forgotten(arithmetic: Arithmetic, maps: Maps) -> Bool[Array, ""]:
    """Whether all maps have rank one, so that what enters them changes only a scale."""
    return arithmetic.agree(maps, arithmetic.times(*factors(arithmetic, maps))).all()


def last_states(
    last: Int[Array, ""], predecessors: Tables, *, in_tree: bool
) -> Int[Array, " strands"]:
    """The state in which each strand ends, given the state before each for each end of it."""

    def advance(state: Array, tables: Array) -> Array:
        return picked(tables, state)

    def compose(first: Tables, second: Tables) -> Tables:
        return picked(second, first)

    return _received(advance, compose, last, predecessors, in_tree, reverse=True)


def _received(
    advance: Callable[[Array, Array], Array],
    compose: Callable[[Array, Array], Array],
    first: Shaped[Array, "*value"],
    maps: Shaped[Array, "*map strands"],
    in_tree: bool,
    reverse: bool,
) -> Shaped[Array, "*value strands"]:
    """`first`, advanced by all the maps before each."""
    if in_tree:
        first = first[..., None]
        leaving = advance(first, jax.lax.associative_scan(compose, maps, reverse, maps.ndim - 1))
        parts = [leaving[..., 1:], first] if reverse else [first, leaving[..., :-1]]
        return jnp.concatenate(parts, axis=-1)
    each = jnp.moveaxis(maps, -1, 0)
    _, received = jax.lax.scan(lambda x, own: (advance(x, own), x), first, each, reverse=reverse)
    return jnp.moveaxis(received, 0, -1)
