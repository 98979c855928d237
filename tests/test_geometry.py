"""Steps and turns, in the plane and on the globe."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import nan, pi
from numpy.testing import assert_allclose, assert_array_equal

import arhmm_jax as ah
from arhmm_jax.data import slices
from tests.fixes import assert_refused, facts, walk

seeds = st.integers(0, 2**32)
longitudes = st.sampled_from([180, -180, 179.999, 0]) | st.floats(-180, 180)
latitudes = st.sampled_from([89.999, -89.999, 0.5]) | st.floats(-89.9, 89.9)


def on_the_globe(lon, lat, steps, turns):
    """Walk these steps and turns with GeographicLib, which shares no code with the package."""
    pytest.importorskip("pyproj")
    earth = pytest.importorskip("geographiclib.geodesic").Geodesic.WGS84
    fixes, bearing = [(lon, lat)], 0.0
    for step, turn in zip(steps, turns, strict=True):
        leg = earth.Direct(lat, lon, bearing - np.degrees(turn), step)
        lon, lat, bearing = leg["lon2"], leg["lat2"], leg["azi2"]
        fixes.append((lon, lat))
    return pd.DataFrame(fixes, columns=["Longitude", "Latitude"])


def test_steps_and_turns():
    fixes = {"x": [0, 3, 3, 3, 3, 3, 0.0], "y": [0, 0, 4, 4, 6, 5, 5.0], "depth": range(7)}
    tracks = ah.prepare(fixes)
    assert list(tracks.columns) == ["id", "segment", "time", "x", "y", "step", "angle", "depth"]
    assert_allclose(tracks["step"], [3, 4, 0, 2, 1, 3, nan])
    assert_allclose(tracks["angle"], [nan, pi / 2, nan, nan, pi, -pi / 2, nan])
    assert facts(tracks)["zero_steps"] == 1


@given(seeds, st.floats(-pi, pi), st.floats(-5e6, 5e6))
def test_turning_and_moving_the_map_changes_nothing_and_mirroring_flips_turns(seed, turn, shift):
    z = np.random.default_rng(seed).normal(0, 100, (20, 2)).cumsum(axis=0) @ [1, 1j]
    moved = (z * np.exp(1j * turn) + shift).conj()
    one, other = (ah.prepare({"x": w.real, "y": w.imag}) for w in (z, moved))
    assert_allclose(other["step"], one["step"], atol=1e-7)
    assert_allclose(other["angle"], -one["angle"], atol=1e-7)


@given(seeds, longitudes, latitudes, st.sampled_from([10, 1e3, 1e6]))
def test_a_walk_on_the_globe_gives_back_its_steps_and_turns(seed, lon, lat, size):
    random = np.random.default_rng(seed)
    steps, turns = size * random.uniform(0.5, 2, 12), random.uniform(-3.1, 3.1, 12)
    fixes = on_the_globe(lon, lat, steps, turns)
    for table in (fixes, fixes.assign(Longitude=fixes["Longitude"] % 360)):
        tracks = ah.prepare(table)
        assert_allclose(tracks["step"][:-1], steps, rtol=1e-7)
        assert_allclose(tracks["angle"][1:-1], turns[1:], atol=1e-6)
    backward = ah.prepare(fixes[::-1])
    assert_allclose(backward["angle"][1:-1], -turns[:0:-1], atol=1e-6)


@given(longitudes, latitudes, st.sampled_from(["mean", "nearest", "linear"]))
def test_resampling_keeps_a_straight_line_straight_anywhere(lon, lat, method):
    fixes = on_the_globe(lon, lat, np.full(30, 50.0), np.zeros(30)).assign(t=range(31))
    interval = 2.5 if method == "linear" else 5
    tracks = ah.prepare(fixes, interval=interval, resample=method)
    assert len(tracks) == {"mean": 6, "nearest": 7, "linear": 13}[method]
    assert_allclose(tracks["step"][:-1], 50 * interval, rtol=1e-6)
    assert_allclose(tracks["angle"][1:-1], 0, atol=1e-5)


def test_over_the_pole_and_standing_on_the_antimeridian():
    pytest.importorskip("pyproj")
    tracks = ah.prepare({"lon": [0, 123, 180, -180, 179, 180], "lat": [89, 90, 89, 89, 89, 89]})
    assert_allclose(tracks["step"][:3], [111_693.865, 111_693.865, 0], atol=1e-3)
    assert_allclose(tracks["angle"], [nan, 0, nan, nan, pi, nan], atol=1e-12)


@pytest.mark.parametrize("hole", [nan, np.inf])
@pytest.mark.parametrize("lonlat", [False, True])
def test_a_missing_fix_takes_two_steps_and_three_turns(hole, lonlat):
    if lonlat:
        pytest.importorskip("pyproj")
    x = np.arange(7.0)
    tracks = ah.prepare({"x": x, "y": np.where(x == 3, hole, x**2)}, lonlat=lonlat)
    assert_array_equal(np.flatnonzero(tracks["step"].isna()), [2, 3, 6])
    assert_array_equal(np.flatnonzero(tracks["angle"].notna()), [1, 5])


@pytest.mark.parametrize("n_rows", [8, 9, 10, 23])
def test_slices_do_not_show(monkeypatch, n_rows):
    fixes = walk(range(n_rows), id=np.arange(n_rows) // 12).astype(str)
    whole = ah.prepare(fixes)
    monkeypatch.setattr(slices, "SLICE_ROWS", 4)
    pd.testing.assert_frame_equal(ah.prepare(fixes), whole)


@pytest.mark.parametrize("origin", [(8.1, 47.2), (0, 0), (-179, -80), (47.2, 120)])
def test_x_and_y_that_could_be_degrees_are_not_guessed(origin):
    fixes = pd.DataFrame({"x": [0, 3, 3, 5.0], "y": [0, 0, 4, 4.0]}) / 1000 + list(origin)
    assert_refused(lambda: ah.prepare(fixes), "longitude and latitude", "lonlat=True", "--planar")
    assert_allclose(ah.prepare(fixes, lonlat=False)["step"][0], 0.003)


def test_degrees_by_name_or_by_word():
    pytest.importorskip("pyproj")
    fixes = pd.DataFrame({"x": [8.0, 8.0, 8.0], "y": [47.0, 47.001, 47.003]})
    named = fixes.rename(columns={"x": "LONG ", "y": "lat"})
    accelerations = named.assign(X=[0.1, 0.9, 0.3], Y=[0.2, 0.1, 0.7])
    for tracks in (ah.prepare(fixes, lonlat=True), ah.prepare(named), ah.prepare(accelerations)):
        assert_allclose(tracks["step"], [111.171, 222.342, nan], atol=1e-3)
        assert_array_equal(tracks[["x", "y"]], tracks[["lon", "lat"]])
        assert_allclose(ah.prepare(tracks)["step"], tracks["step"])
    assert_refused(lambda: ah.prepare(named, x="lat", y="long"), "Swap")
    assert_refused(lambda: ah.prepare(named + 50), "'lat' is 97.0 in row 0", "swapped")


def test_hemispheres_in_columns_and_a_failed_fix_of_a_migrant():
    pytest.importorskip("pyproj")
    fixes = pd.DataFrame({"lon": 15.0, "lat": 50 - 0.8 * np.arange(40), "E/W": "W", "N/S": "N"})
    fixes.loc[20, ["lon", "lat"]] = 0
    tracks = ah.prepare(fixes)
    assert (tracks["x"].dropna() == -15).all()
    assert_allclose(tracks["step"].dropna(), [88_800] * 37, rtol=0.01)


@pytest.mark.parametrize("crs", [4326, 32632, 3857])
def test_geopandas_points_are_measured_on_the_ground(crs):
    geopandas = pytest.importorskip("geopandas")
    fixes = on_the_globe(9, 60, [100, 200, 300], [0, 1, -2])
    points = geopandas.points_from_xy(*fixes.to_numpy().T, crs=4326)
    frame = geopandas.GeoDataFrame({"depth": range(4)}, geometry=points).to_crs(crs)
    tracks = ah.prepare(frame)
    assert type(tracks) is pd.DataFrame
    assert_allclose(tracks["step"], [100, 200, 300, nan], rtol=1e-3)
    assert_allclose(tracks["angle"], [nan, 1, -2, nan], atol=1e-4)
    assert ("lon" in tracks) == (crs != 32632)
    frame.loc[3, "geometry"] = None
    assert np.isnan(ah.prepare(frame)["step"][2])
    areas = frame.set_geometry(frame.envelope.union(frame.translate(1, 1)))
    assert_refused(lambda: ah.prepare(areas), "row 0", "MultiPoint")
