"""Frames, their columns, and the way back to their rows."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import arhmm_jax as ah
from tests.fixes import assert_refused, facts, walk
from tests.models import blank_model, study_model

GAPPY = [0, 10, 20, 40, 50, 60, 300, 310]


def test_preparing_twice_changes_nothing():
    once = ah.prepare(walk(GAPPY, segment=[5, 5, 5, 5, 2, 2, 2, 2]))
    assert_array_equal(once["segment"], [0, 0, 0, 0, 0, 1, 1, 2, 2])
    assert_frame_equal(ah.prepare(once)[once.columns], once)


def test_the_users_table_and_columns_are_left_alone():
    frame = walk(GAPPY).rename(columns={"x": "a", "y": "b"}).assign(x=9)
    frame.loc[1, "a"] = np.inf
    before = frame.copy()
    tracks = ah.prepare(frame, x="a", y="b", max_gap=0)
    assert_array_equal(tracks["y"][2:], frame["b"][2:])
    assert (tracks["x_input"] == 9).all()
    tracks.loc[0, ["time", "x", "y", "x_input"]] = -1
    assert_frame_equal(frame, before)


def test_steps_and_angles_without_positions_are_kept():
    tracks = ah.prepare({"Step": [1, 2.0, 3], "angle": [nan, 0.5, 1], "t": [0, 1, 3]}, max_gap=5)
    assert_allclose(tracks[["step", "angle"]], [[1, nan], [2, 0.5], [nan, nan], [3, 1]])
    assert_refused(lambda: ah.prepare(tracks, interval=2), "need positions")


def test_trips_are_told_apart_within_each_animal():
    fixes = walk([0, 1, 2] * 4, Animal=np.repeat(["a", "b"], 6), trip=[1, 1, 1, 2, 2, 2] * 2)
    tracks = ah.prepare(fixes.sort_values("trip", kind="stable"))
    assert_array_equal(tracks["id"], fixes["Animal"])
    assert_array_equal(tracks["segment"], np.repeat(range(4), 3))


def test_the_id_is_told_from_numbers_of_fixes_and_from_headings():
    interleaved = walk(np.arange(200) // 20, ID=np.arange(200) % 20)
    assert facts(ah.prepare(interleaved))["tracks"] == 20
    numbered = walk(range(30), ID=range(30))
    assert facts(ah.prepare(numbered.iloc[[*range(30), *range(20)]]))["tracks"] == 1
    headings = walk(range(30), device_id=7, track=np.arange(30) * 77 % 360)
    assert facts(ah.prepare(headings))["segments"] == 1
    one_tag = walk(range(30), tag=7, trackId=np.repeat(["a", "b"], 15))
    assert list(ah.prepare(one_tag)["id"].unique()) == ["a", "b"]


def test_animals_whose_column_is_not_found_are_not_made_one():
    fixes = walk(range(100), Wolf=["a", "b"] * 50)
    fixes.loc[::2, "x"] += 50_000
    assert_refused(lambda: ah.prepare(fixes), "several animals", "id=")
    assert ah.prepare(fixes, id="wolf")["step"].max() < 500
    assert ah.prepare(fixes, id=False)["step"].min() > 40_000


def test_polars_frames():
    polars = pytest.importorskip("polars")
    fixes = walk(pd.to_datetime(GAPPY, unit="s", utc=True).as_unit("us"), id="007", depth=range(8))
    frame = polars.from_pandas(fixes)
    assert_frame_equal(ah.prepare(frame), ah.prepare(fixes))
    assert_frame_equal(ah.prepare(frame.lazy()), ah.prepare(fixes))


def test_an_added_row_has_only_what_its_whole_track_has():
    own = {"depth": range(16), "big": 2**60 + np.arange(16), "wet": [True, False] * 8}
    shared = {"id": np.repeat([1, 2], 8), "sex": np.repeat(["f", "m"], 8), "year": 2024}
    fixes = walk(GAPPY * 2, **own, **shared, list=[np.arange(2)] * 16)
    tracks = ah.prepare(fixes.astype({"sex": "category"}))
    assert tracks.loc[[-1, -2], [*own, "list", "x", "y"]].isna().all(axis=None)
    assert tracks.loc[[-1, -2], list(shared)].to_numpy().tolist() == [
        [1, "f", 2024],
        [2, "m", 2024],
    ]
    for name in own:
        assert list(tracks[name][fixes.index]) == list(fixes[name])


@pytest.mark.parametrize(
    "index",
    [
        range(100, 108),
        range(-4, 4),
        list("abcdefgh"),
        np.arange(8) / 2,
        pd.MultiIndex.from_product([["a", "b"], range(4)]),
    ],
)
def test_rows_keep_their_labels_and_added_ones_take_none(index):
    fixes = walk(GAPPY).set_axis(index)[::-1]
    tracks = ah.prepare(fixes)
    assert tracks.index.is_unique
    assert len(tracks) == 9
    assert_array_equal(tracks["x"].reindex(fixes.index.to_flat_index()), fixes["x"])


def test_labels_that_repeat_come_with_row_numbers():
    fixes = pd.concat([walk(GAPPY, id="a"), walk(GAPPY, 1, id="b")])[::-1]
    own = ah.prepare(fixes).query("row >= 0")
    assert_array_equal(own["x"], fixes["x"].iloc[own["row"]])


def test_results_join_back_to_the_rows_that_were_given():
    truth = ah.simulate(study_model(1), 500, n_replicates=3)
    truth = truth.assign(t=truth.index, half=truth.index // 750)
    fixes = truth[["id", "t", "x", "y", "state", "half"]].sample(frac=0.9, random_state=0)
    tracks = ah.prepare(fixes)
    assert_allclose(tracks["step"].dropna(), truth["step"][tracks["step"].dropna().index])
    joined = fixes.join(ah.fit(blank_model(), tracks).decode().add_suffix("_found"))
    assert (joined["state"] == joined["state_found"]).mean() > 0.88
    fits = ah.fit_batch(blank_model(), tracks, by="half", n_starts=1)
    assert list(fits) == [0, 1]
    assert_array_equal(fits.decode().index, tracks.index)


def test_the_summary_survives_saving_and_joining():
    tracks = ah.prepare(walk(GAPPY))
    assert facts(pd.read_parquet(io.BytesIO(tracks.to_parquet()))) == facts(tracks)
    assert len(pd.concat([tracks, ah.prepare(walk(range(3)))])) == 12


@pytest.mark.parametrize(
    "options",
    [
        {"interval": "often"},
        {"interval": 0},
        {"interval": [1]},
        {"resample": "mean"},
        {"resample": "spline", "interval": 1},
        {"max_gap": -1},
        {"max_gap": 3},
        {"max_speed": "fast"},
        {"tz": "Mars/Olympus"},
        {"date_order": "day first"},
        {"decimal": ";"},
        {"lonlat": "yes"},
        {"id": "bird"},
        {"x": ["x"]},
        {"time": []},
    ],
)
def test_a_bad_option(options):
    assert_refused(lambda: ah.prepare(walk(GAPPY), **options), next(iter(options)))


def test_a_duration_needs_times():
    fixes = walk(range(9)).drop(columns="time")
    assert_refused(lambda: ah.prepare(fixes, interval="3s"), "no column of times")
    assert len(ah.prepare(fixes, interval=3)) == 3
