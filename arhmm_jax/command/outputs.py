"""The files that the command writes: all of them, or none."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from arhmm_jax import plot
from arhmm_jax.command.spreadsheet import write_table
from arhmm_jax.data.formulas.designs import fitted_covariates
from arhmm_jax.data.table import with_columns_first
from arhmm_jax.errors import InputError
from arhmm_jax.results.fit import Fit
from arhmm_jax.results.selection import Selection

STATES, PARAMETERS, MAP = "states.csv", "parameters.csv", "map.png"
ORDERS, PATH = "orders.csv", "path.png"
COEFFICIENTS, SMOOTHS, EFFECTS = "coefficients.csv", "smooths.csv", "effects.png"
NAMES = STATES, PARAMETERS, MAP, ORDERS, PATH, COEFFICIENTS, SMOOTHS, EFFECTS
MOST_EFFECTS = 8


def check_folder(folder: Path, inputs: Sequence[Path]) -> None:
    """Refuse, before any work is done, a folder that cannot or must not take the results."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"{existing} is not a folder that can be written. Give another --out.")
    for path in (folder / name for name in NAMES):
        if path.is_dir():
            raise InputError(f"{path} is a folder. Move it, or give another --out.")
        if path.exists() and any(file.exists() and path.samefile(file) for file in inputs):
            raise InputError(f"The results would overwrite the input {path}. Give another --out.")


def write(fit: Fit, decoded: pd.DataFrame, folder: Path) -> list[str]:
    """Write the results beside `folder`'s earlier ones, then swap them in. Returns their names."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".arhmm-") as temporary:
        new = Path(temporary)
        keys = ["id", "segment", "time"]
        leading = {name: fit.tracks[name] for name in keys}
        leading |= {name: decoded[name] for name in decoded.columns}
        rows = pd.Series(fit.tracks.index + 1, fit.tracks.index, "Int64")
        leading["row"] = rows.mask(rows <= 0)
        write_table(with_columns_first(fit.tracks.drop(columns=keys), leading), new / STATES)
        write_table(fit.parameters, new / PARAMETERS)
        if {"x", "y"} <= set(fit.tracks.columns):
            _write_map(fit, new / MAP)
        if isinstance(fit, Selection):
            write_table(fit.candidates, new / ORDERS)
            _write_path(fit, new / PATH)
        if fit.model.regressions:
            write_table(fit.coefficients, new / COEFFICIENTS)
            _write_effects(fit, new / EFFECTS)
        if fit.model.is_penalised:
            write_table(fit.smooths, new / SMOOTHS)
        written = [name for name in NAMES if (new / name).exists()]
        _swap(new, folder)
    return written


def _swap(new: Path, folder: Path) -> None:
    """Move the earlier results out and the new ones in, and undo that if any move fails."""
    moves = [(folder / name, new / f"earlier-{name}") for name in NAMES]
    moves += [(new / name, folder / name) for name in NAMES]
    done = []
    try:
        for source, target in moves:
            if source.exists():
                done.append((source, target))
                source.replace(target)
    except BaseException:
        for source, target in reversed(done):
            if not source.exists():
                target.replace(source)
        raise


def _write_map(fit: Fit, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 6.5))
    plot.tracks(fit, ax=figure.add_axes((0.12, 0.09, 0.85, 0.83)))
    figure.savefig(path, dpi=150)


def _write_path(selection: Selection, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 5), layout="constrained")
    plot.coefficients(selection, ax=figure.add_subplot(1, 2, 1))
    plot.criteria(selection, ax=figure.add_subplot(1, 2, 2))
    figure.savefig(path, dpi=150)


def _write_effects(fit: Fit, path: Path) -> None:
    from matplotlib.figure import Figure

    names = list(fitted_covariates(*fit.model.regressions))[:MOST_EFFECTS]
    figure = Figure(figsize=(11, 3.8 * len(names)), layout="constrained")
    for name, axes in zip(names, figure.subplots(len(names), 2, squeeze=False), strict=True):
        plot.effect(fit, "tpm", name, ax=axes[0])
        plot.effect(fit, "stationary", name, ax=axes[1])
    figure.savefig(path, dpi=150)
