"""Between positions, and steps and turning angles.

Row t holds the step from fix t to fix t + 1 and the turn at fix t, in radians on (-π, π], left
positive. A step of zero has no direction, so the turns at both of its ends are missing.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Complex, Float

from arhmm_jax.data.slices import in_slices
from arhmm_jax.data.table import numbers

Rows = Float[np.ndarray, "*tracks rows"]
Moves = Complex[np.ndarray, "*tracks rows"]
Points = Float[np.ndarray, "axes rows"]


class Surface(ABC):
    """What the coordinates `x` and `y` lie on."""

    @abstractmethod
    def legs(self, x: Rows, y: Rows) -> tuple[Rows, Rows]:
        """The n - 1 steps between n fixes, and the n - 2 turns between those."""

    @abstractmethod
    def embed(self, x: Rows, y: Rows) -> Points:
        """The fixes in a space in which they can be averaged."""

    @abstractmethod
    def unembed(self, points: Points) -> tuple[Rows, Rows]: ...

    @abstractmethod
    def heading(self, x: Rows, y: Rows) -> float:
        """On arriving at the second of two fixes, anticlockwise from east; NaN if they are one."""

    @abstractmethod
    def moved(self, x: Any, y: Any, by: Moves) -> tuple[Rows, Rows]:
        """Where going straight by `east + i north` leads. A longitude does not jump at 180."""

    def beside(self, x: Rows, other: Any) -> Rows:
        """`x` as it is written next to `other`."""
        return x

    def moves(self, x: Rows, y: Rows, first: Bool[np.ndarray, " rows"]) -> Moves:
        """Each step as `dx + i dy`, along axes that the track carries with it."""
        step, angle = self.steps_and_angles(x, y, first)
        return moves_of(step, np.nan_to_num(angle))

    def steps_and_angles(
        self, x: Rows, y: Rows, first: Bool[np.ndarray, " rows"]
    ) -> tuple[Rows, Rows]:
        """Steps and turns of fixes in order, none of which reaches across a `first` row."""
        steps, angles = np.empty(len(x)), np.empty(len(x))

        def fill(rows: slice) -> None:
            start, stop = max(rows.start - 1, 0), min(rows.stop + 1, len(x))
            step, angle = self.legs(x[start:stop], y[start:stop])
            step[first[start + 1 : stop]] = np.nan
            moves = step > 0
            angle[~(moves[1:] & moves[:-1])] = np.nan
            angle[angle == -np.pi] = np.pi
            steps[rows.start : stop - 1] = step[rows.start - start :]
            angles[start + 1 : stop - 1] = angle

        in_slices(fill, len(x))
        steps[-1] = angles[0] = angles[-1] = np.nan
        return steps, angles


class Plane(Surface):
    def __str__(self) -> str:
        return "planar positions"

    def legs(self, x: Rows, y: Rows) -> tuple[Rows, Rows]:
        dx, dy = np.diff(x), np.diff(y)
        cross, dot = dx[:-1] * dy[1:] - dy[:-1] * dx[1:], dx[:-1] * dx[1:] + dy[:-1] * dy[1:]
        return np.sqrt(dx * dx + dy * dy), np.arctan2(cross, dot)

    def heading(self, x: Rows, y: Rows) -> float:
        dx, dy = x[1] - x[0], y[1] - y[0]
        return np.arctan2(dy, dx) if dx or dy else np.nan

    def moved(self, x: Any, y: Any, by: Moves) -> tuple[Rows, Rows]:
        return x + by.real, y + by.imag

    def embed(self, x: Rows, y: Rows) -> Points:
        return np.stack([x, y])

    def unembed(self, points: Points) -> tuple[Rows, Rows]:
        return points[0], points[1]


class Globe(Surface):
    """Longitude and latitude in degrees on the WGS 84 ellipsoid. Steps are geodesics, in metres."""

    def __str__(self) -> str:
        return "longitude and latitude (steps in metres)"

    @cached_property
    def _ellipsoid(self) -> Any:
        from pyproj import Geod

        return Geod(ellps="WGS84")

    def legs(self, x: Rows, y: Rows) -> tuple[Rows, Rows]:
        # pyproj would take an array of one element for a number, so the last leg is a spare.
        ends = (np.append(z[1:], z[-1]) for z in (x, y))
        arrays = self._ellipsoid.inv(x, y, *ends) if len(x) > 1 else np.zeros((3, 1))
        onward, backward, length = (z[:-1] for z in arrays)
        # Both bearings are taken at the fix itself, so meridians may converge as they like.
        turn = backward[:-1] - onward[1:]
        return length, np.radians(turn - 360 * np.floor(turn / 360) - 180)

    def heading(self, x: Rows, y: Rows) -> float:
        _, backward, length = self._ellipsoid.inv(x[0], y[0], x[1], y[1])
        return np.radians(-90 - backward) if length > 0 else np.nan

    def moved(self, x: Any, y: Any, by: Moves) -> tuple[Rows, Rows]:
        arguments = np.broadcast_arrays(x, y, 90 - np.degrees(np.angle(by)), np.abs(by))
        lon, lat, _ = self._ellipsoid.fwd(*(np.append(own, 0) for own in arguments))
        lon, lat = (own[:-1].reshape(by.shape) for own in (lon, lat))
        return self.beside(lon, x), lat

    def beside(self, x: Rows, other: Any) -> Rows:
        return other + (x - other + 180) % 360 - 180

    def embed(self, x: Rows, y: Rows) -> Points:
        """The surface's normal, which knows neither an antimeridian nor poles."""
        lon, lat = np.radians(x), np.radians(y)
        radius = np.cos(lat)
        return np.stack([radius * np.cos(lon), radius * np.sin(lon), np.sin(lat)])

    def unembed(self, points: Points) -> tuple[Rows, Rows]:
        x, y, z = points
        return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.sqrt(x * x + y * y)))


PLANE, GLOBE = Plane(), Globe()


def surface_of(tracks: pd.DataFrame) -> Surface:
    """In prepared tracks, `lon` repeats `x` if the positions are degrees. Without that column
    they still are, unless they have left the extent that they were prepared with."""
    if "lon" in tracks.columns:
        return GLOBE if tracks["x"].equals(tracks["lon"]) else PLANE
    prepared = tracks.attrs.get("preparation", {}).get("degrees")
    if prepared is None or not {"x", "y"} <= {*tracks.columns}:
        return PLANE
    lowest, highest = np.array(extent(tracks))
    return GLOBE if ((prepared[0] <= lowest) & (highest <= prepared[1])).all() else PLANE


def extent(tracks: pd.DataFrame) -> list[list[float]]:
    """The lowest `x` and `y`, and the highest."""
    own = [numbers(tracks, name, None) for name in "xy"]
    return [[float(end.reduce(z)) for z in own] for end in (np.fmin, np.fmax)]


def undefined_turns(step: Rows) -> Bool[np.ndarray, "*tracks rows"]:
    undefined = step == 0
    undefined[..., 1:] |= step[..., :-1] == 0
    return undefined


def wrapped(angles: Rows) -> Rows:
    return np.pi - (np.pi - angles) % (2 * np.pi)


def moves_of(step: Rows, angle: Rows) -> Moves:
    """Each step as `dx + i dy`, for tracks that have arrived along the x axis."""
    return step * np.exp(1j * np.cumsum(angle, axis=-1))


def positions(moves: Moves, first: Bool[np.ndarray, " rows"]) -> tuple[Rows, Rows]:
    """The fixes of tracks that start at the origin, and again in each `first` row."""
    fixes = np.zeros_like(moves)
    fixes[..., 1:] = np.cumsum(moves[..., :-1], axis=-1)
    if first[1:].any():
        fixes = fixes - fixes[..., first][..., first.cumsum() - 1]
    return fixes.real, fixes.imag
