"""What all state-dependent distributions share: parameters by name, and the autoregression."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, ClassVar, Self

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray, Shaped

from arhmm_jax.errors import InputError, one_of, whole_number
from arhmm_jax.model.links import Known
from arhmm_jax.model.modules import Module, as_call, as_leaf, is_traced, replaced
from arhmm_jax.model.parameters import Coefficients, Parameter

MAX_ORDER = 50

Order = int | Sequence[int]
Features = tuple[Float[Array, "..."], ...]
Column = Float[np.ndarray, " rows"]
Columns = tuple[Column, ...]
Weights = Float[np.ndarray, "*starts states rows"]
Centres = tuple[Weights, ...]
Tails = tuple[Any, Any, Any]
Refusals = list[tuple[Bool[np.ndarray, " rows"], str]]


class Family(Module):
    """The distribution of one response in every state, with an autoregressive centre.

    In state j the centre is `Σ_k φ_jk embed(x_{t-k}) + (1 - Σ_k φ_jk) embed(μ_j)`. A subclass
    declares its parameters, `mean` first, as class attributes, and defines `log_density`, `cdf`,
    `draw` and `guess`. Its methods broadcast: each parameter arrives shaped to combine with the
    other arguments.
    """

    values: dict[str, Any]
    order: int | tuple[int, ...] = eqx.field(static=True)

    n_embedded: ClassVar[int] = 1
    """How many of the first features tell where a value lies."""

    memory: ClassVar[int] = 0
    """How many earlier values `centre` reads at order 0."""

    phi = Coefficients()
    mean: ClassVar[Any]

    def __init__(self, *, order: Order | None = None, phi: Any = None, **values: Any) -> None:
        if isinstance(phi, list | tuple) and all(isinstance(row, list | tuple) for row in phi):
            lengths = tuple(len(row) for row in phi)
            order = lengths if order is None else order
            phi = [[*row] + [0.0] * (max(lengths) - len(row)) for row in phi]
        given = {name: v for name, v in {"phi": phi, **values}.items() if v is not None}
        self.values = {name: as_leaf(name, value) for name, value in given.items()}
        if order is None:
            order = self.phi.shape[-1] if np.ndim(self.phi) == 2 else 0
        if np.ndim(order) == 0:
            self.order = whole_number("order", order, 0, MAX_ORDER)
        else:
            self.order = tuple(whole_number("order", p, 0, MAX_ORDER) for p in np.array(order, "O"))

    def __check_init__(self) -> None:
        declared = _declared(type(self))
        for name, leaf in self.values.items():
            parameter = declared[one_of(f"A parameter of {type(self).__name__}", name, *declared)]
            if leaf.ndim != 1 + parameter.is_row:
                row = "a row of coefficients" if name == "phi" else "a row of numbers"
                form = row if parameter.is_row else "one number"
                raise InputError(f"{name} has shape {leaf.shape}. Give {form} for each state.")
            if (per := getattr(parameter, "per", None)) and per not in self.values:
                raise InputError(
                    f"{name} is given without {per}. Give both, or {per} alone, or neither."
                )
            if not is_traced(leaf):
                parameter.check(leaf)

    def __repr__(self) -> str:
        return as_call(self, order=self.order, **self.given)

    @property
    def given(self) -> dict[str, Any]:
        """The values, without a `phi` that has no lags."""
        return {name: value for name, value in self.values.items() if value.size}

    def features(self, x: Column) -> Columns:
        """What the density needs of the data, computed once. `embed(x)` comes first."""
        return (x,)

    def embed(self, x: Float[Array, "..."]) -> Features:
        """A value in the space where averages are taken."""
        return (x,)

    def unembed(self, features: Features) -> Float[Array, "..."]:
        """The inverse of `embed`."""
        return features[0]

    def level(self, observed: Features) -> Float[Array, "..."]:
        """The number by whose average the states are sorted."""
        return self.unembed(observed)

    @abstractmethod
    def log_density(self, observed: Features, centre: Features) -> Float[Array, "..."]: ...

    def cdf(self, observed: Columns, centre: Centres) -> Known:
        """The distribution function of a continuous family, in NumPy."""
        raise InputError(f"{type(self).__name__} has no residuals or plots. Define its cdf method.")

    def tails(self, observed: Columns, centre: Centres) -> Tails:
        """The probabilities of less, of exactly this, and of more, each precise when it is tiny."""
        below = self.cdf(observed, centre)
        return below, 0.0, np.maximum(1 - below, np.finfo(float).epsneg)

    def draw(self, key: PRNGKeyArray, centre: Features) -> Float[Array, ""]:
        """One row's value. A family that defines `noise` and `respond` instead is faster."""
        raise InputError(f"{type(self).__name__} cannot be simulated. Define its draw method.")

    def noise(self, key: PRNGKeyArray) -> Shaped[Array, " rows"]:
        """Draw the randomness of many rows at once, from parameters with one value per row."""
        return jax.random.split(key, len(next(iter(self.values.values()))))

    def respond(self, centre: Features, noise: Shaped[Array, ""]) -> Float[Array, ""]:
        """The value that a row takes, given its centre and its noise."""
        return self.draw(noise, centre)

    def as_column(self, drawn: np.ndarray) -> np.ndarray:
        """Simulated values as a table holds them."""
        return drawn

    @abstractmethod
    def guess(self, observed: Columns, centre: Centres, weights: Weights) -> dict[str, Known]:
        """Starting values for all parameters but `phi`, from rows whose weights sum to 1."""

    def refusals(self, x: Column) -> Refusals:
        """The values that are outside the distribution's range, each kind with its remedy."""
        return []

    def is_informative(self, observed: Features) -> Bool[Array, "..."] | bool:
        """Whether a value tells anything of the centre and the spread."""
        return True

    def adapted_to(self, x: Column) -> Self:
        """The family with whatever it decides from the data decided."""
        return self

    def parameters(self) -> dict[str, Parameter]:
        """The parameters in use, `phi` first and then in the order of their declaration."""
        return _declared(type(self))

    @property
    def orders(self) -> tuple[int, ...]:
        """The order of each state, once the family is part of a model."""
        return (self.order,) if isinstance(self.order, int) else self.order

    @property
    def n_lags(self) -> int:
        """The largest order over the states."""
        return max(self.orders)

    @property
    def reach(self) -> int:
        """How many earlier values the centre reads."""
        return max(self.n_lags, self.memory)

    def steady(self) -> Features:
        """The embedded value that lags pull away from, and that a simulation starts with."""
        return self.embed(self.mean)

    def centre(self, lags: Sequence[Features]) -> Features:
        """The centre, given the features of the last values, the most recent first."""
        phi = [self.phi[..., k] for k in range(self.n_lags)]
        rest = 1 - sum(phi)
        return tuple(
            sum((weight * lag[i] for weight, lag in zip(phi, lags, strict=False)), rest * steady)
            for i, steady in enumerate(self.steady())
        )

    def at(self, index: Any) -> Self:
        """The family with `index` applied to the state axis of every parameter."""
        return jax.tree.map(lambda leaf: leaf[index], self)

    def by_row(self, etas: Mapping[str, Float[Array, "states predictors rows"]]) -> Self:
        """The family with an axis for rows after that of the states, along which the parameters
        in `etas` vary. The others have length 1 there."""
        values, declared = self.at(np.s_[:, None]).values, self.parameters()
        shifted = {k: declared[k].shifted(values[k], eta.swapaxes(1, 2)) for k, eta in etas.items()}
        return replaced(self, values=values | shifted)

    def with_orders(self, orders: tuple[int, ...]) -> Self:
        if orders == self.order or self.phi is None:
            return replaced(self, order=orders)
        phi = np.zeros((len(orders), max(orders)))
        for state, kept in enumerate(np.minimum(orders, self.n_lags)):
            phi[state, :kept] = self.phi[state, :kept]
        return replaced(self, order=orders, values=self.values | {"phi": phi})

    def for_states(self, n_states: int) -> Self:
        """The family with an order for each state, and its values checked against those."""
        order = (self.order,) * n_states if isinstance(self.order, int) else self.order
        for name, value in [("order", order), *self.values.items()]:
            if len(value) != n_states:
                raise InputError(
                    f"{name} has {len(value)} entries, but the model has {n_states} states. "
                    "Give one for each state."
                )
        phi = self.phi
        if phi is not None:
            beyond = np.arange(phi.shape[1]) >= np.array(order)[:, None]
            if phi.shape[1] != max(order) or (not is_traced(phi) and phi[beyond].any()):
                raise InputError(
                    f"phi does not match order={order}. Give each state as many coefficients as "
                    "its order, or leave order out."
                )
        return replaced(self, order=order)


@cache
def _declared(family: type) -> dict[str, Parameter]:
    attributes = [item for base in reversed(family.__mro__) for item in vars(base).items()]
    return {name: value for name, value in attributes if isinstance(value, Parameter)}
