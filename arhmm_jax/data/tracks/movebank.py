"""What is particular to Movebank's exports."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from jaxtyping import Bool

from arhmm_jax.data.tracks import columns
from arhmm_jax.data.tracks.ledger import Ledger

_TRUE = "true", "t", "1", "1.0", "wahr", "vrai"
_FALSE = "false", "f", "0", "0.0", "falsch", "faux"


def is_export(frame: pd.DataFrame) -> bool:
    own = ["locationlong|individuallocalidentifier|eventid|.*markedoutlier"]
    return bool(columns.matching(frame.columns, own))


def is_in_utc(frame: pd.DataFrame, time: list[Hashable]) -> bool:
    is_unchanged = bool(columns.matching(frame.columns, ["locationlong"]))
    return is_unchanged and [columns.plain(name) for name in time] == ["timestamp"]


def usable_rows(frame: pd.DataFrame, at: columns.Coordinates, ledger: Ledger) -> pd.DataFrame:
    """Leave out outliers, other sensors' rows, and fixes from before and after a deployment."""

    def says(name: str, *words: str) -> Bool[np.ndarray, " rows"]:
        found = np.zeros(len(frame), bool)
        for column in columns.matching(frame.columns, [name]):
            codes, cells = frame[column].array.factorize()
            found |= np.array([*(str(cell).strip().lower() in words for cell in cells), False])[
                codes
            ]
        return found

    outlier = says("(manually|algorithm|import)markedoutlier", *_TRUE)
    outlier &= ~says("manuallymarkedvalid", *_TRUE)
    reasons = {"marked by Movebank as outliers or not visible": outlier | says("visible", *_FALSE)}
    if (sensor := columns.usual(frame.columns, ["sensortype(id)?"])) is not None:
        nowhere = frame[at.x].isna().to_numpy()
        if nowhere.any():
            locating = frame[sensor][~nowhere].unique()
            reasons["from other sensors"] = nowhere & ~frame[sensor].isin(locating).to_numpy()
    if (animal := columns.usual(frame.columns, ["individuallocalidentifier"])) is not None:
        nobody = frame[animal].isna().to_numpy() & frame[at.x].notna().to_numpy()
        reasons["from a tag on no animal"] = nobody & frame[animal].notna().any()
    unwanted = np.zeros(len(frame), bool)
    for reason, rows in reasons.items():
        ledger.leave_out(reason, (rows & ~unwanted).sum())
        unwanted |= rows
    return frame[~unwanted] if unwanted.any() else frame
