"""From positions and files to tracks."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import nan, pi
from numpy.testing import assert_allclose, assert_array_equal

import arhmm_jax as ah

WALK = pd.DataFrame({"x": [0, 3, 3, 3, 3, 3, 0.0], "y": [0, 0, 4, 4, 6, 5, 5.0]})


def test_steps_and_turns():
    tracks = ah.prepare(WALK.assign(depth=range(7)))
    assert list(tracks.columns) == ["id", "segment", "time", "x", "y", "step", "angle", "depth"]
    assert_allclose(tracks["step"], [3, 4, 0, 2, 1, 3, nan])
    assert_allclose(tracks["angle"], [nan, pi / 2, nan, nan, pi, -pi / 2, nan])


@given(st.integers(0, 2**32), st.floats(-pi, pi), st.floats(-5e6, 5e6))
def test_turning_and_moving_the_map_changes_nothing_and_mirroring_flips_turns(seed, turn, shift):
    z = np.random.default_rng(seed).normal(0, 100, (20, 2)).cumsum(axis=0) @ [1, 1j]
    moved = (z * np.exp(1j * turn) + shift).conj()
    one, other = (ah.prepare({"x": w.real, "y": w.imag}) for w in (z, moved))
    assert_allclose(other["step"], one["step"], atol=1e-7)
    assert_allclose(other["angle"], -one["angle"], atol=1e-7)


@pytest.mark.parametrize("hole", [nan, np.inf])
def test_a_missing_fix_takes_two_steps_and_three_turns(hole):
    x = np.arange(7.0)
    tracks = ah.prepare({"x": x, "y": np.where(x == 3, hole, x**2)})
    assert_array_equal(np.flatnonzero(tracks["step"].isna()), [2, 3, 6])
    assert_array_equal(np.flatnonzero(tracks["angle"].notna()), [1, 5])


@pytest.mark.parametrize(
    "spell",
    [
        lambda s: s,
        lambda s: s.astype(str),
        lambda s: pd.to_timedelta(s, unit="s"),
        lambda s: pd.to_datetime(s, unit="s"),
        lambda s: pd.to_datetime(s, unit="s", utc=True).dt.tz_convert("Europe/Berlin"),
        lambda s: pd.to_datetime(s, unit="s").dt.strftime("%Y-%m-%dT%H:%M:%S+01:00"),
    ],
)
def test_rows_are_sorted_and_nothing_spans_a_gap_or_two_animals(spell):
    seconds = pd.Series([0, 30, 61, 89, 150, 180, 210] * 2)
    frame = pd.concat([WALK, WALK], ignore_index=True)
    frame = frame.assign(Animal=["a"] * 7 + ["b"] * 7, Timestamp=spell(seconds))
    tracks = ah.prepare(frame.iloc[[3, 13, 0, 7, 5, 9, 1, 12, 2, 8, 6, 11, 4, 10]])
    assert_array_equal(tracks.index, range(14))
    assert_array_equal(tracks["segment"], np.repeat(range(4), [4, 3, 4, 3]))
    assert_allclose(tracks["step"], [3, 4, 0, nan, 1, 3, nan] * 2)
    assert tracks["angle"].iloc[[4, 7]].isna().all()


def test_preparing_twice_changes_nothing():
    once = ah.prepare(WALK.assign(segment=[5, 5, 5, 2, 2, 2, 2]))
    assert_array_equal(once["segment"], [0, 0, 0, 1, 1, 1, 1])
    pd.testing.assert_frame_equal(ah.prepare(once)[once.columns], once)


def test_named_columns_overwrite_none_of_the_users():
    frame = WALK.rename(columns={"x": "east", "y": "north"}).assign(x=9)
    tracks = ah.prepare(frame, x="east", y="north")
    assert_array_equal(tracks["x"], WALK["x"])
    assert (tracks["x_input"] == 9).all()


def test_steps_and_angles_without_positions_are_kept():
    tracks = ah.prepare({"Step": [1, 2.0], "angle": [nan, 0.5]})
    assert_allclose(tracks[["step", "angle"]], [[1, nan], [2, 0.5]])


def test_degrees_are_not_taken_for_metres():
    degrees = WALK / 1000 + [8.1, 47.2]
    with pytest.raises(ah.InputError, match="look like longitude and latitude"):
        ah.prepare(degrees)
    assert_allclose(ah.prepare(degrees, lonlat=False)["step"][0], 0.003)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace(",", ", ").encode(),
        lambda text: text.replace("\n", ",\n").encode(),
        lambda text: text.replace("0\n", "0,\n").encode(),
        lambda text: f"\n{text}\n,,\n".encode(),
    ],
)
def test_a_file_gives_what_its_table_gives(tmp_path, save):
    frame = WALK.assign(id="007")[["id", "x", "y"]]
    (tmp_path / "walk.csv").write_bytes(save(frame.to_csv(index=False, lineterminator="\n")))
    expected = ah.prepare(frame)
    pd.testing.assert_frame_equal(ah.read_tracks(tmp_path / "walk.csv")[expected.columns], expected)


def test_several_files_name_their_tracks_and_stay_apart(tmp_path):
    files = [tmp_path / "tern.1.csv", tmp_path / "tern.2.csv.gz"]
    for file in files:
        WALK.to_csv(file, index=False)
    tracks = ah.read_tracks(files)
    assert_array_equal(tracks["id"], ["tern.1"] * 7 + ["tern.2"] * 7)
    assert_array_equal(tracks["segment"], [0] * 7 + [1] * 7)
    assert tracks.index.is_unique
