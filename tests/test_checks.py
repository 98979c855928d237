"""Residuals, checks by simulation, held-out tracks and draws of the states."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, special, stats

import arhmm_jax as ah
from arhmm_jax.model.modules import replaced
from tests import naive
from tests.models import blank_model, study_model


@pytest.fixture(scope="module")
def fit():
    tracks = ah.simulate(study_model(1, zero_mass=[0.1, 0.02]), 1000, n_replicates=3, seed=1)
    tracks.loc[tracks.index % 97 == 5, ["step", "angle"]] = np.nan
    return ah.fit(blank_model(), tracks)


def test_residuals_are_movehmms(haggis, shared):
    expected = pd.read_csv(shared / "reference/haggis_stationary.csv")
    found = ah.fit(blank_model(0), haggis).residuals()
    assert_allclose(found, expected[["step_residual", "angle_residual"]], atol=1e-3)


def test_residuals_are_white_noise_under_the_true_model(fit):
    found = fit.residuals()
    assert found.index.equals(fit.tracks.index)
    assert_array_equal(
        found["step"].isna(), fit.tracks.groupby("id")["step"].rolling(2).sum().isna()
    )
    for _, z in found.items():
        assert stats.kstest(z.dropna(), "norm").pvalue > 0.01
        assert max(abs(z.autocorr(lag)) for lag in (1, 2, 3)) < 0.06
    differs = (fit.residuals(seed=1) - found).abs().max(axis=1) > 0
    assert_array_equal(differs, (fit.tracks["step"] == 0) & found["step"].notna())


def test_residuals_show_what_the_basic_hmm_misses_in_the_terns(shared):
    tracks = pd.read_csv(shared / "reference/terns_1hz.csv")
    basic, lagged = (ah.fit(blank_model(order), tracks) for order in (0, 1))
    without, left = (own.residuals()["angle"].autocorr() for own in (basic, lagged))
    assert without > 0.3 and abs(left) < without / 2
    first = basic.check().query("lag == 1")
    assert (first["observed"] > first["upper"]).all() and (first["p_value"] == 0.01).all()


def test_far_outliers_have_finite_residuals_of_the_right_size():
    tracks = ah.simulate(study_model(0), 500)[["step"]]
    fit = ah.fit(ah.HMM(1, {"step": ah.Gamma()}), tracks)
    step, far = fit.model.families[0], np.array([1e-8, 1500, 1e9, 1e-200])
    own = stats.gamma((step.mean / step.sd) ** 2, scale=step.sd**2 / step.mean)
    expected = [special.ndtri(own.cdf(far[0]))[0], -special.ndtri(own.sf(far[1]))[0], 37.05, -37.05]
    assert_allclose(fit.residuals({"step": far})["step"], expected, rtol=1e-4)


@pytest.mark.parametrize("kappa", [1e-6, 0.5, 9, 80, 5000, 1e7])
@pytest.mark.parametrize("mean", [0.3, -3.1, 3.14159])
def test_von_mises_tails_keep_their_precision(kappa, mean):
    family = replaced(ah.VonMises(), values={"kappa": np.array(kappa)})
    turns = np.array([-12, -5, -1, 0, 0.3, 2, 20]) / max(np.sqrt(kappa), 7)
    x = np.angle(np.exp(1j * (mean + turns)))

    def mass(a, b):
        near = np.concatenate(
            [mean + turns + side * 2 * np.pi for side in (-1, 0, 1)] + [mean + 2 * turns]
        )
        edges = np.unique(
            np.clip([a, b, *near, *(near + 8 / np.sqrt(kappa)), *(near - 8 / np.sqrt(kappa))], a, b)
        )
        pieces = itertools.pairwise(edges)
        return sum(
            integrate.quad(stats.vonmises.pdf, *p, (kappa, mean), epsabs=0, epsrel=1e-9)[0]
            for p in pieces
        )

    below, _, above = family.tails(family.features(x), family.features(np.array(mean)))
    assert_allclose(below, [mass(-np.pi, own) for own in x], rtol=1e-6)
    assert_allclose(above, [mass(own, np.pi) for own in x], rtol=1e-6)


def test_a_true_model_passes_the_default_check(fit):
    table = fit.check()
    assert table[["response", "lag"]].iloc[[0, -1]].to_numpy().tolist() == [
        ["step", 1],
        ["angle", 10],
    ]
    step = fit.tracks["step"] - fit.tracks["step"].mean()
    pairs = step * step.groupby(fit.tracks["id"]).shift(2)
    assert_allclose(table["observed"][1], pairs.mean() / (step**2).mean())
    assert table["observed"].between(table["lower"], table["upper"]).mean() >= 0.8


def test_any_statistic_gets_tables_like_the_fitted_one(fit):
    def statistic(tracks):
        reach = np.hypot(*(tracks.groupby("id")[name].diff().shift(-1) for name in "xy"))
        error = (reach - tracks["step"]).abs().median()
        return {
            "gaps": tracks["step"].isna().sum(),
            "longest": tracks["step"].max(),
            "error": error,
        }

    table = fit.check(statistic, n_replicates=39).set_index("statistic")
    assert table.loc["gaps"].tolist() == [31] * 4 + [1]
    assert (
        table.loc["longest", "lower"]
        < table.loc["longest", "observed"]
        < table.loc["longest", "upper"]
    )
    assert table.loc["error", "upper"] < 1e-9
    stretched = fit.tracks.assign(step=fit.tracks["step"] * 2)
    assert (
        fit.check(lambda own: own["step"].mean(), stretched, n_replicates=39)["p_value"][0] == 0.05
    )


def test_the_log_likelihood_of_other_tracks(fit, tracks):
    few = tracks.groupby("id").head(8)
    assert_allclose(fit.log_likelihood(few), naive.enumerate_paths(fit.model, few)[0], rtol=1e-12)
    assert_allclose(fit.log_likelihood(fit.tracks), fit.loglik, rtol=1e-12)


def test_whole_paths_are_drawn_with_their_posterior_probabilities(fit):
    tracks = pd.DataFrame(
        {"id": [0, 0, 0, 0, 1], "step": [28, 29, np.nan, 30, 31.0], "angle": np.nan}
    )
    draws = fit.sample_states(2000, tracks)
    paths = np.array(list(itertools.product([0, 1], repeat=5)))
    expected = special.softmax([naive.path_weight(fit.model, tracks, path) for path in paths])
    counts = np.bincount(draws.to_numpy().T @ 2 ** np.arange(5)[::-1], minlength=32)
    assert stats.chisquare(counts, 2000 * expected).pvalue > 0.001
    long = fit.sample_states(200)
    assert (long.mean(axis=1) - fit.decode()["prob_1"]).abs().max() < 0.15


@pytest.mark.parametrize("states", ["true", "decoded"])
def test_a_statistic_by_state_sees_each_replicates_own_states(tracks, states):
    fit = ah.fit(blank_model(), tracks)
    table = tracks.assign(**fit.decode()) if states == "decoded" else tracks
    found = fit.check(lambda own: own.groupby("state")["step"].mean(), table, n_replicates=39)
    assert found["observed"].between(found["lower"], found["upper"]).all()
    assert found["upper"][0] < found["lower"][1]
    named = fit.check(lambda own: own["state"].eq("Ohio").mean(), tracks.assign(state="Ohio"))
    assert named["lower"][0] == 1
