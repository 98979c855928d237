"""Agreement with the paper, moveHMM, hmmTMB and TMB on real tracks."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import arhmm_jax as ah
from tests.fixes import facts
from tests.models import blank_model


def estimates(fit):
    step, angle = fit.model.families
    return np.array([step.mean, step.sd, angle.mean, angle.kappa])


@pytest.mark.parametrize(
    ("file", "loglik"), [("terns_1hz_as_published.csv", -3307.06), ("terns_1hz.csv", -980.519)]
)
def test_terns_reach_the_best_optimum_from_any_seed(shared, file, loglik):
    tracks = pd.read_csv(shared / "reference" / file)
    found = [ah.fit(blank_model(), tracks, seed=seed).loglik for seed in range(25)]
    assert_allclose(found, loglik, rtol=0, atol=2e-3)


def test_terns_give_the_papers_estimates(shared):
    fit = ah.fit(blank_model(), pd.read_csv(shared / "reference/terns_1hz_as_published.csv"))
    printed = [[647.882, 898.314], [225.487, 62.210], [0.044, 0.119], [3.049, 18.376]]
    assert_allclose(estimates(fit), printed, rtol=1e-3, atol=5e-4)
    assert_allclose(fit.model.tpm, [[0.792, 0.208], [0.139, 0.861]], atol=1e-3)
    phi = [family.phi[:, 0] for family in fit.model.families]
    assert_allclose(phi, [[0.465, 0.791], [0.348, 0.799]], atol=1e-3)


def test_terns_at_30_hz(shared):
    tracks = ah.read_tracks(shared / "data/terns_30hz.csv")
    assert tracks["segment"].nunique() == 107
    fit = ah.fit(blank_model(), tracks.dropna(subset=["step", "angle"]))
    assert fit.loglik >= 360162.44
    assert_allclose(fit.model.emissions["angle"].kappa, [65, 1603], atol=0.5)


def assert_fits_and_selects(tracks, largest=2):
    for verb, order in [(ah.fit, 1), (ah.select_order, largest)]:
        fit = verb(blank_model(order), tracks)
        assert fit.converged
        assert fit.shares.min() > 0.1
        assert fit.decode().notna().all(axis=None)


def durations(tracks):
    """Of the steps, in seconds."""
    return -tracks["time"].diff(-1)[tracks["step"].notna()].dt.total_seconds()


def test_raw_terns(shared):
    tracks = ah.read_tracks(shared / "data/terns_30hz.csv")
    assert (len(tracks), facts(tracks)["segments"], facts(tracks)["rows_added"]) == (65_181, 107, 0)
    assert "30 Hz" in facts(tracks)["summary"]
    assert_fits_and_selects(tracks, largest=1)  # Each further order takes half a minute.


def test_block_means_give_the_papers_terns(shared):
    expected = pd.read_csv(shared / "reference/terns_1hz.csv")
    tracks = ah.read_tracks(shared / "data/terns_30hz.csv", interval="1s")
    long = tracks[tracks["id"].isin(expected["id"])].dropna(subset=["step", "angle"])
    assert_array_equal(long["id"], expected["id"])
    assert_allclose(long[["step", "angle"]], expected[["step", "angle"]], rtol=0, atol=1e-12)


def test_raw_storks(shared):
    pytest.importorskip("pyproj")
    tracks = ah.read_tracks(shared / "data/storks.csv")
    assert_allclose(durations(tracks), 1, atol=0.0011)
    assert tracks["step"].count() == 21_885
    assert (tracks.groupby("segment").size() >= 300).sum() == 73
    assert_fits_and_selects(tracks)


def test_raw_bats(shared):
    pytest.importorskip("pyproj")
    tracks = ah.read_tracks(shared / "data/bats_movebank.csv")
    assert "Interval 30 s" in facts(tracks)["summary"]
    assert tracks["id"].nunique() == 8
    assert durations(tracks).between(20, 42).all()
    assert tracks.groupby("segment")["time"].diff().max() < pd.Timedelta("43s")
    assert_fits_and_selects(tracks)


def test_haggis_as_movehmm_has_it(shared, peers, haggis):
    rows = pd.read_csv(shared / "reference/haggis_stationary.csv")
    assert_allclose(haggis[["step", "angle"]], rows[["step", "angle"]], atol=1e-10)
    fit, peer = ah.fit(blank_model(0), haggis), peers["haggis_stationary"]
    assert abs(fit.loglik - peer["loglik"]) < 1e-4
    columns = [("step", "mean"), ("step", "sd"), ("angle", "mean"), ("angle", "concentration")]
    expected = [[state[name] for state in peer[part]] for part, name in columns]
    assert_allclose(estimates(fit), expected, rtol=1e-4)
    decoded = fit.decode()
    assert_array_equal(decoded["state"], rows["state"] - 1)
    assert_allclose(decoded["prob_0"], rows["prob_1"], atol=1e-4)


def test_haggis_per_track_as_hmmtmb_has_it(peers, haggis):
    fit = ah.fit(blank_model(0, initial="per_track"), haggis)
    peer = peers["haggis_initial_per_track"]
    assert abs(fit.loglik - peer["loglik"]) < 1e-4
    expected = [[row["state 1"], row["state 2"]] for row in peer["parameters"]]
    assert_allclose(estimates(fit), expected, rtol=1e-4)
    assert_allclose(fit.model.tpm, peer["tpm"], atol=1e-4)


def test_elk_with_their_one_zero_step(shared, peers):
    tracks = ah.read_tracks(shared / "data/elk.csv")
    step = ah.fit(blank_model(0), tracks).model.emissions["step"]
    # moveHMM's model has a covariate on the transitions, which moves these a little.
    peer = pd.DataFrame(peers["elk_zero_mass"]["step"])
    assert_allclose(step.mean / 1000, peer["mean"], rtol=0.1)
    assert_allclose(step.zero_mass, peer["zero-mass"], atol=2e-4)
