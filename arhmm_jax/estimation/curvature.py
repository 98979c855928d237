"""The Hessian at an optimum, from differences of the exact gradient.

That needs no other program than the one that climbs. Coordinates have no unit, and the gradient is
exact to rounding, so the differences have about six correct digits.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from arhmm_jax.estimation.candidates import Candidate
from arhmm_jax.estimation.climbing import Point, job
from arhmm_jax.estimation.problem import Problem
from arhmm_jax.estimation.work import Job, Work
from arhmm_jax.model.slots import Mask

Vector = Float[np.ndarray, " free"]
Matrix = Float[np.ndarray, "free free"]

STEP = 1e-7
PRECISION = 1e-4
"""Forward differences do if their asymmetry is below this share of the smallest eigenvalue."""

FAINT = 1e-4
"""Less curvature than this could be rounding alone."""


class Curvature(NamedTuple):
    """The derivatives of `λ Σ φ - log L` by the `free` coordinates, without any ridge."""

    free: Mask
    gradient: Vector
    hessian: Matrix


def gradient_job(problem: Problem, point: Point) -> Job:
    """Within these bounds, a climb ends with its first evaluation."""
    ridge = None if problem.ridge is None else 0 * problem.ridge
    return job(replace(problem, ridge=ridge, bounds=np.stack([point, point])), point)


def curvature(candidate: Candidate, free: Mask, *, precise: bool) -> Work[Curvature]:
    """No segment has two levels of the grouping, so one step serves an effect in all levels."""
    problem, point = candidate.problem, candidate.point
    ridge = np.zeros(free.sum()) if problem.ridge is None else problem.ridge[free]
    gradient = candidate.solution.gradient[free] - ridge * point[free]
    levels, firsts = (own[free] for own in problem.slots.levels)
    directions, direction = np.unique(firsts, return_inverse=True)
    steps = np.zeros((len(directions), len(point)))
    steps[direction, np.flatnonzero(free)] = STEP
    dense = levels < 0

    def differences(sign: int) -> Work[Matrix]:
        reached = yield [gradient_job(problem, point + sign * step) for step in steps]
        slopes = np.array([own.solution.gradient[free] - gradient for own in reached])
        rows = slopes[direction] / (sign * STEP)
        is_own = dense[:, None] | (levels[:, None] == levels)
        return np.where(is_own, rows, np.where(dense, rows.T, 0.0))

    if not free.any():
        return Curvature(free, gradient, np.zeros((0, 0)))
    hessian = yield from differences(1)
    if precise:
        values, _, scale = spectrum((hessian + hessian.T) / 2 + np.diag(ridge))
        asymmetry = (np.abs(hessian - hessian.T) / scale / scale[:, None]).max()
        # A probability next to 0 has little curvature too, but as much gradient.
        own = np.abs(np.diag(hessian))
        is_faint = (own < FAINT) & (own > 100 * np.abs(gradient))
        if asymmetry > PRECISION * values[0] or is_faint.any():
            backward = yield from differences(-1)
            noise, hessian = np.abs(hessian - backward).max(axis=0), (hessian + backward) / 2
            # Along a coordinate without any effect, the differences are nothing but rounding.
            has_effect = np.abs(np.diag(hessian)) > np.minimum(10 * noise, FAINT)
            hessian *= has_effect & has_effect[:, None]
    return Curvature(free, gradient, (hessian + hessian.T) / 2)


def spectrum(matrix: Matrix) -> tuple[Vector, Matrix, Vector]:
    """The eigenvalues and eigenvectors of a matrix scaled to a diagonal of ones, and the scales."""
    scale = np.sqrt(np.abs(np.diag(matrix)) + 1e-12)
    return *np.linalg.eigh(matrix / scale / scale[:, None]), scale
