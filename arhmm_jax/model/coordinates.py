"""A model's free parameters as one vector in a box, for an optimiser to move."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Self

import jax
import numpy as np
from jaxtyping import Array, Bool, Float, Shaped

from arhmm_jax.model import chain
from arhmm_jax.model.family import Family
from arhmm_jax.model.hmm import HMM, Orders
from arhmm_jax.model.modules import replaced
from arhmm_jax.model.parameters import FAR, Known, Parameter

Mask = Bool[np.ndarray, " coordinates"]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Coordinates:
    """The map between a vector and the models of one shape.

    The vector holds the chain's logits, then for each response a table with a row per state and a
    column per lag and per other parameter. Every state has the largest order, and `bounds` holds
    the lags beyond its own at 0, so that all orders share one compiled program.

    Attributes:
        template: The model, without the values that are to be estimated.
        scales: For each response a typical value, which takes the unit out of its coordinates.
        columns: For each response, the parameter that each column of its table belongs to.
    """

    template: HMM
    scales: tuple[float, ...]
    columns: tuple[tuple[Parameter, ...], ...] = field(metadata={"static": True})

    @classmethod
    def of(cls, model: HMM, scales: tuple[float, ...]) -> Self:
        families = tuple(replaced(family, values={}) for family in model.families)
        fixed = {"initial": model.values["initial"]} if model.initial_rule == "given" else {}
        template = replaced(model, families=families, values=fixed).canonical()
        return cls(template, scales, tuple(table_columns(family) for family in families))

    @property
    def n_logits(self) -> int:
        n = self.template.n_states
        return (n + (self.template.initial_rule == "estimated")) * (n - 1)

    def split(self, vector: Any) -> tuple[Any, list[Any]]:
        """The chain's logits and each response's table, from the last axis."""
        n, tables, start = self.template.n_states, [], self.n_logits
        for columns in self.columns:
            stop = start + n * len(columns)
            tables.append(vector[..., start:stop].reshape(*vector.shape[:-1], n, len(columns)))
            start = stop
        return vector[..., : self.n_logits], tables

    def chain(self, logits: Float[Array, " logits"]) -> HMM:
        """The template with the chain's probabilities filled in."""
        n = self.template.n_states
        values = {"tpm": chain.from_logits(logits[: n * (n - 1)].reshape(n, n - 1))}
        if self.template.initial_rule == "estimated":
            values["initial"] = chain.from_logits(logits[None, n * (n - 1) :])[0]
        return replaced(self.template, values=self.template.values | values)

    def family(self, index: int, table: Float[Array, "states columns"]) -> Family:
        """The distribution of the response at `index`."""
        family = self.template.families[index]
        values: dict[str, Any] = {}
        for name, parameter in family.parameters().items():
            if name == "phi":
                raw = table[:, : family.n_lags]
            else:
                raw = table[:, self.columns[index].index(parameter)]
            values[name] = parameter.constrain(raw, values | {"scale": self.scales[index]})
        return replaced(family, values=values)

    def families(self, vector: Float[Array, " coordinates"]) -> tuple[Family, ...]:
        return tuple(self.family(index, table) for index, table in enumerate(self.split(vector)[1]))

    def model(self, vector: Float[Array, " coordinates"]) -> HMM:
        return replaced(self.chain(self.split(vector)[0]), families=self.families(vector))

    def vectors(
        self, chain_values: Mapping[str, Known], emissions: list[dict[str, Known]]
    ) -> Float[np.ndarray, "starts coordinates"]:
        """The vectors of many sets of values, which are stacked along their first axis."""
        parts = [chain.to_logits(chain_values["tpm"])]
        if self.template.initial_rule == "estimated":
            parts.append(chain.to_logits(chain_values["initial"][:, None]))
        for columns, values, scale in zip(self.columns, emissions, self.scales, strict=True):
            context = values | {"scale": scale}
            raws = [p.unconstrain(values[p.name], context) for p in dict.fromkeys(columns)]
            parts.append(np.concatenate([np.atleast_3d(raw) for raw in raws], axis=-1))
        return np.concatenate([part.reshape(len(part), -1) for part in parts], axis=-1)

    def vector(self, model: HMM) -> Float[np.ndarray, " coordinates"]:
        """The vector of a model that has all its values."""
        stacked = jax.tree.map(lambda leaf: leaf[None], model.canonical(self.template.n_lags))
        return self.vectors(stacked.values, [family.values for family in stacked.families])[0]

    def bounds(self, orders: Orders) -> Float[np.ndarray, "2 coordinates"]:
        """The lower and the upper bounds under which the states have these orders."""
        pairs = [(-FAR, FAR)] * self.n_logits
        for columns, n_lags, own in zip(self.columns, self.template.n_lags, orders, strict=True):
            for order in own:
                unused = range(order, n_lags)
                pairs += [(0.0, 0.0) if i in unused else p.bounds for i, p in enumerate(columns)]
        return np.array(pairs).T

    def of_kind(self, kind: type[Parameter]) -> Mask:
        """Which coordinates belong to this kind of parameter."""
        return _of_kind(kind, self.columns, self.template.n_states, self.n_logits)

    def from_cells(self, cells: Shaped[np.ndarray, "*responses_and_states"] | bool) -> np.ndarray:
        """For each coordinate the value of its response and state, and 0 for the chain's."""
        chosen = np.broadcast_to(cells, (len(self.columns), self.template.n_states))
        tables = [own.repeat(len(c)) for own, c in zip(chosen, self.columns, strict=True)]
        return np.concatenate([np.zeros(self.n_logits, bool), *tables])


@cache
def _of_kind(
    kind: type[Parameter], columns: tuple[tuple[Parameter, ...], ...], n_states: int, n_logits: int
) -> Mask:
    tables = [isinstance(parameter, kind) for own in columns for parameter in own * n_states]
    return np.array([False] * n_logits + tables)


def table_columns(family: Family) -> tuple[Parameter, ...]:
    """The parameter that each column of a response's table belongs to."""
    phi, *others = family.parameters().values()
    return (phi,) * family.n_lags + tuple(others)
