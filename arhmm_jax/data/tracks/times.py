"""The time of each fix: numbers, durations or date-times, from one column or several."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int

from arhmm_jax.data.tracks import columns, movebank, numerals, zones
from arhmm_jax.data.tracks.dates import Stamps, read_stamps
from arhmm_jax.data.tracks.ledger import Ledger
from arhmm_jax.data.tracks.options import Options, option
from arhmm_jax.data.tracks.time_columns import DAY_OF_YEAR, is_serial, kind_of, packed_seconds
from arhmm_jax.errors import InputError

_UNREADABLE = (
    "Give every fix a time, as a number or like 2024-06-30 12:00:00. If a spreadsheet has changed "
    "the times, use the original file."
)


class Times(NamedTuple):
    """Times, missing where they cannot be read. `zoneless` ones may be local."""

    values: pd.Series
    zoneless: bool = False


def read_times(
    frame: pd.DataFrame,
    names: list[Hashable],
    tracks: Int[np.ndarray, " rows"],
    needed: Bool[np.ndarray, " rows"],
    options: Options,
    ledger: Ledger,
) -> Times:
    """Read the columns `names`. An unreadable time counts as bad in the `needed` rows."""
    cells = frame[names[0]]
    if len(names) == 1 and kind_of(cells) == "number":
        times = _numbers(cells, options)
        ledger.reject_cells(cells, needed & times.isna().to_numpy(), _UNREADABLE)
        _refuse_daily_numbers(frame, times, tracks, options, ledger)
        return Times(times)

    own_zone = cells.dt.tz if isinstance(cells.dtype, pd.DatetimeTZDtype) else None
    if len(names) > 1:
        stamps = _joined(frame, names, needed, options, ledger)
    else:
        stamps = _stamps(cells, options)
        ledger.reject_cells(cells, needed & np.isnat(stamps.wall), _UNREADABLE)
    wall = pd.Series(stamps.wall, frame.index, name=names[0], copy=False)
    if wall.dtype.kind == "m":
        _refuse_midnight(cells, wall, tracks, ledger)
        return Times(wall)
    if movebank.is_in_utc(frame, names) or columns.says_utc(names[-1]):
        stamps = stamps._replace(offsets=np.nan_to_num(stamps.offsets))

    zone = own_zone if options.tz is None else options.tz
    local = np.isnan(stamps.offsets) & ~np.isnat(stamps.wall)
    ahead = np.nan_to_num(stamps.offsets)
    if zone is None and (unclear := stamps.abbreviated | (local & np.any(ahead))).any():
        raise InputError(
            f"{ledger.finding(frame[names[-1]], unclear)} Its time zone is unclear. Name it, like "
            f"{option('tz', 'Europe/Berlin')}."
        )
    if np.any(ahead):
        wall -= ahead.astype("timedelta64[s]")
    if zone is not None and local.any():
        wall = wall.mask(local, zones.instants(wall.where(local), zone, tracks, ledger))
    if zone is not None or cells.dtype.kind != "M":
        wall = wall.dt.tz_localize("UTC").dt.tz_convert(zone or "UTC")
    return Times(wall, zoneless=zone is None and bool(local.any()))


def _numbers(cells: pd.Series, options: Options) -> pd.Series:
    if cells.dtype.kind in "iu" and not cells.hasnans:
        return cells.astype(np.int64)
    whole = None if cells.dtype.kind == "f" else numerals.whole_numbers(numerals.as_text(cells))
    if whole is not None:
        return pd.Series(whole, cells.index, name=cells.name, copy=False)
    values = numerals.read_numbers([cells], options.decimal)[0][0].values
    return pd.Series(np.where(np.isinf(values), np.nan, values), cells.index, name=cells.name)


def _stamps(cells: pd.Series, options: Options) -> Stamps:
    if isinstance(cells.dtype, pd.DatetimeTZDtype):
        return Stamps(cells.dt.tz_convert(None).to_numpy(), 0.0)
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "mM":
        return Stamps(cells.to_numpy())
    if is_serial(cells):
        milliseconds = np.round(86_400_000 * _numbers(cells, options).to_numpy(float))
        return Stamps(np.datetime64("1899-12-30", "us") + milliseconds.astype("timedelta64[ms]"))
    if cells.dtype.kind == "f":
        cells = cells.convert_dtypes()
    return read_stamps(numerals.as_text(cells), cells.name, options.date_order)


def _joined(
    frame: pd.DataFrame,
    names: list[Hashable],
    needed: Bool[np.ndarray, " rows"],
    options: Options,
    ledger: Ledger,
) -> Stamps:
    """A date, or year, month and day; then a time of day, or hour, minute and second."""
    cells = frame[names[0]]
    if kind_of(cells) == "number" and (len(names) > 2 or _is_day_of_year(names[1])):
        n_parts = 2 if _is_day_of_year(names[1]) else 3
        wall = _calendar([_numbers(frame[n], options) for n in names[:n_parts]])
        rest = names[n_parts:]
    else:
        dates = cells.dt.tz_localize(None) if isinstance(cells.dtype, pd.DatetimeTZDtype) else cells
        wall, rest = _stamps(dates, options).wall, names[1:]
    remedy = "That is no date. Write it like 2024-06-30."
    ledger.reject_cells(cells, needed & (np.isnat(wall) | (wall.dtype.kind == "m")), remedy)
    wall = wall.astype("datetime64[D]").astype("datetime64[us]")
    stamps = Stamps(wall)
    for name, (seconds, most) in zip(rest, [(3600, 24), (60, 60), (1, 60)], strict=False):
        if kind_of(frame[name]) == "number":
            count = _numbers(frame[name], options).to_numpy(float)
            if len(rest) == 1 and not (count >= 1).any():
                count = 24 * count  # A spreadsheet's time of day is a share of the day.
            elif len(rest) == 1 and (packed := packed_seconds(frame[name])) is not None:
                count = packed / 3600
            count = np.where((count >= 0) & (count <= most), count, np.nan)
            clock = np.round(count * seconds * 1e3).astype("timedelta64[ms]")
        else:
            stamps = _stamps(frame[name], options)
            clock = stamps.wall
            clock = clock - clock.astype("datetime64[D]") if clock.dtype.kind == "M" else clock
        remedy = "That is no time of day. Write it like 14:30:00."
        ledger.reject_cells(frame[name], needed & np.isnat(clock), remedy)
        wall = wall + clock
    return stamps._replace(wall=wall)


def _is_day_of_year(name: Hashable) -> bool:
    return bool(columns.matching([name], DAY_OF_YEAR))


def _calendar(parts: list[pd.Series]) -> np.ndarray:
    """From year, month and day, or from the year and its day."""
    year, *within = parts
    year = year.mask(year < 100, year + 2000)
    month, day = within if len(within) == 2 else (1, 1)
    dates = pd.to_datetime(
        pd.DataFrame({"year": year, "month": month, "day": day}), errors="coerce"
    )
    if len(within) == 1:
        dates += pd.to_timedelta(within[0].where(within[0].between(1, 366)) - 1, unit="D")
    return dates.to_numpy()


def _refuse_midnight(
    cells: pd.Series, times: pd.Series, tracks: Int[np.ndarray, " rows"], ledger: Ledger
) -> None:
    """Times of day alone cannot be sorted past midnight."""
    if times.max() <= pd.Timedelta(days=1):
        back = times.groupby(tracks).diff() < pd.Timedelta(hours=-12)
        _refuse_restarts(cells, back.to_numpy(), ledger)


def _refuse_daily_numbers(
    frame: pd.DataFrame,
    times: pd.Series,
    tracks: Int[np.ndarray, " rows"],
    options: Options,
    ledger: Ledger,
) -> None:
    """Nor can hours such as 14.5, which fall back when the date moves on."""
    dates = columns.matching([c for c in frame.columns if c != times.name], columns.DATES)
    if dates and options.time is None:
        days = pd.Series(frame[dates[0]].array.factorize()[0], frame.index)
        waits, new_day = times.groupby(tracks).diff(), days.groupby(tracks).diff() != 0
        if (waits[~new_day] > 0).mean() > 0.9:
            _refuse_restarts(frame[times.name], ((waits < 0) & new_day).to_numpy(), ledger)


def _refuse_restarts(cells: pd.Series, back: Bool[np.ndarray, " rows"], ledger: Ledger) -> None:
    if back.any():
        raise InputError(
            f"{ledger.finding(cells, back)} The time starts again there, as on a new day. Give a "
            "column of dates and one of times like 14:30:00, as time=['date', 'time'] (--time date "
            "--time time)."
        )
