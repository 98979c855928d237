"""The rows that a plot or a check is made of."""

from typing import Any

import numpy as np
import pandas as pd

from arhmm_jax.data.responses import Responses
from arhmm_jax.data.table import Positions, labels
from arhmm_jax.errors import InputError
from arhmm_jax.wording import as_label, listed


def chosen_rows(responses: Responses, track: Any) -> Positions:
    """With each segment's together. Without a `track`, those of all."""
    rows = np.arange(len(responses.segments))[responses.source]
    if track is None:
        return rows
    if responses.track is None:
        raise InputError("track is given, but the table has no id column. Leave it out.")
    names = labels(responses.frame[responses.track])
    if as_label(track) not in names.categories:
        raise InputError(
            f"There is no track {track!r}. There are {listed(list(names.categories))}."
        )
    return rows[(names == as_label(track))[rows]]


def longest_segment(responses: Responses, track: Any, most_rows: int) -> Positions:
    rows = chosen_rows(responses, track)
    segments = responses.segments[rows]
    return rows[segments == np.bincount(segments).argmax()][:most_rows]


def first_tracks(responses: Responses, most_rows: int) -> pd.DataFrame:
    """As many whole tracks as fit, or the beginning of the first."""
    tracks = responses.animals
    n_whole = np.count_nonzero(np.bincount(tracks).cumsum() <= most_rows)
    return responses.frame[tracks < max(n_whole, 1)].iloc[:most_rows]
