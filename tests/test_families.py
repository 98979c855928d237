"""Each family against SciPy: its density, its draws and its estimates."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import arhmm_jax as ah
from arhmm_jax.data.responses import read_responses
from arhmm_jax.results.residuals import residual_table
from tests import naive
from tests.fixes import assert_refused
from tests.models import loglik

TPM, PHI = [[0.9, 0.1], [0.2, 0.8]], [[0.3, 0.1], [0.5, 0.0]]
FAMILIES = {
    "weibull": ah.Weibull(mean=[2, 9], shape=[1.2, 3], phi=PHI, zero_mass=[0.1, 0.02]),
    "lognormal": ah.LogNormal(mean=[2, 9], sd=[2, 3], phi=PHI),
    "cauchy": ah.WrappedCauchy(mean=[1, 0], rho=[0.4, 0.9], phi=[[0.2, 0.1], [0.3, 0.0]]),
    "normal": ah.Normal(mean=[-5e6, -5e6 + 40], sd=[3, 10], phi=PHI),
    "student": ah.StudentT(mean=[-1e-3, 2e-3], scale=[1e-3, 5e-4], df=[3, 6], phi=PHI),
    "poisson": ah.Poisson(mean=[0.5, 6], phi=PHI),
    "negative": ah.NegativeBinomial(mean=[20, 3], size=[5, 0.8], phi=PHI),
    "beta": ah.Beta(mean=[0.2, 0.7], precision=[4, 30], phi=PHI),
    "posture": ah.Categorical(
        categories=["lie", "run", "sit"], probabilities=[[0.5, 0.1, 0.4], [0.1, 0.7, 0.2]]
    ),
}
TRUTH = ah.HMM(2, FAMILIES, tpm=TPM)


@pytest.fixture(scope="module")
def sims():
    return ah.simulate(TRUTH, 20_000)


def in_scipy(name, x, state):
    """The values as SciPy takes them, and their distribution in each row after the first two."""
    f = FAMILIES[name]
    v = {key: value[state] for key, value in f.values.items()}
    if name == "posture":
        codes = np.searchsorted(f.categories, x[2:])
        return codes, stats.rv_discrete(values=(range(3), v["probabilities"]))
    embed = (lambda x: np.exp(1j * x)) if name == "cauchy" else np.asarray
    m = v["phi"] @ embed(np.stack([x[1:-1], x[:-2]])) + (1 - v["phi"].sum()) * embed(v["mean"])
    match name:
        case "weibull":
            return x[2:], stats.weibull_min(v["shape"], scale=m / special.gamma(1 + 1 / v["shape"]))
        case "lognormal":
            factor = 1 + (v["sd"] / v["mean"]) ** 2
            return x[2:], stats.lognorm(np.sqrt(np.log(factor)), scale=m / np.sqrt(factor))
        case "cauchy":
            return (x[2:] - np.angle(m)) % (2 * np.pi), stats.wrapcauchy(v["rho"])
        case "normal":
            return x[2:], stats.norm(m, v["sd"])
        case "student":
            return x[2:], stats.t(v["df"], m, v["scale"])
        case "poisson":
            return x[2:], stats.poisson(m)
        case "negative":
            return x[2:], stats.nbinom(v["size"], v["size"] / (v["size"] + m))
    return x[2:], stats.beta(m * v["precision"], (1 - m) * v["precision"])


def test_the_likelihood_is_that_of_scipys_densities(sims):
    rows = sims[:300].assign(posture=sims["posture"].where(sims.index >= 2))
    densities = np.zeros((len(rows), 2))
    for name, state in ((name, state) for name in FAMILIES for state in (0, 1)):
        x, own = in_scipy(name, rows[name].to_numpy(), state)
        logs = own.logpmf(x) if hasattr(own, "logpmf") and x.dtype.kind == "i" else own.logpdf(x)
        if name == "weibull":
            zero = FAMILIES[name].zero_mass[state]
            logs = np.where(x == 0, np.log(zero), np.log1p(-zero) + logs)
        densities[2:, state] += logs
    assert_allclose(loglik(TRUTH, rows), naive.forward(densities, TPM), rtol=1e-10)


@pytest.mark.parametrize("state", [0, 1])
@pytest.mark.parametrize("name", FAMILIES)
def test_draws_follow_scipys_distribution(sims, name, state):
    x, own = in_scipy(name, sims[name].to_numpy(), state)
    uniforms = own.cdf(x)
    if x.dtype.kind == "i":
        uniforms -= np.random.default_rng(0).random(len(x)) * own.pmf(x)
    chosen = (sims["state"][2:] == state) & ((x > 0) | (name != "weibull"))
    assert stats.kstest(uniforms[chosen], "uniform").pvalue > 1e-3


def test_all_are_recovered_from_automatic_starts(sims):
    blank = {name: type(f)(**({"order": 2} if f.n_lags else {})) for name, f in FAMILIES.items()}
    fit = ah.fit(ah.HMM(2, blank), sims)
    assert fit.n_parameters == 2 + 2 * (8 * 2 + 17 + 2)
    for name, family in FAMILIES.items():
        for parameter, true in family.values.items():
            found = fit.model.emissions[name].values[parameter]
            origin = -5e6 + 20 if (name, parameter) == ("normal", "mean") else 0
            is_share = parameter in ("phi", "probabilities", "zero_mass") or name == "cauchy"
            assert_allclose(found - origin, true - origin, 0.12, 0.025 * is_share, err_msg=name)
    assert "prob_sit" in str(fit)


def test_a_regression_on_counts_and_categories_is_the_generalised_linear_model():
    """With one state and a category as the covariate, the estimates are plain averages."""
    random = np.random.default_rng(1)
    tracks = pd.DataFrame(
        {"site": random.choice(["a", "b"], 600), "hours": random.uniform(1, 3, 600)}
    )
    tracks["dives"] = random.poisson(tracks["hours"] * np.where(tracks["site"] == "a", 2, 5))
    tracks["prey"] = np.where(
        tracks["site"] == "a", *random.integers([[0], [0]], [[3], [5]], (2, 600)) % 3
    )
    formulas = {"dives.mean": "site + offset(log(hours))", "prey.probabilities": "site"}
    fit = ah.fit(
        ah.HMM(1, {"dives": ah.Poisson(), "prey": ah.Categorical()}, formulas=formulas), tracks
    )
    sums = tracks.groupby("site")[["dives", "hours"]].sum()
    rates = np.log(sums["dives"] / sums["hours"]).to_numpy()
    dives = fit.coefficients.query("part == 'dives'")
    assert_allclose(dives["estimate"], [rates[0], rates[1] - rates[0]], atol=1e-4)
    assert_allclose(dives["se"], np.sqrt((1 / sums["dives"]).cumsum()), rtol=1e-4)
    shares = pd.crosstab(tracks["site"], tracks["prey"], normalize="index").to_numpy()
    assert_allclose(fit.predict("prey", along="site")["estimate"], shares.ravel(), atol=1e-4)


def test_limits_are_reached_where_the_data_ask_for_them():
    random = np.random.default_rng(2)
    tracks = {"even": random.uniform(size=500), "steady": random.binomial(10, 0.5, 500)}
    fit = ah.fit(ah.HMM(1, {"even": ah.StudentT(), "steady": ah.NegativeBinomial()}), tracks)
    assert_allclose([fit.model.families[0].df, fit.model.families[1].size], [[1e3], [1e4]])


@pytest.mark.parametrize(
    ("family", "value", "remedy"),
    [
        (ah.Poisson(), 1.5, "whole number"),
        (ah.NegativeBinomial(), -1, "whole number"),
        (ah.Beta(), 1, "strictly between"),
        (ah.Weibull(zero_mass=False), 0, "Weibull(zero_mass=True)"),
        (ah.WrappedCauchy(), 90, "radians"),
        (ah.Categorical(categories=[0.5, 2]), 3, "It has '0.5', '2'"),
    ],
)
def test_a_value_outside_a_familys_range(family, value, remedy):
    usual = 2 if isinstance(family, ah.Poisson | ah.NegativeBinomial) else 0.5
    tracks = {"v": [usual] * 30 + [value]}
    assert_refused(lambda: ah.fit(ah.HMM(1, {"v": family}), tracks), "row 30", remedy)


def test_residuals_are_those_of_scipys_distribution_functions(sims):
    """The chain stays in one state, so each row has one distribution."""
    for state, rows in enumerate([sims[:400], sims[400:800]]):
        model = ah.HMM(2, FAMILIES, tpm=np.eye(2), initial=np.eye(2)[state])
        found = residual_table(model, read_responses(model, rows)[1], seed=0)[2:]
        for name in FAMILIES.keys() - {"cauchy"}:
            x, own = in_scipy(name, rows[name].to_numpy(), state)
            zero = FAMILIES[name].zero_mass[state] if name == "weibull" else 0
            below = own.cdf(x - (x.dtype.kind == "i")) * (1 - zero) + zero * (x > 0)
            through, u = own.cdf(x) * (1 - zero) + zero, stats.norm.cdf(found[name])
            assert ((below - 1e-9 < u) & (u < through + 1e-9)).all(), name


def test_residuals_of_all_are_standard_normal(sims):
    found = residual_table(TRUTH, read_responses(TRUTH, sims)[1], seed=0)
    assert min(stats.kstest(z.dropna(), "norm").pvalue for _, z in found.items()) > 1e-3
