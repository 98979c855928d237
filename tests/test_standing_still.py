"""Steps of zero, and positions rounded to a grid."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import arhmm_jax as ah
from arhmm_jax.estimation.rounding import Grid
from tests.models import blank_model, loglik, study_model

RESTING = ah.HMM(
    2,
    {
        "step": ah.Gamma(mean=[3, 30], sd=[3, 12], phi=[[0.3], [0.5]]),
        "angle": ah.VonMises(mean=[0, 0], kappa=[0.5, 5], phi=[[0.1], [0.4]]),
    },
    tpm=[[0.92, 0.08], [0.08, 0.92]],
)


def on_a_grid(cell, model=RESTING, seed=0):
    truth = ah.simulate(model, 1500, seed=seed)
    return (truth[["x", "y"]] / cell).round() * cell, truth["state"]


def assert_sound(fit):
    step, angle = fit.model.families
    assert fit.converged
    assert np.isfinite(fit.parameters["estimate"]).all()
    assert fit.decode().notna().all(axis=None)
    assert (step.sd / step.mean).min() > 0.1
    assert angle.kappa.max() < 50


@pytest.mark.parametrize("zero_mass", [[0.5, 0.5], [0.9, 0.1], [0.98, 0.02]])
def test_half_of_the_steps_are_zero(zero_mass):
    truth = ah.simulate(study_model(1, zero_mass=zero_mass), 1500)
    tracks = ah.prepare(truth[["x", "y"]])
    assert (tracks["step"] == 0).mean() > 0.45
    fit = ah.fit(blank_model(), tracks)
    assert_sound(fit)
    assert_allclose(fit.model.families[0].zero_mass, zero_mass, atol=0.06)


@pytest.mark.parametrize("cell", [1, 10, 20])
@pytest.mark.parametrize("order", [0, 1])
def test_no_state_sits_on_one_length_of_a_grid(cell, order):
    fixes, states = on_a_grid(cell)
    tracks = ah.prepare(fixes)
    fit = ah.fit(blank_model(order), tracks)
    assert_sound(fit)
    assert fit.model.families[0].sd.min() > 0.25 * cell
    assert ah.accuracy(fit.decode()["state"], states) > 0.9
    assert ("lie on a grid" in " ".join(fit.notes)) == (cell > 1)


def test_a_grid_bounds_the_estimates_and_leaves_the_likelihood_and_the_units_alone():
    fixes, _ = on_a_grid(10)
    tracks = ah.prepare(fixes)
    fit = ah.fit(blank_model(), tracks)
    assert_allclose(fit.loglik, loglik(fit.model, tracks), rtol=1e-12)
    turned = (fixes @ [1, 1j]).to_numpy() * np.exp(0.4j) / 1000
    other = ah.fit(blank_model(), ah.prepare({"x": turned.real, "y": turned.imag}, lonlat=False))
    assert (other.decode()["state"] == fit.decode()["state"]).all()
    assert_allclose(1000 * other.model.families[0].sd, fit.model.families[0].sd, rtol=1e-3)


def test_rounded_degrees():
    pytest.importorskip("pyproj")
    truth = ah.simulate(RESTING, 1500)
    degrees = {"lon": 8 + truth["x"] / 110_000, "lat": 10 + truth["y"] / 111_000}
    fit = ah.fit(blank_model(), ah.prepare({name: z.round(4) for name, z in degrees.items()}))
    assert_sound(fit)
    assert ah.accuracy(fit.decode()["state"], truth["state"]) > 0.9


def test_orders_are_selected_on_a_grid():
    best = ah.select_order(blank_model(), ah.prepare(on_a_grid(10)[0]))
    assert_sound(best)
    assert best.candidates["converged"].all()
    assert best.orders[0][1] == 1


def test_a_grid_is_not_seen_where_there_is_none():
    random = np.random.default_rng(0)
    interpolated = np.repeat(random.gamma(2, 10, 300), random.choice([1, 9], 300))
    narrow = random.normal(random.choice([1, 10, 100], 2000), 0.003)
    smooth = [random.gamma(shape, 1, n) for shape in (0.5, 5, 5000) for n in (30, 300, 30_000) * 20]
    for steps in [interpolated, narrow, *smooth]:
        assert Grid.of(blank_model(), {"step": steps}) is None
