"""The Hessian at an optimum, from differences of the exact gradient.

That needs no other program than the one that climbs. Coordinates have no unit, and the gradient is
exact to rounding, so central differences have eight or more correct digits.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from arhmm_jax.estimation.candidates import Candidate
from arhmm_jax.estimation.climbing import job
from arhmm_jax.estimation.work import Work
from arhmm_jax.model.slots import Mask

Matrix = Float[np.ndarray, "free free"]

FORWARD_STEP, CENTRAL_STEP = 1e-7, 1e-6
FLAT = 1e-10
"""With a diagonal of ones, no eigenvalue is taken to be below this."""


class Curvature(NamedTuple):
    """The derivatives of `λ Σ φ - log L` by the `free` coordinates, without any ridge."""

    free: Mask
    gradient: Float[np.ndarray, " free"]
    hessian: Matrix


def curvature(candidate: Candidate, free: Mask, *, central: bool) -> Work[Curvature]:
    """No segment has two levels of the grouping, so one step serves an effect in all levels."""
    problem, point = candidate.problem, candidate.point
    levels, firsts = (own[free] for own in problem.coordinates.slots.levels)
    directions, direction = np.unique(firsts, return_inverse=True)
    steps = np.zeros((len(directions), len(point)))
    steps[direction, np.flatnonzero(free)] = CENTRAL_STEP if central else FORWARD_STEP
    points = [point, *(point + steps), *(point - steps if central else [])]
    # Within these bounds, a climb ends with its first evaluation.
    plain = replace(problem, ridge=None if problem.ridge is None else 0 * problem.ridge)
    reached = yield [job(replace(plain, bounds=np.stack([x, x])), x) for x in points]
    gradient, *others = (own.solution.gradient[free] for own in reached)
    ahead, behind = np.array(others[: len(steps)]), np.array(others[len(steps) :])
    slopes = (ahead - behind) / (2 * CENTRAL_STEP) if central else (ahead - gradient) / FORWARD_STEP
    rows, dense = slopes[direction], levels < 0
    is_own = dense[:, None] | (levels[:, None] == levels)
    hessian = np.where(is_own, rows, np.where(dense, rows.T, 0.0))
    return Curvature(free, gradient, (hessian + hessian.T) / 2)


def spectrum(
    matrix: Matrix,
) -> tuple[Float[np.ndarray, " free"], Matrix, Float[np.ndarray, " free"]]:
    """The eigenvalues and eigenvectors of a matrix scaled to a diagonal of ones, and the scales."""
    scale = np.sqrt(np.abs(np.diag(matrix)) + 1e-12)
    return *np.linalg.eigh(matrix / scale / scale[:, None]), scale


def inverse_root(matrix: Matrix) -> Matrix:
    """R such that R Rᵀ is the inverse. A direction that is flat, or bends the wrong way, gets a
    variance that is finite and huge."""
    values, vectors, scale = spectrum(matrix)
    return vectors / np.sqrt(np.maximum(values, FLAT)) / scale[:, None]
