"""A model's free parameters as one vector in a box, for an optimiser to move."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from arhmm_jax.model import chain
from arhmm_jax.model.family import Column, Family
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.links import Known
from arhmm_jax.model.modules import replaced
from arhmm_jax.model.parameters import Context
from arhmm_jax.model.regression import Regression
from arhmm_jax.model.slots import Slots

Vector = Float[Array, " coordinates"]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Coordinates:
    """The map between a vector and the models of one shape.

    Attributes:
        template: The model, without the values that are to be estimated.
        units: For each response and parameter, the origin and scale of its coordinates.
    """

    template: HMM
    units: tuple[Float[Any, "parameters 2"], ...]
    slots: Slots = field(metadata={"static": True})

    @classmethod
    def of(cls, model: HMM, samples: Sequence[Column]) -> Self:
        """`samples` holds observed values of each response's first feature."""
        families = tuple(replaced(family, values={}) for family in model.families)
        regressions = tuple(replaced(own, coefficients=None) for own in model.regressions)
        fixed = {"initial": model.values["initial"]} if model.initial_rule == "given" else {}
        template = replaced(model, families=families, regressions=regressions, values=fixed)
        units = tuple(
            np.array([parameter.units(x) for parameter in family.parameters().values()])
            for family, x in zip(families, samples, strict=True)
        )
        return cls(template.canonical(), units, Slots.of(template))

    def chain(self, logits: Float[Array, " logits"]) -> HMM:
        """The template with the chain's probabilities filled in."""
        moves = self.slots.moves
        values = {
            "tpm": chain.from_logits(
                logits[: moves.size].reshape(moves.shape), self.slots.held[moves]
            )
        }
        if self.template.initial_rule == "estimated":
            values["initial"] = chain.initial_from_logits(logits[moves.size :])
        return replaced(self.template, values=self.template.values | values)

    def family(self, index: int, table: Float[Array, "states columns"]) -> Family:
        """The distribution of the response at `index`."""
        family = self.template.families[index]
        values: dict[str, Any] = {}
        for (parameter, columns, held), units in zip(
            self.slots.spans[index], self.units[index], strict=True
        ):
            raw, context = table[:, columns], Context(values, *units)
            if held is not None:
                values[parameter.name] = parameter.constrain_rest(raw, held, context)
            else:
                values[parameter.name] = parameter.constrain(raw, context)
        return replaced(family, values=values)

    def families(self, vector: Vector) -> tuple[Family, ...]:
        return tuple(
            self.family(i, table) for i, table in enumerate(self.slots.split(vector).tables)
        )

    def regressions(self, vector: Vector) -> tuple[Regression, ...]:
        pairs = zip(self.template.regressions, self.slots.split(vector).effects, strict=True)
        return tuple(replaced(regression, coefficients=own) for regression, own in pairs)

    def model(self, vector: Vector) -> HMM:
        vector = self.tied(vector)
        model = self.chain(self.slots.split(vector).logits)
        return replaced(model, families=self.families(vector), regressions=self.regressions(vector))

    def tied(self, vector: Vector) -> Vector:
        """Fill in the slots that copy others. The methods for parts of a model expect that."""
        followers, leaders = self.slots.ties
        # A shared mean is the unit of an sd, which may be shared in its turn.
        for _ in {group[0].target for group in self.slots.constraints.shared}:
            logits, _tables, effects = self.slots.split(vector)
            tables = [
                jnp.column_stack(
                    [p.explicit(family.values[name]) for name, p in family.parameters().items()]
                )
                for family in self.families(vector)
            ]
            values = jnp.concatenate([part.ravel() for part in (logits, *tables, *effects)])
            vector = jnp.asarray(vector).at[followers].set(values[leaders])
        return vector

    def vectors(
        self, chain_values: Mapping[str, Known], emissions: list[dict[str, Known]]
    ) -> Float[np.ndarray, "starts coordinates"]:
        """The vectors of many sets of values, which are stacked along their first axis. Covariates
        have no effect in them."""
        vectors = np.zeros((len(chain_values["tpm"]), self.slots.size))
        logits, tables, _ = self.slots.split(vectors)
        moves = chain.to_logits(
            chain_values["tpm"], self.slots.constraints.fixed_moves(self.slots.n_states)
        )
        logits[:, : moves[0].size] = moves.reshape(len(moves), -1)
        if self.template.initial_rule == "estimated":
            logits[:, moves[0].size :] = chain.initial_to_logits(chain_values["initial"])
        for table, values, spans, own in zip(
            tables, emissions, self.slots.spans, self.units, strict=True
        ):
            for (parameter, columns, held), units in zip(spans, own.tolist(), strict=True):
                value, context = values[parameter.name], Context(values, *units)
                if held is not None:
                    table[..., columns] = parameter.unconstrain_rest(value, held, context)
                else:
                    table[..., columns] = parameter.unconstrain(value, context)
        return vectors

    def vector(self, model: HMM) -> Float[np.ndarray, " coordinates"]:
        """The vector of a model that has all its values."""
        stacked = jax.tree.map(lambda leaf: leaf[None], model.canonical(self.template.n_lags))
        vector = self.vectors(stacked.values, [family.values for family in stacked.families])[0]
        return vector + self.slots.from_effects([own.coefficients for own in model.regressions])
