"""Forecasts, against the futures of simulated tracks."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import arhmm_jax as ah
from tests import test_covariates, test_random_walk
from tests.models import blank_model, study_model

N_TRACKS, PAST, STEPS = 250, 12, 5
CASES = {
    "steps": (study_model(2), blank_model(2)),
    "walk": (test_random_walk.TRUTH, test_random_walk.MODEL),
}


@pytest.fixture(scope="module", params=CASES)
def case(request):
    truth, model = CASES[request.param]
    fit = ah.fit(model, ah.simulate(truth, 30_000), n_starts=1)
    return fit, ah.simulate(truth, PAST + STEPS + 1, n_replicates=N_TRACKS, seed=1)


def rows(sims, start):
    return sims[(sims.groupby("id").cumcount() - start).between(0, STEPS - 1)].reset_index()


def test_forecasts_are_calibrated(case):
    fit, sims = case
    past = ah.prepare(sims.groupby("id").head(PAST + 1)[["id", "x", "y"]], quiet=True)
    found, now, then = fit.forecast(STEPS, past, level=0.8), rows(sims, PAST), rows(sims, PAST + 1)
    assert found[["id", "horizon"]].iloc[-1].tolist() == [N_TRACKS - 1, STEPS]
    inside = {
        name: then[name].between(found[f"{name}_lower"], found[f"{name}_upper"]) for name in "xy"
    }
    inside["radius"] = np.hypot(then["x"] - found["x"], then["y"] - found["y"]) < found["radius"]
    for name in {"step", "angle"} & {*found.columns}:
        inside[name] = now[name].between(found[f"{name}_lower"], found[f"{name}_upper"])
    coverage = pd.DataFrame(inside).groupby(found["horizon"]).mean()
    assert_allclose(coverage, 0.8, atol=0.08)
    assert_allclose(coverage.mean(), 0.8, atol=0.05)
    bins = now["state"].groupby(found["prob_1"] > 0.5).mean()
    assert_allclose(bins, found["prob_1"].groupby(found["prob_1"] > 0.5).mean(), atol=0.06)


def test_a_last_row_that_has_its_step_is_part_of_the_past(case):
    fit, sims = case
    own = sims[sims["id"] == 0]
    prepared = ah.prepare(own.head(PAST + 1)[["id", "x", "y"]], quiet=True)
    simulated = own.head(PAST + ("step" not in fit.model.responses))
    expected = fit.forecast(STEPS, prepared).drop(columns="time")
    pd.testing.assert_frame_equal(fit.forecast(STEPS, simulated), expected, atol=0.05)


def test_degrees_are_forecast_across_the_antimeridian(case):
    pyproj = pytest.importorskip("pyproj")
    fit, sims = case
    plane = sims[sims["id"] == 0][["x", "y"]]
    plane = plane - plane.iloc[-1]
    project = pyproj.Proj(proj="aeqd", lon_0=180, lat_0=60, ellps="WGS84")
    lon, lat = project(plane["x"], plane["y"], inverse=True)
    tables = ({"lon": lon, "lat": lat}, plane)
    globe, flat = (fit.forecast(STEPS, ah.prepare(own, quiet=True)) for own in tables)
    assert_allclose(project(globe["x"], globe["y"]), flat[["x", "y"]].T, atol=0.01)
    assert_allclose(globe["radius"], flat["radius"], rtol=1e-4)
    assert (globe["x_upper"] - globe["x_lower"]).max() < 0.1


def test_covariates_are_held_or_given():
    given = {
        "id": np.arange(900) // 450,
        "temp": np.sin(np.arange(900)) * 9,
        "habitat": ["forest", "open"] * 450,
    }
    sims = ah.simulate(test_covariates.TRUTH, covariates=given)
    sims["time"] = pd.date_range("2024-01-01", periods=900, freq="h", tz="UTC")
    fit = ah.fit(test_covariates.MODEL, sims, n_starts=1)
    now = fit.decode().iloc[-1, 1:].to_numpy(float)
    for covariates, temps in (None, [sims["temp"].iloc[-1]] * 2), ({"temp": [-8, 8]}, [-8, 8]):
        found = fit.forecast(2, covariates=covariates).query("id == 1")
        tpms = (
            fit.predict("tpm", {"temp": temps, "habitat": "open"})["estimate"]
            .to_numpy()
            .reshape(2, 2, 2)
        )
        assert_allclose(found[["prob_0", "prob_1"]], [now @ tpms[0], now @ tpms[0] @ tpms[1]])
    assert (found["time"] - sims["time"].iloc[-1]).tolist() == list(pd.to_timedelta([2, 3], "h"))
    each = fit.forecast(2, covariates={"id": [1, 0, 1, 0], "temp": [-8, 0, 8, 0]})
    pd.testing.assert_frame_equal(each.query("id == 1"), found)
    with pytest.raises(ah.InputError, match="'tmep' is no covariate"):
        fit.forecast(2, covariates={"tmep": 1})


def test_degrees_stay_degrees_without_the_column_lon(case):
    pytest.importorskip("pyproj")
    fit, sims = case
    own = sims[sims["id"] == 0]
    tracks = ah.prepare({"lon": 8 + own["x"] / 75e3, "lat": 47 + own["y"] / 111e3}, quiet=True)
    cut = tracks.drop(columns=["lon", "lat"])
    pd.testing.assert_frame_equal(fit.forecast(2, cut), fit.forecast(2, tracks))
    projected = cut.assign(x=own["x"], y=own["y"])
    last = fit.forecast(1, projected).iloc[0]
    assert_allclose(last[["x", "y"]].astype(float), own[["x", "y"]].iloc[-1], atol=200)


def test_a_track_that_ends_in_a_gap_is_continued_from_its_last_fix(case):
    fit, sims = case
    fixes = sims.loc[sims["id"] == 0, ["x", "y"]].assign(time=range(PAST + STEPS + 1))
    tracks = ah.prepare(fixes.drop(index=[10, 11]), quiet=True)
    found = fit.forecast(3, tracks.head(12))
    pd.testing.assert_frame_equal(found, fit.forecast(3, tracks.head(10)))
    assert found["time"].tolist() == [10, 11, 12] and found.notna().all(axis=None)
