"""A user's table with its ids, times and positions read, before its rows are put in order."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from arhmm_jax.data.geometry import Surface
from arhmm_jax.data.table import first_rows
from arhmm_jax.data.tracks import columns, covariates, ids, movebank
from arhmm_jax.data.tracks.fixes import Positions
from arhmm_jax.data.tracks.ledger import Ledger
from arhmm_jax.data.tracks.options import Options
from arhmm_jax.data.tracks.positions import read_positions
from arhmm_jax.data.tracks.time_columns import time_columns
from arhmm_jax.data.tracks.times import read_times
from arhmm_jax.errors import InputError


class Origin(NamedTuple):
    """What is known of a table from files.

    Attributes:
        names: The name of each row's file or sheet.
        is_text: Whether no column has a type yet.
        decimal: The mark to assume if numbers like 1,234 are all there is to go by.
    """

    names: pd.Categorical
    is_text: bool
    decimal: str | None


@dataclass(frozen=True)
class Records:
    """The rows that can be used, indexed by their number in the input.

    Attributes:
        core: `id`, `x`, `y`, `time` if there is one, and `part` if more than the id parts rows.
        others: The columns that travel along.
        tracks: A number for each id.
        surface: None if `x` and `y` hold steps and angles.
        used: The columns that were read, by role.
        zoneless: Whether the times are dates that name no zone.
    """

    core: pd.DataFrame
    others: pd.DataFrame
    tracks: Positions
    surface: Surface | None
    used: dict[str, list[Hashable]]
    zoneless: bool

    @classmethod
    def of(
        cls, frame: pd.DataFrame, options: Options, ledger: Ledger, origin: Origin | None = None
    ) -> Self:
        at = columns.coordinates(frame.columns, options)
        frame, origin = _candidates(frame, at, origin, ledger)
        rest = frame.drop(columns=[at.x, at.y])
        id, cuts = ids.id_columns(rest, options)
        labels, tracks = ids.read_ids(frame, id, origin.names if origin else None)
        ledger = replace(ledger, ids=None if id is None else labels)

        likely = origin.decimal if origin else None
        x, y, surface, decimal = read_positions(frame, at, options, likely, ledger)
        placed = ~np.isnan(x) if surface else ~(np.isnan(x) & np.isnan(y))
        usable = tracks >= 0
        if id is not None:
            ledger.reject_cells(frame[id], placed & ~usable, "Give every fix the id of its track.")
        core = pd.DataFrame({"id": labels, "x": x, "y": y}, frame.index, copy=False)

        time, zoneless = time_columns(rest, options), False
        if time:
            core["time"], zoneless = read_times(
                frame, time, tracks, placed & usable, options, ledger
            )
            usable &= core["time"].notna().to_numpy()
        elif id is None and origin:
            # An empty row among bare positions is a missing fix, unless all below it are empty too.
            usable &= np.logical_or.accumulate(frame.notna().any(axis=1).to_numpy()[::-1])[::-1]
        if origin and _is_dated(core) and core["time"].dt.tz is None:
            core["time"] = core["time"].dt.tz_localize("UTC")

        parts = [ids.codes(frame[cut].ffill()) for cut in cuts]
        if origin and len(origin.names.categories) > 1 and not _is_dated(core):
            parts.append(origin.names.codes)  # Only dates can tell that two files join up.
        if parts:
            core["part"] = _combined(parts)

        used = {"id": [] if id is None else [id], "time": time, "x": [at.x], "y": [at.y]}
        spent = {*used["id"], *time[: len(time) == 1], *columns.matching(cuts, ["segment"])}
        others = rest.drop(columns=list(spent))
        if not usable.all():
            ledger.leave_out("empty", (~usable & ~placed).sum())
            ledger.leave_out("with a bad id or time", (~usable & placed).sum())
            core, others, tracks = core[usable], others[usable], tracks[usable]
        if origin and origin.is_text:
            typed = {name: covariates.typed(others[name], decimal, ledger) for name in others}
            others = pd.DataFrame(typed, others.index, copy=False)
        return cls(core, others, tracks, surface, used, zoneless)

    @classmethod
    def joined(cls, parts: Sequence[Self], ledger: Ledger) -> Self:
        """Tables with different columns, one below the other."""
        first, *others = parts = [part for part in parts if len(part.core)] or parts[:1]
        if not others:
            return first
        for part in others:
            if part._form != first._form:
                one, other = (ledger.place(p.core.index[0]) for p in (first, part))
                raise InputError(
                    f"The files differ: {one} has {first._form}, and {other} has {part._form}. "
                    "Read them one by one."
                )
        cores = [part.core.assign(part=part.core.get("part", 0)) for part in parts]
        if _is_dated(first.core):
            cores = [
                c.assign(time=c["time"].dt.tz_convert(first.core["time"].dt.tz)) for c in cores
            ]
        else:
            cores = [c.assign(part=c["part"] * len(cores) + i) for i, c in enumerate(cores)]
        core = pd.concat(cores)
        # `Temp` in one file and `temp` in another are one column.
        spellings = {columns.plain(c): c for part in parts[::-1] for c in part.others}
        rest = pd.concat([_respelled(part.others, spellings) for part in parts])
        used = {
            role: list(dict.fromkeys(c for p in parts for c in p.used[role])) for role in first.used
        }
        zoneless = any(part.zoneless for part in parts)
        return cls(core, rest, ids.codes(core["id"]), first.surface, used, zoneless)

    @property
    def track_ids(self) -> pd.Series:
        """Each track's id, under its number."""
        heads = np.flatnonzero(first_rows(self.tracks))
        rows = np.full(int(self.tracks.max()) + 1, -1)
        rows[self.tracks[heads]] = heads
        return self.core["id"].iloc[rows[rows >= 0]].set_axis(np.flatnonzero(rows >= 0))

    @property
    def runs(self) -> Positions:
        """A number for each set of rows that follow each other, rising with the tracks."""
        if "part" not in self.core:
            return self.tracks
        runs = _combined([self.tracks, self.core["part"].to_numpy()])
        tracks = np.empty(runs.max() + 1, np.int64)
        tracks[runs] = self.tracks
        return np.argsort(np.argsort(tracks, kind="stable"))[runs]

    @property
    def _form(self) -> str:
        kind = self.core["time"].dtype.kind if "time" in self.core else ""
        times = {"": "no times", "M": "dates", "m": "times of day"}.get(kind, "numbers as times")
        return f"{self.surface or 'steps and angles'} with {times}"


def _candidates(
    frame: pd.DataFrame, at: columns.Coordinates, origin: Origin | None, ledger: Ledger
) -> tuple[pd.DataFrame, Origin | None]:
    """Leave out the rows that are no fixes, whatever their cells say."""
    kept = frame
    if origin and origin.is_text:
        again = (kept[at.x] == at.x).to_numpy(bool, na_value=False)
        ledger.leave_out("repeating the header", again.sum())
        kept = kept[~again] if again.any() else kept
    if movebank.is_export(kept):
        kept = movebank.usable_rows(kept, at, ledger)
    ledger.require_rows(len(kept))
    if origin and len(kept) < len(frame):
        origin = origin._replace(names=origin.names[frame.index.get_indexer(kept.index)])
    return kept, origin


def _is_dated(core: pd.DataFrame) -> bool:
    return "time" in core and core["time"].dtype.kind == "M"


def _combined(codes: list[Positions]) -> Positions:
    combined = codes[0].astype(np.int64)
    for more in codes[1:]:
        combined = pd.factorize(combined * (int(more.max()) + 2) + more)[0]
    return combined


def _respelled(frame: pd.DataFrame, spellings: dict[str, Hashable]) -> pd.DataFrame:
    renamed = frame.rename(columns=lambda name: spellings[columns.plain(name)])
    return renamed if renamed.columns.is_unique else frame
