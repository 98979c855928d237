"""Results as a terminal and a notebook show them."""

import html
import re
import shutil
import textwrap
from abc import ABC, abstractmethod

import numpy as np
import pandas as pd
from jaxtyping import Float

from arhmm_jax.model.hmm import HMM
from arhmm_jax.results.effects import coefficient_table, smooth_table
from arhmm_jax.results.tables import parameter_entries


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

    def enter(part: str, name: str, state: int, text: str) -> None:
        name = re.sub(r"^to_(?=\d)", "to state ", name)
        rows.setdefault((part, name), [""] * model.n_states)[state] = text

    for part, name, state, estimate in parameter_entries(model):
        is_share = part == "chain" or name.startswith(("phi", "prob_"))
        enter(part, name, state, f"{estimate:.4f}" if is_share else _digits(estimate))
    rows["chain", "share of rows"] = [f"{share:.4f}" for share in shares]
    if model.regressions:
        for part, name, state, term, link, estimate in coefficient_table(model).to_numpy():
            enter(f"{link} {_predictor(part, name)}", term, state, _digits(estimate))
        for part, name, state, term, edf, sd in smooth_table(model).to_numpy():
            heading = next(own for own, _ in rows if own.endswith(f" {_predictor(part, name)}"))
            enter(heading, f"{term}, edf", state, f"{edf:.2f}")
            if not np.isnan(sd):
                enter(heading, f"{term}, sd", state, _digits(sd))
    parts = list(dict.fromkeys(part for part, _ in rows))
    keys = sorted(rows, key=lambda key: parts.index(key[0]))
    columns = [f"state {state}" for state in range(model.n_states)]
    return pd.DataFrame([rows[key] for key in keys], pd.MultiIndex.from_tuples(keys), columns)


def _predictor(part: str, name: str) -> str:
    return name.replace("to_", "to state ") if part == "chain" else f"{part} {name}"


def _digits(number: float) -> str:
    return f"{number:#.5g}".rstrip(".")
