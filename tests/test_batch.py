"""Batches on this machine."""

import numpy as np
import optax
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import arhmm_jax as ah
from arhmm_jax.data.responses import Observations
from arhmm_jax.estimation import lanes, pieces, running
from arhmm_jax.estimation.problem import Problem
from arhmm_jax.estimation.starts import Starts
from arhmm_jax.estimation.tasks import Decoding
from arhmm_jax.results import progress
from tests.models import blank_model, study_model, with_lengths


@pytest.fixture(scope="module")
def sims():
    lengths = [300, 1500, 120, 505, 900, 200]
    return with_lengths(ah.simulate(study_model(2), 1500, n_replicates=6, seed=3), lengths)


def assert_same_fit(found, expected):
    assert_allclose(found.loglik, expected.loglik, rtol=0, atol=1e-6)
    assert_frame_equal(found.parameters, expected.parameters, rtol=1e-4, atol=1e-4)
    assert (found.n_rows, found.converged) == (expected.n_rows, expected.converged)
    assert_frame_equal(found.tracks, expected.tracks)


def test_each_member_is_its_single_fit(sims):
    sims = sims.assign(animal=sims["id"].map(dict(enumerate("fbacde"))))
    sims.loc[sims.index[:300:7], "step"] = 0.0
    sims["segment"] = np.arange(len(sims)) // 250
    mixed = sims.iloc[np.argsort(sims.groupby("id").cumcount().to_numpy(), kind="stable")]
    fits = ah.fit_batch(blank_model(2), mixed, by="animal", penalty=3, seed=7)
    assert list(fits) == list("fbacde") == fits.table["animal"].to_list()
    decoded = fits.decode()
    assert decoded.index.equals(mixed.index)
    for (label, fit), (_, row) in zip(fits.items(), fits.table.iterrows(), strict=True):
        own = mixed[mixed["animal"] == label]
        single = ah.fit(blank_model(2), own, penalty=3, seed=7)
        assert_same_fit(fit, single)
        assert_frame_equal(fit.starts, single.starts)
        assert_frame_equal(decoded.loc[own.index], single.decode())
        assert (row["bic"], row["message"]) == (single.bic, single.message)
        estimates = fits.parameters.query("animal == @label").drop(columns="animal")
        assert_frame_equal(estimates.reset_index(drop=True), fit.parameters)
    assert [fit.model.families[0].zero_mass is not None for fit in fits.values()] == [1, *[0] * 5]


@pytest.fixture
def in_lanes(monkeypatch):
    """Use `vmap` however small the batch, and record the climbs that each call leaves paused."""
    monkeypatch.setattr(lanes, "FEWEST_CLIMBS", 0)
    monkeypatch.setattr(pieces, "PIECES_PER_CORE", 1e-9)
    paused, call = [], running._side_by_side

    def recording(*arguments):
        results = call(*arguments)()
        paused.append(sum(getattr(result, "paused", 0) for result in results))
        return lambda: results

    monkeypatch.setattr(running, "_side_by_side", recording)
    return paused


def test_members_in_lanes_are_their_single_fits(sims, in_lanes):
    fits = ah.fit_batch(blank_model(2), sims)
    assert sum(in_lanes) > 0
    for label, fit in fits.items():
        single = ah.fit(blank_model(2), sims[sims["id"] == label])
        assert_same_fit(fit, single)
        assert (fit.starts["n_evaluations"] - single.starts["n_evaluations"]).abs().median() == 0


def test_lanes_take_another_optimiser_and_decode(in_lanes):
    sims = ah.simulate(study_model(0), 300, n_replicates=10)
    fits = ah.fit_batch(blank_model(0), sims, n_starts=1, optimizer=optax.adam(0.02))
    decoded = fits.decode()
    assert in_lanes == [0, 0]
    for label, own in sims.groupby("id"):
        assert_allclose(fits[label].loglik, ah.fit(blank_model(0), own).loglik, rtol=0, atol=1e-5)
        assert_frame_equal(decoded.loc[own.index], fits[label].decode(), rtol=0, atol=1e-10)


@pytest.mark.parametrize("cell", [-1.0, np.inf, "n/a"])
def test_a_member_that_fails_is_a_row_with_a_reason(sims, cell):
    broken = sims.astype({"step": type(cell)} if cell != "n/a" else {"step": object})
    broken.loc[broken.index[310], "step"] = cell
    broken.loc[broken["id"] == 2, "angle"] = np.nan
    with pytest.warns(ah.ConvergenceWarning, match="2 of 6 members"):
        fits = ah.fit_batch(blank_model(2), broken, n_starts=2)
    table, clean = fits.table, ah.fit_batch(blank_model(2), sims, n_starts=2)
    assert list(fits) == [0, 3, 4, 5] and list(fits.failures) == [1, 2]
    assert f"track 1, row {broken.index[310]}" in table["message"][1]
    assert "'angle' has too few rows" in table["message"][2]
    assert table["converged"].to_list() == table["loglik"].notna().to_list() == [1, 0, 0, 1, 1, 1]
    assert_frame_equal(table.loc[list(fits)], clean.table.loc[list(fits)], check_dtype=False)
    with pytest.raises(KeyError, match="too few rows"):
        fits[2]
    decoded, failed = fits.decode(), broken["id"].isin([1, 2])
    assert decoded[failed].isna().all(axis=None)
    assert_frame_equal(decoded[~failed], clean.decode()[~failed], check_dtype=False)
    assert "4 converged, 0 did not, 2 failed" in repr(fits)


def test_a_member_without_a_finite_likelihood_harms_none_beside_it(in_lanes, monkeypatch):
    sims = ah.simulate(study_model(0), 300, n_replicates=10).drop(index=1200)
    clean, vectors = ah.fit_batch(blank_model(0), sims, n_starts=1), Starts.vectors

    def spoilt(starts, numbers):
        return vectors(starts, numbers) * (np.nan if starts.n_rows == 299 else 1)

    monkeypatch.setattr(Starts, "vectors", spoilt)
    with pytest.warns(ah.ConvergenceWarning, match="1 of 10.*finite likelihood"):
        fits = ah.fit_batch(blank_model(0), sims, n_starts=1)
    assert in_lanes
    assert not fits.table["converged"][4]
    assert_allclose(fits.table["loglik"].drop(4), clean.table["loglik"].drop(4), rtol=1e-12)


def test_an_unforeseen_error_fails_only_its_member(sims, monkeypatch):
    monkeypatch.setattr(pieces, "PIECES_PER_CORE", 1e-9)
    build = Problem.of

    def fussy(model, observations, *arguments):
        if len(observations.first) == 505:
            raise MemoryError("no room")
        return build(model, observations, *arguments)

    monkeypatch.setattr(Problem, "of", fussy)
    with pytest.warns(ah.ConvergenceWarning):
        fits = ah.fit_batch(blank_model(2), sims, n_starts=1)
    assert fits.failures == {3: "MemoryError: no room"}
    with pytest.raises(MemoryError):
        ah.fit_batch(blank_model(2), sims[sims["id"] == 3])


def test_a_batch_in_which_all_fail_still_has_its_tables(sims):
    short = sims.groupby("id").head(4)
    with pytest.warns(ah.ConvergenceWarning, match="6 of 6"):
        fits = ah.fit_batch(blank_model(2), short)
    assert len(fits.table) == 6 and fits.parameters.empty and fits.decode().isna().all(axis=None)


def test_groups_of_several_columns_and_of_several_tracks(sims):
    sims = sims.assign(Site=sims["id"] % 2, state=sims["id"] // 4)
    fits = ah.fit_batch(blank_model(2), sims, by=["site", "state"], n_starts=1)
    assert list(fits) == [(0, 0), (1, 0), (0, 1), (1, 1)]
    assert_same_fit(fits[1, 0], ah.fit(blank_model(2), sims.query("id in (1, 3)"), n_starts=1))
    assert list(fits.parameters.columns[:3]) == ["Site", "state_input", "part"]


def test_decodes_other_tracks_under_each_groups_fit(sims):
    fits = ah.fit_batch(blank_model(2), sims, n_starts=1)
    others = ah.simulate(study_model(2), 50, n_replicates=7, seed=9)
    own = others[others["id"] == 4]
    assert_frame_equal(fits.decode(others[100:300]).loc[own.index], fits[4].decode(own))
    with pytest.raises(ah.InputError, match="6 is not in the batch"):
        fits.decode(others)
    with pytest.raises(ah.InputError, match="no mass at zero"):
        fits.decode(own.assign(step=0.0))


def test_paths_and_selections_are_the_single_ones(sims):
    sims = pd.concat([sims[sims["id"].isin([1, 4])], sims[:5]])
    with pytest.warns(ah.ConvergenceWarning, match="1 of 3"):
        paths = ah.lasso_path(blank_model(2), sims, by="id", n_penalties=8)
    with pytest.warns(ah.ConvergenceWarning, match="1 of 3"):
        selections = ah.select_order(blank_model(2), sims, by="id")
    others = ah.simulate(study_model(2), 400, n_replicates=2, seed=9)
    assert paths.table.groupby("id").size().to_dict() == {0: 1, 1: 8, 4: 8}
    for label in (1, 4):
        own = sims[sims["id"] == label]
        path = ah.lasso_path(blank_model(2), own, n_penalties=8)
        assert_frame_equal(paths[label].table, path.table)
        for criterion in ("aic", "accuracy"):
            assert_same_fit(paths.best(criterion)[label], path.best(criterion))
        selection = ah.select_order(blank_model(2), own)
        assert_same_fit(selections[label], selection)
        assert_frame_equal(selections[label].candidates, selection.candidates)
        assert_frame_equal(
            selections.decode().loc[own.index], selection.decode(), check_dtype=False
        )
    with pytest.raises(ah.InputError, match="shape"):
        paths.best("accuracy", states=np.zeros(len(sims) + 1))
    held_out = paths.best("held_out", tracks=others)
    assert held_out[1].penalty == paths[1].best("held_out", tracks=others[400:]).penalty
    assert list(held_out.failures) == [0, 4]


def test_pieces_stay_small_and_hold_every_member_once():
    rows = np.random.default_rng(0).integers(100, 50_000, 500)
    members = {
        n: pieces.Member(None, Observations({}, np.ones(r, bool))) for n, r in enumerate(rows)
    }
    cut = pieces.cut(Decoding((1, 1)), members, for_executor=False)
    assert sorted(number for piece in cut for number in piece) == list(range(500))
    assert max(rows[piece].sum() for piece in cut) < pieces.CPU_EFFORT + rows.max()


def test_shows_progress(sims, monkeypatch, capsys):
    monkeypatch.setattr(progress, "PATIENCE_SECONDS", 0)
    ah.fit_batch(blank_model(2), sims, n_starts=1, progress=True)
    assert "6/6" in capsys.readouterr().err


def test_labels_stay_text_in_a_notebook(sims):
    fits = ah.fit_batch(blank_model(2), sims.assign(id="<b>"), n_starts=1)
    assert "&lt;b&gt;" in fits._repr_html_() and "<b>" not in fits._repr_html_()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"by": "animal"}, "no column 'animal'"),
        ({}, {"by": []}, "by is empty"),
        ({}, {"by": np.arange(3)}, "name of a column"),
        ({"replicate": np.nan}, {"by": "replicate"}, "'replicate' is empty"),
        ({}, {"executor": "localhost:8786"}, "Dask client"),
        ({}, {"checkpoint": True}, "path of a file"),
        ({}, {"n_starts": 0}, "n_starts"),
    ],
)
def test_refusals(sims, change, options, message):
    with pytest.raises(ah.InputError, match=message):
        ah.fit_batch(blank_model(2), sims.assign(**change), **options)
