"""The programs that are compiled for a model: one climbs, and the others take it as it is."""

from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Bool, Float

from arhmm_jax.model import likelihood, predictive
from arhmm_jax.model.coordinates import Coordinates
from arhmm_jax.model.coverage import Coverage
from arhmm_jax.model.encoded import Encoded
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.scores import scores
from arhmm_jax.optimisation.bfgs import BoundedBFGS, bounded_bfgs
from arhmm_jax.optimisation.box import Box, Matrix, Vector
from arhmm_jax.optimisation.loop import GoOn, Limits, Solution, begin, minimise
from arhmm_jax.recursions import paths
from arhmm_jax.recursions.arithmetic import Arithmetic

Memory = Float[Any, " memory"]

AFRESH, NEARBY, RESUMED = range(3)
"""What a climb takes from the memory of an earlier one: nothing, its curvature, or everything."""


class Climb(NamedTuple):
    """A penalised likelihood and a start. All numbers are traced, so none compiles again."""

    coordinates: Coordinates
    bounds: Float[np.ndarray, "2 coordinates"]
    penalty: float
    ridge: Float[np.ndarray, " coordinates"] | None
    limits: Limits
    start: Float[np.ndarray, " coordinates"]
    memory: Memory
    recall: int


class Reached(NamedTuple):
    """The best point of a climb, and its model. One that was paused goes on from its memory."""

    solution: Solution
    model: HMM
    memory: Memory
    paused: Bool[Array, ""]


class Passed(NamedTuple):
    """What a pass found. Each leaf is by block, state and strand, in strands of this `length`."""

    log_likelihood: Float[Any, ""]
    found: Any
    length: Any

    @staticmethod
    def over(data: Encoded, log_likelihood: Float[Array, ""], found: Any) -> "Passed":
        return Passed(log_likelihood, found, data.timeline.length)


def maximise(
    data: Encoded, climb: Climb, optimizer: optax.GradientTransformation, go_on: GoOn
) -> Reached:
    """Minimise the penalties less log L. Only the default optimiser has a memory, and can pause."""
    coordinates = climb.coordinates

    def penalty(vector: Vector) -> Float[Array, ""]:
        families = coordinates.families(coordinates.tied(vector))
        lasso = climb.penalty * jnp.hstack([family.phi for family in families]).sum()
        return lasso if climb.ridge is None else lasso + jnp.sum(climb.ridge * vector**2) / 2

    def objective(vector: Vector) -> tuple[Float[Array, ""], Vector, Matrix, Coverage]:
        log_likelihood, gradient, information, coverage = scores(coordinates, vector, data)
        cost, slope = jax.value_and_grad(penalty)(vector)
        if climb.ridge is not None:
            information += jnp.diag(climb.ridge)
        return cost - log_likelihood, slope - gradient, information, coverage

    box, memory, template = Box(*jnp.asarray(climb.bounds)), climb.memory, coordinates.template
    coverage = Coverage.empty(template.n_states, len(template.responses))
    progress = begin(jnp.asarray(climb.start), box, optimizer, coverage)
    if isinstance(optimizer, BoundedBFGS):
        earlier = ravel_pytree(progress)[1](jnp.asarray(memory))
        nearby = progress._replace(optimizer=progress.optimizer.taught_by(earlier.optimizer))
        progress = jax.tree.map(
            lambda *choices: jax.lax.select_n(climb.recall, *choices), progress, nearby, earlier
        )
        progress = minimise(objective, progress, box, optimizer, climb.limits, go_on)
        memory = ravel_pytree(progress)[0]
    else:
        progress = minimise(objective, progress, box, optimizer, climb.limits)
    best = progress.best
    return Reached(best, coordinates.model(best.point), memory, progress.unfinished(climb.limits))


@cache
def blank_memory(n_coordinates: int, n_states: int, n_responses: int) -> Memory:
    """A memory is the loop's whole state as one array, which is quicker to pass than many."""

    def flat(start: Vector) -> Vector:
        coverage = Coverage.empty(n_states, n_responses)
        return ravel_pytree(begin(start, Box(start, start), bounded_bfgs(), coverage))[0]

    return np.zeros(jax.eval_shape(flat, np.zeros(n_coordinates)).shape)


def decode(data: Encoded, arguments: tuple[HMM, None], arithmetic: Arithmetic, _: GoOn) -> Passed:
    value, path, probabilities = likelihood.decode(arguments[0], data, arithmetic)
    return Passed.over(data, value, (path[:, None], probabilities))


def one_step_ahead(
    data: Encoded, arguments: tuple[HMM, None], arithmetic: Arithmetic, _: GoOn
) -> Passed:
    return Passed.over(data, *predictive.one_step_ahead(arguments[0], data, arithmetic))


def sample_path(
    data: Encoded, arguments: tuple[HMM, int], arithmetic: Arithmetic, _: GoOn
) -> Passed:
    model, seed = arguments
    past = likelihood.forward(model, data, arithmetic)[0]
    path = paths.sample_path(past, jax.random.key(seed))
    return Passed.over(data, past.log_likelihood, path[:, None])
