"""What a fit must respect: parameters that are fixed or shared, and states that are known."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from arhmm_jax.errors import InputError
from arhmm_jax.model.family import Family
from arhmm_jax.model.names import CHAIN, Cell, cells_named

Emissions = Mapping[str, Family]


class Constraints(NamedTuple):
    """The constraints of one model.

    Attributes:
        fixed: Numbers with their values.
        shared: Groups of equal numbers. The first of each is estimated, and the rest follow it.
        known_states: The column that holds the states of some rows.
        labelled: The states that occur in that column.
    """

    fixed: tuple[tuple[Cell, float], ...] = ()
    shared: tuple[tuple[Cell, ...], ...] = ()
    known_states: str | None = None
    labelled: tuple[int, ...] = ()

    @property
    def followers(self) -> dict[Cell, Cell]:
        """Each number that copies another, with that one."""
        return {cell: group[0] for group in self.shared for cell in group[1:]}

    @property
    def bound(self) -> list[Cell]:
        """The numbers that are not estimated for themselves."""
        return [*dict(self.fixed), *self.followers]

    @property
    def forbidden(self) -> list[Cell]:
        return [cell for cell, value in self.fixed if cell.part == CHAIN and value == 0]

    def fixed_moves(self, n_states: int) -> np.ndarray:
        """Which transition probabilities are fixed."""
        held = np.zeros((n_states, n_states), bool)
        for cell, _ in self.fixed:
            if cell.part == CHAIN:
                held[cell.state, cell.position] = True
        return held

    def canonical(self) -> "Constraints":
        """Without what compiled code need not know, so that more models share it."""
        return Constraints(tuple((cell, float(x != 0)) for cell, x in self.fixed), self.shared)

    def as_arguments(self) -> dict[str, Any]:
        """The arguments of `HMM` that say this."""
        fixed: dict[str, list[float]] = {}
        for cell, value in self.fixed:
            lag = f"{cell.target}_{cell.position + 1}[{cell.state}]"
            fixed.setdefault(lag if cell.parameter == "phi" else str(cell), []).append(value)
        shared = dict.fromkeys(" = ".join(map(str, group)) for group in self.shared)
        return {
            "fixed": {name: x[0] if len(x) == 1 else x for name, x in fixed.items()} or None,
            "shared": list(shared) or None,
            "known_states": self.known_states,
        }

    def marks(self, state: int) -> tuple[Any, ...]:
        """What tells which state this is, however its rows compare with the others'."""
        values = [(c.target, c.position, x) for c, x in self.fixed if c.part and c.state == state]
        return state if state in self.labelled else None, *sorted(values)

    def survive(self, permutation: Sequence[int]) -> bool:
        """Whether they say the same once the states are renumbered."""

        def moved(cell: Cell) -> Cell:
            position = permutation[cell.position] if cell.part == CHAIN else cell.position
            return cell._replace(state=permutation[cell.state], position=position)

        groups = set(map(frozenset, self.shared))
        return (
            all(permutation[state] == state for state in self.labelled)
            and {moved(cell): value for cell, value in self.fixed} == dict(self.fixed)
            and {frozenset(map(moved, group)) for group in groups} == groups
        )


def declared_constraints(
    emissions: Emissions, n_states: int, fixed: Any, shared: Any, known_states: Any
) -> Constraints:
    """Check the arguments of `HMM`."""
    if not isinstance(known_states, str | None):
        raise InputError(
            f"known_states is a {type(known_states).__name__}. Give the name of the column that "
            "holds them."
        )
    values = {} if fixed is None else _fixed(fixed, emissions, n_states)
    groups = [] if shared is None else _shared(shared, emissions, n_states)
    for cell in values.keys() & {cell for group in groups for cell in group}:
        raise InputError(f"'{cell}' is both fixed and shared. Fix each of the equal parameters.")
    return Constraints(tuple(sorted(values.items())), tuple(groups), known_states)


def _fixed(fixed: Any, emissions: Emissions, n_states: int) -> dict[Cell, float]:
    if not isinstance(fixed, Mapping):
        raise InputError(f"fixed is {fixed!r}. Give names and values: {{'angle.mean': 0}}.")
    values: dict[Cell, float] = {}
    for name, value in fixed.items():
        cells = _rows_named(name, emissions, n_states)
        for cell, number in zip(cells, _one_for_each(name, value, cells), strict=True):
            if values.setdefault(cell, number) != number:
                raise InputError(f"'{cell}' is fixed twice, at different values. Keep one.")
    for _, own in groupby(sorted(values), lambda cell: cell[:3]):
        first, *_ = cells = list(own)
        row = np.array([values[cell] for cell in cells])
        if first.part == CHAIN:
            is_valid = (row >= 0).all() and row.sum() < 1
            requirement = "Give probabilities of at least 0 that leave some for staying."
        else:
            parameter = emissions[first.part].parameters()[first.parameter]
            is_valid = np.isfinite(row).all() and parameter.allows(row).all()
            requirement = parameter.requirement
        if not is_valid:
            raise InputError(f"'{first}' is fixed at {row.squeeze().tolist()}. {requirement}")
    return values


def _one_for_each(name: object, value: Any, cells: list[Cell]) -> list[float]:
    """One number for all, one row for all states, or a number for each cell."""
    try:
        numbers = np.hstack(value if isinstance(value, list | tuple) else [value]).astype(float)
    except (TypeError, ValueError):
        numbers = np.zeros(0)
    if numbers.size == len(cells):
        return numbers.ravel().tolist()
    if numbers.size in (1, max(cell.position for cell in cells) + 1):
        return [float(numbers.flat[cell.position % numbers.size]) for cell in cells]
    raise InputError(f"{name!r} is fixed at {value!r}. Give one number, or {len(cells)}.")


def _shared(shared: Any, emissions: Emissions, n_states: int) -> list[tuple[Cell, ...]]:
    entries = list(shared) if isinstance(shared, list | tuple | set) else [shared]
    groups: list[set[Cell]] = []
    for entry in entries:
        for group in _equal_cells(entry, emissions, n_states):
            touching = [other for other in groups if other & group]
            groups = [other for other in groups if not other & group] + [group.union(*touching)]
    return sorted(tuple(sorted(group)) for group in groups)


def _equal_cells(entry: Any, emissions: Emissions, n_states: int) -> Iterable[set[Cell]]:
    usage = "Write 'step.sd' to share it between states, or 'x.sd = y.sd' or '0->1 = 1->0'."
    if not isinstance(entry, str) or ".phi_" in entry:
        raise InputError(f"shared holds {entry!r}, which is no name of whole parameters. {usage}")
    sides = [_by_state(_rows_named(name, emissions, n_states)) for name in entry.split("=")]
    if len(sides) > 1 and all(len(side) == len(sides[0]) > 1 for side in sides):
        equals: list[Sequence[list[Cell]]] = list(zip(*sides, strict=True))
    else:
        equals = [[row for side in sides for row in side]]
    for rows in equals:
        if len({row[0] for row in rows}) < 2:
            raise InputError(f"{entry!r} is shared with nothing. {usage}")
        kinds = {
            (len(row), part and type(emissions[part].parameters()[parameter]))
            for row in rows
            for part, parameter, *_ in row
        }
        if len(kinds) > 1:
            raise InputError(f"{entry!r} cannot be shared. Name parameters of one kind and order.")
        yield from map(set, zip(*rows, strict=True))


def _by_state(cells: list[Cell]) -> list[list[Cell]]:
    """Each state's row of values. A transition stands alone."""
    return [list(row) for _, row in groupby(cells, lambda c: c if c.part == CHAIN else c.state)]


def _rows_named(name: object, emissions: Emissions, n_states: int) -> list[Cell]:
    cells = cells_named(name, emissions, n_states)
    family = emissions[cells[0].part] if cells and cells[0].part else None
    if not cells or (family and not family.parameters()[cells[0].parameter].labels(family)):
        raise InputError(f"{name!r} has no values yet. Give its categories, or more states.")
    return cells
