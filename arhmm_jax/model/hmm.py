"""The hidden Markov model."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Int

from arhmm_jax.errors import InputError, one_of, whole_number
from arhmm_jax.model import chain
from arhmm_jax.model.constraints import Constraints, declared_constraints
from arhmm_jax.model.effects import as_arguments, declared_regressions
from arhmm_jax.model.encoded import LagsNeeded
from arhmm_jax.model.family import Family
from arhmm_jax.model.modules import Module, as_call, as_leaf, is_traced, replaced
from arhmm_jax.model.names import CHAIN, Cell
from arhmm_jax.model.parameters import Parameter
from arhmm_jax.model.regression import Regression

MAX_STATES = 30

InitialRule = Literal["stationary", "estimated", "per_track"]
Conditioning = Literal["common", "per_state"]
Permutation = Int[np.ndarray, " states"]
Orders = tuple[tuple[int, ...], ...]
"""For each response, the order in each state."""


class HMM(Module):
    """An autoregressive hidden Markov model, with or without parameter values.

    Values are needed to simulate or to evaluate the likelihood. `fit` takes those that are given as
    its first start. The leaves of the pytree are the parameters on their natural scale.

    Args:
        n_states: The number of states, which are numbered from 0.
        emissions: The distribution of each response, under the name of its column.
        tpm: The transition probabilities, from the row's state to the column's.
        initial: The distribution of the state in each segment's first row: `"stationary"`,
            `"estimated"` (one for all segments), `"per_track"` (one estimated for each segment),
            or probabilities, which are held fixed.
        conditioning: `"common"` scores a response in the rows that have all the lags of its largest
            order. `"per_state"`, the paper's rule, asks only for each state's own lags; its results
            depend on the unit of length.
        transitions: A formula for all transitions, such as `"temp + s(slope) + (1 | id)"`, or a
            dict that gives some their own: `{"0->1": "temp"}`.
        formulas: Formulas for the responses' parameters: `{"step.mean": "temp"}`, or for one state
            `{"step.mean[1]": "temp"}`.
        coefficients: Values for the formulas, to simulate with: `{"0->1": {"temp": 0.5}}`.
            `tpm` and the families' values then hold where all covariates are 0.
        fixed: Parameters that are not estimated: `{"angle.mean": 0}`. `{"0->2": 0}` forbids a
            transition.
        shared: Parameters that are equal: `"step.sd"` in all states, `"x.sd = y.sd"` between
            responses, `"0->1 = 1->0"`, or a list of such.
        known_states: A column that holds the state of some rows, and is empty in the others.
    """

    n_states: int = eqx.field(static=True)
    responses: tuple[str, ...] = eqx.field(static=True)
    initial_rule: InitialRule | Literal["given"] = eqx.field(static=True)
    conditioning: Conditioning = eqx.field(static=True)
    constraints: Constraints = eqx.field(static=True)
    # A tuple beside the names, because JAX would sort the keys of a dict.
    families: tuple[Family, ...]
    values: dict[str, Array]
    regressions: tuple[Regression, ...]

    def __init__(
        self,
        n_states: int,
        emissions: Mapping[str, Family],
        *,
        tpm: Any = None,
        initial: InitialRule | Sequence[float] | np.ndarray | Array = "stationary",
        conditioning: Conditioning = "common",
        transitions: str | Mapping[Any, str] | None = None,
        formulas: Mapping[str, str] | None = None,
        coefficients: Mapping[Any, Mapping[str, Any]] | None = None,
        fixed: Mapping[Any, Any] | None = None,
        shared: str | Sequence[str] | None = None,
        known_states: str | None = None,
    ) -> None:
        self.n_states = n = whole_number("n_states", n_states, 1, MAX_STATES)
        if not isinstance(emissions, Mapping) or not emissions:
            raise InputError(
                f"emissions is {emissions!r}. Give a distribution for each column, such as "
                '{"step": Gamma(order=1), "angle": VonMises(order=1)}.'
            )
        self.responses = tuple(emissions)
        self.families = tuple(_for_states(name, emissions[name], n) for name in emissions)
        self.conditioning = one_of("conditioning", conditioning, "common", "per_state")
        values = {}
        if tpm is not None or n == 1:
            values["tpm"] = as_leaf("tpm", [[1.0]] if tpm is None else tpm)
            chain.check_probabilities("tpm", values["tpm"], (n, n))
        if isinstance(initial, str):
            self.initial_rule = one_of("initial", initial, "stationary", "estimated", "per_track")
        else:
            self.initial_rule = "given"
            values["initial"] = as_leaf("initial", initial)
            chain.check_probabilities("initial", values["initial"], (n,))
        self.values = values
        own = dict(zip(self.responses, self.families, strict=True))
        self.constraints = declared_constraints(own, n, fixed, shared, known_states)
        self.regressions = declared_regressions(
            own, n, self.constraints, transitions, formulas, coefficients
        )

    def __check_init__(self) -> None:
        allowed = np.ones((self.n_states, self.n_states))
        for cell, value in self.constraints.fixed:
            given = self.value(cell)
            if given is not None and not is_traced(given) and abs(given - value) > 1e-9:
                raise InputError(f"'{cell}' is given as {given}, but fixed at {value}. Change one.")
        for cell in self.constraints.forbidden:
            allowed[cell.state, cell.position] = 0
        if self.initial_rule == "stationary" and not chain.reachable(allowed).all():
            raise InputError(
                "With these transitions forbidden, some state is left for good, and a stationary "
                'chain would never be in it. Give initial="estimated", or probabilities.'
            )

    def __repr__(self) -> str:
        options = {"tpm": self.tpm, "initial": self.initial, "conditioning": self.conditioning}
        return as_call(
            self,
            n_states=self.n_states,
            emissions=self.emissions,
            **options,
            **as_arguments(self.regressions),
            **self.constraints.as_arguments(),
        )

    def parameter(self, regression: Regression) -> Parameter:
        """What a regression of a response acts on."""
        return self.emissions[regression.part].parameters()[regression.parameter]

    def predictor_labels(self, regression: Regression, state: int = 0) -> list[str]:
        """What tables call a state's linear predictors."""
        if regression.part == CHAIN:
            return [f"to_{other}" for other in range(self.n_states) if other != state]
        return self.parameter(regression).predictor_labels(self.emissions[regression.part])

    def value(self, cell: Cell) -> Any:
        """One number, or None if the model does not have it."""
        values = self.values if cell.part == CHAIN else self.emissions[cell.part].values
        leaf = values.get(cell.parameter)
        if leaf is None or leaf.ndim == 1:
            return None if leaf is None else leaf[cell.state]
        return leaf[cell.state, cell.position] if cell.position < leaf.shape[1] else None

    @property
    def emissions(self) -> dict[str, Any]:
        """Each response's distribution, in the order in which they were listed."""
        return dict(zip(self.responses, self.families, strict=True))

    @property
    def tpm(self) -> Any:
        """The transition probability matrix Γ; None until it is given or fitted."""
        return self.values.get("tpm")

    @property
    def initial(self) -> Any:
        """The initial distribution δ where it is given or has been estimated, else its rule."""
        return self.values.get("initial", self.initial_rule)

    @property
    def design_columns(self) -> tuple[Any, ...]:
        """What decides the columns of each regression's design."""
        return tuple((own.target, own.basis or own.names) for own in self.regressions)

    @property
    def is_penalised(self) -> bool:
        """Whether it has smooths or random effects."""
        return any(t.is_penalised for r in self.regressions if r.basis for t in r.basis.terms)

    @property
    def has_emission_values(self) -> bool:
        return any(family.values for family in self.families)

    @property
    def orders(self) -> Orders:
        return tuple(family.orders for family in self.families)

    @property
    def orders_in_use(self) -> Orders:
        """The last lag whose coefficient is above 0, in a model that has values."""
        last = ((f.phi > 0) * np.arange(1, f.n_lags + 1) for f in self.families)
        return tuple(tuple(lags.max(axis=1, initial=0).tolist()) for lags in last)

    @property
    def n_lags(self) -> tuple[int, ...]:
        """Each response's largest order."""
        return tuple(family.n_lags for family in self.families)

    @property
    def lags_needed(self) -> LagsNeeded:
        per_state = self.conditioning == "per_state"
        return {
            response: np.full(
                self.n_states, f.order if per_state and f.n_lags else f.reach, np.int8
            )
            for response, f in self.emissions.items()
        }

    def with_orders(self, orders: Orders) -> Self:
        """The model with other orders. Coefficients beyond them are dropped, and new ones are 0."""
        families = map(Family.with_orders, self.families, orders)
        return replaced(self, families=tuple(families))

    def canonical(self, n_lags: Sequence[int] | None = None) -> Self:
        """The model as compiled code takes it, with one order for all states of each response.

        Models that differ only in their orders, up to `n_lags`, and in their conditioning then
        share a program.
        """
        orders = tuple((p,) * self.n_states for p in n_lags or self.n_lags)
        return replaced(
            self.with_orders(orders),
            conditioning="common",
            constraints=self.constraints.canonical(),
            regressions=tuple(regression.canonical() for regression in self.regressions),
        )

    def with_values_of(self, canonical: "HMM") -> Self:
        pairs = zip(self.regressions, canonical.regressions, strict=True)
        return replaced(
            self,
            families=canonical.with_orders(self.orders).families,
            values=canonical.values,
            regressions=tuple(replaced(own, coefficients=new.coefficients) for own, new in pairs),
        )

    def admissible(self, orders: Orders) -> Orders:
        """The nearest orders under which the constraints on `phi` mean the same."""
        table = dict(zip(self.responses, map(list, orders), strict=True))
        for cell, _ in self.constraints.fixed:
            if cell.parameter == "phi":
                table[cell.part][cell.state] = self.emissions[cell.part].orders[cell.state]
        for cell, leader in self.constraints.followers.items():
            if cell.parameter == "phi":
                table[cell.part][cell.state] = table[leader.part][leader.state]
        return tuple(map(tuple, table.values()))

    def survives(self, permutation: Permutation) -> bool:
        """Whether renumbering leaves alone all that the model says of particular states."""
        numbers = permutation.tolist()
        if numbers == sorted(numbers):
            return True
        own = [*self.orders, self.initial] if self.initial_rule == "given" else self.orders
        return (
            all(values[old] == values[new] for values in own for new, old in enumerate(numbers))
            and self.constraints.survive(numbers)
            and all(regression.survives(numbers) for regression in self.regressions)
        )

    def renumbered(self, permutation: Permutation) -> Self:
        """The model, which has values, with its state `permutation[j]` as state j."""
        if permutation.tolist() == list(range(self.n_states)):
            return self
        moved = jax.tree.map(lambda leaf: leaf[permutation], replaced(self, regressions=()))
        families = tuple(
            replaced(family, order=tuple(family.orders[j] for j in permutation))
            for family in moved.families
        )
        values = moved.values | {"tpm": moved.tpm[:, permutation]}
        regressions = tuple(own.renumbered(permutation.tolist()) for own in self.regressions)
        return replaced(self, families=families, values=values, regressions=regressions)

    def require_values(self) -> None:
        """Refuse a model that lacks a value which its likelihood needs."""
        needed = ["tpm", "initial"] if self.initial_rule == "estimated" else ["tpm"]
        missing = [name for name in needed if name not in self.values]
        for response, family in self.emissions.items():
            absent = [name for name in family.parameters() if name not in family.values]
            missing += [f"{response} {name}" for name in absent if name != "phi" or family.n_lags]
        missing += [f"{r.target} coefficients" for r in self.regressions if r.coefficients is None]
        if missing:
            raise InputError(
                f"The model has no value for {', '.join(missing)}. Give the values when you build "
                "it, or use a fitted model, fit.model."
            )
        if self.initial_rule != "stationary" or is_traced(self.tpm):
            return
        if not chain.reachable(self.tpm).all(axis=0).any():
            raise InputError(
                "tpm has several stationary distributions, because some of its states never reach "
                "each other. Give probabilities as initial=."
            )


def _for_states(response: str, family: object, n_states: int) -> Family:
    if response == CHAIN or not isinstance(family, Family):
        raise InputError(
            f"emissions[{response!r}] is {family!r}. Give a distribution, such as Gamma(order=1)."
        )
    try:
        return family.for_states(n_states)
    except InputError as error:
        raise InputError(f"emissions[{response!r}]: {error}") from None
