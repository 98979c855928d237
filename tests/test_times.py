"""Intervals, gaps, zones and clock changes."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import arhmm_jax as ah
from tests.fixes import assert_refused, facts, line, walk

seeds = st.integers(0, 2**32)


@pytest.mark.parametrize(
    "spell",
    [
        lambda s: s,
        lambda s: s.astype(str),
        lambda s: 1_700_000_000_000 + 1000 * s,
        lambda s: pd.to_timedelta(s, unit="s"),
        lambda s: pd.to_datetime(s, unit="s"),
        lambda s: pd.to_datetime(s, unit="s").dt.time,
        lambda s: pd.to_datetime(s, unit="s").astype("datetime64[ns]").astype(object),
        lambda s: pd.to_datetime(s, unit="s", utc=True).dt.tz_convert("Europe/Berlin"),
        lambda s: pd.to_datetime(s, unit="s").dt.strftime("%Y-%m-%dT%H:%M:%S+01:00"),
    ],
)
def test_rows_are_sorted_and_nothing_spans_a_gap_or_two_animals(spell):
    seconds = pd.Series([0, 30, 61, 89, 150, 180, 210, 900, 930] * 2)
    frame = line(seconds, Animal=["a"] * 9 + ["b"] * 9).assign(time=spell(seconds))
    frame = frame.iloc[np.argsort(np.arange(18) * 7 % 18)]
    tracks = ah.prepare(frame)
    assert list(tracks.index) == [0, 1, 2, 3, -1, *range(4, 13), -2, *range(13, 18)]
    assert_array_equal(tracks["segment"], np.repeat(range(4), [8, 2, 8, 2]))
    steps = [300, 310, 280, np.nan, np.nan, 300, 300, np.nan, 300, np.nan]
    assert_allclose(tracks["step"], steps * 2)
    assert list(tracks["angle"].dropna().index) == [1, 2, 5, 10, 11, 14]
    assert tracks.loc[3, "time"] < tracks.loc[-1, "time"] < tracks.loc[4, "time"]
    assert ah.prepare(frame, max_gap="0s")["segment"].nunique() == 6
    assert len(ah.prepare(frame, max_gap="15min")) == 2 * 32


@given(seeds, st.floats(0, 0.15), st.floats(0, 0.6), st.floats(1e-3, 1e5))
def test_every_fix_gets_its_slot_despite_jitter_and_losses(seed, jitter, lost, interval):
    random = np.random.default_rng(seed)
    slots = np.flatnonzero(random.uniform(size=600) >= lost)
    times = (slots + random.uniform(-jitter, jitter, len(slots))) * interval
    tracks = ah.prepare(walk(times), max_gap=np.inf)
    assert_allclose(facts(tracks)["interval"], interval, rtol=0.03)
    short = np.diff(slots) < 10
    found = np.diff(np.flatnonzero(tracks.index >= 0))
    assert_array_equal(found[short], np.diff(slots)[short])
    assert tracks["step"].count() == (np.diff(slots) == 1).sum()
    assert tracks["time"].is_monotonic_increasing


@pytest.mark.parametrize(("rate", "decimals"), [(29.97, 2), (30, 3), (0.4, 0), (1 / 3.5, 0)])
def test_rounded_stamps_do_not_drift(rate, decimals):
    tracks = ah.prepare(walk((np.arange(100_000) / rate).round(decimals)))
    assert (len(tracks), facts(tracks)["segments"]) == (100_000, 1)
    assert_allclose(facts(tracks)["interval"], 1 / rate, rtol=2e-3)


def test_a_wait_of_one_and_a_half_intervals_is_no_step():
    tracks = ah.prepare(line([0, 10, 20, 30, 44.5, 54.5, 64.5, 74.5]))
    assert_allclose(tracks["step"].dropna(), 100)
    assert len(tracks) == 9


@pytest.mark.parametrize("extra", [20.1, 23, 27, 29.9])
def test_a_fix_out_of_turn_is_left_out(extra):
    tracks = ah.prepare(line([*range(0, 100, 10), extra]))
    assert_array_equal(tracks.index, range(10))
    assert facts(tracks)["left_out"] == {"too soon after another": 1}


def test_a_repeat_without_a_position_loses_to_the_one_with_it():
    fixes = line([0, 10, 10, 20, 29, 30, 40, 50, 60])
    fixes.loc[[1, 5], "x"] = np.nan
    assert list(ah.prepare(fixes).index) == [0, 2, 3, 4, 6, 7, 8]


def test_fixes_with_no_interval_show_their_spread():
    seconds = np.random.default_rng(0).exponential(600, 500).cumsum()
    fixes = walk(pd.to_datetime(seconds, unit="s"))
    median = f"around {np.median(np.diff(seconds)) / 60:.3g} min"
    assert_refused(lambda: ah.prepare(fixes), "no regular interval", median, "resample='nearest'")
    tracks = ah.prepare(fixes, interval="20min", resample="nearest")
    durations = tracks["time"].diff().shift(-1)[tracks["step"].notna()].dt.total_seconds()
    assert len(durations) > 100
    assert_allclose(durations, 1200, rtol=0.2)


@pytest.mark.parametrize("other", [5, 7.5, 12, 13, 20])
def test_animals_at_different_rates_are_not_mixed(other):
    fixes = pd.concat([line(np.arange(200) * 10, id="a"), line(np.arange(30) * other, id="b")])
    fixes = fixes.reset_index(drop=True)
    assert_refused(lambda: ah.prepare(fixes), "several intervals", "row 200", f"{other} apart")


def test_a_change_of_rate_is_noticed_but_jitter_is_not_taken_for_one():
    times = np.cumsum([3] * 100 + [4] * 40 + [3] * 100)
    assert_refused(lambda: ah.prepare(line(times)), "several intervals", "are 4 apart")
    assert len(ah.prepare(line(times), interval=3)) == 240
    halved = ah.prepare(line(np.cumsum([3] * 100 + [6] * 40)))
    assert "29% of the fixes have a gap on both sides" in facts(halved)["summary"]
    waits = np.random.default_rng(0).uniform(0.7, 1.3, 1_000_000)
    assert facts(ah.prepare(line(waits.cumsum())))["steps"] == 999_999


def test_one_wrong_year_allocates_nothing():
    times = pd.Series(pd.date_range("2024-06-01", periods=300, freq=pd.Timedelta(seconds=1 / 30)))
    times = times.dt.as_unit("us").copy()
    times[100] += pd.DateOffset(years=18)
    tracks = ah.prepare(walk(times))
    assert len(tracks) == 300
    assert facts(tracks)["left_out"] == {"alone in a segment": 1}
    for options, parts in [
        ({}, ["row 100", "date"]),
        ({"interval": "33ms", "resample": "linear"}, []),
    ]:
        assert_refused(
            lambda options=options: ah.prepare(walk(times), max_gap=np.inf, **options),
            "limit is 20,000,000",
            *parts,
        )


def local_fixes(start, freq, zone, jitter=0, periods=40):
    instants = pd.Series(pd.date_range(start, periods=periods, freq=freq, tz="UTC"))
    instants += pd.to_timedelta(np.random.default_rng(0).integers(0, jitter + 1, periods), "s")
    instants = instants.dt.tz_convert(zone).dt.as_unit("us")
    return instants, walk(instants.dt.strftime("%Y-%m-%d %H:%M:%S"))


@pytest.mark.parametrize("freq", ["10min", "1h", "2h"])
@pytest.mark.parametrize("jitter", [0, 20])
@pytest.mark.parametrize(
    ("start", "zone"),
    [
        ("2024-10-26 22:00", "Europe/Berlin"),
        ("2024-10-26 23:00", "Europe/Berlin"),
        ("2024-03-30 22:00", "Europe/London"),
        ("2024-11-03 03:00", "America/Chicago"),
    ],
)
def test_local_times_go_through_clock_changes(start, zone, freq, jitter):
    instants, fixes = local_fixes(start, freq, zone, jitter)
    interleaved = pd.concat([fixes.assign(id=1), fixes.assign(id=2)]).sort_index(kind="stable")
    with_offsets = fixes.assign(time=instants.astype(str))
    for frame, tz in [
        (fixes, zone),
        (fixes[::-1], zone),
        (interleaved, zone),
        (with_offsets, None),
    ]:
        tracks = ah.prepare(frame, tz=tz)
        assert list(tracks["time"][:40]) == list(instants)
        assert tracks["step"].count() == len(frame) // 40 * 39


@pytest.mark.parametrize("freq", ["10min", "1h"])
@pytest.mark.parametrize("jitter", [0, 20])
def test_a_repeated_hour_is_not_shuffled_for_want_of_a_zone(freq, jitter):
    _, fixes = local_fixes("2024-10-26 22:00", freq, "Europe/Berlin", jitter)
    assert_refused(lambda: ah.prepare(fixes), "clocks go back", "2024-10-27 02:", "tz=")
    _, fixes = local_fixes("2024-10-26 22:00", freq, "UTC", jitter)
    assert len(ah.prepare(fixes)) == 40


def test_local_times_that_cannot_be_placed():
    _, fixes = local_fixes("2024-03-30 23:00", "1h", "UTC")
    assert_refused(lambda: ah.prepare(fixes, tz="Europe/Berlin"), "row 3", "skipped")
    _, fixes = local_fixes("2024-10-26 22:00", "10min", "Europe/Berlin", 20)
    for rows in (fixes.sample(frac=1, random_state=0), fixes.sort_values("time")):
        assert_refused(lambda rows=rows: ah.prepare(rows, tz="Europe/Berlin"), "twice")


def test_hours_are_not_sorted_across_days():
    days = np.repeat(["2024-06-01", "2024-06-02", "2024-06-03"], 3)
    fixes = walk([6.5, 12.5, 18.5] * 3, date=days)
    assert_refused(lambda: ah.prepare(fixes), "row 3", "starts again", "--time date")
    tracks = ah.prepare(fixes, time=["date", "time"])
    assert tracks["time"][4] == pd.Timestamp("2024-06-02 12:30Z")


@pytest.mark.parametrize("name", ["unix_timestamp", "Frame No", "Trial time", "elapsed"])
def test_numbers_under_an_unusual_name_still_show_gaps(name):
    fixes = line(np.delete(np.arange(60), 30), time_to_fix=np.arange(59) * 7 % 11)
    tracks = ah.prepare(fixes.rename(columns={"time": name}))
    assert_allclose(tracks["step"].dropna(), 10)
    assert "No times" in facts(ah.prepare(fixes.drop(columns="time")))["summary"]


def test_a_unit_in_the_name_counts():
    for name, interval in [("Time (min)", "5min"), ("time_ms", "5ms"), ("t", "5s")]:
        tracks = ah.prepare(line(range(20)).rename(columns={"time": name}), interval=interval)
        assert_array_equal(tracks["n_fixes"], [5] * 4)
    frames = line(range(20)).rename(columns={"time": "frame"})
    assert_refused(lambda: ah.prepare(frames, interval="1s"), "number of rows or frames")


def test_a_column_that_says_utc_is_not_taken_for_local():
    instants, fixes = local_fixes("2024-03-30 23:00", "1h", "UTC")
    tracks = ah.prepare(fixes.rename(columns={"time": "UTC_datetime"}), tz="Europe/Berlin")
    assert list(tracks["time"]) == list(instants)


def test_stamps_as_coarse_as_the_interval_are_told_from_lost_fixes():
    frames = np.delete(np.arange(2000), 700)
    tracks = ah.prepare(line(frames).assign(time=(frames / 60).round(2)))
    assert "60 Hz" in facts(tracks)["summary"]
    assert (len(tracks), tracks["step"].count()) == (2000, 1997)
    assert_allclose(tracks["step"].dropna(), 10)
    every_third_lost = ah.prepare(line([t for t in range(300) if t % 3]))
    assert_allclose(every_third_lost["step"].dropna(), 10)


@pytest.mark.parametrize("hours", [[0, 3, 6, 9, 12, 14, 16, 18, 20, 22], [0, 4, 8, 12, 15, 18, 21]])
def test_a_rate_for_the_day_and_one_for_the_night_are_not_mixed(hours):
    fixes = walk(pd.to_datetime([24 * day + hour for day in range(30) for hour in hours], unit="h"))
    assert_refused(lambda: ah.prepare(fixes), "several intervals", "3 h")


def test_another_sensors_rows_do_not_set_the_interval():
    fixes = line(range(500))
    fixes.loc[fixes.index % 25 > 0, ["x", "y"]] = np.nan
    assert_allclose(ah.prepare(fixes)["step"][:-1], [250] * 19)


def test_dates_that_a_spreadsheet_has_swapped_in_part():
    days = pd.date_range("2024-06-01", periods=20)
    fixes = walk([f"{day:%m/%d/%Y}" if day.day <= 12 else f"{day:%d/%m/%Y}" for day in days])
    assert_refused(lambda: ah.prepare(fixes), "'06/01/2024'", "the other way round")
    assert list(ah.prepare(walk(days.strftime("%d/%m/%Y")))["time"]) == list(
        days.tz_localize("UTC")
    )


def test_a_temperature_is_not_taken_for_the_time():
    fixes = walk(pd.date_range("2024-06-01", periods=5), T=[3, 1, 2, 5, 4])
    tracks = ah.prepare(fixes.rename(columns={"time": "Date"}), max_gap="2d")
    assert_array_equal(tracks.index, range(5))
    hourly = fixes.assign(time="2024-06-01", Hour=range(5)).rename(columns={"time": "Date"})
    assert_array_equal(ah.prepare(hourly).index, range(5))


def test_times_in_the_index_are_used_and_a_date_of_release_is_not():
    fixes = walk(pd.to_datetime([0, 1, 2, 4, 5], unit="h"), released="2024-06-01 10:30")
    for name in ("when", None):
        tracks = ah.prepare(fixes.set_index("time").rename_axis(name))
        assert tracks["step"].count() == 3
        assert list(tracks.index.drop(-1)) == list(fixes["time"])
    assert ah.prepare(fixes.drop(columns="time"))["step"].count() == 4
    assert ah.prepare(fixes, time=False)["step"].count() == 4
