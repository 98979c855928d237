"""`Fit.predict`: probabilities and parameters at given covariates, with confidence bands."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Float

from arhmm_jax.data.formulas import new_rows
from arhmm_jax.errors import InputError
from arhmm_jax.estimation.lanes import COMPILER_OPTIONS
from arhmm_jax.model import chain
from arhmm_jax.model.encoded import Design
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.links import LOGIT, Link
from arhmm_jax.model.names import CHAIN, TPM
from arhmm_jax.model.terms import predictors, transition_matrix
from arhmm_jax.results.intervals import critical, interval
from arhmm_jax.wording import listed

STATIONARY = "stationary"
ROWS_AT_ONCE = 256

Quantities = Float[Array, "quantities states rows"]


class _Quantity(NamedTuple):
    """A row of `_quantities`, with what the table calls it."""

    position: int
    keys: dict[str, Any]
    link: Link


def predict(
    model: HMM,
    deviations: Callable[[], HMM],
    what: str,
    covariates: Any,
    along: str | None,
    level: float,
) -> pd.DataFrame:
    (part, wanted), z = _resolved(model, what), critical(level)
    frame = new_rows.completed(model, part, covariates, along)
    designs = new_rows.designs_at(model, part, frame)
    estimates, errors = _with_errors(model.canonical(), deviations(), designs, part, len(frame))
    keys, columns = [], []
    for state in range(model.n_states):
        for position, own, link in wanted:
            estimate, se = estimates[position, state], errors[position, state]
            keys.append({"state": state} | own)
            columns.append([estimate, *interval(estimate, se, z, link)])
    table = pd.DataFrame(keys).iloc[np.tile(np.arange(len(keys)), len(frame))]
    by_row = np.transpose(columns, (1, 2, 0)).reshape(3, -1)
    found: dict[Any, Any] = dict(table.items()) | dict(
        zip(["estimate", "lower", "upper"], by_row, strict=True)
    )
    frame = frame.rename(columns={name: f"{name}_input" for name in found})
    frame = frame.iloc[np.arange(len(frame)).repeat(len(keys))]
    return frame.assign(**{name: np.asarray(x) for name, x in found.items()})


def _resolved(model: HMM, what: str) -> tuple[str, list[_Quantity]]:
    n = model.n_states
    choices = {
        TPM: (CHAIN, [_Quantity(to, {"to": to}, LOGIT) for to in range(n)]),
        STATIONARY: (CHAIN, [_Quantity(n, {}, LOGIT)]),
    }
    for response, family in model.emissions.items():
        every: list[_Quantity] = []
        for name, parameter in family.parameters().items():
            labels = enumerate(parameter.labels(family), len(every))
            if own := [_Quantity(k, {"parameter": label}, parameter.scale) for k, label in labels]:
                choices[f"{response}.{name}"] = response, own
            every += own
        choices.setdefault(response, (response, every))
    if not isinstance(what, str) or what not in choices:
        raise InputError(f"{what!r} cannot be predicted. Choose from {listed(list(choices), 40)}.")
    return choices[what]


def _with_errors(
    model: HMM, deviations: HMM, designs: dict[str, Design], part: str, n_rows: int
) -> np.ndarray:
    """The quantities and their standard errors, by the delta method."""
    found = []
    with jax.enable_x64(True):
        model, deviations = jax.device_put((model, deviations))
        for start in range(0, n_rows, ROWS_AT_ONCE) if designs else [0]:
            rows = np.minimum(np.arange(start, start + ROWS_AT_ONCE), n_rows - 1)
            chunk = {name: Design(*(x[..., rows] for x in own)) for name, own in designs.items()}
            found.append(_chunk(model, deviations, chunk, part))
    both = np.concatenate(found, axis=-1)[..., :n_rows]
    return np.broadcast_to(both, (*both.shape[:-1], n_rows))


@jax.jit(static_argnames="part", compiler_options=COMPILER_OPTIONS)
def _chunk(model: HMM, deviations: HMM, designs: dict[str, Design], part: str) -> Array:
    def along(deviation: HMM) -> tuple[Quantities, Quantities]:
        return jax.jvp(lambda own: _quantities(own, designs, part), (model,), (deviation,))

    values, slopes = jax.vmap(along, out_axes=(None, 0))(deviations)
    return jnp.stack([values, jnp.sqrt((slopes**2).sum(axis=0))])


def _quantities(model: HMM, designs: dict[str, Design], part: str) -> Quantities:
    """The probabilities of moving to each state and the stationary ones, or a response's values."""
    etas = predictors(model, designs, part)
    if part == CHAIN:
        tpm = jnp.atleast_3d(transition_matrix(model, etas.get(TPM)))
        return jnp.concatenate([tpm.swapaxes(0, 1), chain.stationary(tpm)[None]])
    family = model.emissions[part].by_row(etas)
    values = [jnp.atleast_3d(family.values[name]) for name in family.parameters()]
    return jnp.stack(jnp.broadcast_arrays(*(x for own in values for x in jnp.unstack(own, axis=2))))
