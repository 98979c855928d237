"""Positions and times that a frame keeps outside its ordinary columns."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from arhmm_jax.data.table import with_columns_first
from arhmm_jax.data.tracks import columns
from arhmm_jax.data.tracks.options import Options
from arhmm_jax.errors import InputError

DISTORTION = 0.01
"""A projection that stretches lengths by more, as web maps do, is undone."""


def with_index_as_columns(frame: pd.DataFrame, options: Options) -> pd.DataFrame:
    """Make columns of the levels of the index that hold ids or times."""
    usual = [*columns.ANIMALS, *columns.TRACKS, *columns.TIMES, *columns.DATES, "id"]
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        if name is None and values.dtype.kind in "mM":
            name = "datetime" if not columns.matching(frame.columns, columns.TIMES) else None
        wanted = name in (options.id, options.time) or columns.matching([name], usual)
        if name is not None and name not in frame.columns and (wanted or values.dtype.kind == "M"):
            frame = frame.copy(deep=False)
            frame[name] = values.array
    return frame


def with_geometry_as_columns(frame: Any, options: Options) -> tuple[pd.DataFrame, Options]:
    """A GeoDataFrame's points as `x` and `y`, unless the user has named other columns."""
    if not hasattr(type(frame), "to_crs") or frame.active_geometry_name is None:
        return frame, options
    points = frame.geometry
    frame = pd.DataFrame(frame)
    if options.x is not None or options.y is not None:
        return frame, options
    present = ~(points.isna() | points.is_empty)
    if (others := present & (points.geom_type != "Point")).any():
        raise InputError(
            f"The geometry in row {frame.index[others][0]} is a "
            f"{points[others].geom_type.iloc[0]}. Give a point for each fix."
        )
    lonlat = options.lonlat
    if points.crs is not None:
        lonlat = points.crs.is_geographic or _distorts(points[present])
        points = points.to_crs(4326) if lonlat else points
    frame = frame.drop(columns=points.name)
    frame = with_columns_first(frame, {"x": points.x.to_numpy(), "y": points.y.to_numpy()})
    return frame, replace(options, x="x", y="y", lonlat=lonlat)


def _distorts(points: Any) -> bool:
    from pyproj import Proj

    if not points.crs.is_projected or points.empty:
        return False
    sample = points.iloc[:: len(points) // 100 + 1].to_crs(points.crs.geodetic_crs)
    factors = Proj(points.crs).get_factors(sample.x.tolist(), sample.y.tolist())
    scales = np.array([factors.tissot_semimajor, factors.tissot_semiminor])
    return bool((np.abs(scales - 1) > DISTORTION).any())
