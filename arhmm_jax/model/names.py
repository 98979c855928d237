"""The names by which formulas and constraints point at parameters.

`"step.mean"` is that parameter in every state, `"step.mean[1]"` in one, `"step.phi_2[1]"` one lag,
and `"0->1"` a transition.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from arhmm_jax.errors import InputError
from arhmm_jax.model.family import Family
from arhmm_jax.wording import listed

CHAIN, TPM = "", "tpm"

_TRANSITION = re.compile(r"(\d+)\s*(?:->|→)\s*(\d+)")
_PARAMETER = re.compile(r"(.+)\.(\w+)\s*(?:\[\s*(\d+)\s*\])?")


class Cell(NamedTuple):
    """One number of a model. `position` is its place in a row: a lag, a category, or the state
    that a transition leads to."""

    part: str
    parameter: str
    state: int
    position: int = 0

    @property
    def target(self) -> str:
        return target(self.part, self.parameter)

    @property
    def predictor(self) -> int:
        """A transition's place among the moves out of its state."""
        return self.position - (self.position > self.state)

    def __str__(self) -> str:
        if self.part == CHAIN:
            return f"{self.state}->{self.position}"
        return f"{self.target}[{self.state}]"


def target(part: str, parameter: str) -> str:
    """A parameter in all states."""
    return TPM if part == CHAIN else f"{part}.{parameter}"


def cells_named(name: object, emissions: Mapping[str, Family], n_states: int) -> list[Cell]:
    """The numbers that `name` stands for, state by state."""
    text = "->".join(map(str, name)) if isinstance(name, tuple) else str(name).strip()
    if text == TPM:
        return [Cell(CHAIN, TPM, i, j) for i in range(n_states) for j in range(n_states) if i != j]
    if match := _TRANSITION.fullmatch(text):
        source, to = (_state(text, number, n_states) for number in match.groups())
        if source == to:
            raise InputError(
                f"{text!r} is staying, which takes what the moves leave. Name the moves out of "
                f"state {source}."
            )
        return [Cell(CHAIN, TPM, source, to)]
    match = _PARAMETER.fullmatch(text)
    if match and match[1] in emissions:
        states = range(n_states) if match[3] is None else [_state(text, match[3], n_states)]
        if cells := _cells(match[1], emissions[match[1]], match[2], list(states)):
            return cells
    known = [
        f"{r}.{p}" for r, f in emissions.items() for p in f.parameters() if p != "phi" or f.n_lags
    ]
    hint = " For a mass at zero, give the family zero_mass=True." * ("zero_mass" in text)
    raise InputError(
        f"The model has no parameter {text!r}. It has {listed(known, 30)}, each also for one "
        f"state, as in '{known[0]}[0]', and transitions such as '0->1'.{hint}"
    )


def _cells(response: str, family: Family, name: str, states: list[int]) -> list[Cell]:
    if lags := re.fullmatch(r"phi(?:_([1-9]\d*))?", name):
        chosen = range(family.n_lags) if lags[1] is None else [int(lags[1]) - 1]
        return [Cell(response, "phi", j, k) for j in states for k in chosen if k < family.orders[j]]
    if name not in family.parameters():
        return []
    positions = range(max(len(family.parameters()[name].labels(family)), 1))
    return [Cell(response, name, j, k) for j in states for k in positions]


def _state(name: str, number: str, n_states: int) -> int:
    if int(number) >= n_states:
        raise InputError(f"{name!r} names state {number}. The states are 0 to {n_states - 1}.")
    return int(number)
