"""All that a summary reports of a model, computed so that its leaves may have leading axes."""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from arhmm_jax.model import chain
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.links import IDENTITY, LOGIT, Link
from arhmm_jax.model.names import CHAIN, TPM, Cell
from arhmm_jax.model.terms import chain_varies
from arhmm_jax.results.effects import linear_entries

AVERAGE = "at the average"
LEAVING = "dwell_time"


class Quantity(NamedTuple):
    """`cell` is the number of the model that it is, if any. A dwell time is held as its inverse,
    the probability of leaving."""

    keys: tuple[str, str, int, str]
    value: Any
    link: Link
    cell: Cell | None = None


def quantities(model: HMM, values: HMM) -> Iterator[Quantity]:
    """Those of `model`, with the numbers of `values`."""
    yield from of_responses(model, values)
    if model.n_states > 1:
        yield from of_chain(model, values)
        yield from _long_run(model, values)
    for (*keys, _), value in linear_entries(model, values):
        yield Quantity(tuple(keys), value, IDENTITY)


def of_responses(model: HMM, values: HMM) -> Iterator[Quantity]:
    varying = {
        (regression.target, state)
        for regression in model.regressions
        for state, row in enumerate(regression.formulas)
        if any(row)
    }
    for (response, family), own in zip(model.emissions.items(), values.families, strict=True):
        phi, *others = family.parameters().items()
        for name, parameter in [*others, phi]:
            for k, label in enumerate(parameter.labels(family)):
                for j in range(model.n_states):
                    if name != "phi" or k < family.orders[j]:
                        cell, leaf = Cell(response, name, j, k), own.values[name]
                        term = AVERAGE * ((cell.target, j) in varying)
                        value = leaf[..., j, k] if parameter.is_row else leaf[..., j]
                        yield Quantity((response, label, j, term), value, parameter.scale, cell)


def of_chain(model: HMM, values: HMM) -> Iterator[Quantity]:
    states, term = range(model.n_states), AVERAGE * chain_varies(model)
    for to, j in product(states, states):
        keys = "chain", f"to_{to}", j, term
        yield Quantity(keys, values.tpm[..., j, to], LOGIT, Cell(CHAIN, TPM, j, to))
    if model.initial_rule in ("estimated", "given"):
        for j in states:
            yield Quantity(("chain", "initial", j, ""), values.initial[..., j], LOGIT)


def _long_run(model: HMM, values: HMM) -> Iterator[Quantity]:
    tpm, term = np.moveaxis(values.tpm, (-2, -1), (0, 1)), AVERAGE * chain_varies(model)
    if chain.reachable(model.tpm).all(axis=0).any():
        for j, share in enumerate(chain.stationary(tpm)):
            yield Quantity(("chain", "stationary", j, term), share, LOGIT)
    for j, row in enumerate(tpm):
        yield Quantity(("chain", LEAVING, j, term), np.delete(row, j, 0).sum(axis=0), LOGIT)
