"""How one parameter depends on covariates."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from arhmm_jax.model import chain
from arhmm_jax.model.basis import Basis
from arhmm_jax.model.encoded import Design
from arhmm_jax.model.modules import Module, as_tuples, replaced
from arhmm_jax.model.names import CHAIN, Cell, target

ByTerm = Float[np.ndarray, "states predictors terms"]
ByColumn = Float[np.ndarray, "states predictors columns"]

LINEAR_RIDGE = 1e-6
"""The precision given to each linear effect, per standard deviation of its covariate. It keeps the
estimate finite where a transition never happens in some category, and moves no other."""

FIRST_PRECISION = 4.0
"""Where the smoothing parameters start: as if effects of about a half were usual."""


class Size(NamedTuple):
    """A state's linear predictors, and the shape of the design."""

    n_predictors: int
    n_dense: int
    n_grouped: int = 0
    n_levels: int = 0

    @property
    def n_columns(self) -> int:
        return self.n_dense + self.n_grouped * self.n_levels


class Regression(Module):
    """What covariates add to a parameter's linear predictors, of which a state may have several.

    Attributes:
        formulas: For each state and predictor, its formula or None.
        basis: The columns of a fitted model.
        names: The columns of a model that was given coefficients, which are on the user's scale.
        smoothing: For each state, predictor and term, the smoothing parameter and the effective
            degrees of freedom.
        coefficients: For each state, predictor and column.
    """

    part: str = eqx.field(static=True)
    parameter: str = eqx.field(static=True)
    formulas: tuple[tuple[str | None, ...], ...] = eqx.field(static=True)
    size: Size = eqx.field(static=True, default=Size(0, 0))
    basis: Basis | None = eqx.field(static=True, default=None)
    names: tuple[str, ...] = eqx.field(static=True, default=())
    smoothing: tuple[Any, ...] | None = eqx.field(static=True, default=None)
    coefficients: Any = None

    @property
    def target(self) -> str:
        return target(self.part, self.parameter)

    @property
    def distinct_formulas(self) -> list[str]:
        return sorted({formula for row in self.formulas for formula in row if formula})

    @property
    def learnt(self) -> Basis:
        assert self.basis is not None
        return self.basis

    def cells(self) -> list[tuple[tuple[int, int], Cell]]:
        """Each state and predictor, with the number that it drives."""
        return [
            ((j, k), Cell(self.part, self.parameter, j, k + (k >= j) if self.part == CHAIN else 0))
            for j, row in enumerate(self.formulas)
            for k in range(len(row))
        ]

    def predictors(self, design: Design) -> Float[Array, "states predictors rows"]:
        n_dense, n_levels = self.size.n_dense, self.size.n_levels
        eta = jnp.einsum("spc,ct->spt", self.coefficients[..., :n_dense], design.dense)
        for k in range(self.size.n_grouped):
            by_level = self.coefficients[..., n_dense + k * n_levels :][..., :n_levels]
            eta += by_level.at[..., design.level].get(mode="promise_in_bounds") * design.grouped[k]
        return eta

    def with_basis(self, basis: Basis, n_predictors: int) -> Self:
        """Estimates are kept only if they belong to this basis."""
        if basis == self.basis:
            return self
        grouped = [term for term in basis.terms if term.group and term.group == basis.grouping]
        n_levels = len(grouped[0].weights) if grouped else 0
        n_dense = basis.columns[-1].stop - len(grouped) * n_levels
        size = Size(n_predictors, n_dense, len(grouped), n_levels)
        formulas = tuple(
            row if self.part == CHAIN else row[:1] * n_predictors for row in self.formulas
        )
        return type(self)(self.part, self.parameter, formulas, size, basis)

    def canonical(self) -> Self:
        """Without what compiled code need not know, so that designs of one size share it."""
        return replaced(self, formulas=(), basis=None, names=(), smoothing=None)

    def renumbered(self, permutation: Sequence[int]) -> Self:
        def moved(x: Any) -> Any:
            return (
                chain.moves_renumbered(x, permutation)
                if self.part == CHAIN
                else x[list(permutation)]
            )

        return replaced(
            self,
            formulas=as_tuples(moved(np.array(self.formulas, object)).tolist()),
            smoothing=self.smoothing and as_tuples(moved(np.array(self.smoothing)).tolist()),
            coefficients=None if self.coefficients is None else moved(self.coefficients),
        )

    def without_random_effects(self) -> Self:
        kept = [term.kind != "random" for term in self.learnt.terms]
        return replaced(
            self, coefficients=self.coefficients * self.learnt.by_column(np.array(kept))
        )

    def survives(self, permutation: Sequence[int]) -> bool:
        """Whether renumbering changes nothing that a fit may hold as it is."""
        moved = self.renumbered(permutation)
        is_same = self.parameter != "phi" or np.array_equal(self.coefficients, moved.coefficients)
        return is_same and (self.formulas, self.smoothing) == (moved.formulas, moved.smoothing)

    def with_smoothing(self, precisions: ByTerm, edfs: ByTerm) -> Self:
        return replaced(self, smoothing=as_tuples(np.stack([precisions, edfs], -1).tolist()))

    def with_estimates(self, coefficients: Any, smoothing: Any) -> Self:
        """From nested lists, as a file holds them."""
        leaf = np.array(coefficients, np.float64)
        return replaced(self, coefficients=leaf, smoothing=as_tuples(smoothing))

    @property
    def in_use(self) -> Bool[np.ndarray, "states predictors terms"]:
        formulas = np.array(self.formulas, object)[..., None]
        return formulas == np.array([term.formula for term in self.learnt.terms], object)

    @property
    def precisions(self) -> ByTerm:
        """What each term's weights are multiplied by in the penalty."""
        if self.smoothing:
            return np.array(self.smoothing)[..., 0]
        first = {"linear": LINEAR_RIDGE, "offset": 0.0}
        return self.in_use * [first.get(term.kind, FIRST_PRECISION) for term in self.learnt.terms]

    @property
    def edfs(self) -> ByTerm:
        """The degrees of freedom. Those of penalised terms are 0 until they have been estimated."""
        terms = self.learnt.terms
        counts = self.in_use * [np.count_nonzero(t.weights) * (t.kind == "linear") for t in terms]
        if self.smoothing and any(penalised := [term.is_penalised for term in terms]):
            return np.where(penalised, np.array(self.smoothing)[..., 1], counts)
        return counts

    @property
    def weights(self) -> Float[np.ndarray, " columns"]:
        return np.concatenate([term.weights for term in self.learnt.terms])

    @property
    def ridge(self) -> ByColumn:
        """The penalty is half of the sum of these times the squared coefficients."""
        return self.learnt.by_column(self.precisions) * self.weights

    @property
    def bounds(self) -> tuple[ByColumn, ByColumn]:
        """Columns that a predictor does not have are held at 0, and offsets at 1."""
        basis = self.learnt
        used = basis.by_column(self.in_use) & (self.weights > 0)
        is_offset = basis.by_column(np.array([term.kind == "offset" for term in basis.terms]))
        lower, upper = (
            np.where(used, np.where(is_offset, 1.0, far), 0.0) for far in (-np.inf, np.inf)
        )
        return lower, upper
