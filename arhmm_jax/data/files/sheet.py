"""One table in a file, and how its header is found."""

import re
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import pyarrow as pa

from arhmm_jax.data.tracks import columns
from arhmm_jax.data.tracks.ledger import Places
from arhmm_jax.data.tracks.numerals import MISSING
from arhmm_jax.data.tracks.options import Options
from arhmm_jax.errors import InputError

HEADER_WITHIN = 200
"""The header is the first of so many rows to name the coordinates. Those above it are titles."""

EMPTY = ["", "NA"]


class Sheet(NamedTuple):
    """A table as it was read.

    Attributes:
        places: Names its rows as the file's user would find them, such as "line 7".
        title: Tells it apart from the file's other sheets, if there are any.
        decimal: The mark to assume if numbers like 1,234 are all there is to go by.
    """

    table: pa.Table
    places: Places
    is_text: bool = True
    title: str | None = None
    decimal: str | None = None
    notes: Sequence[str] = ()


def text_table(rows: Sequence[Sequence[str]], width: int) -> pa.Table:
    """Rows of any length as so many numbered columns."""

    def column(i: int) -> pa.Array:
        cells = [row[i] if i < len(row) and row[i] not in EMPTY else None for row in rows]
        return pa.array(cells, pa.large_string())

    return pa.table({str(i): column(i) for i in range(width)})


def holds_units(header: Sequence[str], below: Sequence[str], options: Options) -> bool:
    """Whether the row below the header has no value, and words under both coordinates."""
    words = [cell.strip().lower() not in [*MISSING, "inf", "-inf"] for cell in below]
    has_value = any(re.match(r"\W*\d", cell) for cell in below)
    return not has_value and columns.has_coordinates(compress(header, words), options)


def with_names(cells: pa.Table, header: Sequence[str], options: Options) -> pa.Table:
    """Name the columns. One that has neither a name nor a value is left out."""
    names, kept = [], []
    for number, column in enumerate(cells.columns):
        name = header[number].strip() if number < len(header) else ""
        if name or column.null_count < len(column):
            if name in names and columns.has_role(name, options):
                raise InputError(f"There are several columns called {name!r}. Rename all but one.")
            names.append(name if name and name not in names else f"{name or 'column'}_{number + 1}")
            kept.append(column)
    return pa.Table.from_arrays(kept, names)
