"""Expressions computed on a table, with what was learnt from the fitted one."""

import ast
import json
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from arhmm_jax.data.formulas.covariates import Values
from arhmm_jax.data.formulas.expressions import Expression, called, operation
from arhmm_jax.data.table import labels, refuse_cells
from arhmm_jax.errors import InputError
from arhmm_jax.wording import as_label, listed

MAX_COLUMNS = 500
MAX_ENTRIES = 200_000_000


@dataclass
class Evaluation:
    """One regression's view of a table.

    Attributes:
        values: The covariates.
        memory: What is learnt from the first table that is seen, and reused for every later one.
    """

    values: Mapping[str, Values]
    table: pd.DataFrame
    track: Hashable | None
    memory: dict[str, Any]
    n_columns: int = 0

    def remembered(self, key: str, learn: Callable[[], Any]) -> Any:
        """As lists and numbers, which is how a saved model holds it."""
        if key not in self.memory:
            self.memory[key] = json.loads(json.dumps(learn(), default=np.ndarray.tolist))
        return self.memory[key]

    def make_room(self, n_columns: int, label: str) -> None:
        self.n_columns += n_columns
        most = min(MAX_COLUMNS, MAX_ENTRIES // len(self.table))
        if self.n_columns > most:
            raise InputError(
                f"With {label}, a parameter's formulas have {self.n_columns:,} columns, and on "
                f"{len(self.table):,} rows the limit is {most:,}. Use fewer categories or knots, "
                "or for many tracks a random effect, (1 | id)."
            )

    def is_category(self, expression: Expression) -> bool:
        is_text = expression.is_column and isinstance(self.values[expression.text], pd.Categorical)
        return is_text or expression.is_category

    def numbers(self, expression: Expression) -> Float[np.ndarray, " rows"]:
        if expression.is_category or expression.polynomial()[1]:
            raise InputError(f"A single number is needed where the formula has {expression}.")
        with np.errstate(all="ignore"):
            x = self._number(expression.tree)
        self._refuse(expression, ~np.isfinite(x), f"There {expression} is not a finite number.")
        return x

    def codes(self, expression: Expression) -> tuple[Int[np.ndarray, " rows"], list[str]]:
        """Each row's category, among those that were fitted."""
        own = self.labels(expression)
        levels = self.remembered(f"levels of {expression}", lambda: list(own.categories))
        codes = own.set_categories(levels).codes
        remedy = (
            f"The model was not fitted to that category of {expression}. It has {listed(levels)}."
        )
        self._refuse(expression, codes < 0, remedy)
        return codes, levels

    def labels(self, expression: Expression) -> pd.Categorical:
        own = (
            self.values[expression.text] if expression.is_column else self._number(expression.tree)
        )
        return own if isinstance(own, pd.Categorical) else labels(pd.Series(own))

    def _number(self, tree: ast.expr) -> Any:
        function, operands = operation(tree)
        if (
            function in (np.equal, np.not_equal)
            and (same := self._same_category(*operands)) is not None
        ):
            return 1.0 * (same == (function is np.equal))
        if function is not None:
            return np.asarray(function(*map(self._number, operands)), float)
        if operands:
            x = self._number(operands[0])
            mean, sd = self.remembered(ast.unparse(tree), lambda: [np.mean(x), np.std(x, ddof=1)])
            return (x - mean) / (sd or 1 if called(tree) == "scale" else 1)
        value = (
            self.values[tree.id] if isinstance(tree, ast.Name) else getattr(tree, "value", np.pi)
        )
        if isinstance(value, str | pd.Categorical):
            raise InputError(
                f"{ast.unparse(tree)} is a category, where the formula needs a number."
            )
        return np.asarray(value, float)

    def _same_category(self, column: ast.expr, level: ast.expr) -> Bool[np.ndarray, " rows"] | None:
        """For `habitat == "forest"`, and None for a comparison of numbers."""
        name = Expression.at(column)
        if not (isinstance(level, ast.Constant) and self.is_category(name)):
            return None
        codes, levels = self.codes(name)
        if as_label(level.value) not in levels:
            raise InputError(f"{name} has no category {level.value!r}. It has {listed(levels)}.")
        return codes == levels.index(as_label(level.value))

    def _refuse(self, expression: Expression, bad: Bool[np.ndarray, " rows"], remedy: str) -> None:
        if bad.any():
            name = expression.columns[0]
            frame = self.table.assign(**{name: self.values[name]})
            refuse_cells(frame, name, bad, remedy, self.track)
