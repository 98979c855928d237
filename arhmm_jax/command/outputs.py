"""The files that the command writes: all of them, or none."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from arhmm_jax.command.spreadsheet import write_table
from arhmm_jax.data.table import with_columns_first
from arhmm_jax.errors import InputError
from arhmm_jax.reporting import figures, page
from arhmm_jax.reporting.figures import Picture
from arhmm_jax.results.fit import Fit
from arhmm_jax.results.selection import Selection

STATES, PARAMETERS, MODEL, REPORT = "states.csv", "parameters.csv", "model.json", "report.html"
ORDERS, SMOOTHS, SIMULATED = "orders.csv", "smooths.csv", "simulated.csv"
OF_FIT = STATES, PARAMETERS, "map.png", ORDERS, "path.png", SMOOTHS, "effects.png", MODEL, REPORT
OF_DECODING = STATES, "map.png"


def check_folder(folder: Path, inputs: Sequence[Path], names: Sequence[str] = OF_FIT) -> None:
    """Refuse, before any work is done, a folder that cannot or must not take the results."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"{existing} is not a folder that can be written. Give another --out.")
    for path in (folder / name for name in names):
        if path.is_dir():
            raise InputError(f"{path} is a folder. Move it, or give another --out.")
        if path.exists() and any(file.exists() and path.samefile(file) for file in inputs):
            raise InputError(f"The results would overwrite the input {path}. Give another --out.")
    if names == OF_DECODING and (folder / MODEL).exists():
        raise InputError(
            f"The results would overwrite those of a fit in {folder}. Give another --out."
        )


def write_fit(fit: Fit, decoded: pd.DataFrame, folder: Path, title: str | None) -> list[str]:
    """Returns the files' names. Without a `title` there is no report."""
    with _together(folder, OF_FIT) as (new, written):
        _write_states(fit.tracks, decoded, new)
        write_table(fit.summary(), new / PARAMETERS)
        if isinstance(fit, Selection):
            write_table(fit.candidates, new / ORDERS)
        if fit.model.is_penalised:
            write_table(fit.smooths, new / SMOOTHS)
        fit.save(new / MODEL)
        html, pictures = page.page(fit, title) if title else (None, page.overview(fit))
        _write_pictures(pictures, new)
        if html:
            (new / REPORT).write_text(html, "utf-8", "replace")
    return written


def write_decoded(
    fit: Fit, tracks: pd.DataFrame, usable: pd.DataFrame, decoded: pd.DataFrame, folder: Path
) -> list[str]:
    """`usable` are the tracks as they were decoded."""
    with _together(folder, OF_DECODING) as (new, written):
        _write_states(tracks, decoded, new)
        _write_pictures({"map": figures.track_map(fit, usable)}, new)
    return written


def write_simulated(tracks: pd.DataFrame, folder: Path) -> list[str]:
    with _together(folder, [SIMULATED]) as (new, written):
        write_table(tracks, new / SIMULATED)
    return written


def _write_states(tracks: pd.DataFrame, decoded: pd.DataFrame, folder: Path) -> None:
    keys = ["id", "segment", "time"]
    leading = {name: tracks[name] for name in keys} | {
        name: decoded[name] for name in decoded.columns
    }
    rows = pd.Series(tracks.index + 1, tracks.index, "Int64")
    leading["row"] = rows.mask(rows <= 0)
    write_table(with_columns_first(tracks.drop(columns=keys), leading), folder / STATES)


def _write_pictures(pictures: Mapping[str, Picture | None], folder: Path) -> None:
    for name, picture in pictures.items():
        if picture:
            (folder / f"{name}.png").write_bytes(picture.png)


@contextmanager
def _together(folder: Path, names: Sequence[str]) -> Iterator[tuple[Path, list[str]]]:
    """Yield a folder to write in, then swap its files for the earlier ones and list them."""
    folder.mkdir(parents=True, exist_ok=True)
    written: list[str] = []
    with tempfile.TemporaryDirectory(dir=folder, prefix=".arhmm-") as temporary:
        new = Path(temporary)
        yield new, written
        written += [name for name in names if (new / name).exists()]
        _swap(new, folder, names)


def _swap(new: Path, folder: Path, names: Sequence[str]) -> None:
    """Move the earlier results out and the new ones in, and undo that if any move fails."""
    moves = [(folder / name, new / f"earlier-{name}") for name in names]
    moves += [(new / name, folder / name) for name in names]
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
