"""Times the package beside the TMB baseline: `python -m benchmarks.speed [PART ...]`.

The parts are small, terns, states, rows and startup. `terns` needs the folder that
`ARHMM_REFERENCE_DIR` names.
"""

import os
import resource
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import jax
import numpy as np
import pandas as pd

import arhmm_jax as ah
from benchmarks import tmb
from benchmarks.timing import SEED, main, once, repeated, show
from tests.models import blank_model, study_model


def against_baseline(
    work: str, tracks: pd.DataFrame, order: int, targets: dict[int | None, str]
) -> None:
    peer = tmb.fit(tracks, 2, order)
    replicates = [part for _, part in tracks.groupby("replicate")]
    theirs = peer["seconds"].mean()
    for n_starts, target in targets.items():
        fits = [partial(ah.fit, blank_model(order), r, n_starts=n_starts) for r in replicates]
        reached = ([fit().loglik for fit in fits] > peer["penalised_loglik"] - 1e-3).sum()
        ours = np.mean([repeated(fit, 9) for fit in fits])
        show(
            f"{work}, {'one start' if n_starts else 'default starts'}",
            f"{1e3 * ours:,.1f} ms against {1e3 * theirs:,.0f} ms: {theirs / ours:.1f} times; "
            f"as high an optimum in {reached} of {len(fits)}",
            target,
        )


def small() -> None:
    tracks = ah.simulate(study_model(2), 2000, n_replicates=30, seed=SEED)
    against_baseline("2,000 rows, order 2", tracks, 2, {1: "20 times", None: "4 times"})


def terns() -> None:
    tracks = ah.read_tracks(
        Path(os.environ["ARHMM_REFERENCE_DIR"], "data/terns_30hz.csv"), quiet=True
    )
    tracks = tracks.dropna(subset=["step", "angle"]).assign(replicate=0)
    against_baseline("Terns at 30 Hz, order 1", tracks, 1, {1: "40 times", None: ""})


def gradient_cost(n_states: int, tracks: pd.DataFrame) -> float:
    """Nanoseconds per row for the value and gradient of `log_likelihood`."""
    phi = [[0.3, 0.15]] * n_states
    emissions = {
        "step": ah.Gamma(mean=np.linspace(20, 40, n_states), sd=[6] * n_states, phi=phi),
        "angle": ah.VonMises(mean=[0] * n_states, kappa=np.linspace(2, 12, n_states), phi=phi),
    }
    model = ah.HMM(n_states, emissions, tpm=0.8 * np.eye(n_states) + 0.2 / n_states)
    both = jax.jit(jax.value_and_grad(ah.log_likelihood))
    with jax.enable_x64(True):
        work = partial(both, model, ah.encode(model, tracks))
        return 1e9 * repeated(work, max(3, 2_000_000 // len(tracks))) / len(tracks)


def states() -> None:
    for n_rows in (2000, 100_000):
        tracks = ah.simulate(study_model(2), n_rows, seed=SEED)
        costs = [gradient_cost(n_states, tracks) for n_states in range(2, 7)]
        show(
            f"Value and gradient, 2 to 6 states, {n_rows:,} rows",
            f"{', '.join(f'{c:.0f}' for c in costs)} ns per row: {costs[-1] / costs[0]:.1f} times",
            "at most 4 times",
        )


def _long_track(file: Path) -> tuple[float, float, float, float]:
    """Nanoseconds per row for one start, the default starts and a gradient; and the peak in GB."""
    tracks = pd.read_pickle(file)
    times = max(1, 1_000_000 // len(tracks))
    fits = [partial(ah.fit, blank_model(2), tracks, n_starts=n) for n in (1, None)]
    one, default = (1e9 * repeated(fit, times) / len(tracks) for fit in fits)
    fits[0]().decode()
    gradient = gradient_cost(2, tracks)
    return one, default, gradient, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def _simulate_to(file: Path, n_rows: int) -> None:
    ah.simulate(study_model(2), n_rows, seed=SEED).to_pickle(file)


def rows() -> None:
    """Each step has a process of its own, so that the peak memory is that of the analysis."""
    results = []
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("forkserver"), max_tasks_per_child=1) as pool,
    ):
        for n_rows in (100_000, 10_000_000):
            pool.submit(_simulate_to, Path(folder, "tracks"), n_rows).result()
            results.append(pool.submit(_long_track, Path(folder, "tracks")).result())
    works = ["a fit from one start", "the default fit", "value and gradient"]
    for work, few, many in zip(works, *results, strict=False):
        measured = f"{many:,.0f} against {few:,.0f} ns per row: {many / few:.2f} times"
        show(f"10 million rows against 100,000, {work}", measured, "at most 1.5 times")
    show("10 million rows, peak memory of these and decoding", f"{results[1][3]:.1f} GB", "4 GB")


def startup() -> None:
    script = (
        "import arhmm_jax as ah;"
        "model = ah.HMM(2, {'step': ah.Gamma(order=2), 'angle': ah.VonMises(order=2)});"
        "ah.fit(model, ah.read_tracks('fixes.csv')).decode()"
    )
    arhmm = Path(sys.executable).with_name("arhmm")
    command = [arhmm, "fit", "fixes.csv", "--order", "2"]
    runs = {
        "imports": ([sys.executable, "-c", "import jax, equinox, optax, pandas"], ""),
        "Python, reading, fitting and decoding": ([sys.executable, "-c", script], "4 times"),
        "`arhmm fit --no-report`, cache empty": ([*command, "--no-report"], "4 times"),
        "`arhmm fit --no-report`, cache warm": ([*command, "--no-report"], "2 times"),
        "`arhmm fit`, cache empty": (command, "4 times"),
        "`arhmm fit`, cache warm": (command, "2 times"),
        "`arhmm demo`, cache empty": ([arhmm, "demo"], ""),
        "`arhmm demo`, cache warm": ([arhmm, "demo"], ""),
    }
    fixes = ah.simulate(study_model(2), 2000, seed=SEED)[["id", "x", "y"]]
    rounds = []
    for _ in range(5):
        with tempfile.TemporaryDirectory() as folder:
            fixes.to_csv(Path(folder, "fixes.csv"), index=False)
            times = []
            for name, (arguments, _) in runs.items():
                own = str(Path(folder, name.partition(",")[0]))
                cache = {"JAX_COMPILATION_CACHE_DIR": own} if arguments[0] == arhmm else {}
                options = {"cwd": folder, "env": os.environ | cache, "capture_output": True}
                times.append(once(partial(subprocess.run, arguments, check=True, **options)))
            rounds.append(times)
    imports, *medians = np.median(rounds, axis=0)
    for (name, (_, target)), seconds in zip(list(runs.items())[1:], medians, strict=True):
        measured = f"{seconds:.2f} s against {imports:.2f} s: {seconds / imports:.2f} times"
        show(f"A new process against the imports: {name}", measured, target and f"at most {target}")


if __name__ == "__main__":
    main(small, terns, states, rows, startup)
