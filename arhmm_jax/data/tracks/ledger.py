"""What was done to the rows: where a bad one is, how many were left out, and why."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from jaxtyping import Bool

from arhmm_jax.data.table import shown
from arhmm_jax.data.tracks.options import option
from arhmm_jax.errors import InputError

Places = Callable[[Sequence[int]], list[str]]
"""Names rows, which are counted from 0 through all the input, as their user would find them."""

LISTED = 5


@dataclass
class Ledger:
    """`ids` names each row's track, under the row's number, once that is known."""

    places: Places
    drop_bad: bool
    left_out: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    ids: pd.Series | None = None

    def place(self, row: int) -> str:
        return self.places([row])[0]

    def among(self, rows: pd.Index) -> "Ledger":
        """The same ledger, for those who count only these rows."""
        return replace(self, places=lambda own: self.places(rows[list(own)].tolist()))

    @property
    def reasons(self) -> str:
        return ", ".join(f"{count:,} {reason}" for reason, count in self.left_out.items())

    def require_rows(self, n_left: int) -> None:
        if n_left == 0:
            raise InputError(f"No fixes remain. Rows left out: {self.reasons}.")

    def leave_out(self, reason: str, count: int | np.integer) -> None:
        if count:
            self.left_out[reason] += int(count)

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)

    def reject(self, finding: str, remedy: str) -> None:
        """Refuse bad rows, or note them if the user has asked to go on without them."""
        if not self.drop_bad:
            raise InputError(f"{finding} {remedy} Or leave them out: {option('drop_bad', True)}.")
        self.note(finding)

    def reject_cells(self, cells: pd.Series, bad: Bool[np.ndarray, " rows"], remedy: str) -> None:
        if bad.any():
            self.reject(self.finding(cells, bad), remedy)

    def finding(self, cells: pd.Series, bad: Bool[np.ndarray, " rows"]) -> str:
        """A sentence that points at the `bad` cells of a column, whose index counts the rows."""
        rows = np.flatnonzero(bad)
        first, *others = self.places(cells.index[rows[:LISTED]].tolist())
        finding = f"Column {cells.name!r} is {shown(cells.iloc[rows[0]])} in {first}"
        if self.ids is not None and pd.notna(track := self.ids.loc[cells.index[rows[0]]]):
            finding += f" (track {track})"
        if not others:
            return f"{finding}."
        listed = "; ".join(place.removeprefix(f"{first.rpartition(', ')[0]}, ") for place in others)
        more = "; ..." if len(rows) > LISTED else ""
        return f"{finding}, the first of {len(rows):,} such rows (also {listed}{more})."
