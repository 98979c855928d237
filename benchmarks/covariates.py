"""Models with formulas: `python -m benchmarks.covariates [PART ...]`.

The parts are spline, animals, emissions and bands. `spline` needs the folder that
`ARHMM_REFERENCE_DIR` names.
"""

import os
import resource
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import arhmm_jax as ah
from benchmarks import tmb
from benchmarks.timing import SEED, main, once, repeated, show
from tests.models import blank_model, study_model

SPLINE = "temp + s(slope, k=8)"
HMMTMB_IN_BASELINES = 20 / 0.33
"""hmmTMB's fit of that model and the baseline's of 2,000 rows, timed on one machine."""


def spline() -> None:
    file = Path(os.environ["ARHMM_REFERENCE_DIR"], "data/haggis.csv")
    baseline = tmb.fit(ah.simulate(study_model(2), 2000, n_replicates=15, seed=SEED), 2, 2)
    theirs = baseline["seconds"].mean()
    fit = partial(ah.fit, blank_model(0, transitions=SPLINE), ah.read_tracks(file, quiet=True))
    ours = repeated(fit, 9)
    measured = f"{ours:.3f} s against {theirs:.3f} s: {ours / theirs:.2f} times"
    show(
        "The vignette's spline model against the baseline's 2,000 rows", measured, "at most 3 times"
    )
    script = (
        "import arhmm_jax as ah;"
        "emissions = {'step': ah.Gamma(), 'angle': ah.VonMises()};"
        f"model = ah.HMM(2, emissions, transitions={SPLINE!r});"
        f"ah.fit(model, ah.read_tracks({str(file)!r}, quiet=True))"
    )
    ours = repeated(partial(subprocess.run, [sys.executable, "-c", script], check=True))
    target = f"at most 10 s, and {HMMTMB_IN_BASELINES / 2:.0f} times"
    show("The same from a new process", f"{ours:.1f} s: {ours / theirs:.0f} times", target)
    first = once(partial(fit().predict, "tpm", along="slope"))
    again = np.median([once(partial(fit().predict, "tpm", along="slope")) for _ in range(5)])
    show("Its curves with bands", f"{1e3 * first:.0f} ms first, then {1e3 * again:.0f} ms")


def shifted(given: pd.DataFrame, **options: Any) -> pd.DataFrame:
    """The study's model of order 1, with the columns `up` and `down` added to its logits."""
    truth, effects = study_model(1), {"0->1": {"up": 1}, "1->0": {"down": 1}}
    model = ah.HMM(2, truth.emissions, tpm=truth.tpm, transitions="up + down", coefficients=effects)
    sims = ah.simulate(model, covariates=given, seed=SEED, **options)
    return sims.assign(u=np.resize(given["u"], len(sims)))


def _mixed(
    n_animals: int, n_rows: int, options: dict[str, Any]
) -> tuple[float, float, list[float]]:
    random, animal = np.random.default_rng(SEED), np.arange(n_animals).repeat(n_rows)
    up, down = random.normal(0, [[0.7], [0.4]], (2, n_animals))[:, animal]
    tracks = shifted(
        pd.DataFrame({"id": animal, "up": up, "down": down, "u": random.random(len(up))})
    )
    fits = []
    seconds = once(lambda: fits.append(ah.fit(blank_model(1, **options), tracks)))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return seconds, peak, fits[0].smooths.query("part == 'chain'")["sd"].dropna().tolist()


def mixed(work: str, n_animals: int, n_rows: int, target: str = "", **options: Any) -> None:
    """In a process of its own, so compiling is included and the peak memory is the fit's."""
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        seconds, peak, sds = pool.submit(_mixed, n_animals, n_rows, options).result()
    measured = f"{seconds:.1f} s, {peak:.1f} GB; sds {sds[0]:.2f} and {sds[1]:.2f} for 0.7 and 0.4"
    show(f"{n_animals:,} animals of {n_rows:,} rows, {work}", measured, target)


def animals() -> None:
    mixed("random intercepts on the transitions", 200, 1000, "60 s, 4 GB", transitions="(1 | id)")
    mixed("the same", 1000, 200, transitions="(1 | id)")


def emissions() -> None:
    options = {"transitions": "s(u) + (1 | id)", "formulas": {"step.mean": "s(u) + (1 | id)"}}
    mixed("smooths and intercepts on transitions and mean steps", 200, 1000, **options)


def bands() -> None:
    """How often 95% bands hold a true curve, and what a smooth of noise keeps."""
    u = np.random.default_rng(SEED).uniform(0, 1, 2000)
    sims = shifted(pd.DataFrame({"u": u, "up": np.sin(6 * u), "down": 0.0}), n_replicates=200)
    fits = ah.fit_batch(blank_model(1, transitions="s(u)"), sims, by="replicate")
    curves = fits.predict("tpm", along="u").query("state != to")
    true = expit(logit(0.1) + np.sin(6 * curves["u"]) * (curves["state"] == 0))
    covered = true.between(curves["lower"], curves["upper"]).groupby(curves["state"]).mean()
    edfs = fits.smooths.query("state == 1")["edf"]
    show("Bands that hold a sine, and a constant", f"{covered[0]:.1%} and {covered[1]:.1%}")
    show(
        "Degrees of freedom of no effect",
        f"none in {(edfs < 0.01).mean():.0%}, mean {edfs.mean():.2f}",
    )
    show("Fits that converged", f"{fits.table['converged'].sum()} of {len(fits.table)}")


if __name__ == "__main__":
    main(spline, animals, emissions, bands)
