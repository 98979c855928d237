"""Bad input gets an error that says where it is and what to do."""

import numpy as np
import pandas as pd
import pytest

import arhmm_jax as ah
from tests.fixes import assert_refused
from tests.models import blank_model, study_model


@pytest.mark.parametrize(
    ("column", "value", "remedy"),
    [
        ("step", -2.5, "negative"),
        ("step", np.inf, "NaN"),
        ("step", "12 m", "not a number"),
        ("angle", 135.0, "radians"),
    ],
)
def test_a_bad_cell(tracks, column, value, remedy):
    tracks["id"] = "tern " + tracks["id"].astype(str)
    tracks[column] = tracks[column].astype(type(value) if isinstance(value, float) else object)
    tracks.loc[712, column] = value
    for call in (ah.fit, ah.encode, ah.decode):
        parts = repr(column), str(value), "track tern 1", "row 712", remedy
        assert_refused(lambda call=call: call(study_model(1), tracks[100:]), *parts)


@pytest.mark.parametrize(
    ("change", "parts"),
    [
        (lambda t: t.drop(columns="angle"), ["no column 'angle'", "'step'", "prepare"]),
        (lambda t: t.groupby("id").head(3), ["'step'", "too few rows for order 3", "Lower"]),
        (lambda t: t.assign(angle=np.nan), ["'angle'", "0 can be used"]),
        (lambda t: t.assign(step=2.0), ["'step'", "2.0 in every row"]),
        (lambda t: t.assign(id=t["id"].mask(t.index == 9)), ["'id'", "empty", "row 9"]),
        (lambda t: t[:0], ["no rows"]),
        (lambda t: pd.concat([t, t["step"]], axis=1), ["several columns called 'step'"]),
        (lambda t: "tracks.csv", ["read_tracks"]),
        (lambda t: 3, ["DataFrame"]),
    ],
)
def test_a_bad_table(tracks, change, parts):
    assert_refused(lambda: ah.fit(blank_model(3), change(tracks)), *parts)


def with_step(n_states=2, **options):
    return ah.HMM(n_states, {"step": ah.Gamma()}, **options)


@pytest.mark.parametrize(
    ("build", "parts"),
    [
        (lambda: ah.Gamma(phi=[[0.1, 0.2], [0.7, 0.6]]), ["phi", "[0.7, 0.6]", "state 1", "sum"]),
        (lambda: ah.VonMises(phi=[[-0.1], [0.2]]), ["phi", "state 0", "at least 0"]),
        (lambda: ah.Gamma(phi=[0.1, 0.2]), ["phi", "a row of coefficients"]),
        (lambda: ah.Gamma(mean=[1, -1]), ["mean", "state 1", "positive"]),
        (lambda: ah.Gamma(mean=[1, np.nan]), ["mean", "state 1"]),
        (lambda: ah.Gamma(mean="fast"), ["mean", "numbers"]),
        (lambda: ah.Gamma(sd=[1, 1]), ["sd", "without mean"]),
        (lambda: ah.Gamma(zero_mass=[0.1, 1]), ["zero_mass", "below 1"]),
        (lambda: ah.VonMises(mean=[0, 180]), ["mean", "radians"]),
        (lambda: ah.VonMises(kappa=[0, 1]), ["kappa", "positive"]),
        (lambda: ah.Gamma(order=-1), ["order", "from 0 to 50"]),
        (lambda: ah.Gamma(order=(1, 1.5)), ["order", "1.5"]),
        (lambda: with_step(0), ["n_states", "from 1 to 30"]),
        (lambda: with_step(10**6), ["n_states", "from 1 to 30"]),
        (lambda: with_step(tpm=[[0.9, 0.1], [0.3, 0.8]]), ["Row 1 of tpm", "1.1", "sum to 1"]),
        (lambda: with_step(tpm=[[1.1, -0.1], [0.2, 0.8]]), ["Row 0 of tpm", "from 0 to 1"]),
        (lambda: with_step(tpm=np.eye(3)), ["tpm", "(3, 3)", "(2, 2)"]),
        (lambda: with_step(initial=[0.5, 0.6]), ["initial", "sum to 1"]),
        (lambda: with_step(initial="steady"), ["initial", "'stationary'"]),
        (lambda: with_step(conditioning="own"), ["conditioning", "'per_state'"]),
        (lambda: ah.HMM(2, {}), ["emissions"]),
        (lambda: ah.HMM(2, {"step": ah.Gamma}), ["emissions['step']", "Gamma(order=1)"]),
        (lambda: ah.HMM(3, {"step": ah.Gamma(mean=[1, 2])}), ["'step'", "mean", "3 states"]),
        (lambda: ah.HMM(3, {"step": ah.Gamma(order=(1, 2))}), ["order", "3 states"]),
        (lambda: ah.HMM(1, {"step": ah.Gamma(order=2, phi=[[0.3]])}), ["phi", "order"]),
        (lambda: ah.simulate(with_step(), 10), ["no value for tpm, step mean, step sd"]),
        (lambda: ah.simulate(study_model(1), 0), ["n_steps"]),
        (lambda: ah.simulate(study_model(1), 10**6, n_replicates=10**6), ["n_replicates"]),
    ],
)
def test_a_bad_model(build, parts):
    assert_refused(build, *parts)


@pytest.mark.parametrize(
    "options",
    [{"penalty": -1}, {"penalty": np.nan}, {"n_starts": 0}, {"seed": 0.5}, {"optimizer": "adam"}],
)
def test_a_bad_argument_of_fit(tracks, options):
    assert_refused(lambda: ah.fit(blank_model(), tracks, **options), *options, "Give")


def test_a_model_and_data_that_do_not_belong_together(tracks):
    model = study_model(2)
    assert_refused(lambda: ah.fit(tracks, model), "model", "DataFrame")
    assert_refused(lambda: ah.log_likelihood(model, tracks), "encode")
    assert_refused(lambda: ah.log_likelihood(model, ah.encode(study_model(1), tracks)), "order 2")
    apart = ah.HMM(2, model.emissions, tpm=np.eye(2))
    assert_refused(lambda: ah.decode(apart, tracks), "several stationary", "initial=")
    tracks.loc[4, "step"] = 0
    assert_refused(lambda: ah.decode(model, tracks), "'step'", "row 4", "zero_mass=True")


def test_a_zero_step_is_never_scored_without_a_mass_at_zero(tracks):
    tracks.loc[4, "step"] = 0
    data = ah.encode(study_model(1, zero_mass=[0.1, 0.1]), tracks)
    assert ah.log_likelihood(study_model(1), data) == -np.inf


def test_tracks_that_the_model_rules_out_are_not_decoded(tracks):
    tracks.loc[4, "step"] = 0
    assert_refused(lambda: ah.decode(study_model(1, zero_mass=[0, 0]), tracks), "impossible")
