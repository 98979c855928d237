"""What a fit has learnt of its covariates, which turns any table into the same columns again."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from jaxtyping import Float


class Covariate(NamedTuple):
    """A column as it was fitted: a category with its `levels`, or a number from `low` to `high`."""

    name: str
    typical: float | str
    levels: tuple[str, ...] | None = None
    low: float = 0.0
    high: float = 0.0


class Term(NamedTuple):
    """A run of a design's columns. They are centred and have no unit.

    Attributes:
        formula: The formula that it comes from.
        label: How that writes it. A smooth has two terms of one label: its line and its bends.
        weights: For each column, its share of the penalty. At 0 the column is empty.
        names: What the user's coefficients belong to: covariates, or the levels of a random effect.
        transform: Takes the columns' coefficients to the user's. For random effects, a number.
        centre: The averages that were taken out of the user's columns.
        group: The covariate that a random effect belongs to.
    """

    formula: str
    label: str
    kind: Literal["linear", "offset", "smooth", "random"]
    weights: Float[np.ndarray, " columns"]
    names: tuple[str, ...] = ()
    transform: Float[np.ndarray, "*names_by_columns"] = np.zeros(())
    centre: Float[np.ndarray, "*names"] = np.zeros(())
    group: str | None = None

    @property
    def is_penalised(self) -> bool:
        return self.kind in ("smooth", "random")


@dataclass(frozen=True, eq=False)
class Basis:
    """The columns of one parameter's regression. It is plain data, and equal to its copies.

    Attributes:
        terms: In the order of the columns. The random effects of `grouping` come last.
        grouping: The covariate whose random effects are held as each row's level, and not as a
            column for each. No fitted segment has two of its levels.
        unit: What all columns are multiplied by: the data's, for a parameter in the data's unit.
        memory: The levels, knots and rotations that were found in the fitted data.
    """

    terms: tuple[Term, ...]
    covariates: tuple[Covariate, ...]
    grouping: str | None
    unit: float
    memory: dict[str, Any]

    @cached_property
    def digest(self) -> str:
        parts = self.terms, self.covariates, self.grouping, self.unit, self.memory
        text = json.dumps(parts, default=np.ndarray.tolist, sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Basis) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"<Basis of {', '.join(dict.fromkeys(term.label for term in self.terms))}>"

    @cached_property
    def columns(self) -> list[slice]:
        """Where each term lies."""
        ends = np.cumsum([len(term.weights) for term in self.terms]).tolist()
        return [slice(start, stop) for start, stop in zip([0, *ends], ends, strict=False)]

    def by_column(self, by_term: np.ndarray) -> np.ndarray:
        """Repeat an entry per term, on the last axis, for each of its columns."""
        return by_term.repeat([len(term.weights) for term in self.terms], axis=-1)
