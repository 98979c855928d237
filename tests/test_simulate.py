"""The sampler, against SciPy's distribution functions."""

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import arhmm_jax as ah
from tests.models import study_model


def test_each_row_follows_its_conditional_distribution():
    model = study_model(2)
    tracks = ah.simulate(model, 20_000)
    state, (step, angle) = tracks["state"].to_numpy()[2:], model.families

    def centre(family, embed, x):
        lags = np.stack([embed(x[1:-1]), embed(x[:-2])], axis=1)
        phi = family.phi[state]
        return (phi * lags).sum(axis=1) + (1 - phi.sum(axis=1)) * embed(family.mean[state])

    x, shape = tracks["step"].to_numpy(), (step.mean / step.sd)[state] ** 2
    u = stats.gamma.cdf(x[2:], shape, scale=centre(step, np.asarray, x) / shape)
    x = tracks["angle"].to_numpy()
    deviation = np.angle(np.exp(1j * x[2:]) / centre(angle, lambda a: np.exp(1j * a), x))
    v = stats.vonmises.cdf(deviation, angle.kappa[state])
    assert min(stats.kstest(w, "uniform").pvalue for w in (u, v)) > 0.01
    assert abs(np.corrcoef(u, v)[0, 1]) < 0.02


@pytest.mark.parametrize("kappa", [1e-9, 0.5, 30, 5000, 1e8])
def test_von_mises_at_any_concentration(kappa):
    model = ah.HMM(1, {"angle": ah.VonMises(mean=[0], kappa=[kappa])})
    angles = ah.simulate(model, 200_000)["angle"]
    assert stats.kstest(angles, stats.vonmises(kappa).cdf).pvalue > 0.01


@pytest.mark.parametrize("shape", [0.2, 1, 16, 1e6])
def test_gamma_at_any_shape(shape):
    model = ah.HMM(1, {"step": ah.Gamma(mean=[shape], sd=[shape**0.5])})
    assert stats.kstest(ah.simulate(model, 20_000)["step"], stats.gamma(shape).cdf).pvalue > 0.01


@pytest.mark.parametrize("initial", ["stationary", [0, 0.25, 0.75]])
def test_the_chain(initial):
    tpm = np.array([[0.7, 0.3, 0], [0.1, 0.8, 0.1], [0.5, 0, 0.5]])
    model = ah.HMM(3, {"step": ah.Gamma(mean=[1, 2, 3], sd=[1, 1, 1])}, tpm=tpm, initial=initial)
    states = ah.simulate(model, 20, n_replicates=4000)["state"].to_numpy().reshape(-1, 20)
    moves = pd.crosstab(states[:, :-1].ravel(), states[:, 1:].ravel(), normalize="index")
    assert_allclose(moves, tpm, atol=0.015)
    assert_array_equal(moves == 0, tpm == 0)
    expected = np.linalg.matrix_power(tpm, 200)[0] if initial == "stationary" else initial
    assert_allclose(np.bincount(states[:, 0]) / 4000, expected, atol=0.025)


def test_positions_give_back_the_steps_and_angles():
    tracks = ah.simulate(study_model(1, zero_mass=[0.2, 0]), 300, n_replicates=2)
    assert list(tracks.columns) == ["replicate", "id", "state", "step", "angle", "x", "y"]
    assert (tracks["step"] == 0).any()
    inner = ~tracks.groupby("id").cumcount().isin([0, 299])
    again = ah.prepare(tracks[["id", "x", "y"]])
    assert_allclose(
        again.loc[inner, ["step", "angle"]], tracks.loc[inner, ["step", "angle"]], 0, 1e-9
    )


def test_the_seed_decides_and_more_replicates_keep_the_first(tracks):
    fewer = ah.simulate(study_model(1), 500, n_replicates=2, seed=1)
    pd.testing.assert_frame_equal(fewer, tracks[:1000])
    assert not fewer.equals(ah.simulate(study_model(1), 500, n_replicates=2, seed=2))


@pytest.mark.parametrize("x64", [False, True])
def test_the_sampler_can_be_vmapped(x64):
    model = study_model(1)
    with jax.enable_x64(x64):
        keys = jax.random.split(jax.random.key(0), 3)
        states, draws = jax.jit(jax.vmap(lambda key: ah.sample(model, key, 50)))(keys)
        one_states, one = ah.sample(model, keys[2], 50)
        assert_array_equal(states[2], one_states)
        assert_allclose(draws["step"][2], one["step"], rtol=1e-5)
        assert_allclose(draws["angle"][2], one["angle"], atol=1e-5)
