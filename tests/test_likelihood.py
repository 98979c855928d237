"""The likelihood and the decoded states, against enumeration of all paths."""

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import arhmm_jax as ah
from tests import naive
from tests.models import study_model


def random_model(random, n_states, step_order, angle_order, zero_mass=False, **options):
    def phi(order):
        orders = np.broadcast_to(order, n_states)
        return [random.dirichlet(np.ones(p + 1))[:p].tolist() for p in orders]

    def uniform(low, high):
        return random.uniform(low, high, n_states)

    step = ah.Gamma(
        mean=uniform(1, 5),
        sd=uniform(0.5, 3),
        phi=phi(step_order),
        zero_mass=uniform(0.05, 0.4) if zero_mass else None,
    )
    angle = ah.VonMises(mean=uniform(-3, 3), kappa=uniform(0.2, 9), phi=phi(angle_order))
    tpm = random.dirichlet(np.ones(n_states), n_states)
    return ah.HMM(n_states, {"step": step, "angle": angle}, **{"tpm": tpm} | options)


def random_tracks(random, lengths, zeros=False, missing=0.12):
    n = sum(lengths)
    step = random.gamma(2, 1.5, n) * (random.random(n) > 0.2 * zeros)
    values = pd.DataFrame({"step": step, "angle": random.uniform(-np.pi, np.pi, n)})
    values = values.mask(random.random(values.shape) < missing)
    return values.assign(id=np.repeat(np.arange(len(lengths)), lengths))


def assert_agrees(model, tracks, expected):
    loglik, path, probabilities = expected
    found = ah.log_likelihood(model, ah.encode(model, tracks))
    assert_allclose(found, loglik, rtol=0, atol=1e-10)
    decoded = ah.decode(model, tracks)
    assert_allclose(decoded.filter(like="prob_"), probabilities, rtol=0, atol=1e-10)
    # Rows without observations can make several paths equally good.
    weights = [naive.path_weight(model, tracks, states) for states in (decoded["state"], path)]
    assert_allclose(*weights, rtol=0, atol=1e-10)


@pytest.mark.parametrize(
    ("n_states", "step_order", "angle_order", "options"),
    [
        (1, 2, 0, {}),
        (2, 0, 0, {}),
        (2, (1, 3), (2, 0), {}),
        (2, (1, 3), (2, 0), {"conditioning": "per_state"}),
        (2, 1, 1, {"initial": [0.2, 0.8]}),
        (2, 1, 1, {"initial": [1, 0]}),
        (3, (2, 0, 1), 1, {"zero_mass": True}),
        (4, 1, 2, {}),
    ],
)
def test_equals_enumeration(n_states, step_order, angle_order, options):
    random = np.random.default_rng(n_states)
    for _ in range(3):
        model = random_model(random, n_states, step_order, angle_order, **options)
        tracks = random_tracks(random, [7, 1, 2, 6], zeros="zero_mass" in options)
        assert_agrees(model, tracks, naive.enumerate_paths(model, tracks))


def test_each_track_starts_in_its_own_best_state():
    random = np.random.default_rng(0)
    model = random_model(random, 3, 0, 1, initial="per_track")
    tracks = random_tracks(random, [6, 1, 4, 5, 5], missing=0)
    assert_agrees(model, tracks, naive.enumerate_paths(model, tracks))


@given(st.integers(0, 2**32), st.lists(st.integers(1, 6), min_size=1, max_size=4))
def test_any_segments_and_gaps(seed, lengths):
    random = np.random.default_rng(seed)
    model = random_model(random, 2, (1, 3), (2, 0))
    tracks = random_tracks(random, lengths, missing=0.3)
    assert_agrees(model, tracks, naive.enumerate_paths(model, tracks))


@pytest.mark.parametrize("n_rows", [3, 511, 512, 513, 1100])
def test_lags_and_messages_cross_strands(n_rows):
    random = np.random.default_rng(n_rows)
    model = random_model(random, 2, (1, 3), (2, 0))
    tracks = random_tracks(random, [n_rows], missing=0.02)
    assert_agrees(model, tracks, naive.forward_backward(model, tracks))


def test_padding_with_whole_strands_changes_nothing():
    model = study_model(1)
    tracks = ah.simulate(model, n_steps=500, n_replicates=9)
    whole = ah.encode(model, tracks)
    assert whole.blocks.padded[:, -1].all()
    parts = [ah.log_likelihood(model, ah.encode(model, part)) for _, part in tracks.groupby("id")]
    assert_allclose(ah.log_likelihood(model, whole), np.sum(parts), rtol=1e-13)


@pytest.mark.parametrize("back", [0.0, 1e-200, 1e-30])
@pytest.mark.parametrize("initial", [[0.5, 0.5], [1.0, 0.0]])
def test_exact_with_impossible_transitions_and_far_outliers(back, initial):
    """State 0 falls over 1,000 log-units behind, cannot be entered again, and yet wins."""
    step = ah.Gamma(mean=[1, 100], sd=[0.1, 2])
    model = ah.HMM(2, {"step": step}, tpm=[[0.9, 0.1], [back, 1]], initial=initial)
    tracks = pd.DataFrame({"id": 0, "step": [40, 1, 1.1, 60, 0.9, 100]})
    densities = naive.log_densities(model, tracks)
    assert densities[0, 1] - densities[0, 0] > 1000
    assert_agrees(model, tracks, naive.enumerate_paths(model, tracks))


def test_high_concentration_and_shape():
    model = ah.HMM(
        1,
        {
            "step": ah.Gamma(mean=[1], sd=[0.02], phi=[[0.99]]),
            "angle": ah.VonMises(mean=[0], kappa=[20_000], phi=[[0.6]]),
        },
    )
    tracks = ah.simulate(model, 8)
    assert_agrees(model, tracks, naive.enumerate_paths(model, tracks))


def test_interleaved_tracks_are_decoded_in_the_users_order(tracks):
    model = study_model(1)
    tracks.index = tracks.index * 10 + 3
    mixed = tracks.iloc[np.argsort(tracks.groupby("id").cumcount().to_numpy(), kind="stable")]
    pd.testing.assert_frame_equal(
        ah.decode(model, mixed), ah.decode(model, tracks).loc[mixed.index]
    )


@pytest.mark.parametrize("keys", [{"ID": "id"}, {"Segment": "id"}, {"id": "id", "segment": "one"}])
def test_id_or_segment_separates_sequences(tracks, keys):
    model = study_model(1)
    named = tracks[["step", "angle"]].assign(**{k: tracks.get(v, 1) for k, v in keys.items()})
    expected = ah.log_likelihood(model, ah.encode(model, tracks))
    assert ah.log_likelihood(model, ah.encode(model, named)) == expected
    assert ah.log_likelihood(model, ah.encode(model, tracks[["step", "angle"]])) != expected


def test_a_smaller_model_is_scored_on_the_rows_of_the_encoded_one(tracks):
    data = ah.encode(study_model(3), tracks)
    later = tracks.groupby("id").tail(-3)
    model = study_model(0)
    found, expected = (ah.log_likelihood(model, d) for d in (data, ah.encode(model, later)))
    assert_allclose(found, expected, rtol=1e-13)


def test_similar_lengths_are_encoded_to_one_shape():
    model = study_model(2)
    tracks = ah.simulate(model, 2200)
    shapes = [ah.encode(model, tracks[:n]).blocks.restart.shape for n in (2000, 1800, 2017, 2200)]
    assert len(set(shapes)) == 1


def test_float32_only_on_request(tracks):
    model = study_model(1)
    data = ah.encode(model, tracks)
    exact = ah.log_likelihood(model, data)
    assert exact.dtype == np.float64
    for transformed in (jax.jit(ah.log_likelihood), jax.grad(ah.log_likelihood)):
        with pytest.raises(ah.InputError, match="enable_x64"):
            transformed(model, data)
    single = ah.encode(model, tracks, dtype=np.float32)
    for enabled in (False, True):
        with jax.enable_x64(enabled):
            rough = jax.jit(ah.log_likelihood)(model, single)
        assert rough.dtype == np.float32
        assert_allclose(rough, exact, rtol=1e-5)
