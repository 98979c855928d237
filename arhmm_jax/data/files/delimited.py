"""CSV and its kin. Arrow splits the lines, and every cell stays text."""

import csv
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from arhmm_jax.data.files.sheet import EMPTY, Sheet, text_table, with_names
from arhmm_jax.data.files.text_file import Header, TextFile
from arhmm_jax.data.slices import holds
from arhmm_jax.data.tracks.ledger import Places
from arhmm_jax.data.tracks.options import Options, option
from arhmm_jax.errors import InputError


def read_delimited(file: TextFile, options: Options) -> Sheet:
    uneven: list[arrow_csv.InvalidRow] = []

    def put_aside(row: arrow_csv.InvalidRow) -> str:
        uneven.append(row)
        return "skip"

    try:
        header = file.header(options)
        if header.separator == " " and ("" in header.cells or header.width > len(header.cells)):
            file = replace(file, is_aligned=True)
            header = file.header(options)
        try:
            cells = _cells(file, header, None)
        except pa.ArrowInvalid:  # Rows of other lengths are numbered only on a single thread.
            cells = _cells(file, header, put_aside)
    except (UnicodeError, pa.ArrowInvalid) as error:
        raise InputError(_explained(error, file.encoding)) from None

    places, notes = partial(file.places, header), []
    if uneven:
        cells, is_cut = _with_uneven_rows(cells, uneven, header, places)
        notes = [f"The last line of {file.path} is cut short, and was not read."] * is_cut
    if any(cell.startswith(" ") for cell in header.cells[1:]):
        cells = pa.table([_unpadded(column) for column in cells.columns], cells.column_names)
    for column in cells.columns[len(header.cells) :]:
        if column.null_count < len(column):
            raise _too_many(pc.index(column.is_valid(), True).as_py(), places)
    _refuse_swallowed_rows(cells, header, places)
    table = with_names(cells, [cell.strip().strip('"') for cell in header.cells], options)
    return Sheet(table, places, decimal="," if header.separator == ";" else None, notes=notes)


def _cells(file: TextFile, header: Header, on_uneven: Callable | None) -> pa.Table:
    names = [str(number) for number in range(header.width)]
    reading = arrow_csv.ReadOptions(
        use_threads=on_uneven is None and file.path.stat().st_size > 2**20,
        skip_rows=header.n_lines,
        column_names=names,
        encoding=file.encoding,
    )
    parsing = arrow_csv.ParseOptions(
        delimiter=header.separator, newlines_in_values=True, invalid_row_handler=on_uneven
    )
    converting = arrow_csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.large_string()),
        null_values=EMPTY,
        strings_can_be_null=True,
    )
    with file.stream() as stream:
        return arrow_csv.read_csv(stream, reading, parsing, converting)


def _explained(error: Exception, encoding: str) -> str:
    if isinstance(error, UnicodeError) or "UTF8" in str(error):
        return (
            f"It is not text in {encoding.upper()}. Save it as CSV UTF-8, or name its encoding: "
            f"{option('encoding', 'cp1252')} for Excel's plain CSV in western languages, 'utf-16' "
            "for its Unicode text."
        )
    if "skip initial" in str(error):
        return "There are no rows below the header."
    return f"It cannot be split into cells ({error}). Look for a quote that is not closed."


def _too_many(row: int, places: Places) -> InputError:
    return InputError(
        f"There are more cells in {places([row])[0]} than in the header. Put quotes around cells "
        "that hold the separator, as decimal commas do, and give every column a name (in R, write "
        "with row.names = FALSE)."
    )


def _with_uneven_rows(
    cells: pa.Table, uneven: list[arrow_csv.InvalidRow], header: Header, places: Places
) -> tuple[pa.Table, bool]:
    """Put back rows that lack their last cells or have empty ones too many. Comments are empty.

    A logger that is interrupted leaves a short row too, perhaps within a number. If only the last
    row is short it is left out. Elsewhere, a rare short row's last cell is marked as unreadable if
    it is shorter than its neighbours.
    """
    blank = np.array([not row.text.strip() for row in uneven])
    numbers = (np.array([row.number for row in uneven]) - header.n_lines - 1 - blank.cumsum())[
        ~blank
    ]
    rows = [
        []
        if text.startswith(("#", "```"))
        else next(csv.reader([text], delimiter=header.separator))
        for text in (row.text for row in uneven)
        if text.strip()
    ]
    for row, number in zip(rows, numbers, strict=True):
        if any(cell.strip() for cell in row[header.width :]):
            raise _too_many(number, places)
    short = numbers[[0 < len(row) < len(header.cells) for row in rows]].tolist()
    if is_cut := short == [len(cells) + len(rows) - 1]:
        rows, numbers = rows[:-1], numbers[:-1]
    elif 0 < len(short) <= max(1, len(cells) / 100) and len(cells):
        for i in np.flatnonzero(np.isin(numbers, short)):
            near = cells.column(len(rows[i]) - 1)[max(numbers[i] - i - 3, 0) :][:6].drop_null()
            usual = np.median([len(cell) for cell in near.to_pylist()] or 0)
            if rows[i][-1][-1:].isdigit() and len(rows[i][-1]) < usual - 1:
                rows[i][-1] += " (cut short)"
    appended = np.arange(len(rows))
    order = np.insert(np.arange(len(cells)), numbers - appended, len(cells) + appended)
    return pa.concat_tables([cells, text_table(rows, header.width)]).take(order), is_cut


def _unpadded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """After a space, Arrow takes quotes for text."""
    column = pc.utf8_trim(column, ' "')
    return pc.if_else(pc.is_in(column, pa.array(EMPTY)), None, column)


def _refuse_swallowed_rows(cells: pa.Table, header: Header, places: Places) -> None:
    """A quote that is not closed takes the lines after it into its cell."""
    whole_line = rf"[\r\n]([^\r\n]*[{header.separator}]){{{len(header.cells) - 1}}}"
    for column in cells.columns:
        if holds(column, "\r\n"):
            row = pc.index(pc.match_substring_regex(column, whole_line), True).as_py()
            if row >= 0:
                raise InputError(f"A quote in {places([row])[0]} is not closed. Remove it.")
