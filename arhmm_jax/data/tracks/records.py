"""A user's table with its ids, times and positions read, before its rows are put in order."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from arhmm_jax.data.geometry import Rows, Surface
from arhmm_jax.data.table import Positions
from arhmm_jax.data.tracks import columns, covariates, movebank
from arhmm_jax.data.tracks.fixes import Flags
from arhmm_jax.data.tracks.id_columns import id_columns
from arhmm_jax.data.tracks.ids import Ids, read_ids
from arhmm_jax.data.tracks.ledger import Ledger
from arhmm_jax.data.tracks.options import Options
from arhmm_jax.data.tracks.positions import read_positions
from arhmm_jax.data.tracks.time_columns import time_columns
from arhmm_jax.data.tracks.times import read_times
from arhmm_jax.errors import InputError


class Origin(NamedTuple):
    """What is known of a table from files.

    Attributes:
        files: The name of each row's file or sheet.
        is_text: Whether no column has a type yet.
        decimal: The mark to assume if numbers like 1,234 are all there is to go by.
    """

    files: Ids
    is_text: bool
    decimal: str | None


@dataclass(frozen=True)
class Records:
    """The rows that can be used.

    Attributes:
        ids: Each row's track.
        parts: Numbers that cut the tracks further, such as the user's own segments.
        times: None if there is no column of them.
        x, y: The positions, or steps and angles if `surface` is None.
        others: The columns that travel along, indexed by each row's number in the input.
        used: The columns that were read, by role.
        zoneless: Whether the times are dates that name no zone.
    """

    ids: Ids
    parts: list[Positions]
    times: pd.Series | None
    x: Rows
    y: Rows
    surface: Surface | None
    others: pd.DataFrame
    used: dict[str, list[Hashable]]
    zoneless: bool

    @classmethod
    def of(
        cls, frame: pd.DataFrame, options: Options, ledger: Ledger, origin: Origin | None = None
    ) -> Self:
        """`frame` is indexed by each row's number in the input."""
        at = columns.coordinates(frame.columns, options)
        frame, origin = _candidates(frame, at, origin, ledger)
        rest = frame.drop(columns=[at.x, at.y])
        id, cuts = id_columns(rest, options, origin.files if origin else None)
        ids = read_ids(frame, id, origin.files if origin else None)
        ledger = replace(ledger, ids=None if id is None else frame[id])

        likely = origin.decimal if origin else None
        x, y, surface, decimal = read_positions(frame, at, options, likely, ledger)
        placed = ~np.isnan(x) if surface else ~(np.isnan(x) & np.isnan(y))
        usable = ids.codes >= 0
        if id is not None:
            ledger.reject_cells(frame[id], placed & ~usable, "Give every fix the id of its track.")

        time, times, zoneless = time_columns(rest, options), None, False
        if time:
            times, zoneless = read_times(frame, time, ids.codes, placed & usable, options, ledger)
            usable &= times.notna().to_numpy()
        elif id is None and origin:
            # An empty row among bare positions is a missing fix, unless all below it are empty too.
            usable &= np.logical_or.accumulate(frame.notna().any(axis=1).to_numpy()[::-1])[::-1]
        ledger.leave_out("empty", np.count_nonzero(~usable & ~placed))
        ledger.leave_out("with a bad id or time", np.count_nonzero(~usable & placed))

        parts = [Ids.of(frame[cut].ffill()).codes for cut in cuts]
        used = {"id": [] if id is None else [id], "time": time, "x": [at.x], "y": [at.y]}
        spent = [*used["id"], *(time if len(time) == 1 else [])]
        others = rest.drop(columns=[*spent, *columns.matching(cuts, ["segment"])])
        records = cls(ids, parts, times, x, y, surface, others, used, zoneless)
        records = records._only(usable)
        return records._from(origin, usable, decimal, ledger) if origin else records

    def __len__(self) -> int:
        return len(self.x)

    @property
    def is_dated(self) -> bool:
        return self.times is not None and self.times.dtype.kind == "M"

    @property
    def runs(self) -> Positions:
        """A number for each set of rows that follow each other, rising with the tracks."""
        if not self.parts:
            return self.ids.codes
        runs = self.ids.codes.astype(np.int64)
        for part in self.parts:
            runs = pd.factorize(runs * (int(part.max()) + 2) + part)[0]
        tracks = np.empty(runs.max() + 1, np.int64)
        tracks[runs] = self.ids.codes
        return np.argsort(np.argsort(tracks, kind="stable"))[runs]

    def _only(self, rows: Flags) -> Self:
        if rows.all():
            return self
        return replace(
            self,
            ids=self.ids.of_rows(rows),
            parts=[part[rows] for part in self.parts],
            times=None if self.times is None else self.times[rows],
            x=self.x[rows],
            y=self.y[rows],
            others=self.others[rows],
        )

    def _from(self, origin: Origin, kept: Flags, decimal: str | None, ledger: Ledger) -> Self:
        """As all kinds of file give them: with times in a zone, and other columns typed."""
        times, parts, others = self.times, self.parts, self.others
        if times is not None and self.is_dated and times.dt.tz is None:
            times = times.dt.tz_localize("UTC")
        if len(origin.files.names) > 1 and not self.is_dated:
            parts = [*parts, origin.files.codes[kept]]  # Only dates tell that two files join up.
        if origin.is_text:
            typed = {name: covariates.typed(others[name], decimal, ledger) for name in others}
            others = pd.DataFrame(typed, others.index, copy=False)
        return replace(self, times=times, parts=parts, others=others)


def _candidates(
    frame: pd.DataFrame, at: columns.Coordinates, origin: Origin | None, ledger: Ledger
) -> tuple[pd.DataFrame, Origin | None]:
    """Leave out the rows that are no fixes, whatever their cells say."""
    kept = frame
    if origin and origin.is_text:
        kept = _without_text_lines(kept, at, ledger)
    if movebank.is_export(kept):
        kept = movebank.usable_rows(kept, at, ledger)
    ledger.require_rows(len(kept))
    if origin and len(kept) < len(frame):
        origin = origin._replace(files=origin.files.of_rows(frame.index.get_indexer(kept.index)))
    return kept, origin


def _without_text_lines(
    frame: pd.DataFrame, at: columns.Coordinates, ledger: Ledger
) -> pd.DataFrame:
    """Headers of files that were joined, and comments that happen to have a cell per column."""
    tests = frame[at.x] == at.x, frame[at.y] == at.x, frame.iloc[:, 0].str.startswith("# ")
    again, moved, remark = (test.to_numpy(bool, na_value=False) for test in tests)
    if moved.any():
        finding = ledger.finding(frame[at.y], moved)
        raise InputError(f"{finding} That is a header in another order. Split the file there.")
    remark = remark & (remark.mean() < 0.5)
    ledger.leave_out("repeating the header", again.sum())
    ledger.leave_out("empty", (remark & ~again).sum())
    return frame[~(again | remark)] if (again | remark).any() else frame
