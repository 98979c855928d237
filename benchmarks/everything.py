"""Times each public function and each subcommand on one case, in a process of its own."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import arhmm_jax as ah
from benchmarks import tmb
from benchmarks.cases import SMALL, Case
from benchmarks.timing import once, show
from tests.models import blank_model

ORDER = 2
PATIENCE = 20
"""Work that takes more seconds than this is not repeated."""

MANY_FITS = 250_000
"""Work that makes dozens of fits is left out above so many rows times states, or three states."""

MANY_TRACKS = 200
"""At most so many are forecast."""

Works = Iterator[tuple[str, Callable[[], Any]]]


class Ran(NamedTuple):
    peak: float


def time_case(case: Case, seed: int) -> None:
    """`ARHMM_WORKS` may hold a regular expression, for the works that are wanted."""
    warnings.simplefilter("ignore", ah.ConvergenceWarning)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        file = case.file(folder, seed)
        jax.clear_caches()
        for name, work in _works(case, file, folder):
            if not re.search(os.environ.get("ARHMM_WORKS", ""), name):
                continue
            first, peak = _first_call(work)
            again = "not" if first > PATIENCE else f"{_repeated(work):.3f} s"
            show(f"{case}: `{name}`", f"{first:.3f} s first, {again} repeated, {peak:.1f} GB")
        if not case.transitions and not getattr(case, "is_messy", False):
            _baseline(case, ah.read_tracks(file, quiet=True, **case.options))


def _first_call(work: Callable[[], Any]) -> tuple[float, float]:
    """Its seconds, and the peak memory of this process or of the command."""
    Path("/proc/self/clear_refs").write_text("5")  # Linux then forgets the peak so far.
    start, result = time.perf_counter(), jax.block_until_ready(work())
    return time.perf_counter() - start, result.peak if isinstance(result, Ran) else _peak("self")


def _repeated(work: Callable[[], Any]) -> float:
    seconds = once(work)
    return seconds if seconds > 1 else float(np.median([seconds, once(work), once(work)]))


def _works(case: Case, file: Path, folder: Path) -> Works:
    read = partial(ah.read_tracks, file, quiet=True, **case.options)
    yield "read_tracks", read
    tracks, model = read(), blank_model(ORDER, case.n_states, transitions=case.transitions)
    fixes = tracks[["id", "time", "x", "y"]]
    yield "prepare", partial(ah.prepare, fixes, lonlat="lon" in tracks, quiet=True)
    yield "fit, one start", partial(ah.fit, model, tracks, n_starts=1)
    fits = []
    yield "fit", lambda: fits.append(ah.fit(model, tracks))
    fit = fits[0] if fits else ah.fit(model, tracks)
    fits.clear()
    is_modest = len(tracks) * case.n_states <= MANY_FITS and case.n_states <= 3
    yield from _of_a_fit(fit, folder, is_modest)
    if is_modest:
        yield "lasso_path", partial(ah.lasso_path, model, tracks)
        yield "select_order", partial(ah.select_order, model, tracks)
        basic = ah.fit(blank_model(0, case.n_states), tracks, n_starts=1)
        yield "compare", partial(ah.compare, [fit, basic])
    parts = tracks.assign(part=pd.RangeIndex(len(tracks)) // 2000)
    yield "fit_batch, one start", partial(ah.fit_batch, model, parts, by="part", n_starts=1)
    yield from _commands(case, file, folder)


def _of_a_fit(fit: ah.Fit, folder: Path, is_modest: bool) -> Works:
    tracks, both = fit.tracks, jax.jit(jax.value_and_grad(ah.log_likelihood))
    yield "decode", fit.decode
    yield "encode", partial(ah.encode, fit.model, tracks)
    data = ah.encode(fit.model, tracks)
    yield "log_likelihood, with gradient", jax.enable_x64(True)(partial(both, fit.model, data))
    yield "simulate", partial(ah.simulate, fit.model, covariates=tracks)
    # A copy has not kept the Hessian.
    yield "summary", lambda: replace(fit).summary()
    if tracks["id"].nunique() > 2:
        yield "summary, clustered", partial(fit.summary, method="clustered")
    if is_modest:
        yield "bootstrap of 100", partial(fit.bootstrap, 100)
    yield "residuals", fit.residuals
    yield "check", fit.check
    yield "sample_states, 10", partial(fit.sample_states, 10)
    some = tracks[tracks["id"].isin(tracks["id"].unique()[:MANY_TRACKS])]
    yield f"forecast of {some['id'].nunique()}", partial(fit.forecast, tracks=some)
    fit.summary()
    yield "predict", partial(fit.predict, "tpm")
    yield "save", partial(fit.save, folder / "model.json")
    fit.save(folder / "model.json")
    yield "load", partial(ah.load, folder / "model.json")
    for name in (
        "tracks",
        "series",
        "probabilities",
        "densities",
        "residuals",
        "simulated",
        "forecast",
    ):
        yield f"plot.{name}", partial(_drawn, getattr(ah.plot, name), fit, folder)
    yield "report", partial(ah.report, fit, folder / "report.html")


def _drawn(plot: Callable[..., Any], fit: ah.Fit, folder: Path) -> None:
    plot(fit, ax=Figure().add_subplot()).figure.savefig(folder / "plot.png")


def _commands(case: Case, file: Path, folder: Path) -> Works:
    options = [f"--{name}={value}" for name, value in case.options.items()]
    options += [f"--states={case.n_states}", f"--order={ORDER}"]
    options += [f"--transitions={case.transitions}"] * bool(case.transitions)
    yield "arhmm fit", partial(_command, folder, "fit", file, *options)
    yield "arhmm decode", partial(_command, folder, "decode", "model.json", file)
    yield "arhmm simulate", partial(_command, folder, "simulate", "model.json", "--like", file)

    if case == SMALL[0]:
        yield "arhmm demo", partial(_command, folder, "demo")


def _command(folder: Path, *arguments: Any) -> Ran:
    """The first call finds the cache empty."""
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(folder / "cache")}
    command = [Path(sys.executable).with_name("arhmm"), *arguments]
    peak = 0.0
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL) as own:
        while own.returncode is None:
            try:
                peak = max(peak, _peak(own.pid))
                own.wait(0.05)
            except subprocess.TimeoutExpired:
                continue
    if own.returncode not in (0, 3):
        raise subprocess.CalledProcessError(own.returncode, command)
    return Ran(peak)


def _peak(process: int | str) -> float:
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) * 1024 / 1e9 if found else 0.0


def _baseline(case: Case, tracks: pd.DataFrame) -> None:
    """It takes no gaps, zeros or covariates, and a minute or more for 100,000 rows."""
    rows = tracks.dropna(subset=["step", "angle"]).assign(
        replicate=0, id=lambda own: own["segment"]
    )
    if len(rows) * case.n_states > 100_000 or not shutil.which("Rscript"):
        return
    rows = rows[rows.groupby("id")["step"].transform("size") > ORDER]
    peer = tmb.fit(rows, case.n_states, ORDER).iloc[0]
    fit = partial(ah.fit, blank_model(ORDER, case.n_states), rows, n_starts=1)
    ahead, ours = fit().loglik - peer["penalised_loglik"], min(once(fit) for _ in range(3))
    measured = (
        f"{ours:.3f} s against {peer['seconds']:.2f} s: {peer['seconds'] / ours:.0f} times, "
        f"log-likelihood {ahead:+z.2f}"
    )
    show(f"{case}: one start beside the baseline", measured, "20 times")
