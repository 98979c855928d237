"""`read_tracks`: from CSV files to tracks."""

import warnings
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from arhmm_jax.data.preparation import column_for, prepare
from arhmm_jax.errors import InputError

File = str | PathLike[str]

_SAVE_AS_CSV = (
    "Save it as CSV in UTF-8, with commas between the columns and their names in the first line."
)


def read_tracks(paths: File | Iterable[File], **options: Any) -> pd.DataFrame:
    """Read one CSV file or several, and `prepare` them with `options`.

    Ids stay text, and a file without an id column is one track named after the file. No segment
    reaches from one file into another.
    """
    if isinstance(paths, pd.DataFrame):
        raise InputError("paths is a table already. Pass it to prepare instead.")
    files = [paths] if isinstance(paths, str | PathLike) else list(paths)
    if not files:
        raise InputError("paths is empty. Give at least one file.")
    tables, n_segments = [], 0
    for file in files:
        try:
            tracks = _read_one(Path(file).expanduser(), options)
        except InputError as error:
            raise InputError(f"{file}: {error}") from None
        tracks["segment"] += n_segments
        n_segments = tracks["segment"].iloc[-1] + 1
        tables.append(tracks)
    return pd.concat(tables, ignore_index=True) if len(tables) > 1 else tables[0]


def _read_one(path: Path, options: dict[str, Any]) -> pd.DataFrame:
    header = _csv(path, nrows=0)
    if len(header.columns) == 1:
        raise InputError(f"It has a single column, {header.columns[0]!r}. {_SAVE_AS_CSV}")
    track = column_for(header, "id", options.get("id"))
    frame = _csv(path, dtype={track: str}).dropna(how="all")
    if track is None:
        frame.insert(0, "id", path.name.removesuffix(".gz").rsplit(".", 1)[0])
    # Errors count a file's rows from 1, as its reader does.
    tracks = prepare(frame.set_axis((frame.index + 1).rename("data row")), **options)
    return tracks.set_axis((tracks.index - 1).rename(None))


def _csv(path: Path, **options: Any) -> pd.DataFrame:
    try:
        # pandas only warns when it drops cells that have no column name.
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            return pd.read_csv(
                path, index_col=False, skipinitialspace=True, low_memory=False, **options
            )
    except OSError as error:
        raise InputError(
            f"It cannot be read ({error.strerror or error}). Check the path."
        ) from None
    except (ValueError, EOFError, pd.errors.ParserWarning) as error:
        raise InputError(f"It cannot be read ({str(error).strip()}). {_SAVE_AS_CSV}") from None
