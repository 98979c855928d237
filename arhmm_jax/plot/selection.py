"""The rows of the track that a plot is asked for."""

from typing import Any

import numpy as np

from arhmm_jax.data.responses import Positions, Responses
from arhmm_jax.data.table import labels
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
