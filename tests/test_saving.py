"""Saved models."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import arhmm_jax as ah
from arhmm_jax.results import model_file
from tests.fixes import assert_refused

SAVED = Path(__file__).with_name("model_1.json")
MODEL = ah.HMM(
    2,
    {"step": ah.Weibull(order=(1, 0)), "posture": ah.Categorical()},
    transitions="s(u, k=4) + site + (1 | id)",
    formulas={"step.mean[1]": "poly(u, 2) + s(hour, bs='cc', k=3)"},
    fixed={"step.phi[0]": 0.1},
    shared="step.shape",
    known_states="seen",
    initial="estimated",
)


def made_up():
    """By arithmetic alone, so that it is the same under any version of any library."""
    t = np.arange(900)
    noise = [(t * t * factor) % 1 for factor in (2**0.5, 3**0.5, 5**0.5)]
    u, state = np.sin(t / 9), (np.sin(t / 9) + np.sin(t / 2.3) + 0.3 * (t // 300) > 0.3).astype(int)
    columns = {"id": t // 300, "u": u, "hour": t % 24, "site": np.where(noise[0] < 0.5, "é", "<b>")}
    columns["step"] = (1 + 5 * state) * np.sqrt(-np.log1p(-noise[1])) * (t % 50 > 0)
    columns["posture"] = np.where(noise[2] < 0.2 + 0.6 * state, "up", "down")
    return pd.DataFrame(columns | {"seen": np.where(t % 100 == 1, state, np.nan)})


@pytest.fixture(scope="module")
def fit():
    return ah.fit(MODEL, made_up())


def test_a_loaded_model_is_the_saved_one(fit, tmp_path):
    fit.save(tmp_path / "new" / "model.json")
    loaded, tracks = ah.load(tmp_path / "new" / "model.json"), made_up()
    assert str(loaded) == str(fit) and repr(loaded.model) == repr(fit.model)
    assert loaded.model.design_columns == fit.model.design_columns
    for use in (
        lambda own: own.decode(tracks),
        lambda own: own.predict("tpm", {"id": 1, "site": "é"}, along="u"),
        lambda own: own.summary(),
        lambda own: own.random_effects,
        lambda own: own.starts,
    ):
        assert_frame_equal(use(loaded), use(fit), check_exact=True)
    loaded.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == (tmp_path / "new/model.json").read_bytes()
    assert_refused(loaded.decode, "holds no tracks")


def test_a_file_of_version_1_opens(fit):
    loaded = ah.load(SAVED)
    assert_allclose(loaded.log_likelihood(made_up()), loaded.loglik, rtol=1e-10)
    assert_frame_equal(loaded.summary(), fit.summary(), rtol=0.02, atol=2e-3)
    assert_frame_equal(loaded.predict("tpm", along="u"), fit.predict("tpm", along="u"), atol=2e-3)


def test_a_file_that_an_editor_has_laid_out_opens(tmp_path):
    text = json.dumps(json.loads(SAVED.read_bytes()), indent=2, ensure_ascii=False)
    (tmp_path / "model.json").write_text(text, "utf-8-sig", newline="\r\n")
    assert str(ah.load(tmp_path / "model.json")) == str(ah.load(SAVED))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data[:0], "cut short"),
        (lambda data: data[:9], "cut short"),
        (lambda data: data[:-20], "cut short"),
        (lambda data: data.replace(b'"n_states":2', b'"n_states":3'), "damaged"),
        (lambda data: data.replace(b'"version": 1', b'"version": 2'), "newer"),
        (lambda data: b"id,x,y\n1,2,3\n", "not a saved model"),
        (lambda data: b"\x80\x04\x95\xff", "not a saved model"),
        (lambda data: b"[1]", "not a saved model"),
    ],
)
def test_a_file_that_cannot_be_loaded(tmp_path, change, message):
    (tmp_path / "model.json").write_bytes(change(SAVED.read_bytes()))
    assert_refused(lambda: ah.load(tmp_path / "model.json"), message)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("s(u, k=4)", "I(open('ran', 'w'))", "cannot be computed"),
        ('"Weibull"', '"simulate"', "family of its own"),
    ],
)
def test_no_code_is_run_from_a_file(tmp_path, monkeypatch, old, new, message):
    monkeypatch.chdir(tmp_path)
    data = json.loads(SAVED.read_text("utf-8").replace(old, new))
    data["sha256"] = model_file._digest(model_file.as_text(data["content"]))
    Path("model.json").write_text(json.dumps(data))
    assert_refused(lambda: ah.load("model.json").decode(made_up()), message)
    assert not Path("ran").exists()


def test_a_failed_save_leaves_the_earlier_file(fit, tmp_path, monkeypatch):
    def fail(_):
        raise OSError("No space left on device")

    (tmp_path / "model.json").write_text("earlier")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="No space"):
        fit.save(tmp_path / "model.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_tracks_at_another_interval_are_refused(tracks, tmp_path):
    fixes = tracks[["id", "x", "y"]].assign(time=tracks.index * 60.0)
    ah.fit(ah.HMM(1, {"step": ah.Gamma()}), ah.prepare(fixes)).save(tmp_path / "model.json")
    coarse = ah.prepare(fixes[::2])
    assert_refused(
        lambda: ah.load(tmp_path / "model.json").decode(coarse), "steps of 60 ", "have 120"
    )
