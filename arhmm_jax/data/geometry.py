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
    """In prepared tracks, `lon` repeats `x` if the positions are degrees."""
    return GLOBE if "lon" in tracks.columns and tracks["x"].equals(tracks["lon"]) else PLANE


def without_undefined_turns(step: Rows, angle: Rows) -> Rows:
    undefined = step == 0
    undefined[..., 1:] |= step[..., :-1] == 0
    return np.where(undefined, np.nan, angle)


def moves_of(step: Rows, angle: Rows) -> Moves:
    """Each step as `dx + i dy`, for tracks that have arrived along the x axis."""
    return step * np.exp(1j * np.cumsum(angle, axis=-1))


def positions(moves: Moves, first: Bool[np.ndarray, " rows"] | None) -> tuple[Rows, Rows]:
    """The fixes of tracks that start at the origin, and again in each `first` row."""
    fixes = np.zeros_like(moves)
    fixes[..., 1:] = np.cumsum(moves[..., :-1], axis=-1)
    if first is not None:
        fixes = fixes - fixes[..., first][..., first.cumsum() - 1]
    return fixes.real, fixes.imag
