"""Another interval, and jumps."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

import arhmm_jax as ah
from tests.fixes import assert_refused, facts, line, walk

seeds = st.integers(0, 2**32)


def test_block_means_are_of_whole_blocks():
    rows = np.arange(100)
    more = {"depth": rows / 7, "heading": 359.5 * (rows % 2), "zone": rows // 45, "note": "a"}
    fixes = walk((rows / 29.97).round(2), **more)
    tracks = ah.prepare(fixes, interval="1s")
    means = fixes[:90].groupby(rows[:90] // 30)[["x", "y", "depth"]].mean()
    assert_allclose(tracks[means.columns], means)
    firsts = ["time", "heading", "zone", "note"]
    pd.testing.assert_frame_equal(tracks[firsts], fixes[firsts][:90:30])
    assert_array_equal(tracks["n_fixes"], 30)
    assert facts(tracks)["left_out"] == {"in no whole block": 10}


def test_a_block_counts_only_if_its_fixes_are_centred():
    times = np.setdiff1d(np.arange(80), [13, *range(30, 35), *range(50, 60)])
    tracks = ah.prepare(line(times), interval=10)
    assert_array_equal(tracks["n_fixes"], [10, 9, 10, 0, 10, 0, 10, 10])
    assert_allclose(tracks["step"], [100, 100, nan, nan, nan, nan, 100, nan], rtol=0.02)


def test_blocks_go_by_the_clock_where_counts_differ():
    videos = [line(np.arange(10 * rate) / rate, id=rate) for rate in (25, 30)]
    tracks = ah.prepare(pd.concat(videos, ignore_index=True), interval=1)
    assert_array_equal(tracks["n_fixes"], [25] * 10 + [30] * 10)
    assert_allclose(tracks["step"].dropna(), 10)
    assert_allclose(ah.prepare(videos[0], interval=0.1)["step"].dropna(), 1)


@pytest.mark.parametrize("method", ["mean", "linear"])
@pytest.mark.parametrize("lonlat", [False, True])
def test_standing_still_stays_exact(method, lonlat):
    if lonlat:
        pytest.importorskip("pyproj")
    fixes = pd.DataFrame({"t": np.delete(np.arange(70), 24), "x": 8.1, "y": 47.3})
    tracks = ah.prepare(fixes, interval=7, resample=method, lonlat=lonlat)
    assert_array_equal(tracks["step"], [0] * 9 + [nan])


def test_nearest_fixes_keep_their_phase_across_a_hole():
    tracks = ah.prepare(line(np.delete(np.arange(25), 8)), interval=4, resample="nearest")
    assert_array_equal(tracks["time"], range(0, 25, 4))
    assert_allclose(tracks["step"], [40, nan, nan, 40, 40, 40, nan])


@given(seeds, st.floats(0.5, 30))
def test_nearest_fixes_are_the_users_own_an_interval_apart(seed, interval):
    random = np.random.default_rng(seed)
    fixes = line(random.exponential(size=400).cumsum(), id=random.integers(3, size=400))
    tracks = ah.prepare(fixes, interval=interval, resample="nearest")
    own = tracks[tracks.index >= 0]
    assert_array_equal(own[fixes.columns], fixes.loc[own.index])
    assert_allclose(tracks["step"].dropna(), 10 * interval, rtol=0.2001)
    assert len(own) + sum(facts(tracks)["left_out"].values()) == len(fixes)


@given(seeds, st.floats(0.2, 5))
def test_interpolation_is_numpys(seed, interval):
    fixes = walk(np.random.default_rng(seed).uniform(0.1, 3, 60).cumsum(), seed, depth=range(60))
    tracks = ah.prepare(fixes, interval=interval, resample="linear")
    assert_allclose(tracks["time"], np.arange(fixes["time"][0], fixes["time"][59], interval))
    assert_allclose(tracks["x"], np.interp(tracks["time"], fixes["time"], fixes["x"]), atol=1e-3)
    own = tracks[tracks.index >= 0]
    assert tracks.index.is_unique
    assert_array_equal(own["depth"], own.index)
    assert_allclose(own["time"], fixes["time"][own.index], rtol=0, atol=interval / 2)


def test_nothing_is_interpolated_unasked_or_across_a_long_gap():
    fixes = line([0, 10, 20, 500, 510])
    assert_refused(lambda: ah.prepare(fixes, interval=5), "usually 10 apart", "resample='linear'")
    tracks = ah.prepare(fixes, interval=5, resample="linear")
    assert_array_equal(tracks["time"], [0, 5, 10, 15, 20, 500, 505, 510])
    assert_array_equal(tracks["segment"], [0] * 5 + [1] * 3)


@pytest.mark.parametrize(("interval", "method"), [(8, None), (14, None), (24, "nearest")])
def test_steps_are_not_said_to_last_what_they_do_not(interval, method):
    fixes = line(range(0, 500, 10))
    assert_refused(lambda: ah.prepare(fixes, interval=interval, resample=method), "a multiple")


def test_block_means_do_not_drop_a_slower_stretch():
    fixes = line(np.cumsum([6] * 200 + [1] * 210))
    assert_refused(lambda: ah.prepare(fixes, interval=6), "resample='nearest'")


def test_bursts_have_no_block_means():
    fixes = line([600 * burst + second for burst in range(20) for second in range(30)])
    assert_refused(lambda: ah.prepare(fixes, interval="10min"), "resample='nearest'")
    assert_allclose(ah.prepare(fixes, interval="10min", resample="nearest")["step"][:-1], 6000)


@pytest.mark.parametrize("wild", [[0], [1], [9], [18], [19], [5, 6, 7], [4, 12], [0, 1], [5, 8]])
@pytest.mark.parametrize("alike", [False, True])
def test_a_speed_limit_removes_the_jumps_and_nothing_else(wild, alike):
    fixes = line(range(20))
    fixes.loc[wild, "x"] += 5000 * (1 if alike else np.arange(1, len(wild) + 1))
    assert ah.prepare(fixes)["step"].max() > 1000
    tracks = ah.prepare(fixes, max_speed=11)
    assert list(tracks.index[tracks["x"].isna()]) == wild
    assert_allclose(tracks["step"].dropna(), 10)
    assert f"{len(wild)} beyond the speed limit" in facts(tracks)["summary"]


def test_a_relocation_starts_a_segment():
    fixes = line(range(20))
    fixes.loc[8:, "x"] += 5000
    tracks = ah.prepare(fixes, max_speed=11)
    assert_array_equal(tracks["segment"], [0] * 8 + [1] * 12)
    assert tracks["x"].notna().all()
    in_milliseconds = fixes.assign(time=1_700_000_000_000 + 1000 * fixes["time"])
    assert_array_equal(ah.prepare(in_milliseconds, max_speed=11)["segment"], tracks["segment"])


@pytest.mark.parametrize("stand_in", [0, -9999])
def test_a_loggers_stand_in_is_no_position(stand_in):
    fixes = walk(range(20))
    fixes.loc[[4, 5, 11], ["x", "y"]] = stand_in
    assert list(ah.prepare(fixes)["x"].isna().pipe(np.flatnonzero)) == [4, 5, 11]
    from_there = walk(range(20))[["x", "y"]]
    assert ah.prepare(from_there - from_there.iloc[0] + stand_in)["x"].notna().all()
