"""The optimiser and its loop, on problems that have nothing to do with HMMs."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize

import arhmm_jax as ah
from arhmm_jax.optimisation.box import Box
from arhmm_jax.optimisation.loop import Limits, begin, minimise

pytestmark = pytest.mark.usefixtures("x64")
LIMITS = Limits(tolerance=1e-12, evaluations=20_000, patience=2_000)
UNIT_BOX = Box(np.zeros(8), np.ones(8))


def solve(objective, start, box, optimizer, limits):
    return minimise(objective, begin(start, box, optimizer), box, optimizer, limits).best


def least_squares(matrix, target):
    def objective(x):
        residual = matrix @ x - target
        return residual @ residual / 2, matrix.T @ residual, matrix.T @ matrix, None

    return objective


@pytest.mark.parametrize(
    "optimizer", [ah.bounded_bfgs(), optax.lbfgs(), optax.adam(0.03)], ids=["own", "lbfgs", "adam"]
)
def test_bounded_least_squares_under_vmap(optimizer):
    random = np.random.default_rng(0)
    matrices, targets = random.normal(size=(6, 20, 8)), 3 * random.normal(size=(6, 20))

    def fit(matrix, target):
        return solve(least_squares(matrix, target), jnp.full(8, 0.5), UNIT_BOX, optimizer, LIMITS)

    solutions = jax.jit(jax.vmap(fit))(matrices, targets)
    expected = np.array(
        [
            optimize.lsq_linear(a, b, (0, 1), "bvls").x
            for a, b in zip(matrices, targets, strict=True)
        ]
    )
    assert solutions.converged.all()
    assert_allclose(solutions.point, expected, atol=1e-5)
    assert_array_equal(solutions.point == 0, expected < 1e-12)


def test_works_in_a_plain_optax_loop():
    def rosenbrock(x):
        return 100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2

    optimizer = ah.bounded_bfgs()

    @jax.jit
    def step(x, state):
        value, gradient = jax.value_and_grad(rosenbrock)(x)
        updates, state = optimizer.update(gradient, state, x, value=value)
        return optax.apply_updates(x, updates), state

    x = jnp.array([-1.2, 1.0])
    state = optimizer.init(x)
    for _ in range(100):
        x, state = step(x, state)
    assert_allclose(x, [1, 1], atol=1e-6)


def test_steps_back_from_where_the_objective_is_nan():
    def objective(x):
        return jnp.sum(20 * x - jnp.log(x)), 20 - 1 / x, jnp.eye(1), None

    box = Box(jnp.array([-jnp.inf]), jnp.array([jnp.inf]))
    solution = solve(objective, jnp.array([0.6]), box, ah.bounded_bfgs(), LIMITS)
    assert solution.converged
    assert_allclose(solution.point, 0.05, atol=1e-6)


@pytest.mark.parametrize(
    "objective",
    [
        lambda x: (jnp.nan * x[0], 0 * x, jnp.eye(1), None),
        lambda x: (-jnp.inf + x[0], 0 * x, jnp.eye(1), None),
        lambda x: (x[0], jnp.nan * x, jnp.eye(1), None),
        lambda x: (x[0], jnp.ones(1), jnp.eye(1), None),
    ],
    ids=["nan value", "infinite value", "nan gradient", "unbounded"],
)
def test_converged_needs_a_finite_optimum(objective):
    box = Box(jnp.array([-jnp.inf]), jnp.array([jnp.inf]))
    assert not solve(objective, jnp.ones(1), box, ah.bounded_bfgs(), Limits(1e-7, 60, 20)).converged


@pytest.mark.parametrize("side", [-1e-8, 1e-8])
def test_a_minimum_just_inside_a_bound_is_not_put_on_it(side):
    objective = least_squares(40 * jnp.eye(1), jnp.array([40 * 3e-5]))
    box, limits = Box(jnp.zeros(1), jnp.ones(1)), Limits(1e-7, 60, 20)
    solution = solve(objective, jnp.array([3e-5 + side]), box, ah.bounded_bfgs(), limits)
    assert solution.converged
    assert solution.n_evaluations == 1
    assert_allclose(solution.point, 3e-5, rtol=1e-3)


def test_a_probability_that_tends_to_zero_costs_few_evaluations():
    """The logit of one success in one trial. Newton's method would need 27 steps."""

    def objective(x):
        score = jax.nn.sigmoid(-x)
        return jax.nn.softplus(-x).sum(), -score, jnp.diag(score**2), None

    box = Box(np.full(1, -30.0), np.full(1, 30.0))
    found = solve(objective, jnp.zeros(1), box, ah.bounded_bfgs(), LIMITS)
    assert found.converged and found.value < 1e-11 and found.n_evaluations <= 14
