"""The records of files with different columns, one below the other."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from arhmm_jax.data.tracks.columns import plain
from arhmm_jax.data.tracks.ids import Ids
from arhmm_jax.data.tracks.ledger import Ledger
from arhmm_jax.data.tracks.records import Records
from arhmm_jax.errors import InputError


def joined(tables: list[Records], ledger: Ledger) -> Records:
    first, *rest = tables = [table for table in tables if len(table)] or tables[:1]
    if not rest:
        return first
    for table in rest:
        if _form(table) != _form(first):
            one, other = (ledger.place(t.others.index[0]) for t in (first, table))
            raise InputError(
                f"The files differ: {one} has {_form(first)}, and {other} has {_form(table)}. "
                "Read them one by one."
            )
    times = [table.times for table in tables if table.times is not None]
    if first.is_dated:
        times = [own.dt.tz_convert(times[0].dt.tz) for own in times]
    parts = [
        np.concatenate([t.parts[i] if i < len(t.parts) else np.zeros(len(t), int) for t in tables])
        for i in range(max(len(table.parts) for table in tables))
    ]
    if not first.is_dated:
        parts.append(np.arange(len(tables)).repeat([len(table) for table in tables]))
    # `Temp` in one file and `temp` in another are one column.
    spellings = {plain(name): name for table in tables[::-1] for name in table.others}
    return Records(
        ids=_ids([table.ids for table in tables]),
        parts=parts,
        times=pd.concat(times) if times else None,
        x=np.concatenate([table.x for table in tables]),
        y=np.concatenate([table.y for table in tables]),
        surface=first.surface,
        others=pd.concat([_respelled(table.others, spellings) for table in tables]),
        used={role: list({c: c for t in tables for c in t.used[role]}) for role in first.used},
        zoneless=any(table.zoneless for table in tables),
    )


def _form(records: Records) -> str:
    kind = "" if records.times is None else records.times.dtype.kind
    times = {"": "no times", "M": "dates", "m": "times of day"}.get(kind, "numbers as times")
    return f"{records.surface or 'steps and angles'} with {times}"


def _ids(each: list[Ids]) -> Ids:
    names = pd.concat([pd.Series(ids.names) for ids in each])
    offsets = np.cumsum([0, *(len(ids.names) for ids in each[:-1])])
    codes = np.concatenate([ids.codes + n for ids, n in zip(each, offsets, strict=True)])
    return Ids(names.array, codes).renamed(names)


def _respelled(frame: pd.DataFrame, spellings: dict[str, Hashable]) -> pd.DataFrame:
    renamed = frame.rename(columns=lambda name: spellings[plain(name)])
    return renamed if renamed.columns.is_unique else frame
