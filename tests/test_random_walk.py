"""The position model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import arhmm_jax as ah
from tests import naive

TPM = [[0.9, 0.1], [0.15, 0.85]]
TRUTH = ah.HMM(2, {"position": ah.RandomWalk(persistence=[-0.2, 0.8], sd=[3, 12])}, tpm=TPM)
MODEL = ah.HMM(2, {"position": ah.RandomWalk()})


@pytest.fixture(scope="module")
def sims():
    return ah.simulate(TRUTH, 1000, n_replicates=3)


@pytest.fixture(scope="module")
def fit(sims):
    return ah.fit(MODEL, sims)


def estimates(fit):
    return fit.parameters["estimate"]


def test_the_truth_is_recovered(fit, sims):
    assert_allclose(estimates(fit), [-0.2, 0.8, 3, 12, 0.9, 0.15, 0.1, 0.85], rtol=0.04, atol=0.03)
    assert (fit.decode()["state"] == ah.decode(TRUTH, sims)["state"]).mean() > 0.99


def test_the_likelihood_is_normal_in_both_axes_with_gaps_and_stops(sims):
    tracks = sims.groupby("id").head(200).copy()
    tracks.loc[[50, 1100, 1101], "x"] = np.nan
    tracks.loc[[71, 72], ["x", "y"]] = tracks.loc[70, ["x", "y"]].to_numpy()
    fit, total = ah.fit(MODEL, tracks), 0
    walk = fit.model.emissions["position"]
    for _, own in tracks.groupby("id"):
        moves = own[["x", "y"]].diff().shift(-1)
        now, before = (m.to_numpy()[..., None] for m in (moves, moves.shift()))
        densities = stats.norm.logpdf(now, walk.persistence * before, walk.sd).sum(axis=1)
        total += naive.forward(np.nan_to_num(densities), fit.model.tpm)
    assert_allclose(fit.loglik, total, rtol=1e-11)


def test_an_offset_changes_nothing(fit, sims):
    moved = ah.fit(MODEL, sims.assign(x=sims["x"] + 5e6, y=sims["y"] - 5e6))
    assert_allclose(estimates(moved), estimates(fit), rtol=1e-6)


@pytest.mark.parametrize(("lon", "lat"), [(180, -40), (10, 89.99)])
def test_degrees_are_handled_in_metres(fit, sims, lon, lat):
    pyproj = pytest.importorskip("pyproj")
    unproject = pyproj.Proj(proj="aeqd", lon_0=lon, lat_0=lat, ellps="WGS84")
    degrees = dict(zip(["lon", "lat"], unproject(sims["x"], sims["y"], inverse=True), strict=True))
    tracks = ah.prepare(sims[["id"]].assign(**degrees), quiet=True)
    assert_allclose(estimates(ah.fit(MODEL, tracks)), estimates(fit), rtol=1e-4)


def test_no_move_reaches_into_another_member_of_a_batch(sims):
    fits = ah.fit_batch(MODEL, sims.assign(id=0), by="replicate")
    assert fits[1].loglik == ah.fit(MODEL, sims[sims["replicate"] == 1]).loglik
