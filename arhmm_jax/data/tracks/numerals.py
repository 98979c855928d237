"""Numbers from text, with a decimal point or comma."""

import re
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Float, Int

from arhmm_jax.data.slices import cast, holds, in_slices
from arhmm_jax.data.tracks.options import option
from arhmm_jax.errors import InputError

MISSING = ["", "na", "n/a", "#n/a", "#na", "#nv", "<na>", "nan", "nat", "null", "none", "-", "."]

_SAMPLE = 50
_OTHER = {".": ",", ",": "."}
_SPACED_DIGITS = r"^[+-]?\d{1,3}([\pZ'’]\d{3})+([.,]\d*)?$"


class Notation(NamedTuple):
    """The decimal mark, and whether the other mark groups thousands."""

    decimal: str = "."
    groups: bool = False

    @property
    def pattern(self) -> str:
        mark, other = f"[{self.decimal}]", f"[{_OTHER[self.decimal]}]"
        grouped = rf"|[1-9]\d{{0,2}}({other}\d{{3}})+({mark}\d*)?" if self.groups else ""
        return rf"(?i)^[+-]?((\d+({mark}\d*)?|{mark}\d+)(e[+-]?\d+)?{grouped}|inf|infinity)$"


class Numbers(NamedTuple):
    """NaN stands for a cell that is missing or unreadable."""

    values: Float[np.ndarray, " rows"]
    unreadable: Bool[np.ndarray, " rows"]


def as_text(cells: pd.Series) -> pa.ChunkedArray:
    if not isinstance(cells.dtype, pd.StringDtype | pd.ArrowDtype):
        cells = cells.astype(pd.StringDtype("pyarrow"))
    return pa.chunked_array(pa.array(cells)).cast(pa.large_string())


def stripped(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without spaces around it, and null where it says that the value is missing."""
    text = pc.utf8_trim_whitespace(text)
    return pc.if_else(pc.is_in(pc.ascii_lower(text), pa.array(MISSING)), None, text)


def _tidied(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Stripped, and without typography: true minus signs, and spaces between thousands."""
    text = pc.replace_substring(stripped(text), "\N{MINUS SIGN}", "-")
    spaced = pc.match_substring_regex(text, _SPACED_DIGITS)
    if pc.any(spaced).as_py():
        text = pc.if_else(spaced, pc.replace_substring_regex(text, r"[\pZ'’]", ""), text)
    return text


def whole_numbers(text: pa.ChunkedArray) -> Int[np.ndarray, " rows"] | None:
    return None if text.null_count else cast(text, pa.int64(), "int64")


def read_numbers(
    columns: list[pd.Series], decimal: str | None, likely: str | None = None
) -> tuple[list[Numbers], str | None]:
    """Columns that share a notation, and their decimal mark if that says something of others.

    `decimal` is the user's word, and `likely` settles only what would otherwise be refused.
    """
    for cells in columns:
        if cells.dtype.kind in "mM":
            raise InputError(f"Column {cells.name!r} holds times. Give a column of numbers.")
    texts = {i: as_text(cells) for i, cells in enumerate(columns) if cells.dtype.kind not in "fiu"}
    notation = Notation(decimal, True) if decimal else notation_of(list(texts.values()))
    if notation is None and likely is None:
        raise InputError(
            f"In column {columns[min(texts)].name!r}, commas could mark decimals or thousands, as "
            f"in 1,234. Say {option('decimal', ',')} or {option('decimal', '.')}."
        )
    notation = notation or Notation(likely or ".", True)
    read = [
        numbers(texts[i], notation)
        if i in texts
        else Numbers(cells.to_numpy(float, copy=True, na_value=np.nan), np.zeros(len(cells), bool))
        for i, cells in enumerate(columns)
    ]
    return read, "," if notation.decimal == "," else decimal


def notation_of(texts: list[pa.ChunkedArray], decimal: str | None = None) -> Notation | None:
    """How columns write their numbers. If all are like 1,234, only `decimal` can tell."""
    cells = [cell for text in texts for cell in _telling(text).to_pylist() if cell]
    cells = [cell.strip().lstrip("+-\N{MINUS SIGN}") for cell in cells]
    cells = [re.sub(r"[\s'’]", "", cell) for cell in cells if not cell.isdigit()]
    either, only, grouped = Counter[str](), Counter[str](), Counter[str]()
    for cell in cells:
        if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", cell):
            either[cell[-4]] += 1
        elif len(marks := [m for m in ".," if re.match(Notation(m, True).pattern, cell)]) == 1:
            only[marks[0]] += 1
            grouped[marks[0]] += _OTHER[marks[0]] in cell
    # A stray cell must not turn all the others into thousands.
    for mark, other in _OTHER.items():
        if only[mark] > only[other] + either[other] / 10:
            return Notation(mark, mark == decimal or grouped[mark] > 0)
    if decimal:
        return Notation(decimal, True)
    return None if either[","] > either["."] else Notation()


def _telling(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """The first cells; the first with a comma; and of those, some that can be read only one way."""
    chunks = text[:_SAMPLE].chunks
    if holds(text, ","):
        commas = text.filter(pc.match_substring(text, ","))[: 1000 * _SAMPLE]
        chunks += commas[:_SAMPLE].chunks
        for clear in (r"[.,].*[.,]", r",(\d\d?|\d{4,})$"):
            chunks += commas.filter(pc.match_substring_regex(commas, clear))[:1].chunks
    return pa.chunked_array(chunks, text.type)


def numbers(text: pa.ChunkedArray, notation: Notation) -> Numbers:
    read = Numbers(np.empty(len(text)), np.zeros(len(text), bool))
    other = _OTHER[notation.decimal]

    def plain(part: pa.ChunkedArray) -> Float[np.ndarray, " rows"]:
        part = pc.replace_substring(part, ",", ".") if notation.decimal == "," else part
        return part.cast(pa.float64()).to_numpy()

    def convert(rows: slice) -> None:
        part = text[rows]
        if not holds(part, other):
            with suppress(pa.ArrowInvalid):
                plain(part[:16])  # A cast that fails is slow to say so.
                read.values[rows] = plain(part)
                return
        part = _tidied(part)
        readable = pc.match_substring_regex(part, notation.pattern)
        read.values[rows] = plain(pc.replace_substring(pc.if_else(readable, part, None), other, ""))
        read.unreadable[rows] = ~readable.fill_null(True).to_numpy()

    in_slices(convert, len(text))
    return read
