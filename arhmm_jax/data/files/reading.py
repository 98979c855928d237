"""`read_tracks`: from files to tracks."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from arhmm_jax.data.files.joining import joined
from arhmm_jax.data.files.sheet import Sheet
from arhmm_jax.data.files.sources import File, files_in, names_of, sheets_in
from arhmm_jax.data.table import Positions
from arhmm_jax.data.tracks.frames import with_index_as_columns
from arhmm_jax.data.tracks.ids import Ids
from arhmm_jax.data.tracks.ledger import Ledger, Places
from arhmm_jax.data.tracks.options import Options
from arhmm_jax.data.tracks.preparation import tracks_from
from arhmm_jax.data.tracks.records import Origin, Records
from arhmm_jax.errors import InputError
from arhmm_jax.wording import counted


def read_tracks(
    paths: File | Iterable[File], *, encoding: str = "utf-8", **options: Any
) -> pd.DataFrame:
    """Read one file or several, and `prepare` them together with `options`.

    Files are CSV or TSV, which may be gzipped, Parquet or Excel; a path may be a pattern like
    `"birds/*.csv"`. Ids stay text, and a file without them is one track named after the file. The
    index counts the rows of data from 0, through all the files.
    """
    settings, files = Options(**options), files_in(paths)
    sheets = [(file, sheet) for file in files for sheet in sheets_in(file, encoding, settings)]
    starts = np.cumsum([0, *(len(sheet.table) for _, sheet in sheets)])
    source = files[0].name if len(files) == 1 else counted(len(files), "file")
    source += f" ({len(sheets)} sheets)" * (len(sheets) > len(files))
    if starts[-1] == 0:
        raise InputError(f"{source}: There are no rows below the header.")

    places = _through([(file, sheet.places) for file, sheet in sheets], starts)
    ledger = Ledger(places, settings.drop_bad, notes=[n for _, s in sheets for n in s.notes])
    records = joined(_records(sheets, starts, settings, ledger), ledger)
    del sheets  # Their text takes more memory than the tracks will, and NumPy can use it next.
    pa.default_memory_pool().release_unused()
    return tracks_from(records, pd.RangeIndex(starts[-1]), f" from {source}", settings, ledger)


def _through(each: list[tuple[Path, Places]], starts: Positions) -> Places:
    def places(rows: Sequence[int]) -> list[str]:
        found = []
        for i, own in groupby(rows, lambda row: np.searchsorted(starts, row, "right") - 1):
            file, within = each[i]
            found += [f"{file}, {place}" for place in within([row - starts[i] for row in own])]
        return found

    return places


def _records(
    sheets: list[tuple[Path, Sheet]], starts: Positions, options: Options, ledger: Ledger
) -> list[Records]:
    """Files with the same columns are read as one, which is faster and settles dates alike."""
    names, sizes, records = names_of(sheets), np.diff(starts), []

    def layout(i: int) -> object:
        return sheets[i][1].table.schema, sheets[i][1].decimal

    for _, alike in groupby(np.flatnonzero(sizes).tolist(), layout):
        own = list(alike)
        file, sheet = sheets[own[0]]
        table = pa.concat_tables([sheets[i][1].table for i in own])
        frame = table.to_pandas(types_mapper=pd.ArrowDtype if sheet.is_text else None)
        frame = with_index_as_columns(frame, options)
        frame.index = pd.RangeIndex(starts[own[0]], starts[own[0]] + len(frame))
        codes = np.arange(len(own), dtype=np.int32).repeat(sizes[own])
        files = Ids(pd.Series([names[i] for i in own]).array, codes)
        origin = Origin(files, sheet.is_text, sheet.decimal)
        try:
            records.append(Records.of(frame, options, ledger, origin))
        except InputError as error:
            is_placed = any(f"{sheets[i][0]}, " in str(error) for i in own)
            raise InputError(str(error) if is_placed else f"{file}: {error}") from None
    return records
