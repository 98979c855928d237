"""Numbers from text, with a decimal point or comma."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Float, Int

from arhmm_jax.data.slices import cast
from arhmm_jax.data.tracks.options import option
from arhmm_jax.errors import InputError

MISSING = ["", "na", "n/a", "#n/a", "#na", "#nv", "<na>", "nan", "nat", "null", "none", "-", "."]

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


def as_text(cells: pd.Series) -> pa.ChunkedArray:
    if not isinstance(cells.dtype, pd.StringDtype | pd.ArrowDtype):
        cells = cells.astype(pd.StringDtype("pyarrow"))
    return pa.chunked_array(pa.array(cells)).cast(pa.large_string())


def stripped(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without spaces around it, and null where it says that the value is missing."""
    text = pc.utf8_trim_whitespace(text)
    return pc.if_else(pc.is_in(pc.ascii_lower(text), pa.array(MISSING)), None, text)


def tidied(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Stripped, and without typography: true minus signs, and spaces between thousands."""
    text = pc.replace_substring(stripped(text), "\N{MINUS SIGN}", "-")
    spaced = pc.match_substring_regex(text, _SPACED_DIGITS)
    if pc.any(spaced).as_py():
        text = pc.if_else(spaced, pc.replace_substring_regex(text, r"[\pZ'’]", ""), text)
    return text


def plain_numbers(text: pa.ChunkedArray) -> Float[np.ndarray, " rows"] | None:
    return cast(text, pa.float64(), "float64")


def whole_numbers(text: pa.ChunkedArray) -> Int[np.ndarray, " rows"] | None:
    return None if text.null_count else cast(text, pa.int64(), "int64")


def read_numbers(
    columns: list[pd.Series], decimal: str | None, likely: str | None = None
) -> tuple[list[Float[np.ndarray, " rows"]], list[Bool[np.ndarray, " rows"]], str | None]:
    """Columns that share a notation: their values, their unreadable cells, and the decimal mark.

    `decimal` is the user's word, and `likely` settles only what would otherwise be refused.
    """
    for cells in columns:
        if cells.dtype.kind in "mM":
            raise InputError(f"Column {cells.name!r} holds times. Give a column of numbers.")
    values = [_unless_spelled(cells, decimal) for cells in columns]
    if all(column is not None for column in values):
        return values, [np.zeros(len(column), bool) for column in values], decimal
    texts = {i: tidied(as_text(c)) for i, c in enumerate(columns) if c.dtype.kind not in "fiu"}
    together = pa.chunked_array([chunk for text in texts.values() for chunk in text.chunks])
    notation = Notation(decimal, True) if decimal else notation_of(together)
    if notation is None and likely is None:
        raise InputError(
            f"In column {columns[min(texts)].name!r}, commas could mark decimals or thousands, as "
            f"in 1,234. Say {option('decimal', ',')} or {option('decimal', '.')}."
        )
    notation = notation or Notation(likely or ".", True)
    unreadable = [np.zeros(len(cells), bool) for cells in columns]
    for i, text in texts.items():
        values[i], unreadable[i] = numbers(text, notation)
    return values, unreadable, "," if notation.decimal == "," else decimal


def _unless_spelled(cells: pd.Series, decimal: str | None) -> Any:
    """The numbers, or None if they are text that needs a closer look."""
    if cells.dtype.kind in "fiu":
        return cells.to_numpy(np.float64, copy=True, na_value=np.nan)
    return None if decimal == "," else plain_numbers(as_text(cells))


def notation_of(text: pa.ChunkedArray, decimal: str | None = None) -> Notation | None:
    """How tidied text writes its numbers. If all are like 1,234, only `decimal` can tell."""

    def count(pattern: str) -> int:
        return pc.sum(pc.match_substring_regex(text, pattern)).as_py() or 0

    either = {mark: count(rf"^[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$") for mark in ".,"}
    unmarked = count(r"^[+-]?\d+$")
    only = {m: count(Notation(m, True).pattern) - sum(either.values()) - unmarked for m in ".,"}
    # A stray cell must not turn all the others into thousands.
    for mark, other in _OTHER.items():
        if only[mark] > only[other] + either[other] / 10:
            return Notation(mark, mark == decimal or count(rf"\d[{other}]\d{{3}}[.,]") > 0)
    if decimal:
        return Notation(decimal, True)
    return None if either[","] > either["."] else Notation()


def numbers(
    text: pa.ChunkedArray, notation: Notation
) -> tuple[Float[np.ndarray, " rows"], Bool[np.ndarray, " rows"]]:
    """Tidied text as numbers, and where it is unreadable. There, and where it is null, is NaN."""
    readable = pc.match_substring_regex(text, notation.pattern)
    text = pc.if_else(readable, text, None)
    if notation.groups:
        text = pc.replace_substring(text, _OTHER[notation.decimal], "")
    values = plain_numbers(pc.replace_substring(text, ",", "."))
    assert values is not None
    return values, ~readable.fill_null(True).to_numpy()
