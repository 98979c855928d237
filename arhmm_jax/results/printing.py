"""Results as a terminal and a notebook show them."""

import html
import shutil
import textwrap
from abc import ABC, abstractmethod

import numpy as np
import pandas as pd
from jaxtyping import Float

from arhmm_jax.model.hmm import HMM
from arhmm_jax.results.tables import parameter_table


class Tabular(ABC):
    """A result that prints as a headline and its table."""

    @property
    @abstractmethod
    def table(self) -> pd.DataFrame: ...

    @abstractmethod
    def _headline(self) -> str: ...

    def __repr__(self) -> str:
        width = shutil.get_terminal_size((140, 24)).columns
        shown = self.table.round(3).to_string(
            max_rows=40, min_rows=10, max_colwidth=50, line_width=width
        )
        return f"{self._headline()}\n\n{shown}"

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(self._headline())}</p>{self.table.to_html(max_rows=40)}"


def as_text(headlines: list[str], model: HMM, shares: Float[np.ndarray, " states"]) -> str:
    head = "\n".join(textwrap.fill(line, 100) for line in headlines)
    return f"{head}\n\n{_by_state(model, shares).to_string()}"


def as_html(headlines: list[str], model: HMM, shares: Float[np.ndarray, " states"]) -> str:
    head = "<br>".join(html.escape(line) for line in headlines)
    return f"<p>{head}</p>{_by_state(model, shares).to_html()}"


def _by_state(model: HMM, shares: Float[np.ndarray, " states"]) -> pd.DataFrame:
    """A row per parameter and a column per state, as text."""
    rows: dict[tuple[str, str], list[str]] = {}
    for part, name, state, estimate in parameter_table(model).itertuples(index=False):
        is_share = part == "chain" or name.startswith("phi")
        cells = rows.setdefault((part, name.replace("to_", "to state ")), [""] * model.n_states)
        cells[state] = f"{estimate:.4f}" if is_share else f"{estimate:#.5g}".rstrip(".")
    rows["chain", "share of rows"] = [f"{share:.4f}" for share in shares]
    columns = [f"state {state}" for state in range(model.n_states)]
    return pd.DataFrame(list(rows.values()), pd.MultiIndex.from_tuples(list(rows)), columns)
