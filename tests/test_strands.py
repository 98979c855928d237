"""Rows in strands side by side give what one pass through them would."""

import itertools

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import arhmm_jax as ah
from arhmm_jax.recursions import passes, strands
from arhmm_jax.recursions.arithmetic import LOG, SCALED
from arhmm_jax.recursions.chain import Chain, Timeline
from arhmm_jax.recursions.paths import sample_path, viterbi
from tests import naive
from tests.test_likelihood import assert_agrees, random_model, random_tracks


@pytest.mark.parametrize("in_tree", [False, True])
def test_paths_are_drawn_from_the_posterior_within_and_across_strands(x64, in_tree):
    random = np.random.default_rng(0)
    weights, tpms = random.normal(size=(6, 2)) / 2, random.dirichlet([3, 3], (6, 2))
    restart = np.isin(np.arange(6), [0, 5])

    def in_three_strands(x):
        return np.moveaxis(x.reshape(3, 2, *x.shape[1:]), 0, -1)

    @jax.jit
    def draw(tpms, restart, weights):
        past = passes.forward(Chain(SCALED, tpms, Timeline(restart, None, in_tree)), weights)
        keys = jax.random.split(jax.random.key(0), 50_000)
        return past.log_likelihood, jax.vmap(lambda key: sample_path(past, key).T)(keys)

    value, draws = draw(*map(in_three_strands, (tpms, restart, weights)))
    paths, moves = np.array(list(itertools.product([0, 1], repeat=6))), np.arange(1, 5)
    logs = weights[np.arange(6), paths].sum(axis=1)
    logs += np.log(tpms[moves, paths[:, moves - 1], paths[:, moves]]).sum(axis=1)
    assert_allclose(value, special.logsumexp(logs), rtol=1e-13)
    counts = np.bincount(draws.reshape(-1, 6) @ 2 ** np.arange(6)[::-1], minlength=64)
    assert stats.chisquare(counts, 50_000 * special.softmax(logs)).pvalue > 0.001


@pytest.mark.parametrize("staying", [0.9, 0.1])
def test_paths_that_tie_in_long_gaps_are_not_mixed_into_a_worse_one(staying):
    tpm = [[staying, 1 - staying], [1 - staying, staying]]
    model = ah.HMM(2, {"step": ah.Gamma(mean=[1, 100], sd=[0.1, 2])}, tpm=tpm, initial=[0.5, 0.5])
    steps = np.full(1000, np.nan)
    steps[50::101] = np.random.default_rng(0).choice([1, 100], 10)
    tracks = pd.DataFrame({"id": 0, "step": steps})
    assert_agrees(model, tracks, naive.forward_backward(model, tracks))


def test_a_chain_that_hardly_forgets_carries_one_row_through_all_strands():
    tpm = [[1 - 1e-9, 1e-9], [1e-9, 1 - 1e-9]]
    model = ah.HMM(2, {"step": ah.Gamma(mean=[1, 100], sd=[0.1, 2])}, tpm=tpm, initial=[0.5, 0.5])
    tracks = pd.DataFrame({"id": 0, "step": np.where(np.arange(1000) == 500, 100, np.nan)})
    assert_agrees(model, tracks, naive.forward_backward(model, tracks))
    assert (ah.decode(model, tracks)["state"] == 1).all()


N_STATES, N_STRANDS, LENGTH = 4, 5, 60


@jax.jit
def through_long_strands(tpm, log_weights):
    """By row: what either arithmetic finds, and Viterbi's path."""
    blocks = log_weights.reshape(N_STRANDS, LENGTH, N_STATES).transpose(1, 2, 0)
    timeline = Timeline(np.arange(LENGTH)[:, None] + np.arange(N_STRANDS) == 0, None, False)
    found = []
    for arithmetic in SCALED, LOG:
        past = passes.forward(Chain(arithmetic, tpm, timeline), blocks)
        smoothed = passes.smooth(past)[0].transpose(2, 0, 1).reshape(-1, N_STATES)
        found.append((past.log_likelihood, smoothed, strands.have_forgotten(arithmetic, past.maps)))
    return found, viterbi(tpm, timeline, blocks).T.ravel()


def chain_and_weights(staying, spread):
    random = np.random.default_rng(0)
    tpm = staying * np.eye(N_STATES) + (1 - staying) * random.dirichlet([3] * N_STATES, N_STATES)
    return tpm, spread * random.normal(size=(N_STRANDS * LENGTH, N_STATES))


def assert_as_in_one_pass(tpm, log_weights, found, path):
    loglik, best, probabilities = naive.recursions(log_weights, tpm, np.ones(N_STATES))
    assert (path == best).all()
    for value, smoothed, _ in found:
        assert_allclose(value, loglik, rtol=1e-13)
        assert_allclose(smoothed, probabilities, rtol=0, atol=1e-10)


@pytest.mark.parametrize(
    ("staying", "spread", "forgets"), [(0.5, 3, True), (0.9, 300, True), (0.999, 0.5, False)]
)
def test_strands_that_forget_how_they_were_entered_and_those_that_do_not(
    x64, staying, spread, forgets
):
    inputs = chain_and_weights(staying, spread)
    found, path = through_long_strands(*inputs)
    assert [bool(own[2]) for own in found] == [forgets] * 2
    assert_as_in_one_pass(*inputs, found, path)


def test_one_strand_that_remembers_is_not_outvoted_by_other_strands_or_lanes(x64):
    tpm, log_weights = chain_and_weights(0.99, 30)
    with_gap = log_weights.copy()
    with_gap[2 * LENGTH : 3 * LENGTH] /= 1000
    lanes = np.stack([log_weights, with_gap])
    results = jax.vmap(through_long_strands, (None, 0))(tpm, lanes)
    for lane, weights in enumerate(lanes):
        assert_as_in_one_pass(tpm, weights, *jax.tree.map(lambda x, i=lane: x[i], results))


def test_long_strands_with_forbidden_moves_and_known_states(x64):
    tpm = 0.7 * np.eye(N_STATES) + 0.3 * np.roll(np.eye(N_STATES), 1, axis=1)
    log_weights = chain_and_weights(0, 1)[1]
    known = np.arange(len(log_weights))[:, None] // 14 % N_STATES != np.arange(N_STATES)
    log_weights[::2] = np.where(known, -np.inf, log_weights)[::2]
    (_, in_logs), path = through_long_strands(tpm, log_weights)
    assert in_logs[2]
    assert_as_in_one_pass(tpm, log_weights, [in_logs], path)


def test_many_states():
    random = np.random.default_rng(0)
    model, tracks = random_model(random, 13, 0, 0), random_tracks(random, [300])
    assert_agrees(model, tracks, naive.forward_backward(model, tracks))
