"""From paths to the tables in their files, and the names that those go by."""

import codecs
import csv
import glob
from collections.abc import Iterable
from os import PathLike, fsencode
from pathlib import Path

import pyarrow as pa

from arhmm_jax.data.files.delimited import read_delimited
from arhmm_jax.data.files.sheet import Sheet
from arhmm_jax.data.files.text_file import COMPRESSIONS, TextFile
from arhmm_jax.data.files.workbooks import WORKBOOKS, read_workbook
from arhmm_jax.data.tracks.options import Options
from arhmm_jax.errors import InputError

File = str | PathLike[str]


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


def sheets_in(file: Path, encoding: str, options: Options) -> list[Sheet]:
    try:
        encoding = codecs.lookup(encoding).name
    except (LookupError, TypeError):
        raise InputError(f"encoding is {encoding!r}. Give one such as 'cp1252'.") from None
    try:
        if file.suffix.lower() == ".zip":
            raise InputError("It is an archive. Unpack it, and give the files of fixes in it.")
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

    with file.open("rb") as stream, ParquetFile(stream) as opened:
        return Sheet(opened.read(), lambda rows: [f"row {row + 1}" for row in rows], is_text=False)


def names_of(sheets: list[tuple[Path, Sheet]]) -> list[str]:
    """A name for each table: its file's or sheet's, with as much of the path as sets it apart."""
    paths = []
    for file, sheet in sheets:
        bare = file.with_suffix("") if file.suffix.lower() in COMPRESSIONS else file
        parts = Path(fsencode(bare.absolute()).decode(errors="replace")).with_suffix("").parts
        paths.append((*parts, sheet.title) if sheet.title else parts)
    for depth in range(1, max(map(len, paths)) + 1):
        names = ["/".join(parts[-depth:]) for parts in paths]
        if len(set(names)) == len(names):
            return names
    return ["/".join(filter(None, [file.as_posix(), sheet.title])) for file, sheet in sheets]
