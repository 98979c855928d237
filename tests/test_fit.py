"""Fitting, on simulated tracks."""

import equinox as eqx
import jax
import numpy as np
import optax
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import arhmm_jax as ah
from arhmm_jax.estimation import compiled, lanes, search
from arhmm_jax.estimation.work import Program
from arhmm_jax.recursions.arithmetic import SCALED
from arhmm_jax.results import progress
from tests.models import blank_model, loglik, study_model


def test_recovers_the_parameters_and_the_states():
    truth = study_model(2)
    tracks = ah.simulate(truth, n_steps=10_000, n_replicates=4)
    fit = ah.fit(blank_model(2), tracks)
    assert fit.converged
    assert fit.n_evaluations <= 20
    assert_allclose(fit.model.tpm, truth.tpm, atol=0.01)
    for name, family in truth.emissions.items():
        for parameter, value in family.values.items():
            assert_allclose(getattr(fit.model.emissions[name], parameter), value, 0.03, 0.03)
    assert (fit.decode()["state"] == tracks["state"]).mean() > 0.935


def test_reports_what_it_maximised(tracks):
    fit = ah.fit(blank_model(), tracks)
    assert_allclose(fit.loglik, loglik(fit.model, tracks), rtol=1e-13)
    assert (fit.n_parameters, fit.n_rows) == (14, 1497)
    assert_allclose([fit.aic, fit.bic], np.array([2, np.log(1497)]) * 14 - 2 * fit.loglik)
    assert fit.model.tpm.dtype == np.float64
    assert_allclose(fit.shares, fit.decode().filter(like="prob_").mean())


def test_one_state_is_scipys_estimate(tracks):
    fit = ah.fit(blank_model(0, 1), tracks)
    shape, _, scale = stats.gamma.fit(tracks["step"], floc=0)
    kappa, mean, _ = stats.vonmises.fit(tracks["angle"], fscale=1)
    step, angle = fit.model.emissions.values()
    assert_allclose([step.mean[0], step.sd[0]], [shape * scale, shape**0.5 * scale], rtol=1e-4)
    assert_allclose([angle.mean[0], angle.kappa[0]], [mean, kappa], atol=1e-4)
    assert (fit.decode()["prob_0"] == 1).all()


@pytest.mark.parametrize("penalty", [0, 30, 150])
def test_the_penalised_optimum_meets_the_optimality_conditions(tracks, penalty):
    fit = ah.fit(blank_model(4), tracks, penalty=penalty)
    assert_allclose(fit.loglik, loglik(fit.model, tracks), rtol=1e-13)
    with jax.enable_x64(True):
        gradient = jax.grad(ah.log_likelihood)(fit.model, ah.encode(fit.model, tracks))
    phi = np.array([family.phi for family in fit.model.families])
    slope = np.array([family.phi for family in gradient.families])
    assert 4 <= np.count_nonzero(phi) < phi.size
    assert_allclose(slope[phi > 0], penalty, atol=0.05)
    assert (slope[phi == 0] < penalty).all()
    assert_allclose(gradient.tpm, 0, atol=0.05)
    assert fit.n_parameters == 10 + (np.count_nonzero(phi) if penalty else 16)


def test_a_huge_penalty_gives_the_basic_hmm(tracks):
    fit = ah.fit(blank_model(4), tracks, penalty=1e6)
    basic = ah.fit(blank_model(0), tracks.groupby("id").tail(-4))
    assert not any(family.phi.any() for family in fit.model.families)
    assert_allclose(fit.loglik, basic.loglik, atol=1e-5)


@pytest.mark.parametrize("optimizer", [optax.adam(0.02), optax.lbfgs()], ids=["adam", "lbfgs"])
def test_other_optimisers_reach_the_same_optimum_with_the_same_zeros(tracks, optimizer):
    expected = ah.fit(blank_model(4), tracks, penalty=30)
    fit = ah.fit(blank_model(4), tracks, penalty=30, optimizer=optimizer, n_starts=2)
    assert fit.converged
    assert_allclose(fit.parameters["estimate"], expected.parameters["estimate"], atol=2e-3)
    assert_array_equal(fit.parameters["estimate"] == 0, expected.parameters["estimate"] == 0)


@pytest.mark.parametrize("factor", [1e-6, 1e6])
@pytest.mark.parametrize("zero_mass", [None, [0.2, 0.01]])
def test_the_unit_of_length_does_not_matter(factor, zero_mass):
    tracks = ah.simulate(study_model(1, zero_mass=zero_mass), 1500)
    fit = ah.fit(blank_model(), tracks)
    scaled = ah.fit(blank_model(), tracks.assign(step=tracks["step"] * factor))
    pd.testing.assert_frame_equal(scaled.decode(), fit.decode(), rtol=0, atol=1e-8)
    assert_allclose(scaled.model.families[0].sd, fit.model.families[0].sd * factor, rtol=1e-7)


def test_zero_steps_turn_the_mass_at_zero_on():
    tracks = ah.simulate(study_model(1, zero_mass=[0.5, 0.0]), 3000)
    fit = ah.fit(blank_model(), tracks)
    assert_allclose(fit.model.emissions["step"].zero_mass, [0.5, 0], atol=0.04)
    assert fit.n_parameters == 16
    assert ah.fit(blank_model(), tracks[tracks["step"] > 0]).model.families[0].zero_mass is None


def test_missing_values_and_short_segments(tracks):
    random = np.random.default_rng(0)
    tracks["segment"] = np.cumsum(random.random(len(tracks)) < 0.05)
    tracks[["step", "angle"]] = tracks[["step", "angle"]].mask(random.random((1500, 2)) < 0.2)
    tracks.loc[tracks["segment"] == 3, ["step", "angle"]] = np.nan
    fit = ah.fit(blank_model(), tracks)
    assert fit.loglik > loglik(study_model(1), tracks)
    assert_allclose(fit.decode().filter(like="prob_").sum(axis=1), 1)


def test_the_initial_distributions_are_nested(tracks):
    rules = [[0.5, 0.5], "stationary", "estimated", "per_track"]
    given, stationary, estimated, per_track = (
        ah.fit(blank_model(initial=rule), tracks) for rule in rules
    )
    assert max(given.loglik, stationary.loglik) <= estimated.loglik <= per_track.loglik + 1e-6
    assert [f.n_parameters for f in (given, stationary, estimated, per_track)] == [14, 14, 15, 17]
    assert_array_equal(given.model.initial, [0.5, 0.5])
    starts = estimated.decode().groupby(tracks["id"]).first()
    assert_allclose(estimated.model.initial, starts.filter(like="prob_").mean(), atol=1e-3)
    for fit in (given, estimated, per_track):
        assert_allclose(fit.loglik, loglik(fit.model, tracks), rtol=1e-13)


@pytest.mark.parametrize("firsts", [[0], [4], [2, 2, 2, 3]])
def test_an_initial_distribution_on_its_boundary_is_reached_and_identified(firsts):
    normal = ah.Normal(mean=10 * np.arange(5), sd=[1] * 5)
    tpm = 0.5 * np.eye(5) + 0.1
    truths = [ah.HMM(5, {"v": normal}, tpm=tpm, initial=np.eye(5)[first]) for first in firsts]
    tracks = pd.concat(ah.simulate(own, 900, seed=i).assign(id=i) for i, own in enumerate(truths))
    fit = ah.fit(ah.HMM(5, {"v": normal}, tpm=tpm, initial="estimated"), tracks, n_starts=1)
    shares = np.bincount(firsts, minlength=5) / len(firsts)
    assert fit.converged
    assert fit.n_evaluations <= 25
    assert_allclose(fit.model.initial, shares, atol=1e-4)
    se = fit.summary().query("parameter == 'initial'")["se"]
    assert_allclose(se, np.sqrt(shares * (1 - shares) / len(firsts)), atol=1e-3)


@pytest.mark.parametrize("order", [(1, 4), (4, 0)])
def test_each_state_keeps_its_order(tracks, order):
    fit = ah.fit(blank_model(order), tracks)
    step = fit.model.emissions["step"]
    assert step.order == order
    assert step.mean[0] < step.mean[1]
    assert not any(step.phi[state, p:].any() for state, p in enumerate(order))
    assert fit.n_parameters == 10 + 2 * sum(order)


def test_states_are_sorted_by_the_response_listed_first(tracks):
    tracks["wobble"] = 100 / tracks["step"]
    for first, second in [("wobble", "step"), ("step", "wobble")]:
        fit = ah.fit(ah.HMM(3, {first: ah.Gamma(), second: ah.Gamma()}), tracks)
        assert list(fit.model.emissions) == [first, second]
        assert tracks[first].groupby(fit.decode()["state"]).mean().is_monotonic_increasing


def test_given_values_are_the_first_start_and_keep_their_numbering(tracks):
    emissions = {"step": ah.Gamma(mean=[40, 20], order=1), "angle": ah.VonMises(order=1)}
    fit = ah.fit(ah.HMM(2, emissions), tracks)
    assert fit.model.emissions["step"].mean[0] > fit.model.emissions["step"].mean[1]
    assert ah.fit(fit.model, tracks, n_starts=1).n_evaluations == 1


def test_a_start_on_the_edge_of_the_parameter_space(tracks):
    emissions = {"step": ah.Gamma(phi=[[1.0], [0.0]]), "angle": ah.VonMises(phi=[[0.0], [1.0]])}
    fit = ah.fit(ah.HMM(2, emissions, tpm=[[1, 0], [0.5, 0.5]]), tracks, n_starts=1)
    assert_allclose(fit.loglik, ah.fit(blank_model(), tracks).loglik, atol=1e-5)


def drifting_track():
    random = np.random.default_rng(0)
    steps, speeding_up = [10.0], False
    for _ in range(1500):
        speeding_up ^= random.random() < 0.04
        shape, mean = (400, steps[-1] + 0.5) if speeding_up else (30, 0.7 * steps[-1] + 1)
        steps.append(random.gamma(shape, mean / shape))
    return {"step": steps, "angle": random.vonmises(0, 5, len(steps))}


def test_no_vanishing_transition_is_left_that_should_grow():
    tracks = drifting_track()
    fit = ah.fit(blank_model(2, 4), tracks, n_starts=8)
    assert fit.model.tpm.min() < 1e-8
    with jax.enable_x64(True):
        assert jax.grad(ah.log_likelihood)(fit.model, ah.encode(fit.model, tracks)).tpm.max() < 0.1


def test_a_state_whose_steps_drift_has_coefficients_that_sum_to_one():
    fit = ah.fit(ah.HMM(2, {"step": ah.Gamma(order=3)}), drifting_track())
    assert fit.n_evaluations < 100
    assert fit.model.families[0].phi[1].sum() > 0.999
    assert "no steady mean" in repr(fit)


def test_the_seed_decides_the_starts(tracks):
    one, again, other = (ah.fit(blank_model(), tracks, seed=s, n_starts=5) for s in (1, 1, 2))
    pd.testing.assert_frame_equal(one.starts, again.starts, check_exact=True)
    pd.testing.assert_frame_equal(one.parameters, again.parameters, check_exact=True)
    assert len(one.starts) == 5
    assert not one.starts.equals(other.starts)


@pytest.mark.filterwarnings("ignore::arhmm_jax.ConvergenceWarning")
def test_short_series_reach_the_optimum_of_a_start_from_the_truth():
    """A sample of the study in benchmarks/study.py."""
    truth = study_model(2)
    replicates = [part for _, part in ah.simulate(truth, 100, n_replicates=100).groupby("id")]
    found = [ah.fit(blank_model(2), part) for part in replicates]
    aimed = [ah.fit(truth, part, n_starts=1) for part in replicates]
    assert sum(fit.converged for fit in found) >= 98
    assert sum(f.loglik > a.loglik - 1e-4 for f, a in zip(found, aimed, strict=True)) >= 98


def test_large_data_are_screened_on_a_sample(monkeypatch):
    tracks = ah.simulate(study_model(1), n_steps=500, n_replicates=6)
    expected = ah.fit(blank_model(), tracks)
    monkeypatch.setattr(search, "LARGE_DATA_ROWS", 2016)
    monkeypatch.setattr(search, "SAMPLE_STRETCHES", 2)
    for model in (blank_model(), study_model(1)):
        fit = ah.fit(model, tracks)
        assert len(fit.starts) == 1
        assert_allclose(fit.loglik, expected.loglik, atol=1e-5)


def test_running_out_of_evaluations_is_not_convergence(tracks):
    with pytest.warns(ah.ConvergenceWarning, match="max_evaluations"):
        fit = ah.fit(blank_model(), tracks, max_evaluations=3)
    assert not fit.converged
    assert "Not converged" in repr(fit)


def test_an_optimiser_that_does_not_move_is_not_convergence(tracks):
    with pytest.warns(ah.ConvergenceWarning, match="stalled"):
        assert not ah.fit(blank_model(), tracks, optimizer=optax.sgd(0.0), n_starts=1).converged


def test_similar_lengths_orders_and_penalties_do_not_compile_again():
    tracks = ah.simulate(study_model(1), 5000)
    ah.fit(blank_model(3), tracks[:4000]).decode()
    programs = [
        lanes.alone(Program(compiled.maximise, ah.bounded_bfgs())),
        lanes.alone(Program(compiled.decode, SCALED)),
    ]
    sizes = [program._cache_size() for program in programs]
    assert all(sizes)
    for n_rows in (3100, 4032, 4033, 4900):
        ah.fit(blank_model((3, 1)), tracks[:n_rows], penalty=n_rows % 7, n_starts=2).decode()
    assert [program._cache_size() for program in programs] == sizes


def test_decodes_other_tracks_and_other_kinds_of_table(tracks):
    fit = ah.fit(blank_model(), pl.from_pandas(tracks))
    expected = fit.decode()
    pd.testing.assert_frame_equal(fit.decode(tracks[500:1000]), expected[500:1000])
    assert list(expected.columns) == ["state", "prob_0", "prob_1"]


def test_later_changes_to_the_table_do_not_reach_the_fit(tracks):
    fit = ah.fit(blank_model(), tracks)
    expected = fit.decode()
    tracks.loc[:, "step"] = 1.0
    pd.testing.assert_frame_equal(fit.decode(), expected)


def test_prints_for_a_terminal_and_a_notebook(tracks):
    fit = ah.fit(ah.HMM(2, {"<b>": ah.Gamma()}), tracks.rename(columns={"step": "<b>"}))
    mean = f"{fit.model.families[0].mean[1]:.3f}"
    for shown in (repr(fit), fit._repr_html_()):
        assert all(part in shown for part in (f"{fit.loglik:.3f}", mean, "state 1", "Converged"))
    assert max(map(len, repr(fit).splitlines())) <= 100
    assert "<b>" not in fit._repr_html_()


def test_a_model_prints_as_the_call_that_builds_it():
    model = study_model(2)
    assert eqx.tree_equal(eval(repr(model), {name: getattr(ah, name) for name in dir(ah)}), model)


def test_long_work_shows_progress(tracks, monkeypatch, capsys):
    monkeypatch.setattr(progress, "PATIENCE_SECONDS", 0)
    ah.fit(blank_model(), tracks, progress=False)
    assert capsys.readouterr().err == ""
    ah.fit(blank_model(), tracks, progress=True)
    assert "8/8" in capsys.readouterr().err
