"""Standard errors and intervals."""

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import arhmm_jax as ah
from tests import naive
from tests.models import blank_model, study_model

ENDS = ["lower", "upper"]


def indexed(table):
    return table.set_index(["part", "parameter", "state"]).sort_index()


def assert_explained(table):
    """Whatever is not an ordinary interval around its estimate has a note."""
    plain = table[table["note"] == ""]
    assert np.isfinite(plain[["estimate", "se", *ENDS]]).all().all()
    assert ((plain["lower"] < plain["estimate"]) & (plain["estimate"] < plain["upper"])).all()


@pytest.fixture(scope="module")
def fit():
    return ah.fit(blank_model(2), ah.simulate(study_model(2), 80, n_replicates=30, seed=4))


def test_standard_errors_are_those_of_the_exact_hessian(x64):
    tracks = ah.simulate(study_model(1), 1500, seed=2)[["step"]]
    fit = ah.fit(ah.HMM(2, {"step": ah.Gamma(order=1)}), tracks)
    data, step = ah.encode(fit.model, tracks), fit.model.families[0]

    def loglik(x):
        step = ah.Gamma(mean=x[:2], sd=x[2:4], phi=x[4:6, None])
        return ah.log_likelihood(
            ah.HMM(2, {"step": step}, tpm=[[1 - x[6], x[6]], [x[7], 1 - x[7]]]), data
        )

    x = np.concatenate([step.mean, step.sd, step.phi[:, 0], fit.model.tpm[[0, 1], [1, 0]]])
    covariance = np.linalg.inv(-jax.jit(jax.jacfwd(jax.grad(loglik)))(x))
    table, se = fit.summary(), np.sqrt(np.diag(covariance))
    assert_allclose(table["se"].iloc[[0, 1, 2, 3, 4, 5, 8, 7]], se, rtol=1e-4)
    derived, (up, down) = indexed(table).loc["chain"], x[6:]
    slope = np.array([down, -up]) / (up + down) ** 2
    assert_allclose(derived.loc["stationary", "estimate"], naive.stationary(fit.model.tpm))
    assert_allclose(
        derived.loc["stationary", "se"], np.sqrt(slope @ covariance[6:, 6:] @ slope), 1e-4
    )
    assert_allclose(
        derived.loc["dwell_time", ["estimate", "se"]].T, [1 / x[6:], se[6:] / x[6:] ** 2], 1e-4
    )
    assert_allclose(derived.loc["time_share", "estimate"], fit.decode().iloc[:, 1:].mean())
    assert_explained(table)


def test_movehmms_intervals(haggis, peers):
    table, peer = indexed(ah.fit(blank_model(0), haggis).summary()), peers["haggis_stationary"]
    for name in "mean", "sd":
        expected = [[row[name] for row in peer[f"step_{end}"]] for end in ENDS]
        assert_allclose(table.loc[("step", name), ENDS].T, expected, rtol=1e-4)
    turn = table.loc["angle", "mean", 0]
    assert turn["note"] == "passes through π"
    assert 3 < turn["lower"] < np.pi and -np.pi < turn["estimate"] < turn["upper"] < -2.9


def test_a_coefficient_at_zero_has_a_one_sided_interval():
    fit = ah.fit(blank_model(), ah.simulate(study_model(0), 1500, seed=1))
    table = fit.summary()
    zeros = table[table["estimate"] == 0]
    assert len(zeros) and (zeros["note"] == "at a bound: phi is 0").all()
    assert (zeros["lower"] == 0).all() and zeros["upper"].between(0.01, 0.15).all()
    assert_explained(table)


def test_a_mean_is_not_identified_where_the_coefficients_sum_to_one():
    steps = np.exp(np.cumsum(np.random.default_rng(1).normal(0.005, 0.05, 500)))
    table = indexed(ah.fit(ah.HMM(1, {"step": ah.Gamma(order=1)}), {"step": steps}).summary())
    assert table["note"].tolist() == [
        "not identified: the state's phi sum to 1",
        "at a bound: the phi sum to 1",
        "not identified: the state's phi sum to 1",
    ]
    assert table.loc[("step", "mean", 0), ENDS].tolist() == [0, np.inf]
    assert 0.9 < table.loc[("step", "phi_1", 0), "lower"] < 0.9999


@pytest.mark.parametrize("seed", range(4))
def test_a_singular_hessian_is_named(seed):
    """The two states are the same, so nothing tells of the chain, whatever the rounding."""
    tracks = ah.simulate(study_model(1), 500, n_replicates=3, seed=seed)
    model = ah.HMM(2, {"step": ah.Gamma()}, shared=["step.mean", "step.sd"], fixed={"0->1": 0.2})
    table = indexed(ah.fit(model, tracks).summary())
    assert "singular" in table.loc[("chain", "to_0", 1), "note"]
    assert table.loc[("chain", "to_0", 1), ENDS].tolist() == [0, 1]
    assert table.loc[("chain", "dwell_time", 1), ENDS].tolist() == [1, np.inf]
    assert table.loc[("chain", "to_1", 0), "note"] == "fixed"
    assert_allclose(table.loc[("step", "mean"), "se"], tracks["step"].std() / 1500**0.5, rtol=0.1)


def test_what_never_happened_has_an_upper_limit():
    tracks = ah.simulate(study_model(0, zero_mass=[0.1, 0.0]), 1000)
    table = indexed(ah.fit(blank_model(0, known_states="state"), tracks).summary())
    never, n = table.loc["step", "zero_mass", 1], (tracks["state"] == 1).sum()
    assert never["note"] == "at a bound: the probability is 0"
    assert_allclose(never["upper"], stats.binomtest(0, n).proportion_ci(method="wilson").high, 0.02)
    assert_explained(table)


def test_a_state_at_rest_claims_nothing_of_lengths_and_turns():
    tracks = ah.simulate(study_model(0, zero_mass=[1 - 1e-9, 0.0]), 1000)
    table = ah.fit(blank_model(0), tracks).summary()
    resting = table.query("state == 0 and parameter in ('mean', 'sd', 'kappa')")
    assert (resting["note"] != "").all() and (resting["upper"] - resting["lower"] > 6).all()
    assert_explained(table)


def test_a_spike_in_the_likelihood_does_not_narrow_an_interval():
    sims = ah.simulate(study_model(1), 1500, n_replicates=12)
    tables = [indexed(fit.summary()) for fit in ah.fit_batch(blank_model(), sims).values()]
    rows = pd.DataFrame([table.loc["angle", "phi_1", 0] for table in tables])
    assert rows["note"].str.contains("leaves out").any()
    assert rows["se"].min() > 0.01


def test_the_bootstrap_agrees_with_the_hessian(fit):
    usual, table = fit.summary(), fit.summary(method="bootstrap", n_replicates=300)
    draws = fit.bootstrap(300).query("parameter == 'kappa' and state == 1")["estimate"]
    assert_allclose(
        indexed(table).loc[("angle", "kappa", 1), ENDS].astype(float),
        draws.quantile([0.025, 0.975]),
    )
    assert_allclose(table["se"], usual["se"], rtol=0.3)
    assert (table["lower"] - usual["lower"]).abs().div(usual["se"]).max() < 1


def test_clustering_is_the_sandwich_of_the_tracks_means():
    values = np.random.default_rng(0).normal(size=(12, 1)) + np.random.default_rng(1).normal(
        size=(12, 50)
    )
    tracks = {"id": np.arange(600) // 50, "segment": np.arange(600) // 25, "v": values.ravel()}
    fit = ah.fit(ah.HMM(1, {"v": ah.Normal()}), tracks)
    mean = fit.summary(method="clustered").iloc[0]
    expected = stats.ttest_1samp(values.mean(axis=1), 0)
    assert_allclose(mean[ENDS].astype(float), expected.confidence_interval(), atol=1e-3)
    assert mean["se"] > 3 * fit.summary()["se"][0]


def test_clustering_changes_little_where_tracks_are_alike(fit):
    ratios = fit.summary(method="clustered")["se"] / fit.summary()["se"]
    assert 0.85 < ratios.median() < 1.15
    with pytest.raises(ah.InputError, match="at least 3 tracks"):
        ah.fit(fit.model, fit.tracks.assign(id=0), n_starts=1).summary(method="clustered")


def test_random_effects_have_intervals_and_are_drawn_anew_in_the_bootstrap():
    random = np.random.default_rng(3)
    values = 100 + 30 * random.normal(size=(25, 1)) + 50 * random.normal(size=(25, 40))
    tracks = {"id": np.arange(25).repeat(40), "depth": values.ravel()}
    fit = ah.fit(ah.HMM(1, {"depth": ah.Normal()}, formulas={"depth.mean": "(1 | id)"}), tracks)
    table = fit.summary().set_index("term")
    total, noise = values.mean(axis=1).var(ddof=1), values.var(axis=1, ddof=1).mean() / 40
    ends = np.sqrt(total * 24 / stats.chi2.ppf([0.975, 0.025], 24) - noise)
    assert_allclose(table.loc["sd of (1 | id)", ENDS].astype(float), ends, rtol=0.01)
    assert_allclose(table.loc["intercept", "se"], np.sqrt(total / 25), rtol=0.01)
    again = fit.summary(method="bootstrap", n_replicates=100).set_index("term")
    assert_allclose(again.loc["intercept", "se"], np.sqrt(total / 25), rtol=0.2)


def test_clustered_intervals_cover_where_one_track_dominates():
    given = {"id": np.repeat(range(6), [800, 60, 60, 20, 20, 20])}
    truth = ah.HMM(1, {"v": ah.Normal(mean=[0], sd=[1])})
    sims = ah.simulate(truth, covariates=given, n_replicates=150)
    table = ah.fit_batch(truth, sims, by="replicate", n_starts=1).summary(method="clustered")
    means = table[table["parameter"] == "mean"]
    assert 0.92 <= ((means["lower"] < 0) & (means["upper"] > 0)).mean() < 1
