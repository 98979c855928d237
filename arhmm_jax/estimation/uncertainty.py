"""The normal approximation to the estimates' distribution, as a few deviations of the model."""

from dataclasses import replace

import jax
import numpy as np
from jaxtyping import Array, Float

from arhmm_jax.estimation.climbing import climb
from arhmm_jax.estimation.curvature import curvature, inverse_root
from arhmm_jax.estimation.lanes import COMPILER_OPTIONS
from arhmm_jax.estimation.problem import Problem
from arhmm_jax.estimation.work import Work
from arhmm_jax.model.coordinates import Coordinates
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.parameters import Probability


def deviations(problem: Problem) -> Work[HMM]:
    """For the problem's model, which is fitted: a canonical model with a leading axis, whose
    entries' outer products sum to the covariance of the parameters.

    So the variance of any function of them is the sum of its squared derivatives along these.
    Smooths and random effects count as priors, which gives their bands the right average coverage.
    """
    coordinates, slots, settings = problem.coordinates, problem.slots, problem.settings
    once = replace(settings, limits=settings.limits._replace(evaluations=1))
    candidate = yield from climb(replace(problem, settings=once), coordinates.vector(problem.model))
    # A logit's bound stands for infinity, and is no reason to take the estimate for certain.
    is_logit = slots.of_kind(Probability) | (np.arange(slots.size) < slots.n_logits)
    free = candidate.interior | (is_logit & np.less(*problem.bounds))
    hessian = (yield from curvature(candidate, free, central=True)).hessian
    if problem.ridge is not None:
        hessian = hessian + np.diag(problem.ridge[free])
    directions = np.zeros((slots.size, slots.size))
    directions[: free.sum(), free] = inverse_root(hessian).T
    with jax.enable_x64(True):
        return jax.tree.map(np.asarray, _along(coordinates, candidate.point, directions))


@jax.jit(compiler_options=COMPILER_OPTIONS)
def _along(
    coordinates: Coordinates, point: Float[Array, " n"], directions: Float[Array, "n n"]
) -> HMM:
    return jax.vmap(lambda direction: jax.jvp(coordinates.model, (point,), (direction,))[1])(
        directions
    )
