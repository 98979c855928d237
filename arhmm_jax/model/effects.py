"""The formulas and coefficients that a model is given, checked and sorted into regressions."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from arhmm_jax.errors import InputError
from arhmm_jax.model.constraints import Constraints, Emissions
from arhmm_jax.model.modules import as_leaf, replaced
from arhmm_jax.model.names import CHAIN, TPM, Cell, cells_named
from arhmm_jax.model.regression import Regression, Size


def declared_regressions(
    emissions: Emissions,
    n_states: int,
    constraints: Constraints,
    transitions: Any,
    formulas: Any,
    coefficients: Any,
) -> tuple[Regression, ...]:
    """Check the arguments of `HMM`. A name for few cells overrides one for many."""
    moves = transitions if isinstance(transitions, Mapping | None) else {TPM: transitions}
    of_cell: dict[Cell, str | None] = {}
    for argument, entries in [("transitions", moves), ("formulas", formulas)]:
        for name, cells, formula in _entries(argument, entries, emissions, n_states):
            if any((cell.part == CHAIN) != (argument == "transitions") for cell in cells):
                raise InputError(
                    f"{name!r} is in {argument}. Give transitions= the formulas of transitions, "
                    "and formulas= those of the responses' parameters."
                )
            free = [cell for cell in cells if cell not in map(_predictor, dict(constraints.fixed))]
            if _partly_fixed(cells, constraints, emissions):
                raise InputError(
                    f"{name!r} has a formula, which acts on all lags, and one of them is fixed."
                )
            if not cells and argument == "transitions":
                raise InputError(
                    "A model of one state has no transitions. Leave out their formula."
                )
            if not free:
                raise InputError(f"{name!r} has a formula, but nothing that is free to vary.")
            of_cell |= dict.fromkeys(free, _checked(name, formula))
    regressions = {
        cell.target: Regression(cell.part, cell.parameter, _table(cell, of_cell, n_states))
        for cell in sorted(of_cell)
        if of_cell[cell]
    }
    for pair in constraints.followers.items():
        own = [regressions.get(cell.target) for cell in pair]
        kinds = {
            (of_cell.get(_predictor(c)), *(r.distinct_formulas if r else ()))
            for c, r in zip(pair, own, strict=True)
        }
        if len(kinds) > 1:
            raise InputError(
                f"'{pair[1]}' and '{pair[0]}' are shared. Give them the same formulas."
            )

    given: dict[Cell, Mapping[str, Any]] = {}
    for name, cells, values in _entries("coefficients", coefficients, emissions, n_states):
        used = [cell for cell in cells if of_cell.get(cell)]
        if not used or not isinstance(values, Mapping):
            raise InputError(
                f"coefficients[{name!r}] is {values!r}. Give that parameter a formula, and here "
                "a number for each of its covariates, such as {'temp': 0.5, 'habitat[forest]': 1}."
            )
        given |= dict.fromkeys(used, values)
    return tuple(_with_values(r, given, n_states) if given else r for r in regressions.values())


def as_arguments(regressions: Sequence[Regression]) -> dict[str, Any]:
    """The arguments of `HMM` that give these formulas."""
    found: dict[str, Any] = {}
    for regression in regressions:
        named = {
            str(cell): regression.formulas[index[0]][index[1]] for index, cell in regression.cells()
        }
        if len({*named.values()}) == 1:
            named = {regression.target: regression.formulas[0][0]}
        named = {name: formula for name, formula in named.items() if formula}
        if regression.part == CHAIN:
            found["transitions"] = named.get(TPM, named)
        else:
            found.setdefault("formulas", {}).update(named)
    return found


def _entries(
    argument: str, entries: Any, emissions: Emissions, n_states: int
) -> list[tuple[Any, list[Cell], Any]]:
    if not isinstance(entries, Mapping | None):
        raise InputError(f"{argument} is {entries!r}. Give a dict with names such as 'step.mean'.")
    found = []
    for name, value in (entries or {}).items():
        if ".phi_" in str(name):
            raise InputError(f"{name!r} is one lag. A formula acts on all: leave out the number.")
        cells = dict.fromkeys(map(_predictor, cells_named(name, emissions, n_states)))
        found.append((name, list(cells), value))
    return sorted(found, key=lambda entry: -len(entry[1]))


def _predictor(cell: Cell) -> Cell:
    """A state's row of values has one formula, but each transition has its own."""
    return cell if cell.part == CHAIN else cell._replace(position=0)


def _partly_fixed(cells: list[Cell], constraints: Constraints, emissions: Emissions) -> bool:
    n_fixed = Counter(map(_predictor, dict(constraints.fixed)))
    lagged = (cell for cell in cells if cell.parameter == "phi")
    return any(0 < n_fixed[cell] < emissions[cell.part].orders[cell.state] for cell in lagged)


def _checked(name: Any, formula: Any) -> str | None:
    if not isinstance(formula, str | None):
        raise InputError(
            f"The formula of {name!r} is {formula!r}. Give text, such as 'temp + s(slope)'."
        )
    text = (formula or "").strip().removeprefix("~").strip()
    return None if text in ("", "1") else text


def _table(like: Cell, entries: Mapping[Cell, Any], n_states: int) -> tuple[tuple[Any, ...], ...]:
    """The entries for the parameter of `like`, by state and predictor."""
    return tuple(
        tuple(
            entries.get(like._replace(state=state, position=position))
            for position in (range(n_states) if like.part == CHAIN else [0])
            if like.part != CHAIN or position != state
        )
        for state in range(n_states)
    )


def _with_values(
    regression: Regression, given: Mapping[Cell, Mapping[str, Any]], n_states: int
) -> Regression:
    table = _table(Cell(regression.part, regression.parameter, 0), given, n_states)
    names = tuple(dict.fromkeys(name for row in table for own in row for name in own or ()))
    values = [[[(own or {}).get(name, 0.0) for name in names] for own in row] for row in table]
    leaf = as_leaf(f"A coefficient of {regression.target}", values)
    size = Size(len(table[0]), len(names))
    if leaf.shape != (n_states, *size[:2]):
        raise InputError(f"Give one number for each coefficient of {regression.target}.")
    return replaced(regression, names=names, size=size, coefficients=leaf)
