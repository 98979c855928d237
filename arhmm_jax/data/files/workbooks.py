"""Spreadsheets. Their cells are read as text, since any column may mix numbers, dates and words."""

from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

from arhmm_jax.data.files.sheet import HEADER_WITHIN, Sheet, holds_units, text_table, with_names
from arhmm_jax.data.tracks.columns import has_coordinates, has_times
from arhmm_jax.data.tracks.options import Options
from arhmm_jax.errors import InputError

WORKBOOKS = ".xlsx", ".xlsm", ".xls", ".ods"


def read_workbook(path: Path, options: Options) -> list[Sheet]:
    """Every sheet that has coordinates; failing that the first, for the error to show."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        pages = {
            title: book.get_sheet_by_name(title, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            for title in book.sheet_names
        }
    except CalamineError as error:
        raise InputError(
            f"It is no readable workbook ({error}). Save it again, or as CSV."
        ) from None
    pages = {title: rows for title, rows in pages.items() if rows}
    if not pages:
        raise InputError("It is empty.")
    headers = {
        title: number
        for title, rows in pages.items()
        for number, row in reversed(list(enumerate(rows[:HEADER_WITHIN])))
        if has_coordinates(map(str, row), options)
    } or {next(iter(pages)): 0}
    # Beside sheets with times, one without them lists places, such as nests.
    timed = {t: n for t, n in headers.items() if has_times(map(str, pages[t][n]))}
    first, *others = (_sheet(t, pages[t], n, options) for t, n in (timed or headers).items())
    if unread := [repr(title) for title in pages if title not in (timed or headers)]:
        first = first._replace(notes=[f"Sheets without fixes, not read: {', '.join(unread)}."])
    return [first, *others] if others else [first._replace(title=None)]


def _sheet(title: str, page: list[list], n_above: int, options: Options) -> Sheet:
    header, *rows = ([_text(cell) for cell in row] for row in page[n_above:])
    if rows and holds_units(header, rows[0], options):
        rows, n_above = rows[1:], n_above + 1

    def places(numbers: Sequence[int]) -> list[str]:
        return [f"sheet {title!r}, row {n_above + number + 2}" for number in numbers]

    table = with_names(text_table(rows, len(header)), header, options)
    return Sheet(table, places, title=title, decimal=".")


def _text(cell: object) -> str:
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
