"""Gradients and Hessians, against finite differences."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from jax.flatten_util import ravel_pytree
from numpy.testing import assert_allclose

import arhmm_jax as ah
from arhmm_jax.data.layout import Layout
from arhmm_jax.data.responses import read_responses
from arhmm_jax.data.rows import Rows
from arhmm_jax.estimation.starts import Starts
from arhmm_jax.model.encoded import Encoded
from arhmm_jax.model.scores import scores
from tests.models import blank_model, study_model
from tests.test_likelihood import random_model, random_tracks

pytestmark = pytest.mark.usefixtures("x64")


def differences(function, x, h=1e-5):
    """Central differences of fourth order."""

    def along(e):
        near, far = (function(x + k * h * e) - function(x - k * h * e) for k in (1, 2))
        return (8 * near - far) / (12 * h)

    return np.array([along(e) for e in np.eye(len(x))])


def assert_derivatives(function, x, reverse_twice=False):
    value, gradient = jax.jit(function), jax.jit(jax.grad(function))
    assert_allclose(gradient(x), differences(value, x), rtol=1e-6, atol=1e-6, equal_nan=False)
    expected = differences(gradient, x)
    hessian = jax.jacrev(gradient) if reverse_twice else jax.hessian(function)
    assert_allclose(jax.jit(hessian)(x), expected, rtol=1e-6, atol=1e-5, equal_nan=False)


@pytest.mark.parametrize(
    ("n_states", "options"),
    [(3, {"zero_mass": True}), (2, {"initial": "per_track"}), (2, {"initial": [0.3, 0.7]})],
)
def test_with_missing_values_and_padding(n_states, options):
    random = np.random.default_rng(3)
    model = random_model(random, n_states, 2, 1, **options)
    data = ah.encode(model, random_tracks(random, [300, 3, 260], zeros="zero_mass" in options))
    x, unravel = ravel_pytree(model)
    assert_derivatives(lambda x: ah.log_likelihood(unravel(x), data), x, "zero_mass" in options)


@pytest.mark.parametrize("reverse_twice", [False, True])
def test_with_an_impossible_transition_and_far_outliers(reverse_twice):
    tracks = pd.DataFrame({"step": [40, 1, 1.1, np.nan, 60, 0.9, 100]})

    def build(x):
        step = ah.Gamma(mean=jnp.array([x[0], 100 * x[1]]), sd=[0.1, 2])
        return ah.HMM(2, {"step": step}, tpm=[[1 - x[2], x[2]], [0, 1]], initial=[1, 0])

    x = jnp.array([1.0, 1.0, 0.1])
    data = ah.encode(build(x), tracks)
    assert_derivatives(lambda x: ah.log_likelihood(build(x), data), x, reverse_twice)
    gradient = jax.grad(ah.log_likelihood)(build(x), data)
    assert np.isfinite(ravel_pytree(gradient)[0]).all()


@pytest.mark.skipif(jax.__version_info__ >= (0, 11), reason="It has one code generator.")
@pytest.mark.parametrize("function", [ah.log_likelihood, jax.grad(ah.log_likelihood)])
def test_a_users_code_generator_gives_the_same(function):
    data = ah.encode(model := study_model(2), ah.simulate(model, 600))
    own, users = (
        jax.jit(function, compiler_options={"xla_cpu_use_fusion_emitters": on})(model, data)
        for on in (False, True)
    )
    assert_allclose(ravel_pytree(users)[0], ravel_pytree(own)[0], rtol=1e-9, atol=1e-9)


def test_finite_where_the_mean_angle_is_undefined():
    model = ah.HMM(1, {"angle": ah.VonMises(mean=[0], kappa=[2], phi=[[0.5]])})
    data = ah.encode(model, {"angle": [np.pi, 0.3]})
    assert np.abs(ravel_pytree(jax.grad(ah.log_likelihood)(model, data))[0]).max() < 1e5


def test_vmap_over_models_and_over_data(tracks):
    first = study_model(1)
    tpms = [[[0.7, 0.3], [0.4, 0.6]], [[0.5, 0.5], [0.0, 1.0]]]
    models = [first, *(eqx.tree_at(lambda m: m.tpm, first, np.array(tpm)) for tpm in tpms)]
    datasets = [ah.encode(first, part) for _, part in tracks.groupby("id")]
    both = jax.jit(jax.value_and_grad(ah.log_likelihood))

    def stack(trees):
        return jax.tree.map(lambda *leaves: jnp.stack(leaves), *trees)

    batched = jax.vmap(both)(stack(models), stack(datasets))
    single = stack([both(model, data) for model, data in zip(models, datasets, strict=True)])
    assert_allclose(ravel_pytree(batched)[0], ravel_pytree(single)[0], rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("initial", ["stationary", "estimated", "per_track"])
def test_the_optimisers_gradient_is_that_of_the_log_likelihood(initial):
    tracks = random_tracks(np.random.default_rng(5), [400, 2, 300], zeros=True)
    blank = blank_model((2, 0, 1), 3, initial=initial, conditioning="per_state")
    model, responses = read_responses(blank, tracks, adapt=True)
    rows = Rows.of(model, responses.observations)
    starts = Starts(model, rows, seed=0)
    coordinates, x = starts.coordinates, starts.vectors(range(1, 2))[0]
    with_spares = Encoded(rows.in_blocks(Layout(16, 64), 11), model.lags_needed, n_used=11)
    found = jax.jit(scores)(coordinates, x, with_spares)
    data = ah.encode(model, tracks)
    function = jax.jit(lambda x: ah.log_likelihood(coordinates.model(x), data))
    assert_allclose(found.log_likelihood, function(x), rtol=1e-13)
    assert_allclose(found.gradient, differences(function, x), rtol=1e-6, atol=1e-6)
    assert np.linalg.eigvalsh(found.information).min() > -1e-9
