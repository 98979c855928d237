"""Fixed and shared parameters, forbidden transitions and known states."""

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

import arhmm_jax as ah
from tests import naive
from tests.fixes import assert_refused
from tests.models import blank_model, study_model

TPM = [[0.8, 0.2, 0.0], [0.1, 0.8, 0.1], [0.15, 0.15, 0.7]]


def three_states(a=None, b=None, **options):
    emissions = {"a": ah.Gamma(order=2, **a or {}), "b": ah.Gamma(**b or {})}
    return ah.HMM(3, emissions, **options)


def test_the_fit_is_the_constrained_maximum():
    """Against a general optimiser on the numbers that are left free."""

    def parts(x):
        a = {
            "mean": [x[0], x[1], 30],
            "sd": [x[2], x[2], x[3]],
            "phi": [[x[4], x[5]]] * 2 + [[0.2, x[6]]],
        }
        b = {"mean": [x[0], x[7], x[8]], "sd": [1, 2, x[9]]}
        odds = np.array([[1, x[10], 0], [x[11], 1, x[11]], [0, x[12], 1]])
        tpm = odds / odds.sum(axis=1, keepdims=True) * [[1], [1], [0.85]]
        tpm[2, 0] = 0.15
        return a, b, tpm

    def loglik(x):
        a, b, tpm = parts(x)
        densities = np.zeros((len(tracks), 3))
        for name, own in ("a", a), ("b", b):
            y, mean = tracks[name].to_numpy()[:, None], np.array(own["mean"])
            shape, phi = (mean / own["sd"]) ** 2, np.array(own.get("phi", np.zeros((3, 2))))
            centre = mean + sum(phi[:, k] * (np.roll(y, k + 1) - mean) for k in (0, 1))
            first = 2 * (name == "a")
            densities[first:] += stats.gamma.logpdf(y, shape, scale=centre / shape)[first:]
        return naive.forward(densities, tpm)

    true = np.array([3, 12, 2, 4, 0.2, 0.1, 0.15, 9, 20, 5, 0.25, 0.125, 0.2])
    a, b, tpm = parts(true)
    tracks = ah.simulate(three_states(a, b, tpm=tpm), 1500)
    fixed = {
        "0->2": 0,
        (2, 0): 0.15,
        "a.mean[2]": 30,
        "a.phi_1[2]": 0.2,
        "b.sd[0]": 1,
        "b.sd[1]": 2,
    }
    shared = ["a.sd[0] = a.sd[1]", "a.phi[0] = a.phi[1]", "b.mean[0] = a.mean[0]", "1->0 = 1->2"]
    fit = ah.fit(three_states(fixed=fixed, shared=shared), tracks)
    best = optimize.minimize(lambda z: -loglik(np.exp(z)), np.log(true), method="BFGS")
    assert_allclose(fit.loglik, -best.fun, atol=1e-4, rtol=0)
    assert fit.n_parameters == len(true)
    a, b, tpm = parts(np.exp(best.x))
    for found, expected in zip(fit.model.families, (a, b), strict=True):
        for name, value in expected.items():
            assert_allclose(found.values[name], value, rtol=2e-3)
    assert_allclose(fit.model.tpm, tpm, rtol=2e-3)
    assert fit.model.tpm[0, 2] == 0 and fit.model.tpm[2, 0] == 0.15
    assert fit.model.families[0].sd[0] == fit.model.families[0].sd[1]
    states = fit.decode()["state"]
    assert not ((states.shift() == 0) & (states == 2)).any()
    bands = fit.predict("a.mean")
    assert (bands["lower"] < bands["upper"]).tolist() == [True, True, False]


def test_a_fixed_value_says_which_state_is_which(tracks):
    fit = ah.fit(blank_model(fixed={"step.mean[0]": 40}), tracks)
    assert_allclose(fit.model.emissions["step"].mean, [40, 20], rtol=0.1)


def test_constraints_hold_along_a_path_and_in_a_selection(tracks):
    model = blank_model(2, shared="step.phi", fixed={"angle.phi[0]": [0.4, 0], "angle.mean": 0})
    best = ah.select_order(model, tracks, n_starts=1)
    assert best.orders == ((1, 1), (2, 1))
    assert best.n_parameters == 2 + 5 + 3
    for fit in best, *best.path:
        step, angle = fit.model.families
        assert_array_equal(step.phi[0], step.phi[1])
        assert angle.phi[0].tolist() == [0.4, 0] and not angle.mean.any()
    assert best.path[0].n_parameters == 2 + 4 + 2


def test_shared_transitions_share_their_effects_and_a_forbidden_one_has_none():
    given = {"u": np.random.default_rng(0).normal(size=3000)}
    step = ah.Gamma(mean=[2, 10, 40], sd=[1, 2, 5])
    effects = {"transitions": "u", "coefficients": {"tpm": {"u": 0.7}}}
    sims = ah.simulate(ah.HMM(3, {"step": step}, tpm=TPM, **effects), covariates=given)
    options = {"transitions": "u", "fixed": {"0->2": 0}, "shared": "2->0 = 2->1"}
    fit = ah.fit(ah.HMM(3, {"step": ah.Gamma()}, **options), sims)
    slopes = fit.coefficients.query("term == 'u'")
    assert len(slopes) == 5 and fit.n_parameters == 6 + 2 * 4
    assert (np.abs(slopes["estimate"] - 0.7) < 3 * slopes["se"]).all()
    assert slopes["estimate"].iloc[-1] == slopes["estimate"].iloc[-2]
    assert not fit.predict("tpm", along="u").query("state == 0 and to == 2")["upper"].any()


@pytest.fixture
def labelled(tracks):
    """The labels call the fast state 0."""
    return tracks.assign(seen=(1 - tracks["state"]).where(tracks.index % 50 < 2))


def test_known_states_decide_the_numbering_and_are_kept(labelled):
    fit = ah.fit(blank_model(known_states="seen"), labelled)
    assert_allclose(fit.model.emissions["step"].mean, [40, 20], rtol=0.1)
    decoded, known = fit.decode(), labelled["seen"].dropna()
    assert_array_equal(decoded["state"][known.index], known)
    assert_allclose(decoded["prob_1"][known.index], known, atol=1e-12)
    unlabelled = fit.decode(labelled.drop(columns="seen"))
    assert 0.8 < (unlabelled["state"][known.index] == known).mean() < 1


def test_known_states_leave_only_their_paths(labelled):
    truth = study_model(1)
    model = ah.HMM(2, truth.emissions, tpm=truth.tpm, known_states="seen")
    rows = labelled[45:55]
    densities = naive.log_densities(truth, rows)
    densities[rows["seen"].to_numpy()[:, None] == [1, 0]] = -np.inf
    value, path, _ = naive.all_paths(densities, truth.tpm)
    assert_allclose(ah.log_likelihood(model, ah.encode(model, rows)), value, rtol=1e-12)
    assert_array_equal(ah.decode(model, rows)["state"], path)


def test_with_all_states_known_the_chain_is_a_count(tracks):
    fit = ah.fit(blank_model(known_states="state", initial=[0.5, 0.5]), tracks)
    pairs = pd.crosstab(tracks.groupby("id")["state"].shift(), tracks["state"], normalize="index")
    assert_allclose(fit.model.tpm, pairs, atol=1e-5)


def test_bad_labels_are_refused(labelled):
    model = blank_model(known_states="seen")
    assert_refused(lambda: ah.fit(model, labelled.assign(seen=labelled["seen"] + 1)), "0 to 1")
    assert_refused(lambda: ah.fit(model, labelled.rename(columns={"seen": "sen"})), "'seen'")
    one_way = blank_model(known_states="state", fixed={"1->0": 0}, initial="estimated")
    assert_refused(lambda: ah.fit(one_way, labelled), "'1->0' is forbidden")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fixed": {"step.men": 1}}, "no parameter 'step.men'. It has 'step.phi', 'step.mean'"),
        ({"fixed": {"stpe.mean": 1}}, "no parameter"),
        ({"fixed": {"step.mean[2]": 1}}, "The states are 0 to 1"),
        ({"fixed": {"step.phi_2": 0}}, "no parameter"),
        ({"fixed": {"step.zero_mass": 0}}, "zero_mass=True"),
        ({"fixed": {"step.sd": -1}}, "positive"),
        ({"fixed": {"step.sd": [1, 2, 3]}}, "one number, or 2"),
        ({"fixed": {"step.sd": 1, "step.sd[0]": 2}}, "twice"),
        ({"fixed": {"0->0": 0.9}}, "staying"),
        ({"fixed": {"0->1": 1}}, "leave some"),
        ({"fixed": {"0->1": 0}}, "left for good"),
        ({"fixed": {"0->1": 0.3}, "tpm": [[0.9, 0.1], [0.1, 0.9]]}, "given as 0.1"),
        ({"fixed": ["angle.mean"]}, "names and values"),
        ({"shared": ["step.sd[0]", "step.sd[1]"]}, "shared with nothing"),
        ({"shared": "step.sdd"}, "no parameter"),
        ({"shared": "step.mean = angle.mean"}, "one kind"),
        ({"shared": "step.sd", "fixed": {"step.sd[0]": 1}}, "both fixed and shared"),
        ({"shared": "step.sd", "formulas": {"step.sd[0]": "u"}}, "same formulas"),
        ({"formulas": {"step.men": "u"}}, "no parameter"),
        ({"formulas": {"0->1": "u"}}, "transitions="),
        ({"formulas": {"step.sd": "u"}, "fixed": {"step.sd": 1}}, "nothing that is free"),
        ({"transitions": {"1->2": "u"}}, "The states are 0 to 1"),
        ({"transitions": ["u"]}, "Give text"),
        ({"coefficients": {"0->1": {"u": 1}}}, "Give that parameter a formula"),
    ],
)
def test_a_wrong_name_is_never_ignored(options, message):
    assert_refused(lambda: blank_model(**options), message)


def test_a_model_prints_as_the_call_that_builds_it():
    model = three_states(
        transitions={"0->1": "u"},
        formulas={"b.mean": "s(u)", "a.sd[1]": "v"},
        fixed={"0->2": 0, "a.phi[1]": [0.2, 0.1]},
        shared=["b.sd", "a.phi[0] = a.phi[2]"],
        known_states="seen",
    )
    assert jax.tree.structure(
        eval(repr(model), {"HMM": ah.HMM, "Gamma": ah.Gamma})
    ) == jax.tree.structure(model)
