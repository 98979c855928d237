"""The two programs that are compiled for a model: one optimises from a start, one decodes."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int

from arhmm_jax.model import likelihood
from arhmm_jax.model.coordinates import Coordinates
from arhmm_jax.model.coverage import Coverage
from arhmm_jax.model.encoded import Encoded
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.scores import scores
from arhmm_jax.optimisation.box import Box, Matrix, Vector
from arhmm_jax.optimisation.loop import Limits, Solution, minimise
from arhmm_jax.recursions.arithmetic import LOG, SCALED, scaling_threshold

# These make the programs about a third faster on a CPU. The older code generator, which JAX 0.11
# dropped, also halves the time to compile. Options belong to a program, not to the process.
COMPILER_OPTIONS: dict[str, bool | str] = (
    {"xla_cpu_use_fusion_emitters": False}
    if jax.__version_info__ < (0, 11)
    else {"xla_cpu_opt_preset": "CPU_OPT_PRESET_FAST_COMPILE"}
)


class Problem(NamedTuple):
    """A penalised likelihood to maximise. All its numbers are traced, so none compiles again."""

    coordinates: Coordinates
    data: Encoded
    bounds: Float[np.ndarray, "2 coordinates"]
    penalty: float
    limits: Limits


@partial(jax.jit, static_argnames="optimizer", compiler_options=COMPILER_OPTIONS)
def maximise(
    problem: Problem, start: Vector, optimizer: optax.GradientTransformation
) -> tuple[Solution, HMM]:
    """Minimise `λ Σ φ - log L` from one start. Returns the solution, and its model."""
    coordinates = problem.coordinates

    def penalty(vector: Vector) -> Float[Array, ""]:
        return problem.penalty * jnp.hstack([f.phi for f in coordinates.families(vector)]).sum()

    def objective(vector: Vector) -> tuple[Float[Array, ""], Vector, Matrix, Coverage]:
        log_likelihood, gradient, information, coverage = scores(coordinates, vector, problem.data)
        cost, slope = jax.value_and_grad(penalty)(vector)
        return cost - log_likelihood, slope - gradient, information, coverage

    box = Box(*jnp.asarray(problem.bounds))
    solution = minimise(objective, start, box, optimizer, problem.limits)
    return solution, coordinates.model(solution.point)


_decode = jax.jit(
    likelihood.decode, static_argnames="arithmetic", compiler_options=COMPILER_OPTIONS
)


class Decoded(NamedTuple):
    log_likelihood: float
    path: Int[np.ndarray, " rows"]
    probabilities: Float[np.ndarray, "states rows"]


def decode_rows(model: HMM, data: Encoded) -> Decoded:
    """Viterbi's path and the state probabilities of every row of the blocks in use."""
    arithmetic = SCALED if model.tpm.min() > scaling_threshold(data.dtype) else LOG
    with jax.enable_x64(True):
        value, path, probabilities = _decode(model.canonical(), data, arithmetic)
    used = np.s_[: np.asarray(data.n_used)]
    by_state = np.asarray(probabilities)[used].swapaxes(0, 1)
    return Decoded(
        float(value), np.asarray(path)[used].ravel(), by_state.reshape(model.n_states, -1)
    )
