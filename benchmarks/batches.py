"""Times paths and batches beside the TMB baseline: `python -m benchmarks.batches [PART ...]`.

The parts are path, replicates, evaluations, study and verbs.
"""

import warnings
from functools import partial
from itertools import product

import jax
import numpy as np
import pandas as pd

import arhmm_jax as ah
from arhmm_jax.estimation.running import n_cores
from benchmarks import tmb
from benchmarks.timing import SEED, main, once, repeated, show
from tests.models import blank_model, study_model

BASELINE_SAMPLE = 10


def path() -> None:
    tracks = ah.simulate(study_model(2), 2000, n_replicates=10, seed=SEED)
    times, reached = [], []
    for _, track in tracks.groupby("replicate"):
        one, default = (
            partial(ah.lasso_path, blank_model(5), track, n_starts=n) for n in (1, None)
        )
        points = one()
        peer = tmb.fit(track, 2, 5, [point.penalty for point in points])
        times.append([peer["seconds"].sum(), repeated(one), repeated(default)])
        totals = points.coefficients.groupby("penalty", sort=False)["phi"].sum().to_numpy()
        scores = points.table["loglik"] - points.table["penalty"] * totals
        reached += list(scores > peer["penalised_loglik"] - 1e-3)
    theirs, *ours = np.mean(times, axis=0)
    for starts, own, target in zip(
        ["one start", "default starts"], ours, ["50 times", ""], strict=True
    ):
        measured = f"{1e3 * own:.0f} ms against {theirs:.2f} s: {theirs / own:.0f} times"
        show(f"A path of 30 penalties, order 5, 2,000 rows, {starts}", measured, target)
    show("Points as high as the baseline's", f"{sum(reached)} of {len(reached)}")


def replicates() -> None:
    tracks = ah.simulate(study_model(2), 2000, n_replicates=250, seed=SEED)
    peer, theirs = tmb.fit_on_all_cores(tracks, 2, 2)
    for n_starts, target in {1: "30 times", None: ""}.items():
        batch = partial(ah.fit_batch, blank_model(2), tracks, by="replicate", n_starts=n_starts)
        reached = (batch().table["loglik"] > peer["penalised_loglik"] - 1e-3).sum()
        ours = repeated(batch, 9 if n_starts else 3)
        starts = "one start" if n_starts else "default starts"
        show(
            f"250 replicates of 2,000 rows, order 2, {starts}",
            f"{ours:.2f} s against {theirs:.1f} s: {theirs / ours:.1f} times; "
            f"as high an optimum in {reached}",
            target,
        )


def evaluations() -> None:
    """A fit's evaluation gives the value, the gradient and the information, and takes a step."""
    for n_replicates, n_rows in (250, 2000), (20, 50_000):
        tracks = ah.simulate(study_model(2), n_rows, n_replicates=n_replicates, seed=SEED)
        work = partial(ah.fit_batch, blank_model(2), tracks, by="replicate", n_starts=8)
        count = n_rows * sum(fit.starts["n_evaluations"].sum() for fit in work().values())
        measured = f"{1e9 * repeated(work, 3) / count:.0f} ns on {n_cores()} cores"
        show(f"A row in one evaluation, {n_replicates} × {n_rows:,} rows", measured, "toward 50 ns")


def study() -> None:
    """The baseline does not decode."""
    simulated = [ah.simulate(study_model(p), 2000, n_replicates=250, seed=SEED) for p in range(4)]
    configurations = list(product(simulated, range(4)))

    def fit_and_decode() -> None:
        for tracks, order in configurations:
            ah.fit_batch(blank_model(order), tracks, by="replicate", n_starts=1).decode()

    jax.clear_caches()
    ours = once(fit_and_decode)
    samples = ((tracks[tracks["replicate"] < BASELINE_SAMPLE], p) for tracks, p in configurations)
    theirs = sum(tmb.fit_on_all_cores(t, 2, p)[1] for t, p in samples) * 250 / BASELINE_SAMPLE
    measured = f"{ours:.1f} s against {theirs:.0f} s: {theirs / ours:.1f} times"
    show("The study's 4,000 fits and decodings, compiling included", measured, "15 times")


def verbs() -> None:
    """Default settings, on sizes that nothing was tuned to."""
    truth, largest = study_model(2), blank_model(5)
    works = {}
    for n_rows in (300, 3300, 110_000):
        track = ah.simulate(truth, n_rows, seed=SEED)
        for verb in (ah.lasso_path, ah.select_order):
            works[f"`{verb.__name__}`, order 5, {n_rows:,} rows"] = partial(verb, largest, track)
    random = np.random.default_rng(SEED)
    for n_members, shortest, longest in [(1000, 60, 400), (100, 300, 20_000)]:
        lengths = np.exp(random.uniform(*np.log([shortest, longest]), n_members))
        tracks = ah.simulate(truth, longest, n_replicates=n_members, seed=SEED)
        tracks = tracks[tracks.groupby("id").cumcount() < pd.Series(lengths)[tracks["id"]].array]
        size = f"{n_members:,} tracks of {shortest} to {longest:,} rows"
        works[f"`fit_batch`, order 2, {size}"] = partial(ah.fit_batch, blank_model(2), tracks)
    for name, work in works.items():
        jax.clear_caches()
        show(name, f"{once(work):.2f} s first, then {once(work):.2f} s")


if __name__ == "__main__":
    warnings.simplefilter("ignore", ah.ConvergenceWarning)
    main(path, replicates, evaluations, study, verbs)
