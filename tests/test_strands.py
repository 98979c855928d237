"""Rows in strands side by side give what one pass through them would."""

import itertools

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import arhmm_jax as ah
from arhmm_jax.recursions import passes
from arhmm_jax.recursions.arithmetic import SCALED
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
        past = passes.forward(SCALED, tpms, passes.Timeline(restart, None, in_tree), weights)
        keys = jax.random.split(jax.random.key(0), 50_000)
        return past.log_likelihood, jax.vmap(lambda key: passes.sample_path(past, key).T)(keys)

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


def test_many_states():
    random = np.random.default_rng(0)
    model, tracks = random_model(random, 13, 0, 0), random_tracks(random, [300])
    assert_agrees(model, tracks, naive.forward_backward(model, tracks))
