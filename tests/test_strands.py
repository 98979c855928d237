"""Rows in strands side by side give what one pass through them would."""

import itertools

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import arhmm_jax as ah
from arhmm_jax.recursions import filtering, smoothing, strands
from arhmm_jax.recursions.arithmetic import LOG, SCALED
from arhmm_jax.recursions.chain import Chain, Timeline
from arhmm_jax.recursions.paths import sample_path, viterbi
from tests import naive
from tests.test_likelihood import assert_agrees, random_model, random_tracks


def same(block):
    return block


@pytest.mark.parametrize("in_tree", [False, True])
def test_paths_are_drawn_from_the_posterior_within_and_across_strands(x64, in_tree):
    random = np.random.default_rng(0)
    weights, tpms = random.normal(size=(6, 2)) / 2, random.dirichlet([3, 3], (6, 2))
    restart = np.isin(np.arange(6), [0, 5])

    def in_three_strands(x):
        return np.moveaxis(x.reshape(3, 2, *x.shape[1:]), 0, -1)

    @jax.jit
    def draw(tpms, restart, weights):
        past = filtering.forward(
            Chain(SCALED, tpms, Timeline(restart, None, in_tree)), weights, same
        )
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
ONE_SEGMENT = np.arange(N_STRANDS * LENGTH) == 0


@jax.jit
def through_long_strands(tpm, log_weights, restart):
    """By row: what each forward pass finds in each arithmetic, and Viterbi's path."""
    blocks = log_weights.reshape(N_STRANDS, LENGTH, N_STATES).transpose(1, 2, 0)
    timeline, found = Timeline(restart.reshape(N_STRANDS, LENGTH).T, None, False), {}
    for name, arithmetic in {"scaled": SCALED, "log": LOG}.items():
        chain, found[name] = Chain(arithmetic, tpm, timeline), []
        for forward in filtering.by_maps, filtering.by_heads:
            past = forward(chain, blocks, same)
            smoothed = smoothing.smooth(past)[0].transpose(2, 0, 1).reshape(-1, N_STATES)
            found[name].append((past.log_likelihood, smoothed))
    return found, viterbi(tpm, timeline, blocks).T.ravel()


def chain_and_weights(staying, spread):
    random = np.random.default_rng(0)
    tpm = staying * np.eye(N_STATES) + (1 - staying) * random.dirichlet([3] * N_STATES, N_STATES)
    return tpm, spread * random.normal(size=(N_STRANDS * LENGTH, N_STATES))


def assert_as_in_one_pass(tpm, log_weights, restart, found, path):
    segments = np.split(log_weights, np.flatnonzero(restart)[1:])
    each = [naive.recursions(own, tpm, np.ones(N_STATES)) for own in segments]
    logliks, best, probabilities = zip(*each, strict=True)
    assert (path == np.concatenate(best)).all()
    for value, smoothed in itertools.chain(*found.values()):
        assert_allclose(value, sum(logliks), rtol=1e-13)
        assert_allclose(smoothed, np.concatenate(probabilities), rtol=0, atol=1e-10)


@pytest.mark.parametrize("firsts", [[0], [0, 1, 30, 60, 61, 119, 170, 200, 245, 299]])
@pytest.mark.parametrize(("staying", "spread"), [(0.5, 3), (0.9, 300), (0.999, 0.5)])
def test_strands_that_forget_how_they_were_entered_and_those_that_do_not(
    x64, staying, spread, firsts
):
    inputs = *chain_and_weights(staying, spread), np.isin(np.arange(N_STRANDS * LENGTH), firsts)
    assert_as_in_one_pass(*inputs, *through_long_strands(*inputs))


@pytest.mark.parametrize("arithmetic", [SCALED, LOG])
def test_a_map_has_forgotten_once_its_columns_differ_by_a_scale_alone(x64, arithmetic):
    maps = np.outer([0.3, 1e-200, 0, 2], [1, 0, 1e-30, 7])[..., None].repeat(3, axis=-1)
    assert strands.have_forgotten(arithmetic, arithmetic.from_probability(maps))
    maps[1, 2, 1] *= 1 + 1e-10
    assert not strands.have_forgotten(arithmetic, arithmetic.from_probability(maps))


def test_one_strand_that_remembers_is_not_outvoted_by_other_strands_or_lanes(x64):
    tpm, log_weights = chain_and_weights(0.99, 30)
    with_gap = log_weights.copy()
    with_gap[2 * LENGTH : 3 * LENGTH] /= 1000
    lanes = np.stack([log_weights, with_gap])
    results = jax.vmap(through_long_strands, (None, 0, None))(tpm, lanes, ONE_SEGMENT)
    for lane, weights in enumerate(lanes):
        own = jax.tree.map(lambda x, i=lane: x[i], results)
        assert_as_in_one_pass(tpm, weights, ONE_SEGMENT, *own)


def test_long_strands_with_forbidden_moves_and_known_states(x64):
    tpm = 0.7 * np.eye(N_STATES) + 0.3 * np.roll(np.eye(N_STATES), 1, axis=1)
    log_weights = chain_and_weights(0, 1)[1]
    ruled_out = np.arange(len(log_weights))[:, None] // 14 % N_STATES != np.arange(N_STATES)
    log_weights[::2] = np.where(ruled_out, -np.inf, log_weights)[::2]
    found, path = through_long_strands(tpm, log_weights, ONE_SEGMENT)
    assert_as_in_one_pass(tpm, log_weights, ONE_SEGMENT, {"log": found["log"]}, path)


def test_many_states():
    random = np.random.default_rng(0)
    model, tracks = random_model(random, 13, 0, 0), random_tracks(random, [300])
    assert_agrees(model, tracks, naive.forward_backward(model, tracks))
