"""Smooth functions of a covariate, in columns for which the penalty on bending is diagonal."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from jaxtyping import Float

from arhmm_jax.data.formulas.evaluation import Evaluation
from arhmm_jax.data.formulas.linear import Matrix
from arhmm_jax.data.formulas.parsing import Smooth
from arhmm_jax.errors import InputError
from arhmm_jax.model.basis import Term

Vector = Float[np.ndarray, " n"]


def smooth_terms(formula: str, smooth: Smooth, on: Evaluation) -> Iterator[tuple[Term, Matrix]]:
    """Each group's smooth averages 0 over its own rows, and is 0 in the others."""
    x, groups = on.numbers(smooth.x), {f"s({smooth.x})": np.ones(len(on.table), bool)}
    if smooth.by is None:
        on.make_room(smooth.k, f"s({smooth.x})")
    else:
        codes, levels = on.codes(smooth.by)
        if len(levels) > 20 and any(re.fullmatch(r"-?\d+\.\d{2,}", own) for own in levels):
            raise InputError(
                f"by= takes a category, and {smooth.by} holds measurements. Put them into groups."
            )
        on.make_room(smooth.k * len(levels), f"s({smooth.x}, by={smooth.by})")
        groups = {
            f"s({smooth.x}):{smooth.by}[{level}]": codes == k for k, level in enumerate(levels)
        }
    for label, rows in groups.items():
        for weights, columns in _parts(
            smooth, x, rows, label, partial(on.remembered, f"{label} in {formula}")
        ):
            yield Term(formula, label, "smooth", weights), columns * rows


def _parts(
    smooth: Smooth, x: Vector, rows: np.ndarray, label: str, remembered: Callable[..., Any]
) -> list[tuple[Vector, Matrix]]:
    """The weights and columns that share a smoothing parameter."""
    if smooth.period:
        waves, weights = _waves(x / smooth.period, smooth.k // 2)
        return [
            (weights, waves - np.array(remembered(lambda: waves[:, rows].mean(axis=1)))[:, None])
        ]
    knots, values, weights = map(np.array, remembered(lambda: _spline(x[rows], smooth.k, label)))
    columns = _interpolated(x, knots, values)
    # The line has its own, so that it can stay while the bends go.
    return [(np.ones(1), columns[:1]), (weights, columns[1:])]


def _waves(cycles: Vector, n_harmonics: int) -> tuple[Matrix, Vector]:
    """The squared second derivative of harmonic j integrates to a multiple of j⁴."""
    harmonics = np.arange(1.0, n_harmonics + 1)
    phases = 2 * np.pi * harmonics[:, None] * (cycles % 1)
    return np.sqrt(2) * np.concatenate([np.cos(phases), np.sin(phases)]), np.tile(harmonics**4, 2)


def _spline(x: Vector, k: int, label: str) -> list[np.ndarray]:
    """Knots at quantiles, the values there of natural cubic splines, and their penalties.

    The splines are uncorrelated on `x` and have variance 1. The first is the line, and the others
    bend more and more (Demmler and Reinsch's basis).
    """
    distinct = np.unique(x)
    # Values that differ by rounding alone are one.
    distinct = distinct[np.diff(distinct, prepend=-np.inf) > 1e-9 * np.ptp(distinct)]
    if len(distinct) < 3:
        raise InputError(f"{label} has fewer than 3 different values. Make it a linear term.")
    places = np.linspace(0, len(distinct) - 1, min(k, len(distinct)))
    knots = distinct[np.round(places).astype(int)]
    cardinal = _interpolated(x, knots, np.eye(len(knots)))
    whitening = np.linalg.inv(np.linalg.cholesky(cardinal @ cardinal.T / len(x))).T
    differences, overlaps = _bending(knots)
    root = np.linalg.solve(np.linalg.cholesky(overlaps), differences)
    _, singular, rotation = np.linalg.svd(root @ whitening, full_matrices=False)
    bends = whitening @ rotation[::-1].T
    values = np.column_stack([(knots - x.mean()) / x.std(), bends * np.where(bends[0] < 0, -1, 1)])
    return [knots, values, (singular[::-1] / singular[-1]) ** 2]


def _bending(knots: Vector) -> tuple[np.ndarray, np.ndarray]:
    """D and B. A natural spline with the values v at the knots has the second derivatives B⁻¹Dv at
    the inner ones, and its squared second derivative integrates to (Dv)ᵀB⁻¹Dv."""
    widths = np.diff(knots)
    slopes = np.diff(np.eye(len(knots)), axis=0) / widths[:, None]
    beside = np.diag(widths[1:-1] / 6, 1)
    return np.diff(slopes, axis=0), np.diag((widths[:-1] + widths[1:]) / 3) + beside + beside.T


def _interpolated(x: Vector, knots: Vector, values: Float[np.ndarray, "knots columns"]) -> Matrix:
    """Natural cubic splines, which go on as straight lines beyond the knots."""
    differences, overlaps = _bending(knots)
    bends = np.pad(np.linalg.solve(overlaps, differences @ values), ((1, 1), (0, 0)))
    left = np.searchsorted(knots[1:-1], x)
    widths = np.diff(knots)[left]
    along = (x - knots[left]) / widths
    weights, rows = np.zeros((2, len(knots), len(x))), np.arange(len(x))
    for knot, share in (left, 1 - along), (left + 1, along):
        weights[0, knot, rows] = share
        weights[1, knot, rows] = (np.maximum(share, 0) ** 2 - 1) * share * widths**2 / 6
    return np.hstack([values.T, bends.T]) @ weights.reshape(-1, len(x))
