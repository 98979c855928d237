"""`read_tracks`: from files to tracks."""

import codecs
import csv
import glob
from collections.abc import Iterable, Sequence
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from arhmm_jax.data.files.delimited import read_delimited
from arhmm_jax.data.files.sheet import Sheet
from arhmm_jax.data.files.text_file import COMPRESSIONS, TextFile
from arhmm_jax.data.files.workbooks import WORKBOOKS, read_workbook
from arhmm_jax.data.tracks.frames import with_index_as_columns
from arhmm_jax.data.tracks.ledger import Ledger
from arhmm_jax.data.tracks.options import Options
from arhmm_jax.data.tracks.preparation import tracks_from
from arhmm_jax.data.tracks.records import Origin, Records
from arhmm_jax.errors import InputError
from arhmm_jax.wording import counted

File = str | PathLike[str]


def read_tracks(
    paths: File | Iterable[File], *, encoding: str = "utf-8", **options: Any
) -> pd.DataFrame:
    """Read one file or several, and `prepare` them together with `options`.

    Files are CSV or TSV, which may be gzipped, Parquet or Excel; a path may be a pattern like
    `"birds/*.csv"`. Ids stay text, and a file without them is one track named after the file. The
    index counts the rows of data from 0, through all the files.
    """
    settings, files = Options(**options), files_in(paths)
    try:
        encoding = codecs.lookup(encoding).name
    except (LookupError, TypeError):
        raise InputError(f"encoding is {encoding!r}. Give one such as 'cp1252'.") from None
    sheets = [(file, sheet) for file in files for sheet in _sheets(file, encoding, settings)]
    starts = np.cumsum([0, *(len(sheet.table) for _, sheet in sheets)])
    source = files[0].name if len(files) == 1 else counted(len(files), "file")
    if starts[-1] == 0:
        raise InputError(f"{source}: There are no rows below the header.")

    def places(rows: Sequence[int]) -> list[str]:
        found = []
        for i, own in groupby(rows, lambda row: np.searchsorted(starts, row, "right") - 1):
            file, sheet = sheets[i]
            found += [f"{file}, {place}" for place in sheet.places([r - starts[i] for r in own])]
        return found

    ledger = Ledger(places, settings.drop_bad, notes=[n for _, s in sheets for n in s.notes])
    names = _names(sheets)

    def layout(i: int) -> object:
        return sheets[i][1].table.schema, sheets[i][1].decimal

    # Files with the same columns are read as one, which is faster and settles their dates alike.
    parts = []
    for _, alike in groupby(np.flatnonzero(np.diff(starts)).tolist(), layout):
        own = list(alike)
        file, sheet = sheets[own[0]]
        table = pa.concat_tables([sheets[i][1].table for i in own])
        frame = table.to_pandas(types_mapper=pd.ArrowDtype if sheet.is_text else None)
        frame = with_index_as_columns(frame, settings)
        frame.index = pd.RangeIndex(starts[own[0]], starts[own[0]] + len(frame))
        codes = np.arange(len(own), dtype=np.int32).repeat(np.diff(starts)[own])
        each: Any = pd.Categorical.from_codes(
            codes, pd.Index([names[i] for i in own]), validate=False
        )
        try:
            parts.append(
                Records.of(frame, settings, ledger, Origin(each, sheet.is_text, sheet.decimal))
            )
        except InputError as error:
            is_placed = any(f"{sheets[i][0]}, " in str(error) for i in own)
            raise InputError(error if is_placed else f"{file}: {error}") from None
    source += f" ({len(sheets)} sheets)" * (len(sheets) > len(files))
    records = Records.joined(parts, ledger)
    return tracks_from(records, pd.RangeIndex(starts[-1]), f" from {source}", settings, ledger)


def files_in(paths: File | Iterable[File]) -> list[Path]:
    """The files that are meant, each once."""
    if hasattr(paths, "columns"):
        raise InputError("paths is a table already. Pass it to prepare instead.")
    files: list[Path] = []
    for path in paths if isinstance(paths, Iterable) and not isinstance(paths, str) else [paths]:
        if not isinstance(path, str | PathLike):
            raise InputError(f"paths holds a {type(path).__name__}. Give the paths of files.")
        file = Path(path).expanduser()
        if file.is_dir():
            raise InputError(f"{file} is a folder. Name its files, like {str(file / '*.csv')!r}.")
        matches = [] if file.exists() else sorted(glob.glob(str(file), recursive=True))
        files += [Path(match) for match in matches] or [file]
    if not files:
        raise InputError("paths is empty. Give at least one file.")
    return list({file.absolute(): file for file in files}.values())


def _sheets(file: Path, encoding: str, options: Options) -> list[Sheet]:
    try:
        if file.suffix.lower() in WORKBOOKS:
            return read_workbook(file, options)
        if file.suffix.lower() in (".parquet", ".pq"):
            return [_parquet(file)]
        return [read_delimited(TextFile(file, encoding), options)]
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    except (OSError, pa.ArrowException, csv.Error) as error:
        cause = "there is no such file" if isinstance(error, FileNotFoundError) else error
        raise InputError(
            f"{file}: It cannot be read ({cause}). Check the path and the file."
        ) from None


def _parquet(file: Path) -> Sheet:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(file) as opened:
        return Sheet(opened.read(), lambda rows: [f"row {row + 1}" for row in rows], is_text=False)


def _names(sheets: list[tuple[Path, Sheet]]) -> list[str]:
    """A name for each table: its file's or sheet's, with as much of the path as sets it apart."""
    paths = []
    for file, sheet in sheets:
        bare = file.with_suffix("") if file.suffix.lower() in COMPRESSIONS else file
        paths.append(
            bare.absolute().with_suffix("").parts + ((sheet.title,) if sheet.title else ())
        )
    for depth in range(1, max(map(len, paths)) + 1):
        names = ["/".join(parts[-depth:]) for parts in paths]
        if len(set(names)) == len(names):
            return names
    return ["/".join(filter(None, [file.as_posix(), sheet.title])) for file, sheet in sheets]
