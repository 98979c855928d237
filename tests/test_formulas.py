"""From formulas to columns."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import interpolate

import arhmm_jax as ah
from arhmm_jax.data.responses import read_responses
from tests.fixes import assert_refused


@pytest.fixture(scope="module")
def table():
    random, n = np.random.default_rng(0), 400
    columns = {"id": np.arange(n) // 100, "step": random.gamma(2, size=n)}
    columns |= {"u": random.uniform(1, 9, n), "v": random.normal(size=n)}
    columns |= {"g": random.choice(list("cab"), n), "wet": random.random(n) < 0.3}
    columns |= {"time": pd.date_range("2024-03-01", periods=n, freq="37min", tz="Asia/Tokyo")}
    odd = dict.fromkeys(["dist.water", "height-above ellipsoid", "class", "µ"], columns["v"])
    return pd.DataFrame(columns | odd)


def design(formula, table):
    model = ah.HMM(2, {"step": ah.Gamma()}, transitions=formula)
    model, responses = read_responses(model, table, adapt=True)
    return model.regressions[0].basis, responses.designs["tpm"].dense


def assert_same_span(found, expected):
    both = [np.vstack([np.ones(x.shape[-1]), x]) for x in (found, np.array(expected, float))]
    ranks = [np.linalg.matrix_rank(x, 1e-6) for x in (*both, np.vstack(both))]
    assert ranks[0] == ranks[1] == ranks[2]


@pytest.mark.parametrize(
    "formula",
    ["u*g", "g + u:g", "g:wet", "g/wet", "(u + v + g)**2", "C(id) + log(u) - v", "poly(u, 3):wet"],
)
def test_the_columns_span_what_formulaics_do(table, formula):
    import formulaic

    other = formula.replace("3)", "3, raw=True)")
    expected = formulaic.model_matrix(other, table.astype({"wet": str}))
    assert_same_span(design(formula, table)[1], np.transpose(expected))


@pytest.mark.parametrize(
    ("formula", "names", "expected"),
    [
        ("~ u + I((u + v)^2)", ["u", "I((u + v)^2)"], lambda t: [t.u, (t.u + t.v) ** 2]),
        ("poly(u, 2)", ["u", "u^2"], lambda t: [t.u, t.u**2]),
        ("g + wet", ["g[b]", "g[c]", "wet[True]"], lambda t: [t.g == "b", t.g == "c", t.wet]),
        ("as.factor(u > 5)", ["u > 5[1]"], lambda t: [t.u > 5]),
        ("I(g != 'a')", ["I(g != 'a')"], lambda t: [t.g != "a"]),
        (
            "np.cos(2*pi*hour/24)",
            ["cos(2 * pi * hour / 24)"],
            lambda t: [np.cos(np.pi * (t.time.dt.hour + t.time.dt.minute / 60) / 12)],
        ),
        ("scale(u)", ["scale(u)"], lambda t: [(t.u - t.u.mean()) / t.u.std()]),
        ("abs(dist.water)", ["abs(dist.water)"], lambda t: [t.v.abs()]),
        ("`height-above ellipsoid`", ["height-above ellipsoid"], lambda t: [t.v]),
        ("exp(class) + µ", ["exp(class)", "µ"], lambda t: [np.exp(t.v), t.v]),
    ],
)
def test_columns_on_the_users_scale(table, formula, names, expected):
    basis, x = design(formula, table)
    (term,) = basis.terms
    assert list(term.names) == names
    assert_allclose(x @ x.T / len(table), np.eye(len(x)), atol=1e-10)
    own = np.linalg.solve(term.transform.T, x) + term.centre[:, None]
    assert_allclose(own, np.array(expected(table), float), atol=1e-9)


@pytest.mark.parametrize("formula", ["poly(u, 5)", "u + I(u^2)", "s(u)", "u*v"])
def test_an_offset_loses_no_column(table, formula):
    far = design(formula, table.assign(u=table["u"] * 10 + 5e6))[1]
    assert_allclose(far, design(formula, table)[1], atol=1e-3)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("(1|id)", "s(id, bs='re')"),
        ("(u || id)", '(1 | id) + s(id, u, bs="re")'),
        ("v + (0 + log(u) | C(id))", "v + s(id, by=log(u), bs='re')"),
        ("s(hour, bs='cc')", "s(hour, period=24, k=10)"),
        ("s(u, by=g)", "g + s(u, by=g, bs='tp')"),
    ],
)
def test_spellings_from_lme4_and_mgcv(table, one, other):
    (first, x), (second, y) = design(one, table), design(other, table)
    assert [term.label for term in first.terms] == [term.label for term in second.terms]
    assert_allclose(x, y)


@pytest.mark.parametrize("spread", [0.3, 3])
def test_a_smooth_is_a_natural_spline_whose_penalty_is_its_bending(table, spread):
    u = np.exp(spread * table["v"].to_numpy())
    basis, x = design("s(u, k=7)", table.assign(u=u))
    knots, values, weights = map(np.array, basis.memory["s(u) in s(u, k=7)"])
    spline = interpolate.CubicSpline(knots, values, bc_type="natural")
    assert_allclose(x, spline(u).T, atol=1e-7)
    assert_allclose(x @ x.T / len(u), np.eye(6), atol=1e-6)
    middles, half = (knots[1:] + knots[:-1]) / 2, np.diff(knots) / 2
    bends = [spline(middles + side * half / 3**0.5, 2)[:, 1:] for side in (-1, 1)]
    bending = sum(own.T @ (half[:, None] * own) for own in bends) / np.sqrt(
        np.outer(weights, weights)
    )
    assert_allclose(bending / bending[0, 0], np.eye(5), atol=1e-6)


def test_categories_are_the_same_however_they_are_held(table):
    x = design("g + C(id)", table)[1]
    for other in (
        table.astype({"g": "category", "id": float}),
        table.assign(
            g=table["g"].where(table.index % 2 == 0, table["g"] + " "), id=table["id"].astype(str)
        ),
        table.astype({"g": object, "id": "Int64"}),
    ):
        assert_allclose(design("g + C(id)", other)[1], x)
    ordered = table.assign(g=pd.Categorical(table["g"], list("cbaz")))
    assert design("g", ordered)[0].terms[0].names == ("g[b]", "g[a]")


def test_numbers_that_are_text_are_numbers_and_a_stray_cell_is_named(table):
    text = table["u"].astype(str)
    assert_allclose(design("u", table.assign(u=text))[1], design("u", table)[1])
    dirty = table.assign(u=text.mask(table.index == 7, "<0.5"))
    assert_refused(lambda: design("u", dirty), "'<0.5'", "row 7", "not a number")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("tmep", "no column 'tmep'"),
        ("u + u^2", "I(x^2)"),
        ("u +", "cannot be read"),
        ("s(u", "cannot be read"),
        ("height-above ellipsoid", "backticks"),
        ("step ~ u", "follows the ~"),
        ("u - 1", "intercept"),
        ("u - u", "no terms"),
        ("step", "explain itself"),
        ("log(v)", "not a finite number"),
        ("log(g)", "is a category"),
        ("I(g == 'z')", "no category 'z'"),
        ("s(g)", "is a category"),
        ("s(u, v)", "one covariate"),
        ("s(u, kk=3)", "wrong arguments"),
        ("s(u, k=2)", "from 3 to 100"),
        ("s(u, bs='cc')", "period=24"),
        ("s(u, bs='ps')", "Choose from"),
        ("s(u):g", "by=group"),
        ("s(I(u > 3))", "fewer than 3"),
        ("s(u, by=v)", "holds measurements"),
        ("s(u, by=floor(1000 * v))", "the limit is 500"),
        ("(1 | id:g)", "cannot be read"),
        ("(g | id)", "is a category"),
        ("te(u, v)", "cannot be computed"),
        ("I(__import__('os'))", "cannot be computed"),
        ("{u.sum()}", "cannot be computed"),
        ("I([u for u in v])", "cannot be read"),
        ("I(u * 9^9^9)", "not a finite number"),
        ("u + " * 600 + "v", "at most 2,000"),
    ],
    ids=lambda text: text[:24],
)
def test_a_formula_that_cannot_be_used(table, formula, message):
    assert_refused(lambda: design(formula, table), message)


def test_too_many_random_effects_are_refused_at_once():
    tracks = {"id": np.arange(20_000) // 10, "step": np.random.default_rng(0).gamma(2, size=20_000)}
    model = ah.HMM(2, {"step": ah.Gamma()}, transitions="(1 | id)")
    assert_refused(lambda: ah.fit(model, tracks), "4,000 coefficients", "3,000")


def test_a_misspelt_coefficient_is_refused(table):
    step = ah.Gamma(mean=[1, 2], sd=[1, 1])
    options = {"tpm": [[0.9, 0.1]] * 2, "transitions": "u + g"}
    model = ah.HMM(2, {"step": step}, coefficients={"0->1": {"g[z]": 1}}, **options)
    assert_refused(lambda: ah.simulate(model, covariates=table), "'g[z]'", "'g[a]'")
    assert_refused(lambda: ah.simulate(model, 10), "covariates=")
    assert_refused(lambda: ah.decode(ah.HMM(2, {"step": step}, **options), table), "coefficients")
