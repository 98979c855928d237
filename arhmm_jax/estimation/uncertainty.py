"""The normal approximation to the estimates' distribution, as a few deviations of the model."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float

from arhmm_jax.data.rows import Rows
from arhmm_jax.estimation.candidates import Candidate
from arhmm_jax.estimation.climbing import Point, climb
from arhmm_jax.estimation.curvature import Curvature, Matrix, curvature, gradient_job, spectrum
from arhmm_jax.estimation.lanes import COMPILER_OPTIONS
from arhmm_jax.estimation.problem import Problem
from arhmm_jax.estimation.spikes import without_spikes
from arhmm_jax.estimation.work import Work
from arhmm_jax.model.coordinates import Coordinates
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.names import Cell
from arhmm_jax.model.parameters import Coefficients

CLUSTERS_AT_ONCE = 512

SINGULAR = 1e-8
"""An eigenvalue below this, of a Hessian with a diagonal of ones, counts as 0."""


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """The variance of a function of the parameters is the sum of its squared derivatives along
    `deviations`, a canonical model with a leading axis.

    Attributes:
        n_flat: So many of the first deviations are huge: the likelihood has no peak along them.
        on_bound: The responses' parameters whose coordinates are on a bound.
        n_spikes: For each response, the rows that were left out of the Hessian.
    """

    deviations: HMM
    n_flat: int
    on_bound: list[Cell]
    n_spikes: dict[str, int]


class Clusters(NamedTuple):
    """A problem's rows in independent parts, and each one's share of those that are scored."""

    rows: list[Rows]
    shares: Float[np.ndarray, " clusters"]


def uncertainty(problem: Problem, clusters: Clusters | None = None) -> Work[Uncertainty]:
    """For the problem's model, which is fitted. `clusters` give the sandwich estimate.

    Smooths and random effects count as priors, which gives their bands the right average coverage.
    """
    smooth, n_spikes = without_spikes(problem)
    once = replace(problem.settings, limits=problem.settings.limits._replace(evaluations=1))
    point = problem.coordinates.vector(problem.model)
    # The one evaluation finds the bounds that held the fit.
    candidate = yield from climb(replace(smooth, settings=once), point)
    free = np.less(*problem.bounds) & ~candidate.idle
    found = yield from curvature(candidate, free, precise=True)
    root, n_flat = _root(candidate, found)
    if clusters is not None:
        scores = (yield from _scores(problem, clusters.rows, candidate.point))[:, found.free]
        ridge = np.zeros(len(root)) if problem.ridge is None else problem.ridge[found.free]
        root[:, n_flat:] = _sandwich(root[:, n_flat:], scores, clusters.shares, ridge)
    directions = np.zeros((len(point), len(point)))
    directions[: len(root), found.free] = root.T
    with jax.enable_x64(True):
        deviations = jax.tree.map(
            np.asarray, _along(problem.coordinates, candidate.point, directions)
        )
    on_bound = problem.slots.cells(found.free & ~candidate.interior)
    return Uncertainty(deviations, n_flat, on_bound, n_spikes)


def _scores(
    problem: Problem, clusters: list[Rows], point: Point
) -> Work[Float[np.ndarray, "clusters coordinates"]]:
    """A few at a time, since each one's padded blocks are far larger than a short track."""
    gradients = []
    for start in range(0, len(clusters), CLUSTERS_AT_ONCE):
        part = [replace(own) for own in clusters[start : start + CLUSTERS_AT_ONCE]]
        reached = yield [gradient_job(replace(problem, rows=own), point) for own in part]
        gradients += [own.solution.gradient for own in reached]
    return np.array(gradients)


def _root(candidate: Candidate, found: Curvature) -> tuple[Matrix, int]:
    """R such that R Rᵀ is the covariance, and how many of its first columns are flat directions.

    A coordinate on a bound may move too, as far as the slope that presses it there allows. The
    likelihood need not be concave at a bound, and there such coordinates move on their own.
    """
    problem, free = candidate.problem, found.free
    on_bound = ~candidate.interior[free]
    at_lower = (candidate.point <= problem.bounds[0] + 1e-9)[free]
    pressure = on_bound * np.maximum(np.where(at_lower, found.gradient, -found.gradient), 0)
    # A spread that a floor holds is no better known for being pressed against it.
    pressure *= problem.slots.of_kind(Coefficients)[free]
    hessian = found.hessian + np.diag(
        pressure**2 + (0 if problem.ridge is None else problem.ridge[free])
    )
    values, vectors, scale = spectrum(hessian)
    if values.min(initial=1) < SINGULAR and on_bound.any():
        alone = np.diag(np.maximum(np.diag(hessian), found.gradient**2))
        values, vectors, scale = spectrum(np.where(on_bound | on_bound[:, None], alone, hessian))
    is_flat = values < SINGULAR
    root = vectors / np.sqrt(np.where(is_flat, SINGULAR, values)) / scale[:, None]
    return root, int(is_flat.sum())


def _sandwich(
    root: Float[np.ndarray, "free k"],
    scores: Float[np.ndarray, "clusters free"],
    shares: Float[np.ndarray, " clusters"],
    ridge: np.ndarray,
) -> Float[np.ndarray, "free k"]:
    """The root of H⁻¹ (Σ s sᵀ + prior) H⁻¹. A cluster pulls the estimates toward itself by its
    share of the rows, and its score is enlarged to make up for that."""
    centred = (scores - np.outer(shares, scores.sum(axis=0))) / np.sqrt(1 - shares)[:, None]
    meat = np.vstack([centred @ root, np.sqrt(ridge)[:, None] * root])
    return root @ np.asarray(np.linalg.qr(meat, mode="r")).T


@jax.jit(compiler_options=COMPILER_OPTIONS)
def _along(
    coordinates: Coordinates, point: Float[Array, " n"], directions: Float[Array, "n n"]
) -> HMM:
    return jax.vmap(lambda direction: jax.jvp(coordinates.model, (point,), (direction,))[1])(
        directions
    )
