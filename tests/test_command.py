"""The `arhmm` command, and the map that it draws."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from typer.testing import CliRunner

import arhmm_jax as ah
from arhmm_jax.command import outputs
from arhmm_jax.command.app import app
from arhmm_jax.command.spreadsheet import write_table
from tests.models import blank_model

WRITTEN = ["map.png", "model.json", "parameters.csv", "report.html", "states.csv"]
BLANK = {"term": "", "note": ""}


@pytest.fixture
def file(tmp_path, tracks):
    names = tracks["id"].map({0: "007", 1: "=1+1", 2: "-5"})
    table = tracks[["x", "y", "state"]].assign(id=names, **{"@note": "+A1"})
    table.to_csv(tmp_path / "tracks.csv", index=False)
    return tmp_path / "tracks.csv"


def in_process(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def as_process(folder, *arguments):
    command = [Path(sys.executable).with_name("arhmm"), *arguments]
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(folder / "cache")}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_transitions_take_a_formula(tmp_path, tracks):
    table = tracks[["id", "x", "y"]].assign(
        **{"=wind": tracks.index % 17, "site": tracks["id"].map({0: "$a", 1: "=b$", 2: "$a"})}
    )
    table.to_csv(file := tmp_path / "tracks.csv", index=False)
    formula, out = "~ site + s(`=wind`, k=5)", tmp_path / "out"
    result = in_process("fit", file, "--transitions", formula, "--out", out)
    fit = ah.fit(blank_model(transitions=formula), ah.read_tracks(file))
    assert str(fit) in result.output
    written = pd.read_csv(out / "parameters.csv").tail(6).head(4)
    assert written["term"].tolist() == ["intercept", "site[=b$]"] * 2
    assert_allclose(written["se"], fit.coefficients["se"])
    in_process("simulate", out, "--like", file, "--out", tmp_path / "sims")
    assert pd.read_csv(tmp_path / "sims/simulated.csv")["'=wind"].equals(
        table["=wind"].rename("'=wind")
    )
    with pytest.raises(ah.InputError, match="--like"):
        in_process("simulate", out, "--out", tmp_path / "sims")
    assert {"smooths.csv", "effects.png"} < contents(out).keys()
    with pytest.raises(ah.InputError, match="cannot be read"):
        in_process("fit", tmp_path / "absent.csv", "--transitions", "wind +", "--out", out)


def test_a_saved_model_decodes_and_simulates(file, tmp_path):
    out, new = tmp_path / "out", tmp_path / "new"
    in_process("fit", file, "--interval", 2, "--no-report", "--out", out)
    assert "report.html" not in contents(out)
    in_process("decode", out / "model.json", file, "--out", new)
    assert contents(new) == {name: contents(out)[name] for name in ("states.csv", "map.png")}
    with pytest.raises(ah.InputError, match="overwrite those of a fit"):
        in_process("decode", out, file, "--out", out)
    in_process("simulate", out, "--steps", 50, "--replicates", 2, "--seed", 3, "--out", new)
    expected = ah.simulate(ah.load(out / "model.json").model, 50, n_replicates=2, seed=3)
    pd.testing.assert_frame_equal(pd.read_csv(new / "simulated.csv"), expected)


def test_demo(tmp_path):
    first, second = (as_process(tmp_path, "demo") for _ in range(2))
    assert first.returncode == 0, first.stderr
    assert "simulated" in first.stdout
    assert second.stdout == first.stdout
    states = pd.read_csv(tmp_path / "arhmm-demo/states.csv")
    accuracy = float(re.search(r"accuracy: ([\d.]+)%", first.stdout)[1])
    assert_allclose(accuracy, 100 * (states["state"] == states["true_state"]).mean(), atol=0.06)
    assert accuracy > 90
    assert any((tmp_path / "cache").iterdir())


def test_fit_writes_what_the_functions_return(file, tmp_path):
    out = tmp_path / "new/results"
    assert in_process("fit", file, "--states", 2, "--order", 2, "--out", out).exit_code == 0
    assert sorted(contents(out)) == WRITTEN
    assert contents(out)["map.png"].startswith(b"\x89PNG")
    fit = ah.fit(blank_model(2), ah.read_tracks(file))
    pd.testing.assert_frame_equal(
        pd.read_csv(out / "parameters.csv").astype(dict.fromkeys(BLANK, "str")).fillna(BLANK),
        fit.summary(),
        check_dtype=False,
    )
    states = pd.read_csv(out / "states.csv", dtype={"id": str})
    pd.testing.assert_frame_equal(states[["state", "prob_0", "prob_1"]], fit.decode())
    assert_array_equal(states["state_input"], pd.read_csv(file)["state"])
    assert list(states["id"].unique()) == ["007", "'=1+1", "-5"]
    assert (states["'@note"] == "'+A1").all()


def test_a_field_file_in_degrees_with_gaps(tracks, tmp_path):
    pytest.importorskip("pyproj")
    stamps = pd.Timestamp("2024-06-01") + pd.to_timedelta(tracks.index, unit="min")
    field = pd.DataFrame(
        {
            "Bird": "=" + tracks["id"].astype(str),
            "Tag": stamps.strftime("%d.%m.%Y"),
            "Uhr": stamps.strftime("%H:%M"),
            "O": (tracks["x"] / 55_800 + 360) % 360 - 180,
            "N": 60 + tracks["y"] / 111_412,
            "Höhe": tracks.index,
        }
    ).drop([7, 8, 900])
    field.to_csv(file := tmp_path / "a.csv", sep=";", decimal=",", index=False, encoding="cp1252")
    options = "--x O --y N --lonlat --time Tag --time Uhr --date-order dmy --encoding cp1252"
    more = "--tz Asia/Anadyr --interval 1min --max-gap 2min --max-speed 9 --drop-bad"
    result = in_process("fit", file, "--out", tmp_path / "out", *options.split(), *more.split())
    assert "Interval 1 min: 4 segments, 1 row added" in result.output
    states = pd.read_csv(tmp_path / "out/states.csv")
    own = states.dropna(subset="row")
    assert_array_equal(own["Höhe"], field["Höhe"].iloc[own["row"].astype(int) - 1])
    assert len(states) - 1 == len(own) == len(field)
    assert states["time"][0] == "2024-06-01 00:00:00+12:00"
    assert set(states["id"]) == {"'=0", "'=1", "'=2"}
    assert (own["state"] == tracks["state"][own["Höhe"]].to_numpy()).mean() > 0.9

    read = ah.read_tracks(tmp_path / "out/states.csv")
    ax = ah.plot.tracks(ah.fit(blank_model(), read), ax=Figure().subplots())
    assert ax.dataLim.x0 < 180 < ax.dataLim.x1 < ax.dataLim.x0 + 1
    assert_allclose(ax.get_aspect(), 2, rtol=0.01)


def test_tables_of_any_type_are_written_as_they_read(tmp_path):
    times = pd.to_datetime(["2024-03-10 05:00:00.25", None, "2024-03-10 06:00:00.00"], utc=True)
    table = pd.DataFrame(
        {
            "time": times.tz_convert("America/St_Johns"),
            "=kind": pd.Categorical(["\t=A1", None, '@a,"b"']),
            "mixed": [-1.5, "-x", [1]],
            "count": pd.array([2**60, None, -1]),
            "wait": pd.to_timedelta([1.5, None, 60], unit="s"),
        }
    )
    write_table(table, tmp_path / "a.csv")
    read = pd.read_csv(tmp_path / "a.csv", dtype=str, keep_default_na=False)
    assert read.to_dict("list") == {
        "time": ["2024-03-10 01:30:00.250-03:30", "", "2024-03-10 03:30:00.000-02:30"],
        "'=kind": ["'\t=A1", "", '\'@a,"b"'],
        "mixed": ["-1.5", "'-x", "[1]"],
        "count": [str(2**60), "", "-1"],
        "wait": ["1.5", "", "60"],
    }


def test_steps_without_positions_leave_no_stale_map(file, tracks, tmp_path):
    in_process("fit", file, "--out", tmp_path / "out")
    tracks[["id", "step", "angle"]].to_csv(file, index=False)
    assert in_process("fit", file, "--out", tmp_path / "out").exit_code == 0
    assert sorted(contents(tmp_path / "out")) == WRITTEN[1:]


def test_a_fit_that_did_not_converge_exits_with_3(file, tracks, tmp_path):
    tracks.loc[:900, "step"] = 30.0
    tracks[["id", "step", "angle"]].to_csv(file, index=False)
    result = as_process(tmp_path, "fit", file)
    assert (result.returncode, result.stderr) == (3, "")
    assert "Not converged" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv"], "absent.csv: It cannot be read"),
        (["bad.csv"], "'step' is '-1' in bad.csv, line 3"),
        (["tracks.csv", "--states", "0"], "--states is 0"),
        (["tracks.csv", "--x", "east"], "no column 'east'"),
        (["tracks.csv", "--out", "bad.csv/out"], "not a folder"),
        (["arhmm-results/*.csv"], "overwrite the input"),
    ],
)
def test_bad_input_ends_without_a_traceback_and_spares_earlier_results(file, arguments, message):
    (file.parent / "bad.csv").write_text("step,angle\n1,0\n-1,0\n")
    out = file.parent / "arhmm-results"
    out.mkdir()
    (out / "states.csv").write_text("earlier")
    result = as_process(file.parent, "fit", *arguments)
    assert result.returncode == 1
    assert message in result.stderr
    assert "Traceback" not in result.stderr
    assert contents(out) == {"states.csv": b"earlier"}


@pytest.mark.parametrize("failing", range(7))
def test_a_failure_while_writing_spares_earlier_results(file, tmp_path, monkeypatch, failing):
    """Failure 0 is while drawing; the others are the six moves, as when a file is open in Excel."""
    out = tmp_path / "out"
    out.mkdir()
    for name in outputs.OF_FIT:
        (out / name).write_text("earlier")
    calls = iter(range(100))

    def unreliable(function):
        def call(*arguments):
            if next(calls) == failing:
                raise PermissionError
            return function(*arguments)

        return call

    monkeypatch.setattr(outputs, "_write_pictures", unreliable(outputs._write_pictures))
    monkeypatch.setattr(Path, "replace", unreliable(Path.replace))
    with pytest.raises(PermissionError):
        in_process("fit", file, "--out", out)
    assert contents(out) == dict.fromkeys(outputs.OF_FIT, b"earlier")


def test_the_map_draws_each_step_once_in_its_state(tracks):
    tracks = tracks.iloc[np.argsort(tracks.groupby("id").cumcount().to_numpy(), kind="stable")]
    fit = ah.fit(blank_model(), tracks)
    ax = Figure().subplots()
    assert ah.plot.tracks(fit, ax=ax) is ax
    drawn = tracks.groupby("id").head(-1)
    for state, line in enumerate(ax.lines):
        lengths = np.hypot(*np.diff(line.get_xydata(), axis=0).T)
        expected = drawn["step"][fit.decode()["state"] == state]
        assert_allclose(np.sort(lengths[np.isfinite(lengths)]), np.sort(expected))
    assert len({line.get_color() for line in ax.lines}) == 2


def test_max_order_chooses_the_orders(file, tmp_path):
    out = tmp_path / "results"
    printed = in_process("fit", file, "--max-order", 2, "--out", out).output
    best = ah.select_order(blank_model(2), ah.read_tracks(file))
    assert "step 1, 1; angle 1, 1" in printed
    pd.testing.assert_frame_equal(pd.read_csv(out / "orders.csv"), best.candidates)
    pd.testing.assert_frame_equal(
        pd.read_csv(out / "parameters.csv").astype(dict.fromkeys(BLANK, "str")).fillna(BLANK),
        best.summary(),
        check_dtype=False,
    )
    assert contents(out)["path.png"].startswith(b"\x89PNG")
    in_process("fit", file, "--order", 2, "--out", out)
    assert sorted(contents(out)) == WRITTEN
    for arguments, message in [([0], "--max-order is 0"), ([3, "--order", 1], "one of them")]:
        with pytest.raises(ah.InputError, match=message):
            in_process("fit", file, "--max-order", *arguments)


def test_a_repeated_fix_does_not_stop_decoding(tmp_path, file):
    ah.fit(blank_model(), ah.read_tracks(file)).save(tmp_path / "model.json")
    fixes = pd.read_csv(file)
    fixes.loc[50, ["x", "y"]] = fixes.loc[49, ["x", "y"]]
    fixes.to_csv(file, index=False)
    result = in_process("decode", tmp_path / "model.json", file, "--out", tmp_path / "out")
    assert "Taken as missing: 1 step of zero" in result.output
    states = pd.read_csv(tmp_path / "out" / "states.csv")
    assert states["step"][49] == 0 and states["state"].notna().all()
