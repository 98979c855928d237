"""The coordinates of each fix, and the surface that they lie on."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from arhmm_jax.data.geometry import GLOBE, PLANE, Rows, Surface
from arhmm_jax.data.responses import outside
from arhmm_jax.data.tracks import numerals
from arhmm_jax.data.tracks.columns import Coordinates, matching
from arhmm_jax.data.tracks.fixes import Fixes
from arhmm_jax.data.tracks.ledger import Ledger
from arhmm_jax.data.tracks.options import Options, option
from arhmm_jax.errors import InputError
from arhmm_jax.model.families.angles import VonMises
from arhmm_jax.model.families.lengths import Gamma

TINY_STEP = 0.1
"""Steps that are mostly shorter than this could be in degrees: it would be 11 km."""

_OR_PLANAR = f"check that the columns are not swapped, or say {option('lonlat', False)} if planar."
_LIMITS: dict[bool, list[tuple[float, str]]] = {
    False: [(1e30, "That is too large for a position. Leave it empty if it is missing.")] * 2,
    True: [
        (360, f"A longitude is in decimal degrees, from -360 to 360. Correct it, {_OR_PLANAR}"),
        (90, f"A latitude is in decimal degrees, from -90 to 90. Correct it, {_OR_PLANAR}"),
    ],
}


class Located(NamedTuple):
    """Positions on a surface; or, without one, steps and angles. `decimal` is the mark in use."""

    x: Rows
    y: Rows
    surface: Surface | None
    decimal: str | None


def read_positions(
    frame: pd.DataFrame, at: Coordinates, options: Options, decimal: str | None, ledger: Ledger
) -> Located:
    """Read the coordinates. A fix is missing unless both are finite."""
    pair = [frame[at.x], frame[at.y]]
    read, decimal = numerals.read_numbers(pair, options.decimal, decimal)
    x, y = (column.values for column in read)
    for cells, (_, bad) in zip(pair, read, strict=True):
        remedy = "That is not a number. Correct it, or leave it empty if it is missing."
        ledger.reject_cells(cells, bad, remedy)
    if not at.are_positions:
        for cells, values, family in zip(
            pair, (x, y), (Gamma(zero_mass=True), VonMises()), strict=True
        ):
            for bad, remedy in outside(family, values):
                ledger.reject_cells(cells, bad, remedy)
                values[bad] = np.nan
        return Located(x, y, None, decimal)

    lonlat = at.are_degrees if options.lonlat is None else options.lonlat
    missing = ~(np.isfinite(x) & np.isfinite(y))
    for cells, values, (limit, remedy) in zip(pair, (x, y), _LIMITS[bool(lonlat)], strict=True):
        bad = ((values > limit) | (values < -limit)) & ~missing
        ledger.reject_cells(cells, bad, remedy)
        missing |= bad
    for values, pattern, negative in [(x, "ew", "W"), (y, "ns", "S")] if lonlat else []:
        for name in matching(frame.columns, [pattern]):  # Some loggers write the hemisphere apart.
            flipped = (frame[name].astype(str).str.strip().str.upper() == negative).to_numpy()
            values[flipped] = -np.abs(values[flipped])
    if missing.any():
        x[missing] = y[missing] = np.nan
    return Located(x, y, GLOBE if lonlat else PLANE, decimal)


def refuse_possible_degrees(fixes: Fixes, x: Hashable, y: Hashable) -> None:
    """Refuse planar positions that are in the range of degrees and have tiny steps."""
    # The first fixes settle it for nearly all tracks in metres, and a few wild ones do not count.
    for part in (fixes[:100_000], fixes):
        known = part.without(np.isnan(part.x))
        extents = np.abs(known.x), np.abs(known.y)
        in_range = (np.minimum(*extents) <= 90) & (np.maximum(*extents) <= 360)
        if len(known) and in_range.mean() < 0.99:
            return
    steps = PLANE.legs(known.x, known.y)[0][~known.first[1:]] if len(known) else known.x
    if steps.any() and np.median(steps[steps > 0]) < TINY_STEP:
        raise InputError(
            f"Columns {x!r} and {y!r} could be longitude and latitude: they are in that "
            f"range, with tiny steps. Say {option('lonlat', True)} if they are, or "
            f"{option('lonlat', False)} if they are planar."
        )
