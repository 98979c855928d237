"""A model's free parameters as one vector in a box, for an optimiser to move."""

from collections.abc import Mapping
from typing import Any

import equinox as eqx
import numpy as np
from jaxtyping import Array, Bool, Float

from arhmm_jax.model import chain
from arhmm_jax.model.family import Family
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.parameters import FAR, Known, Spread


class Coordinates(eqx.Module):
    """The map between a vector and the models of one shape.

    The vector holds the chain's logits, then for each response a table with a row per state and a
    column per parameter and lag. Every state has the largest order, and `bounds` holds the lags
    beyond its own at 0, so that all orders share one compiled program.

    Attributes:
        template: The model, without the values that are to be estimated.
        scales: For each response a typical value, which takes the unit out of its coordinates.
    """

    template: HMM
    scales: tuple[Float[np.ndarray, ""], ...]

    def __init__(self, model: HMM, scales: tuple[Float[np.ndarray, ""], ...]) -> None:
        families = tuple(family.replace(values={}) for family in model.families)
        fixed = {"initial": model.values["initial"]} if model.initial_rule == "given" else {}
        self.template = model.replace(families=families, values=fixed).canonical()
        self.scales = scales

    @property
    def n_logits(self) -> int:
        n = self.template.n_states
        return (n + (self.template.initial_rule == "estimated")) * (n - 1)

    @property
    def size(self) -> int:
        columns = sum(len(column_names(family)) for family in self.template.families)
        return self.n_logits + self.template.n_states * columns

    def split(self, vector: Any) -> tuple[Any, list[Any]]:
        """The chain's logits and each response's table, as views of the last axis."""
        tables, start = [], self.n_logits
        for family in self.template.families:
            shape = self.template.n_states, len(column_names(family))
            stop = start + shape[0] * shape[1]
            tables.append(vector[..., start:stop].reshape(*vector.shape[:-1], *shape))
            start = stop
        return vector[..., : self.n_logits], tables

    def chain(self, logits: Float[Array, " logits"]) -> HMM:
        """The template with the chain's probabilities filled in."""
        n = self.template.n_states
        values = {"tpm": chain.from_logits(logits[: n * (n - 1)].reshape(n, n - 1))}
        if self.template.initial_rule == "estimated":
            values["initial"] = chain.from_logits(logits[None, n * (n - 1) :])[0]
        return self.template.replace(values=self.template.values | values)

    def family(self, index: int, table: Float[Array, "states columns"]) -> Family:
        """The distribution of the response at `index`."""
        family = self.template.families[index]
        values: dict[str, Any] = {}
        for name, parameter in family.parameters().items():
            if name == "phi":
                raw = table[:, : family.n_lags]
            else:
                raw = table[:, column_names(family).index(name)]
            values[name] = parameter.constrain(raw, values | {"scale": self.scales[index]})
        return family.replace(values=values)

    def families(self, vector: Float[Array, " coordinates"]) -> tuple[Family, ...]:
        return tuple(self.family(index, table) for index, table in enumerate(self.split(vector)[1]))

    def model(self, vector: Float[Array, " coordinates"]) -> HMM:
        return self.chain(self.split(vector)[0]).replace(families=self.families(vector))

    def spreads(self) -> Bool[np.ndarray, " coordinates"]:
        """Which coordinates set the width of a state."""
        mask = np.zeros(self.size, bool)
        for family, table in zip(self.template.families, self.split(mask)[1], strict=True):
            table[:] = [isinstance(family.parameters()[n], Spread) for n in column_names(family)]
        return mask

    def vectors(
        self, chain_values: Mapping[str, Known], emissions: list[dict[str, Known]]
    ) -> Float[np.ndarray, "starts coordinates"]:
        """The vectors of many sets of values, which are stacked along their first axis."""
        parts = [chain.to_logits(chain_values["tpm"])]
        if self.template.initial_rule == "estimated":
            parts.append(chain.to_logits(chain_values["initial"][:, None]))
        for family, values, scale in zip(
            self.template.families, emissions, self.scales, strict=True
        ):
            columns = [
                np.atleast_3d(parameter.unconstrain(values[name], values | {"scale": scale}))
                for name, parameter in family.parameters().items()
            ]
            parts.append(np.concatenate(columns, axis=-1))
        return np.concatenate([part.reshape(len(part), -1) for part in parts], axis=-1)

    def bounds(self, model: HMM) -> Float[np.ndarray, "2 coordinates"]:
        """The lower and the upper bounds under which each state has its order in `model`."""
        parts = [np.tile([-FAR, FAR], (self.n_logits, 1))]
        for family in model.families:
            parameters = family.parameters()
            row = [parameters[name].bounds for name in column_names(family)]
            table = np.tile(row, (model.n_states, 1, 1))
            for state, order in enumerate(np.atleast_1d(family.order)):
                table[state, order : family.n_lags] = 0.0
            parts.append(table.reshape(-1, 2))
        return np.concatenate(parts).T


def column_names(family: Family) -> list[str]:
    """The parameter that each column of a response's table belongs to."""
    return ["phi"] * family.n_lags + [name for name in family.parameters() if name != "phi"]
