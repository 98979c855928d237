"""Dates and times of day from text.

A column has few distinct dates, so each way of reading them can be tried on all of them.
"""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Float

from arhmm_jax.data.slices import cast, in_slices
from arhmm_jax.data.tracks.numerals import stripped
from arhmm_jax.data.tracks.options import DateOrder, option
from arhmm_jax.errors import InputError

CLOCK = (
    r"(?P<hour>\d{1,2}):(?P<minute>[0-5]\d)(?::(?P<second>(?:[0-5]\d|60)(?:[.,]\d+)?))?"
    r"\s*(?P<half>[ap]\.?m\.?)?"
)
_ZONE = r"(?P<zone>(?:utc|gmt)?\s*[+-]\d\d?(?::?\d\d)?|[a-z]{1,5})"
_STAMP = rf"(?i)^(?P<before>[^:]*?)(?:{CLOCK}\s*{_ZONE}?(?P<after>\)|\s[^:]*)?)?$"
COMPACT = r"^((?:19|20)\d\d[01]\d[0-3]\d)[T_ ]?([0-2]\d)([0-5]\d)([0-5]\d)?"
DATE = r"\d+[-/.] ?\d+[-/.] ?\d+|\d[-/. ]*[a-z]{3,9}[-/., ]*\d\d|[a-z]{3} +\d+,? +\d\d"

_NAMED = [f"%d {m} {y}" for m in ("%b", "%B") for y in ("%Y", "%y")]
_PLAIN = ["%Y %m %d", *_NAMED, "%b %d %Y", "%B %d %Y", "%Y %b %d"]
_ORDERS = {"dmy": ["%d %m %Y", "%d %m %y"], "mdy": ["%m %d %Y", "%m %d %y"], "ymd": ["%y %m %d"]}


class Stamps(NamedTuple):
    """What the clock showed: date-times, or durations if no cell has a date. NaT if unreadable.

    Attributes:
        offsets: The seconds by which that is ahead of UTC, NaN where a cell does not say.
        abbreviated: Where a cell names its zone like CST, which means different ones.
    """

    wall: np.ndarray
    offsets: Float[np.ndarray, "*rows"] | float = np.nan
    abbreviated: Bool[np.ndarray, "*rows"] | bool = False


def read_stamps(text: pa.ChunkedArray, name: object, order: DateOrder | None) -> Stamps:
    for zone, offset in [(None, np.nan), ("UTC", 0.0)]:
        if (wall := cast(text, pa.timestamp("us", zone), "datetime64[us]")) is not None:
            return Stamps(wall, offset)
    parts = pa.concat_tables(in_slices(lambda rows: _split(text[rows]), len(text)))
    dates, date_of = _distinct(parts["date"])
    seconds = parts["seconds"].to_numpy()
    since_midnight = np.round(seconds * 1e6).astype("timedelta64[us]")
    days = _days(dates, name, order)
    if np.isnat(days).all():
        since_midnight[(dates.str.strip() != "").to_numpy()[date_of]] = None
        days = np.zeros(len(dates), since_midnight.dtype)
    else:
        since_midnight[np.isnan(seconds)] = 0  # Spreadsheets and R write midnight as a bare date.
        since_midnight[seconds > 86400] = None
    zones, zone_of = _distinct(parts["zone"])
    offsets = np.array([_offset(spelling) for spelling in zones])
    abbreviated = np.isnan(offsets) & (zones != "").to_numpy()
    return Stamps(days[date_of] + since_midnight, offsets[zone_of], abbreviated[zone_of])


def _split(text: pa.ChunkedArray) -> pa.Table:
    """Each cell's date and zone as text, and its time of day in seconds."""
    text = stripped(text)
    if pc.any(pc.match_substring_regex(text, COMPACT)).as_py():
        text = pc.replace_substring_regex(text, COMPACT, r"\1 \2:\3:\4")
        text = pc.replace_substring_regex(text, r":(\D|$)", r"\1")
    parts = pa.Table.from_struct_array(pc.extract_regex(text, _STAMP))

    def number(name: str) -> np.ndarray:
        digits = pc.if_else(pc.equal(parts[name], ""), None, parts[name])
        return pc.replace_substring(digits, ",", ".").cast(pa.float64()).to_numpy()

    hour = number("hour")
    half = pc.utf8_slice_codeunits(pc.ascii_lower(parts["half"]), 0, 1).fill_null("")
    am, pm = (pc.equal(half, letter).to_numpy() for letter in "ap")
    hour = hour - 12 * (am & (hour == 12)) + 12 * (pm & (hour < 12))
    seconds = 3600 * hour + 60 * number("minute") + np.nan_to_num(number("second"))
    nothing = pa.scalar("", pa.large_string())
    date = pc.binary_join_element_wise(parts["before"], parts["after"], nothing)
    return pa.table({"date": date, "seconds": seconds, "zone": parts["zone"]})


def _distinct(text: pa.ChunkedArray) -> tuple[pd.Series, np.ndarray]:
    encoded = text.fill_null("").dictionary_encode().combine_chunks()
    return encoded.dictionary.to_pandas(), encoded.indices.to_numpy()


def _days(dates: pd.Series, name: object, order: DateOrder | None) -> np.ndarray:
    """The dates in the reading that fits most of them, provided that only one does."""
    words = dates.str.lower()
    for pattern, replacement in [
        (r"^\W*(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(\d)(st|nd|rd|th|t)\b", r"\2"),
        (r"^(\d{4})(\d\d)(\d\d)\b", r"\1 \2 \3"),
        (r"(\d)([a-z]+)(\d)", r"\1 \2 \3"),
        (r"\bsept\b", "sep"),
        (r"[\W_]+", " "),
    ]:
        words = words.str.replace(pattern, replacement, regex=True)
    words = words.str.strip()

    def read(formats: list[str], days: np.ndarray) -> np.ndarray:
        days = days.copy()
        for spelling in formats:
            if (unread := np.isnat(days)).any():
                days[unread] = pd.to_datetime(words[unread], format=spelling, errors="coerce")
        return days

    plain = read(_PLAIN, np.full(len(words), None, "datetime64[us]"))
    readings = {key: read(formats, plain) for key, formats in _ORDERS.items()}
    if order is not None:
        return readings[order]
    fewest = min(np.isnat(days).sum() for days in readings.values())
    (key, days), *others = (item for item in readings.items() if np.isnat(item[1]).sum() == fewest)
    for other_key, other in others:
        if (differ := days.view(np.int64) != other.view(np.int64)).any():
            i = differ.argmax()
            raise InputError(
                f"In column {name!r}, day and month could be either way round: "
                f"{dates[i].strip()!r} is {days[i].astype('M8[D]')} with "
                f"{option('date_order', key)}, and {other[i].astype('M8[D]')} with "
                f"{option('date_order', other_key)}. Give the one that is right."
            )
    # A spreadsheet swaps day and month in just those dates that allow it.
    swapped = readings["mdy" if key == "dmy" else "dmy"]
    swapped = np.where(np.isnat(swapped), days, swapped)
    as_read, as_swapped = (np.diff(d) == np.timedelta64(1, "D") for d in (days, swapped))
    if key != "ymd" and as_swapped.sum() > as_read.sum() + 2:
        example = dates[(as_swapped > as_read).argmax()].strip()
        raise InputError(
            f"In column {name!r}, some dates such as {example!r} seem "
            "to have day and month the other way round than the rest, as after a spreadsheet has "
            f"saved them. Use the original file, or insist with {option('date_order', key)}."
        )
    return days


def _offset(zone: str) -> float:
    if zone.lower() in ("z", "utc", "gmt"):
        return 0.0
    if found := re.search(r"([+-])(\d\d??):?(\d\d)?$", zone):
        return int(f"{found[1]}1") * (3600 * int(found[2]) + 60 * int(found[3] or 0))
    return np.nan
