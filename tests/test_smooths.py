"""Smooths and random effects."""

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import special

import arhmm_jax as ah
from arhmm_jax.data.responses import read_responses
from arhmm_jax.estimation.climbing import climb
from arhmm_jax.estimation.curvature import curvature
from arhmm_jax.estimation.problem import Problem
from arhmm_jax.estimation.running import run
from arhmm_jax.results.arguments import checked_settings

N_ANIMALS, N_ROWS = 40, 400
SMOOTH = ah.HMM(
    2,
    {"step": ah.Gamma(order=2)},
    transitions="s(slope, k=8) + s(hour, bs='cc') + s(noise)",
    formulas={"step.mean[1]": "s(slope, by=sex, k=8)"},
)
MIXED = ah.HMM(
    2, {"step": ah.Gamma()}, transitions="(1 | id)", formulas={"step.mean": "u + (1 + u | id)"}
)


def hump(slope):
    return 1.5 * np.sin(slope / 7)


def wave(hour):
    return np.cos(2 * np.pi * (hour - 3) / 24) + 0.5 * np.sin(4 * np.pi * hour / 24)


def simulated(given, phi=(), **effects):
    """`up`, `down`, `slow` and `fast` are added to the linear predictors."""
    names = {"up": "0->1", "down": "1->0", "slow": "step.mean[0]", "fast": "step.mean[1]"}
    truth = ah.HMM(
        2,
        {"step": ah.Gamma(mean=[10, 50], sd=[3, 8], phi=[list(phi)] * 2)},
        tpm=[[0.85, 0.15], [0.15, 0.85]],
        transitions="up + down",
        formulas={"step.mean": "slow + fast"},
        coefficients={name: {column: 1} for column, name in names.items()},
    )
    sims = ah.simulate(truth, covariates=given.assign(**dict.fromkeys(names, 0.0) | effects))
    return given.assign(step=sims["step"], state=sims["state"])


@pytest.fixture(scope="module")
def given():
    random, n = np.random.default_rng(1), N_ANIMALS * N_ROWS
    animal = np.arange(n) // N_ROWS
    columns = {"id": animal, "sex": np.where(animal % 2, "m", "f")}
    columns["time"] = pd.date_range("2024-01-01", periods=n, freq="20min", tz="Europe/Berlin")
    columns |= {"slope": random.uniform(0, 40, n), "noise": random.normal(size=n)}
    return pd.DataFrame(columns | {"u": random.normal(5, 2, n)})


@pytest.fixture(scope="module")
def smooth(given):
    hour = given["time"].dt.hour + given["time"].dt.minute / 60
    fast = np.where(given["sex"] == "m", 0.1 * hump(given["slope"]), 0)
    return ah.fit(
        SMOOTH, simulated(given, [0.3], up=hump(given["slope"]), down=wave(hour), fast=fast)
    )


@pytest.fixture(scope="module")
def animals():
    draws = np.random.default_rng(2).normal(size=(3, N_ANIMALS))
    return (draws - draws.mean(axis=1, keepdims=True)) / draws.std(axis=1, keepdims=True)


@pytest.fixture(scope="module")
def mixed(given, animals):
    up, level, slope = animals[:, given["id"]]
    fast = 0.1 * level + 0.02 * slope * (given["u"] - 5)
    return ah.fit(MIXED, simulated(given, up=0.8 * up, fast=fast))


def assert_recovered(table, true, tolerance):
    assert np.abs(table["estimate"] - true).max() < tolerance
    assert (np.abs(table["estimate"] - true) < table["upper"] - table["lower"]).all()


def test_a_smooth_is_recovered(smooth):
    table = smooth.predict("tpm", along="slope").query("state == 0 and to == 1")
    assert_recovered(table, special.expit(special.logit(0.15) + hump(table["slope"])), 0.04)


def test_a_cyclic_effect_is_recovered_and_joins_at_midnight(smooth):
    hours = np.linspace(0, 24, 49)
    table = smooth.predict("tpm", {"hour": hours}).query("state == 1 and to == 0")
    assert_recovered(table, special.expit(special.logit(0.15) + wave(hours)), 0.04)
    assert_allclose(table.iloc[0, -3:].astype(float), table.iloc[-1, -3:].astype(float))


def test_each_group_has_its_own_smooth(smooth):
    table = smooth.predict("step.mean", {"sex": ["f", "m"]}, along="slope").query("state == 1")
    assert_recovered(table, 50 * np.exp(0.1 * hump(table["slope"]) * (table["sex"] == "m")), 1.5)


def test_what_has_no_effect_shrinks_away(smooth):
    edf = smooth.smooths.set_index(["state", "term"])["edf"]
    real = [(0, "s(slope)"), (1, "s(hour)"), (1, "s(slope):sex[m]")]
    assert (edf[real] > 3).all()
    assert edf.drop(real).median() < 0.001 and edf.drop(real).max() < 2
    flat = smooth.predict("tpm", along="noise").groupby(["state", "to"])["estimate"]
    assert (flat.max() - flat.min() < 0.05).all()
    assert_allclose(smooth.n_parameters, 2 + 2 * 4 + 1 + edf.sum())
    assert smooth.aic == 2 * smooth.n_parameters - 2 * smooth.loglik
    assert f"{edf[0, 's(slope)']:.2f}" in str(smooth)


def test_smoothness_does_not_depend_on_units(smooth):
    tracks = smooth.tracks
    other = ah.fit(
        SMOOTH, tracks.assign(slope=1e6 + 1e3 * tracks["slope"], step=tracks["step"] / 1e3)
    )
    assert_allclose(other.smooths["edf"], smooth.smooths["edf"], atol=0.01)
    assert (other.decode()["state"] == smooth.decode()["state"]).all()


def test_orders_are_chosen_beside_smooths(smooth):
    best = ah.select_order(SMOOTH, smooth.tracks, n_starts=1)
    assert best.orders == ((1, 1),)
    assert_allclose(best.smooths["edf"], smooth.smooths["edf"], atol=0.2)
    assert ah.compare({"full": smooth, "best": best}).index[0] == "best"


def test_random_effect_sds_are_recovered(mixed, animals):
    sd = mixed.smooths.set_index(["part", "state", "term"])["sd"].sort_index()
    real = [("chain", 0, "(1 | id)"), ("step", 1, "(1 | id)"), ("step", 1, "(u | id)")]
    assert_allclose(sd[real], [0.8, 0.1, 0.02], rtol=0.15)
    assert (sd.drop(real) < [0.15, 0.02, 0.01]).all()
    own = mixed.random_effects.query("part == 'chain' and state == 0")
    assert own["level"].tolist() == list(map(str, range(N_ANIMALS)))
    assert_recovered(own, 0.8 * animals[0], 0.7)


def test_the_sds_maximise_the_marginal_likelihood():
    """With one normal state it is a linear mixed model, whose REML estimates have a closed form."""
    random = np.random.default_rng(3)
    values = 100 + 30 * random.normal(size=(25, 1)) + 50 * random.normal(size=(25, 40))
    tracks = {"id": np.arange(25).repeat(40), "depth": values.ravel()}
    fit = ah.fit(ah.HMM(1, {"depth": ah.Normal()}, formulas={"depth.mean": "(1 | id)"}), tracks)
    within = values.var(axis=1, ddof=1).mean()
    between = values.mean(axis=1).var(ddof=1) - within / 40
    shrinkage = between / (between + within / 40)
    assert_allclose(fit.smooths[["edf", "sd"]], [[24 * shrinkage, between**0.5]], rtol=5e-3)
    expected = shrinkage * (values.mean(axis=1) - values.mean())
    assert_allclose(fit.random_effects["estimate"], expected, rtol=5e-3)


def test_the_hessian_from_few_steps_is_the_exact_one(mixed, x64):
    """With a second grouping, which changes within tracks and so has a column for each level."""
    tracks = mixed.tracks.query("id < 4").assign(day=lambda rows: rows.index // 150 % 3)
    model = ah.HMM(2, {"step": ah.Gamma()}, transitions="(u | id) + (1 | day)", shared="step.sd")
    model, responses = read_responses(model, tracks, adapt=True)
    problem = Problem.of(model, responses.observations, checked_settings())
    candidate = run(climb(problem, problem.starts.vectors(range(1))[0]))
    found = run(curvature(candidate, candidate.interior, precise=True))
    data = ah.encode(model, tracks)

    def objective(x):
        own = model.with_values_of(problem.coordinates.model(x))
        return -ah.log_likelihood(own, data)

    exact = jax.jit(jax.hessian(objective))(candidate.point)[np.ix_(found.free, found.free)]
    assert_allclose(found.hessian, exact, rtol=1e-5, atol=1e-4)


def test_predictions_are_for_the_population_or_for_one_animal(mixed):
    def up(covariates):
        table = mixed.predict("tpm", covariates).query("state == 0 and to == 1")
        return special.logit(table["estimate"].to_numpy())

    effects = mixed.random_effects.query("part == 'chain' and state == 0")["estimate"].to_numpy()
    assert_allclose(up({"id": [3, "7", None]}) - up(None), [effects[3], effects[7], 0], atol=1e-12)
    with pytest.raises(ah.InputError, match="not fitted to that one"):
        up({"id": 99})


def test_a_new_animal_is_decoded_as_the_population(mixed):
    rows = mixed.tracks.query("id == 5").assign(id="new")
    decoded = mixed.decode(rows)
    assert "not fitted to ('new')" in decoded.attrs["notes"][0]
    assert ah.accuracy(decoded["state"], rows["state"]) > 0.99


def test_simulated_animals_keep_their_effects_or_get_new_ones(mixed):
    rows = pd.DataFrame({"id": np.repeat([0, "new"], 500), "u": mixed.tracks["u"].mean()})
    sims = ah.simulate(mixed.model, covariates=rows, n_replicates=200).query("state == 1")
    logs = np.log(sims.groupby(["replicate", "id"], sort=False)["step"].mean().unstack())
    effect = mixed.predict("step.mean", {"id": 0})["estimate"].iloc[1]
    assert_allclose(logs["0"], np.log(effect), atol=0.06)
    assert_allclose(logs["new"].std(), 0.1, rtol=0.2)


def test_a_fit_goes_on_from_its_own_estimates(mixed):
    again = ah.fit(mixed.model, mixed.tracks, n_starts=1)
    assert again.n_evaluations <= 2
    assert_frame_equal(again.smooths, mixed.smooths, atol=0.05)
