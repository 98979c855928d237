"""Numbers, categories, polynomials and their products."""

import math
from collections.abc import Sequence
from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from arhmm_jax.data.formulas.evaluation import Evaluation
from arhmm_jax.data.formulas.expressions import Expression
from arhmm_jax.errors import whole_number
from arhmm_jax.model.basis import Term

MAX_DEGREE = 10

Matrix = Float[np.ndarray, "columns rows"]
Factors = tuple[Expression, ...]


class Columns(NamedTuple):
    """Columns on the user's scale."""

    names: list[str]
    values: Matrix


def named_columns(terms: list[Factors], on: Evaluation, *, contrasts: bool = True) -> Columns:
    """As in R, a category leaves out its first level if the term without it is there too."""
    present = [set(), *map(set, terms)]
    names, rows = [], []
    for term in terms:
        coded = [_factor(f, on, contrasts and set(term) - {f} in present) for f in term]
        on.make_room(math.prod(map(len, coded)), ":".join(map(str, term)))
        for parts in product(*coded):
            names.append(":".join(name for name, *_ in parts))
            rows.append(
                reduce(np.multiply, (x if code is None else x == code for _, x, code in parts))
            )
    return Columns(names, np.array(rows, float))


def _factor(
    factor: Expression, on: Evaluation, is_contrast: bool
) -> Sequence[tuple[str, np.ndarray, int | None]]:
    """Each column's name, and its values or the code that it indicates among them."""
    if on.is_category(factor):
        codes, levels = on.codes(factor)
        first = is_contrast and len(levels) > 1
        return [(f"{factor}[{level}]", codes, k) for k, level in enumerate(levels)][first:]
    base, degree = factor.polynomial()
    x = on.numbers(base)
    if degree is None:
        return [(str(factor), x, None)]
    degree = whole_number(f"The degree of {factor}", degree, 1, MAX_DEGREE)
    # Powers of a number far from 0 differ by less than their rounding.
    is_far = abs(x.mean()) > 1e8 ** (1 / degree) * x.std()
    origin = on.remembered(str(factor), lambda: float(np.sort(x)[len(x) // 2]) * is_far)
    name = f"({base} - {origin:.12g})" if origin else str(base)
    return [(name + f"^{k}" * (k > 1), (x - origin) ** k, None) for k in range(1, degree + 1)]


def linear_term(formula: str, terms: list[Factors], on: Evaluation) -> tuple[Term, Matrix]:
    """The columns, made uncorrelated and of variance 1, so that no fit depends on their units."""
    names, x = named_columns(terms, on)
    centre, transform = map(
        np.array, on.remembered(f"linear terms of {formula}", lambda: _whitening(x))
    )
    weights = transform.any(axis=0).astype(float)
    term = Term(formula, " + ".join(names), "linear", weights, tuple(names), transform, centre)
    return term, transform.T @ (x - centre[:, None])


def offset_term(formula: str, offset: Expression, on: Evaluation) -> tuple[Term, Matrix]:
    label, x = f"offset({offset})", on.numbers(offset)[None]
    centre = np.array(on.remembered(label, lambda: x.mean(axis=1)))
    return Term(formula, label, "offset", np.ones(1), (label,), np.eye(1), centre), x - centre


def _whitening(x: Matrix) -> list[np.ndarray]:
    """The means, and Gram and Schmidt's transform. A column that adds nothing to those before it
    becomes 0."""
    centre, n = x.mean(axis=1), len(x)
    centred = x - centre[:, None]
    triangle = np.linalg.qr(centred.T, mode="r") / np.sqrt(x.shape[1])
    rounding = 1e-13 * np.abs(x).max(axis=1) + 1e-9 * np.linalg.norm(triangle, axis=0)
    transform, found = np.zeros((n, n)), np.zeros_like(triangle)
    for k in range(n):
        weights, rest = np.eye(1, n, k)[0], triangle[:, k]
        for _ in range(2):  # The second pass takes out what the first one's rounding left.
            overlap = rest @ found
            weights, rest = weights - transform @ overlap, rest - found @ overlap
        if (size := np.linalg.norm(rest)) > rounding[k]:
            transform[:, k], found[:, k] = weights / size, rest / size
    return [centre, transform]
