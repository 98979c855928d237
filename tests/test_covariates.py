"""Formulas on transitions and emissions, against a likelihood written out from the definition."""

import jax
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import special, stats

import arhmm_jax as ah
from tests import naive
from tests.models import blank_model, study_model
from tests.test_derivatives import differences

FORMULAS = {
    "transitions": {"0->1": "temp + habitat", "1->0": "temp"},
    "formulas": {"step.mean": "temp", "step.phi[1]": "temp", "angle.mean[0]": "temp"},
}
TRUE = {
    "0->1": {"temp": 0.1, "habitat[open]": 1.0},
    "1->0": {"temp": -0.15},
    "step.mean[0]": {"temp": 0.03},
    "step.mean[1]": {"temp": -0.01},
    "step.phi[1]": {"temp": 0.08},
    "angle.mean[0]": {"temp": 0.05},
}
MODEL = ah.HMM(2, {"step": ah.Gamma(order=1), "angle": ah.VonMises()}, **FORMULAS)
TRUTH = ah.HMM(
    2,
    {
        "step": ah.Gamma(mean=[10, 40], sd=[4, 7], phi=[[0.3], [0.5]]),
        "angle": ah.VonMises(mean=[0, 0], kappa=[2, 12]),
    },
    tpm=[[0.93, 0.07], [0.15, 0.85]],
    coefficients=TRUE,
    **FORMULAS,
)
CHAIN = [special.logit(0.07), 0.1, 1, special.logit(0.15), -0.15]
X = np.array([*CHAIN, np.log(10), 0.03, np.log(40), -0.01, 0.3, 0, 0.08, 4, 7, 0, 0.05, 0, 2, 12])


@pytest.fixture(scope="module")
def sims():
    random, n = np.random.default_rng(0), 3000
    given = {
        "id": np.repeat(["a", "b", "c"], n // 3),
        "temp": random.normal(3, 5, n),
        "habitat": random.choice(["forest", "open"], n),
    }
    return ah.simulate(TRUTH, covariates=given, seed=1)


@pytest.fixture(scope="module")
def fit(sims):
    return ah.fit(MODEL, sims)


def written_out(x, tracks):
    """Each segment's log-densities and matrices, from 19 numbers on the user's scale."""
    for _, own in tracks.groupby("id", sort=False):
        temp, step = own["temp"].to_numpy()[:, None], own["step"].to_numpy()[:, None]
        up = special.expit(x[0] + x[1] * temp[:, 0] + x[2] * (own["habitat"] == "open").to_numpy())
        down = special.expit(x[3] + x[4] * temp[:, 0])
        mean = np.exp(x[[5, 7]] + x[[6, 8]] * temp)
        phi = np.hstack([x[9] + 0 * temp, special.expit(x[10] + x[11] * temp)])
        shape, centre = (mean / x[12:14]) ** 2, phi * np.roll(step, 1) + (1 - phi) * mean
        logs = stats.gamma.logpdf(step, shape, scale=centre / shape)
        logs[0] = 0
        turn = np.hstack([x[14] + x[15] * temp, x[16] + 0 * temp])
        logs += stats.vonmises.logpdf(own["angle"].to_numpy()[:, None], x[17:19], turn)
        yield logs, np.moveaxis([[1 - up, up], [down, 1 - down]], -1, 0)


def numbers(fit):
    """Those numbers, with the rows of `coefficients` that hold some."""
    table = fit.coefficients.set_index(["part", "parameter", "state", "term"])
    keys = [("chain", "to_1", 0, term) for term in ("intercept", "temp", "habitat[open]")]
    pairs = [("chain", "to_0", 1), ("step", "mean", 0), ("step", "mean", 1), ("step", "phi", 1)]
    keys += [
        (*key, term) for key in [*pairs, ("angle", "mean", 0)] for term in ("intercept", "temp")
    ]
    places = [*range(9), 10, 11, 14, 15]
    step, angle = fit.model.families
    x = np.zeros(19)
    x[places] = table.loc[keys, "estimate"]
    x[[9, 12, 13, 16, 17, 18]] = step.phi[0, 0], *step.sd, angle.mean[1], *angle.kappa
    assert len(table) == len(keys)
    return x, places, table.loc[keys]


def loglik(x, tracks):
    return sum(naive.forward(*segment) for segment in written_out(x, tracks))


def test_coefficients_are_the_maximum_on_the_users_scale(fit, sims):
    x, _, _ = numbers(fit)
    assert_allclose(loglik(x, sims), fit.loglik, rtol=1e-11)
    assert np.abs(differences(lambda x: loglik(x, sims), x)).max() < 0.1
    assert fit.n_parameters == 19


def test_standard_errors_are_those_of_the_hessian(sims):
    few = sims.groupby("id").head(170)
    x, places, table = numbers(ah.fit(MODEL, few))
    steps = 1e-4 * np.eye(len(x))
    hessian = np.zeros((len(x), len(x)))
    for i, j in zip(*np.tril_indices(len(x)), strict=True):
        corners = [
            a * b * loglik(x + a * steps[i] + b * steps[j], few) for a in (1, -1) for b in (1, -1)
        ]
        hessian[i, j] = hessian[j, i] = sum(corners) / 4e-8
    assert_allclose(table["se"], np.sqrt(np.diag(np.linalg.inv(-hessian)))[places], rtol=1e-3)


def test_the_truth_is_recovered(fit):
    _, places, table = numbers(fit)
    assert (np.abs(table["estimate"] - X[places]) < 3 * table["se"]).all()


def test_decoding_agrees_with_all_paths(fit, sims):
    few = sims.groupby("id").head(9)
    found = [naive.all_paths(*segment) for segment in written_out(numbers(fit)[0], few)]
    decoded = fit.decode(few)
    assert_array_equal(decoded["state"], np.concatenate([path for _, path, _ in found]))
    assert_allclose(decoded.iloc[:, 1:], np.vstack([own for *_, own in found]), atol=1e-10)
    interleaved = few.iloc[np.argsort(np.tile(np.arange(9), 3), kind="stable")]
    assert_frame_equal(fit.decode(interleaved).sort_index(), decoded)


def test_given_coefficients_have_the_likelihood_and_its_gradient(sims, x64):
    value, gradient = jax.value_and_grad(ah.log_likelihood)(TRUTH, ah.encode(TRUTH, sims))
    assert_allclose(value, loglik(X, sims), rtol=1e-12)
    slopes = differences(lambda x: loglik(x, sims), X)
    moves = gradient.regressions[0].coefficients
    assert_allclose([*moves[0, 0], moves[1, 0, 0]], slopes[[1, 2, 4]], rtol=1e-5)


def test_data_of_another_basis_are_refused(fit, sims):
    with pytest.raises(ah.InputError, match="encoded for other formulas"):
        ah.log_likelihood(fit.model, ah.encode(TRUTH, sims))


@pytest.mark.parametrize(("scale", "shift"), [(1e6, 0), (-1e-3, 5e3)])
def test_the_scale_of_a_covariate_does_not_matter(fit, sims, scale, shift):
    other = ah.fit(MODEL, sims.assign(temp=scale * sims["temp"] + shift))
    assert_allclose(other.loglik, fit.loglik, atol=1e-5, rtol=0)
    assert_array_equal(other.decode()["state"], fit.decode()["state"])
    slopes = fit.coefficients["term"] == "temp"
    for column in "estimate", "se":
        found = other.coefficients.loc[slopes, column] * scale
        assert_allclose(found.abs(), fit.coefficients.loc[slopes, column].abs(), rtol=1e-3)


def test_a_missing_covariate_takes_its_own_tracks_last_value(sims):
    holed, complete = sims.copy(), sims.copy()
    holed.loc[[5, 6, 1000, 1001, 2999], "temp"] = np.nan
    holed.loc[[2000], "habitat"] = None
    complete.loc[[5, 6, 1000, 1001, 2999], "temp"] = sims["temp"][[4, 4, 1002, 1002, 2998]].array
    complete.loc[2000, "habitat"] = sims["habitat"][2001]
    fit = ah.fit(MODEL, holed, n_starts=1)
    assert fit.loglik == ah.fit(MODEL, complete, n_starts=1).loglik
    assert "'temp' is missing in 5 rows" in str(fit)
    assert "'habitat' is missing in 1 row " in fit.decode(holed).attrs["notes"][1]
    holed.loc[holed["id"] == "b", "temp"] = np.nan
    with pytest.raises(ah.InputError, match=r"'temp' is empty in track b.*none is taken"):
        ah.fit(MODEL, holed)


def test_padded_rows_are_filled_too(sims):
    fixes = sims[["id", "x", "y", "temp", "habitat"]].assign(time=sims.index).drop([10, 11, 1500])
    fit = ah.fit(MODEL, ah.prepare(fixes, quiet=True), n_starts=1)
    assert "'temp' is missing in 3 rows" in str(fit)
    assert len(fit.decode()) == len(sims)


def test_an_unseen_category_is_an_error(fit, sims):
    other = sims.assign(habitat=sims["habitat"].mask(sims.index == 1003, "swamp"))
    for call in fit.decode, lambda rows: fit.predict("tpm", rows):
        with pytest.raises(ah.InputError, match=r"'swamp' in .*row 1003.*'forest', 'open'"):
            call(other)
    with pytest.raises(ah.InputError, match="swamp"):
        ah.simulate(fit.model, covariates=other)


def test_a_transition_that_never_happens_in_a_category_converges(sims):
    calm = sims["state"].rolling(7, center=True).max() == 0
    fit = ah.fit(MODEL, sims.assign(habitat=np.where(calm, "open", "forest")))
    found = fit.predict("tpm", {"habitat": "open"}).query("state == 0 and to == 1").iloc[0]
    never = stats.binomtest(0, calm.sum()).proportion_ci(method="wilson").high
    assert found["estimate"] < 1e-6 and never < found["upper"] < 4 * never


def test_a_constant_covariate_is_named_and_not_counted(sims):
    fit = ah.fit(MODEL, sims.assign(habitat="open"))
    assert fit.n_parameters == 18
    assert "'habitat[open]' has no estimate" in str(fit)
    assert fit.coefficients["estimate"].isna().sum() == 1


def test_predictions_follow_the_coefficients(fit):
    x, _, _ = numbers(fit)
    rows = pd.DataFrame({"temp": [-5.0, 12], "habitat": ["open", "forest"]}, index=[7, 3])
    up, down = special.expit([x[0] + x[1] * rows["temp"] + [x[2], 0], x[3] + x[4] * rows["temp"]])
    tpm = fit.predict("tpm", rows)
    assert list(tpm) == ["temp", "habitat", "state", "to", "estimate", "lower", "upper"]
    assert tpm.index.tolist() == [7] * 4 + [3] * 4
    assert_allclose(tpm["estimate"], np.transpose([1 - up, up, down, 1 - down]).ravel())
    assert_allclose(fit.predict("stationary", rows)["estimate"][1::2], up / (up + down))
    mean = fit.predict("step.mean", rows).query("state == 1")
    assert_allclose(mean["estimate"], np.exp(x[7] + x[8] * rows["temp"]))
    assert set(fit.predict("step")["parameter"]) == {"phi_1", "mean", "sd"}


def test_a_band_at_zero_is_the_intercepts_interval(fit):
    table, ends = numbers(fit)[2], ["lower", "upper"]
    tpm = fit.predict("tpm", {"temp": 0}).query("state == 1 and to == 0")
    assert_allclose(tpm[ends], special.expit(table.iloc[[3]][ends]), rtol=1e-9)
    mean = fit.predict("step.mean", {"temp": 0}).query("state == 0")
    assert_allclose(mean[ends], np.exp(table.iloc[[5]][ends]), rtol=1e-9)
    narrow = fit.predict("step.mean", {"temp": 0}, level=0.5).query("state == 0")
    assert_allclose(np.log(narrow["upper"] / narrow["lower"]), 1.349 * table["se"].iloc[5], 1e-3)


def test_long_tables_and_ranges_are_predicted(fit, sims):
    every = fit.predict("stationary", sims)
    assert_frame_equal(every.iloc[-2:], fit.predict("stationary", sims.iloc[-1:]))
    curve = fit.predict("stationary", {"habitat": ["open", "forest"]}, along="temp")
    assert curve["temp"].agg(["min", "max"]).tolist() == sims["temp"].agg(["min", "max"]).tolist()
    assert len(curve) == 2 * 100 * 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("tpm", {"tmep": 3}), "'tmep' is no covariate"),
        (("step.men",), "cannot be predicted"),
        (("tpm", {"temp": [1, np.nan]}), "Give a value"),
    ],
)
def test_a_misspelt_prediction_is_refused(fit, arguments, message):
    with pytest.raises(ah.InputError, match=message):
        fit.predict(*arguments)


@pytest.mark.parametrize(
    ("what", "along", "labels"),
    [
        ("tpm", "temp", ["0 → 1", "1 → 0"]),
        ("stationary", "habitat", ["state 0", "state 1"]),
        ("step.mean", "temp", ["state 0", "state 1"]),
    ],
)
def test_plots_draw_the_predictions(fit, what, along, labels):
    from matplotlib.figure import Figure

    ax = ah.plot.effect(fit, what, along, ax=Figure().add_subplot())
    table = fit.predict(what, along=along).query("state == 1" + " and to == 0" * (what == "tpm"))
    assert [line.get_label() for line in ax.lines] == labels
    assert_allclose(np.asarray(ax.lines[1].get_ydata(), float), table["estimate"])
    assert len(ax.collections) == 2


def test_simulation_follows_the_tracks_that_it_is_given(sims):
    given = sims[["id", "temp", "habitat"]].groupby("id").head(2)
    twice = ah.simulate(TRUTH, covariates=given, n_replicates=3000)
    assert twice["id"].tolist()[:8] == list("aabbccaa")
    assert twice["segment"].nunique() == 9000
    assert (twice.groupby("segment")[["x", "y"]].first() == 0).all().all()
    for (_, tpms), (_, own) in zip(written_out(X, sims), twice.groupby("id"), strict=True):
        first, second = own["state"].to_numpy().reshape(-1, 2).T
        start = naive.stationary(tpms[0])
        assert_allclose([first.mean(), second.mean()], [start[1], start @ tpms[1, :, 1]], atol=0.03)


def test_a_batch_is_its_single_fits_and_resumes(sims, tmp_path):
    fits = ah.fit_batch(MODEL, sims, checkpoint=tmp_path / "run")
    again = ah.fit_batch(MODEL, sims, checkpoint=tmp_path / "run")
    single = ah.fit(MODEL, sims[sims["id"] == "b"])
    own = again.coefficients.query("id == 'b'").drop(columns="id").reset_index(drop=True)
    assert_frame_equal(own, single.coefficients)
    assert_frame_equal(fits.decode().loc[single.tracks.index], single.decode())
    with pytest.raises(ah.InputError, match="other data"):
        ah.fit_batch(MODEL, sims.assign(temp=sims["temp"] ** 2), checkpoint=tmp_path / "run")


def test_the_lasso_leaves_covariates_alone(fit, sims):
    path = ah.lasso_path(MODEL, sims, n_penalties=5)
    assert path[0].orders == ((0, 0), (0, 0))
    assert path.table["n_parameters"].iloc[[0, -1]].tolist() == [16, 19]
    assert_allclose(path[-1].loglik, fit.loglik, atol=1e-5, rtol=0)
    assert (path[0].coefficients.query("part == 'chain' and term == 'temp'")["se"] < 0.05).all()


def test_a_cycle_left_out_is_held_where_it_was_observed(tracks):
    night = tracks.assign(hour=np.resize([22.0, 23, 0, 1, 2], len(tracks)), u=tracks.index % 7)
    fit = ah.fit(blank_model(transitions="u + cos(2 * pi * hour / 24)"), night, n_starts=1)
    assert (fit.predict("tpm", along="u")["hour"] == 0).all()
    assert (
        ah.plot.effect(fit, "tpm", "u", ax=Figure().add_subplot()).get_xlabel() == "u (at hour = 0)"
    )
    with pytest.raises(ah.InputError, match="has a value, and is also"):
        fit.predict("tpm", {"u": 1}, along="u")

    gappy = night.assign(u=night["u"].mask(night.index % 500 == 3))
    filled = gappy.assign(u=gappy["u"].ffill())
    pd.testing.assert_frame_equal(fit.predict("tpm", gappy), fit.predict("tpm", filled))
    with pytest.raises(ah.InputError, match="Give a value"):
        fit.predict("tpm", {"u": [1, np.nan]})


def test_a_move_that_a_category_rules_out_is_named(tracks):
    leaves = (tracks["state"].diff() == 1).to_numpy()
    shut = ~leaves & (np.random.default_rng(0).random(len(tracks)) < 0.5)
    model = blank_model(transitions="shut", known_states="state")
    (note,) = ah.fit(model, tracks.assign(shut=shut), n_starts=1).notes
    assert "rule out" in note and "0->1" in note


def test_coefficients_that_are_left_out_are_zero():
    truth, given = study_model(0), {"x": np.arange(200.0)}
    options = {"tpm": truth.tpm, "transitions": "x", "coefficients": {"0->1": {"x": 0.01}}}
    plain, more = (
        ah.simulate(ah.HMM(2, truth.emissions, formulas=own, **options), covariates=given)
        for own in (None, {"step.mean": "x"})
    )
    pd.testing.assert_frame_equal(plain, more)
    assert "y" not in plain and (plain["x"] == given["x"]).all()


def test_a_formula_cannot_act_on_lags_of_which_one_is_fixed():
    with pytest.raises(ah.InputError, match="one of them is fixed"):
        blank_model(2, formulas={"step.phi": "u"}, fixed={"step.phi_1[0]": 0.2})
