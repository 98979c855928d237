"""Between positions in a plane and steps and turning angles.

Row t holds the step from fix t to fix t + 1 and the turn at fix t, in radians on (-π, π], left
positive. A step of zero has no direction, so the turns at both of its ends are missing.
"""

import numpy as np
from jaxtyping import Bool, Float

Rows = Float[np.ndarray, "*tracks rows"]


def steps_and_angles(x: Rows, y: Rows, first: Bool[np.ndarray, " rows"]) -> tuple[Rows, Rows]:
    """Steps and turns of fixes in order, none of which reaches across a segment's `first` row."""
    last = np.roll(first, -1)
    dx, dy = (np.where(last, np.nan, np.roll(z, -1) - z) for z in (x, y))
    step = np.hypot(dx, dy)
    before_x, before_y = np.roll(dx, 1), np.roll(dy, 1)
    angle = np.arctan2(before_x * dy - before_y * dx, before_x * dx + before_y * dy)
    return step, without_undefined_turns(step, np.where(angle == -np.pi, np.pi, angle))


def without_undefined_turns(step: Rows, angle: Rows) -> Rows:
    undefined = step == 0
    undefined[..., 1:] |= step[..., :-1] == 0
    return np.where(undefined, np.nan, angle)


def positions(step: Rows, angle: Rows) -> tuple[Rows, Rows]:
    """The fixes of tracks that start at the origin, having arrived there along the x axis."""
    moves = step * np.exp(1j * np.cumsum(angle, axis=-1))
    fixes = np.zeros_like(moves)
    fixes[..., 1:] = np.cumsum(moves[..., :-1], axis=-1)
    return fixes.real, fixes.imag
