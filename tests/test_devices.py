"""The layouts and programs that a GPU gets, run on whatever there is; and several devices."""

import os
import re
import subprocess
import sys

import jax
import numpy as np
import pandas as pd
import pytest
from jax.flatten_util import ravel_pytree
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import arhmm_jax as ah
from arhmm_jax import linalg
from arhmm_jax.data import layout
from arhmm_jax.data.responses import read_responses
from arhmm_jax.estimation import climbing, lanes, running
from arhmm_jax.estimation.problem import Problem
from arhmm_jax.results.arguments import checked_settings
from benchmarks import gpu
from tests import naive
from tests.models import blank_model, study_model, with_lengths
from tests.test_likelihood import assert_agrees, random_model, random_tracks


@pytest.fixture
def on(monkeypatch):
    on_cpu = linalg._on_cpu

    def choose(hardware):
        monkeypatch.setattr(layout, "accelerated", lambda: hardware == "gpu")
        sums = linalg._by_reduction if hardware == "gpu" else on_cpu
        monkeypatch.setattr(linalg, "_on_cpu", sums)

    return choose


@pytest.mark.parametrize(
    ("n_states", "options"), [(1, {}), (2, {"initial": "per_track"}), (3, {"zero_mass": True})]
)
def test_joining_in_a_tree_agrees_with_joining_in_turn(on, x64, monkeypatch, n_states, options):
    random = np.random.default_rng(n_states)
    model = random_model(random, n_states, 2, 1, **options)
    tracks = random_tracks(random, [1400, 1, 2, 13, 14, 15, 3000], "zero_mass" in options, 0.01)
    monkeypatch.setattr(layout, "WORKING_BYTES", 2**20)

    def everything(hardware):
        on(hardware)
        data = ah.encode(model, tracks)
        assert data.in_tree == (hardware == "gpu") and len(data.blocks.restart) > 1
        value, gradient = jax.jit(jax.value_and_grad(ah.log_likelihood))(model, data)
        return value, ravel_pytree(gradient)[0], ah.decode(model, tracks)

    plain, shallow = everything("cpu"), everything("gpu")
    assert_allclose(shallow[0], plain[0], rtol=0, atol=1e-10)
    assert_allclose(shallow[1], plain[1], rtol=1e-10, atol=1e-10)
    assert_frame_equal(shallow[2], plain[2], rtol=0, atol=1e-10)


@pytest.mark.parametrize("back", [0.0, 1e-200, 1e-38])
def test_the_tree_is_exact_with_impossible_transitions_and_far_outliers(on, back):
    on("gpu")
    step = ah.Gamma(mean=[1, 100], sd=[0.1, 2])
    model = ah.HMM(2, {"step": step}, tpm=[[0.9, 0.1], [back, 1]], initial=[0.5, 0.5])
    tracks = pd.DataFrame({"id": 0, "step": [*[40, 1, 1.1, 60, 0.9, 1] * 7, 100, 101, 1, 99]})
    assert_agrees(model, tracks, naive.forward_backward(model, tracks))


@pytest.mark.parametrize("hardware", ["cpu", "gpu"])
@pytest.mark.parametrize("rare", [1e-35, 4e-37, 1e-37])
def test_maps_are_exact_when_every_row_forces_a_rare_transition(on, hardware, rare):
    on(hardware)
    step = ah.Gamma(mean=[1, 100], sd=[0.1, 2])
    model = ah.HMM(2, {"step": step}, tpm=[[1, rare], [rare, 1]], initial=[0.5, 0.5])
    tracks = pd.DataFrame({"id": 0, "step": [*[1, 100] * 20, 4.4, 1, 100, 4.3, 100]})
    assert_agrees(model, tracks, naive.forward_backward(model, tracks))


def test_the_tree_has_the_same_hessian(on, x64):
    tracks = ah.simulate(study_model(0), 100)

    def value(x, data):
        step = ah.Gamma(mean=x[:2], sd=[5, 7])
        return ah.log_likelihood(
            ah.HMM(2, {"step": step}, tpm=[[1 - x[2], x[2]], [0.1, 0.9]]), data
        )

    hessians = []
    for hardware in ("cpu", "gpu"):
        on(hardware)
        data = ah.encode(study_model(0), tracks)
        hessians.append(jax.jit(jax.hessian(value))(np.array([20, 40, 0.1]), data))
    assert_allclose(*hessians, rtol=1e-10, atol=1e-10)


def test_ten_million_rows_take_a_gpu_few_steps(on, x64):
    on("gpu")
    model = study_model(2)
    small = ah.encode(model, ah.simulate(model, 10))
    n_blocks, n_strands, *_ = layout.for_differentiating(10**7, layout.Shape(2, (2, 2)))

    def enlarged(x):
        return jax.ShapeDtypeStruct((len(x) - 8 + n_blocks, n_strands), x.dtype)

    data = type(small)(jax.tree.map(enlarged, small.blocks), small.lags_needed, in_tree=True)
    program = str(jax.make_jaxpr(jax.value_and_grad(ah.log_likelihood))(model, data))
    assert {int(length) for length in re.findall(r"length=(\d+)", program)} == {10}


def test_fits_paths_and_batches_on_a_gpu_are_those_on_a_cpu(on):
    sims = with_lengths(ah.simulate(study_model(2), 600, n_replicates=4), [600, 520, 580, 555])

    def everything(hardware):
        on(hardware)
        fits = ah.fit_batch(blank_model(2), sims)
        path = ah.lasso_path(blank_model(2), sims[:600], n_penalties=5)
        return fits.parameters, fits.decode(), path.table

    for found, expected in zip(everything("gpu"), everything("cpu"), strict=True):
        assert_frame_equal(found, expected, rtol=1e-4, atol=1e-4)


def test_covariates_on_a_gpu_are_those_on_a_cpu(on, tracks):
    model, found = blank_model(0, transitions="x + (1 | id)"), []
    for hardware in "cpu", "gpu":
        on(hardware)
        fit = ah.fit(model, tracks, n_starts=1)
        found.append((fit.coefficients, fit.decode()))
    for on_cpu, on_gpu in zip(*found, strict=True):
        assert_frame_equal(on_gpu, on_cpu, rtol=1e-4, atol=1e-6)


def test_a_gpu_simulates_the_same_tracks(on):
    expected = ah.simulate(study_model(2), 100, n_replicates=5)
    on("gpu")
    assert_frame_equal(ah.simulate(study_model(2), 100, n_replicates=5), expected, atol=1e-9)


def test_the_gpu_benchmark_runs(capsys):
    gpu.fits(n_replicates=1, n_rows=600)
    gpu.gradient(n_rows=2000)
    assert len(re.findall(r"\| [\d.]+ m?s \|", capsys.readouterr().out)) == 4


@pytest.mark.parametrize(("platform", "batch"), [("cpu", ""), ("cuda", "8x")])
def test_linear_algebra_is_batched_for_a_gpu_alone(on, x64, tracks, platform, batch):
    """On a CPU, batched LAPACK calls in two threads can wait for each other forever."""
    on("gpu" if platform == "cuda" else "cpu")
    model, responses = read_responses(blank_model(), tracks)
    problem = Problem.of(model, responses.observations, checked_settings())
    job = climbing.job(problem, problem.starts.pooled)
    own = layout.for_fitting(1500, problem.rows.shape)
    stacked, _ = running.stack([job], lanes.Lanes(8, own, True), own.length(1500))
    traced = lanes.side_by_side(job.program, own.in_tree).trace(stacked, own.n_used(1500), 0)
    text = traced.lower(lowering_platforms=(platform,)).as_text()
    factorised = re.findall(r"(?:potrf|getrf|stablehlo.cholesky).* : \(?tensor<(\w+)xf64>", text)
    assert set(factorised) == {f"{batch}14x14"}


def test_a_batch_is_sharded_over_all_devices(tmp_path):
    sims = with_lengths(ah.simulate(study_model(1), 900, n_replicates=7), range(900, 550, -50))
    sims.to_pickle(tmp_path / "sims")
    program = """
import sys, jax, pandas, arhmm_jax as ah
from arhmm_jax.estimation import lanes
compiled, spread = lanes.side_by_side, set()
def watched(*key):
    def call(*arguments):
        result = compiled(*key)(*arguments)
        shards = jax.tree.leaves(result)[0].addressable_shards
        spread.add(tuple(shard.index[0].start for shard in shards))
        return result
    return call
lanes.side_by_side = watched
model = ah.HMM(2, {"step": ah.Gamma(order=1), "angle": ah.VonMises(order=1)})
fits = ah.fit_batch(model, pandas.read_pickle(sys.argv[1] + "/sims"), n_starts=1)
pandas.to_pickle((fits.parameters, fits.decode(), spread), sys.argv[1] + "/results")
"""
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "3", "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, "-c", program, tmp_path], env=environment, check=True)
    parameters, decoded, spread = pd.read_pickle(tmp_path / "results")
    assert spread == {(0, 1, 2)}
    expected = ah.fit_batch(blank_model(), sims, n_starts=1)
    assert_frame_equal(parameters, expected.parameters, rtol=1e-4, atol=1e-4)
    assert_frame_equal(decoded, expected.decode(), rtol=0, atol=1e-4)
