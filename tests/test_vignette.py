"""Agreement with moveHMM and hmmTMB on models with covariates, and on the position model."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import arhmm_jax as ah
from tests.models import blank_model


def coefficients(peer):
    return np.array(
        [[row[move] for row in peer["transition_coefficients"]] for move in ("1 -> 2", "2 -> 1")]
    )


@pytest.mark.parametrize("formula", ["temp + slope + I(slope^2)", "temp + poly(slope, 2)"])
def test_haggis_quadratic(haggis, peers, formula):
    peer = peers["haggis_quadratic"]
    model = blank_model(0, transitions=formula, initial="estimated")
    scaled = haggis.assign(slope=(haggis["slope"] - 20) / 10, temp=(haggis["temp"] - 10) / 5)
    for tracks in haggis, scaled:
        fit = ah.fit(model, tracks)
        assert_allclose(fit.loglik, peer["loglik"], atol=1e-5, rtol=0)
    assert_allclose(fit.coefficients["estimate"], coefficients(peer).ravel(), atol=1e-3)
    assert_allclose(fit.model.initial, peer["initial"], atol=1e-3)


def test_elk_with_a_mass_at_zero(shared, peers):
    peer, elk = peers["elk_zero_mass"], ah.read_tracks(shared / "data/elk.csv")
    model = blank_model(0, transitions="scale(dist_water)", initial="estimated")
    fit = ah.fit(model, elk.assign(step=elk["step"] / 1000))
    assert fit.loglik >= peer["loglik"] - 1e-5
    assert_allclose(fit.coefficients["estimate"], coefficients(peer).ravel(), atol=5e-3)


@pytest.mark.parametrize("initial", ["stationary", "per_track"])
def test_haggis_spline(haggis, peers, shared, initial):
    curves = pd.read_csv(shared / "reference/haggis_spline.csv")
    model = blank_model(0, transitions='temp + s(slope, k = 8, bs = "ts")', initial=initial)
    fit = ah.fit(model, haggis)
    table = fit.predict("tpm", curves[["slope", "temp"]])
    for name, state in ("p12", 0), ("p21", 1):
        own = table.query(f"state == {state} and to != {state}")
        inside = own["estimate"].between(curves[f"{name}_lower"], curves[f"{name}_upper"])
        assert inside[curves["slope"].between(2, 38)].sum() == 37
        middle = curves["slope"].between(5, 35)
        for ours, theirs in ("estimate", ""), ("lower", "_lower"), ("upper", "_upper"):
            assert_allclose(own[ours][middle], curves[name + theirs][middle], atol=0.05)
    temp = fit.coefficients.query("term == 'temp'")
    assert ((temp["lower"] < 0) & (temp["upper"] > 0)).all()
    assert_allclose(temp["estimate"], peers["haggis_spline"]["temp_coefficients"], atol=0.01)


def test_haggis_random_walk(haggis, peers):
    peer = peers["haggis_random_walk"]
    model = ah.HMM(2, {"position": ah.RandomWalk()}, initial="per_track")
    fit = ah.fit(model, haggis.groupby("id").head(-1))
    walk = fit.model.emissions["position"]
    assert fit.n_rows == peer["rows"]
    found = [walk.persistence, walk.sd, *fit.model.tpm]
    assert_allclose(found, [peer["persistence"], peer["sd"], *peer["tpm"]], atol=0.002)
