"""A text file's lines, and the row among them that is its header."""

import csv
import heapq
import io
import os
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from arhmm_jax.data.files.sheet import HEADER_WITHIN, holds_units
from arhmm_jax.data.tracks.columns import has_coordinates, has_times
from arhmm_jax.data.tracks.options import Options
from arhmm_jax.errors import InputError

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
SEPARATORS = ",;\t|"


class Header(NamedTuple):
    """`n_lines` come before the data. `width` counts cells, even trailing ones with no name."""

    n_lines: int
    separator: str
    cells: list[str]
    width: int


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str
    is_aligned: bool = False
    """Whether runs of spaces separate its columns."""

    def stream(self) -> pa.NativeFile:
        file = pa.OSFile(os.fsencode(self.path))
        stream = pa.input_stream(file, COMPRESSIONS.get(self.path.suffix.lower()))
        if not self.is_aligned:
            return stream
        with stream:
            return pa.BufferReader(re.sub(rb"(?<![^ \r\n]) +", b"", stream.read()))

    def _text(self) -> io.TextIOWrapper:
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        return io.TextIOWrapper(self.stream(), encoding, newline="")

    def header(self, options: Options) -> Header:
        """The first row that names the coordinates, else the widest, for an error to show."""
        with self._text() as text:
            lines = list(islice(text, HEADER_WITHIN))
        if not any(line.strip() for line in lines):
            raise InputError("It is empty.")
        header = _header(lines, options)
        below = csv.reader(lines[header.n_lines :], delimiter=header.separator)
        first = next(below, [])
        if holds_units(header.cells, first, options):
            header = header._replace(n_lines=header.n_lines + below.line_num)
            first = next(below, [])
        return header._replace(width=max(header.width, len(first)))

    def places(self, header: Header, rows: Sequence[int]) -> list[str]:
        """The lines on which rows start. A blank line is no row, and a cell may span several."""
        with closing(self._first_lines(header)) as numbers:
            lines = list(islice(numbers, max(rows) + 1))
        return [f"line {lines[row]}" for row in rows]

    def _first_lines(self, header: Header) -> Generator[int, None, None]:
        with self._text() as text:
            reader = csv.reader(islice(text, header.n_lines, None), delimiter=header.separator)
            while True:
                number = header.n_lines + reader.line_num + 1
                try:
                    cells = next(reader, None)
                except csv.Error:  # A cell too long for Python's reader.
                    cells = None
                if cells is None or len(cells) > 1 or "".join(cells).strip():
                    yield number


def _header(lines: list[str], options: Options) -> Header:
    for separators in (SEPARATORS, " "):
        rows = _rows(lines, separators)
        header = next((row for row in rows if has_coordinates(row.cells, options)), None)
        if header is None:
            continue
        # A comment may only speak of the columns, and a preamble give one place without a time.
        if _is_comment(header) or not has_times(header.cells):
            for row in islice(rows, 20 * len(separators)):
                if len(row.cells) < 2 or any(cell[:1].isdigit() for cell in row.cells):
                    continue
                is_better = _is_comment(header) or has_times(row.cells)
                header = row if is_better and has_coordinates(row.cells, options) else header
        return header
    return max(_rows(lines, SEPARATORS), key=lambda row: row.width)


def _is_comment(row: Header) -> bool:
    return row.cells[0].startswith("#")


def _rows(lines: list[str], separators: str) -> Iterator[Header]:
    """The lines as each separator would split them, from the top."""

    def split(separator: str) -> Iterator[Header]:
        reader = csv.reader(lines, delimiter=separator)
        return (Header(reader.line_num, separator, cells, len(cells)) for cells in reader)

    return heapq.merge(*map(split, separators), key=lambda row: row.n_lines)
