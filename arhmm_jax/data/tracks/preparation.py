"""`prepare`: from a table of fixes to tracks."""

import sys
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from arhmm_jax.data.geometry import GLOBE, PLANE, extent
from arhmm_jax.data.table import as_frame
from arhmm_jax.data.tracks import cleaning, frames, zones
from arhmm_jax.data.tracks.assembly import assembled
from arhmm_jax.data.tracks.coarse_stamps import evened
from arhmm_jax.data.tracks.fixes import Fixes
from arhmm_jax.data.tracks.ledger import Ledger
from arhmm_jax.data.tracks.options import DateOrder, Duration, Options, Resample
from arhmm_jax.data.tracks.positions import refuse_possible_degrees
from arhmm_jax.data.tracks.records import Records
from arhmm_jax.data.tracks.regular import regular
from arhmm_jax.data.tracks.summary import summary
from arhmm_jax.data.tracks.timescale import Timescale
from arhmm_jax.errors import InputError


def prepare(
    frame: Any,
    *,
    id: Hashable | None = None,
    time: Hashable | list[Hashable] | None = None,
    x: Hashable | None = None,
    y: Hashable | None = None,
    lonlat: bool | None = None,
    interval: Duration | None = None,
    resample: Resample | None = None,
    max_gap: Duration | None = None,
    max_speed: float | None = None,
    tz: Any = None,
    date_order: DateOrder | None = None,
    decimal: Literal[".", ","] | None = None,
    drop_bad: bool = False,
    quiet: bool = False,
) -> pd.DataFrame:
    """Turn fixes into regular tracks with steps and turning angles, and print what was done.

    Rows are sorted by track and time. Short gaps are padded with missing fixes and long ones start
    a segment, so that no step, turn or lag spans a gap. A duration is text like `"5min"`, a
    timedelta, or a number in the unit of the times (seconds for dates, rows without times).

    Args:
        frame: A pandas, polars or GeoPandas table with a row per fix.
        id: The column that names the tracks, if it is not found; False for none.
        time: The column of times, or those of the date and the time of day; False for none.
        x: The column of the first coordinate, or of the longitude.
        y: The column of the second, or of the latitude.
        lonlat: Whether those are degrees. By default their names say.
        interval: The duration of a step. By default the sampling interval.
        resample: How to reach `interval`: by `"mean"`s of whole blocks (the default), the
            `"nearest"` fixes, or `"linear"` interpolation.
        max_gap: The longest wait between two fixes of one segment. By default 10 intervals.
        max_speed: Fixes that are reached faster become missing. In the unit of the steps (metres
            for degrees) per second; without times in a known unit, per row or frame.
        tz: The zone of times that name none, such as `"Europe/Berlin"`. By default UTC.
        date_order: `"dmy"`, `"mdy"` or `"ymd"`, where dates could be read in several ways.
        decimal: `"."` or `","`, where numbers in text could be read in both ways.
        drop_bad: Go on without unreadable cells and conflicting fixes, instead of refusing them.
        quiet: Print nothing. The summary is in the result's `attrs["preparation"]` either way.

    Returns:
        The columns `id`, `segment`, `time`, `x`, `y`, `step` and `angle`, then all others. Row t
        has the step from fix t to the next, and the turn at fix t in radians, left positive. Rows
        keep their index, so results join back to `frame`; added rows get negative labels.
    """
    options = Options(**{name: value for name, value in locals().items() if name != "frame"})
    table, options = frames.with_geometry_as_columns(as_frame(frame), options)
    labels = table.index

    def places(rows: Sequence[int]) -> list[str]:
        return [f"{labels.name or 'row'} {labels[row]}" for row in rows]

    ledger = Ledger(places, drop_bad)
    table = frames.with_index_as_columns(table, options).reset_index(drop=True)
    return tracks_from(Records.of(table, options, ledger), labels, "", options, ledger)


def tracks_from(
    records: Records, labels: pd.Index, source: str, options: Options, ledger: Ledger
) -> pd.DataFrame:
    """`labels` has an entry for each row of the input, which `source` names in the summary."""
    ledger.require_rows(len(records))
    ledger, scale = ledger.among(records.others.index), Timescale(records.times)
    # Each stage's fixes are let go as soon as the next has its own.
    result = regular(
        _cleaned(records, scale, options, ledger), records.surface, scale, options, ledger
    )
    ledger.require_rows(len(result.fixes))
    tracks = assembled(records, result, scale, labels)
    facts = summary(tracks, records, result, scale, ledger, source, len(labels))
    if records.surface is GLOBE:
        facts["degrees"] = extent(tracks)
    tracks.attrs = {"preparation": facts | {"options": options.to_repeat()}}
    if not options.quiet:
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        print(facts["summary"].encode(encoding, "backslashreplace").decode(encoding))
    return tracks


def _cleaned(records: Records, scale: Timescale, options: Options, ledger: Ledger) -> Fixes:
    fixes = Fixes.in_order(records.runs, scale.clock(len(records)), records.x, records.y)
    if scale.times is None:  # Rows that follow each other once sorted are regular.
        fixes = replace(fixes, clock=scale.clock(len(records)))
    surface, x, y = records.surface, records.used["x"][0], records.used["y"][0]
    if surface is not None:
        fixes = cleaning.without_stand_ins(fixes, surface, ledger)
        if np.isnan(fixes.x[0]) and np.isnan(fixes.x).all():
            raise InputError(f"No row has a position in {x!r} and {y!r}.")
    elif options.interval is not None or options.max_speed is not None:
        raise InputError("interval and max_speed need positions, not steps and angles alone.")
    if surface is PLANE and options.lonlat is None:
        refuse_possible_degrees(fixes, x, y)
    fixes = cleaning.without_duplicates(fixes, ledger)
    if records.zoneless and records.times is not None:
        zones.refuse_repeated_hour(fixes, records.times, ledger)
    fixes = cleaning.without_conflicts(fixes, ledger)
    ledger.require_rows(len(fixes))
    if surface is None:
        return fixes
    if options.id is None and not records.used["id"]:
        cleaning.refuse_alternating(fixes)
    if records.times is not None:
        if 2 * np.count_nonzero(np.isnan(fixes.x)) > len(fixes):  # Another sensor's, at its rate.
            fixes = cleaning.without_missing(fixes, ledger)
            ledger.require_rows(len(fixes))
        fixes = evened(fixes)
    if options.max_speed is not None:
        limit = options.max_speed / (scale.per_second or 1)
        fixes = cleaning.without_jumps(fixes, surface, limit, ledger)
    return fixes
