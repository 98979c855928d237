"""The log-likelihood with its gradient and its curvature, in an optimiser's coordinates.

By Fisher's identity the gradient is a sum over rows and states of the log-density's derivative
times the smoothed probability of the state. The outer products of the same terms estimate the
information matrix: one block for the chain, and one for each response in each state.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from arhmm_jax.model.coordinates import Coordinates
from arhmm_jax.model.coverage import Coverage, Tally
from arhmm_jax.model.encoded import Block, Encoded, Recent
from arhmm_jax.model.family import Family
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.likelihood import forward
from arhmm_jax.model.modules import replaced
from arhmm_jax.model.moments import Matrix, Moments, Places, Terms, Vector, block_diagonal
from arhmm_jax.model.names import CHAIN, TPM, target
from arhmm_jax.model.terms import (
    Eta,
    PerRow,
    chain_varies,
    log_chain,
    log_densities,
    predictors,
    scored,
)
from arhmm_jax.recursions import smoothing
from arhmm_jax.recursions.arithmetic import LOG, SCALED
from arhmm_jax.recursions.steps import Smoothed

NEGLIGIBLE = 1e-12
"""Added to the information on each emission parameter, so that one which next to no row depends on
counts as settled. The chain gets none: a probability that is tiny may still have to grow."""

UNREACHED = 1e-38
"""The same for an initial logit. Behind one that is on its bound, its gradient can be nothing but
rounding, some 1e-25."""


class Scores(NamedTuple):
    log_likelihood: Float[Array, ""]
    gradient: Vector
    information: Matrix
    coverage: Coverage


def scores(coordinates: Coordinates, vector: Vector, data: Encoded) -> Scores:
    """Evaluate the model at `vector`. What shared parameters gather goes to their first."""
    if not coordinates.slots.constraints.shared:
        return _untied(coordinates, vector, data)
    tied, pull_back = jax.vjp(coordinates.tied, vector)
    found, rows = _untied(coordinates, tied, data), jax.vmap(lambda row: pull_back(row)[0])
    information = rows(rows(found.information).T)
    return found._replace(gradient=pull_back(found.gradient)[0], information=information)


def _untied(coordinates: Coordinates, vector: Vector, data: Encoded) -> Scores:
    logits, tables, _ = coordinates.slots.split(vector)
    _, (tpm_slope, initial_slope) = _slopes(
        lambda logits: log_chain(coordinates.chain(logits)), logits, np.eye(len(logits))
    )
    # One direction serves a column of all states at once.
    families, slopes = zip(
        *(
            _slopes(partial(coordinates.family, i), t, np.eye(t.shape[1]))
            for i, t in enumerate(tables)
        ),
        strict=True,
    )
    regressions, places = coordinates.regressions(vector), _places(coordinates)
    model = replaced(coordinates.chain(logits), families=families, regressions=regressions)

    def add_block(totals: Any, number: Array, smoothed: Smoothed) -> tuple[Any, None]:
        block = data.blocks.at(number)
        series = [block.series[response] for response in model.responses]
        needed = [data.lags_needed[response] for response in model.responses]
        weights = [smoothed.states * scored(s.run, n) for s, n in zip(series, needed, strict=True)]
        etas = [predictors(model, block.designs, response) for response in model.responses]
        found = list(map(_emission_scores, families, slopes, series, weights, etas))
        if smoothed.pairs is not None:
            found.append(_chain_scores(model, block, smoothed.pairs, smoothed.states))
        moments = [
            own.plus(terms, [(s, block.designs[target(part, name)]) for name, s in by_eta.items()])
            for part, own, (terms, by_eta) in zip(places, totals[1], found, strict=True)
        ]
        return (totals[0] + Tally.sums(model, block, smoothed.states, weights), moments), None

    # Bounds keep every transition that is not forbidden where `SCALED` arithmetic is exact.
    arithmetic = LOG if model.constraints.forbidden else SCALED
    past, _ = forward(model, data, arithmetic)
    empty = Tally.no_sums(model), list(map(Moments.empty, places.values()))
    smoother, (sums, moments), _ = smoothing.backward(past, add_block, empty, data.numbers)
    tally = Tally.of(sums)

    if chain_varies(model) and model.initial_rule == "stationary":
        initial_slope = jnp.zeros_like(initial_slope)  # It is in each row's scores.
    slope = jnp.concatenate([tpm_slope.reshape(len(logits), model.tpm.size), initial_slope], axis=1)
    counts = jnp.concatenate([smoother.transitions.ravel(), tally.first])
    squares = jnp.concatenate([smoother.squares.ravel(), tally.first_squared])
    # The scores of the initial logits are uncorrelated, which a few first rows would not show.
    is_move = np.arange(len(logits)) < coordinates.slots.moves.size
    related = np.outer(is_move, is_move) | np.eye(len(logits), dtype=bool)
    chain = slope @ counts, (slope * squares) @ slope.T * related + np.diag(UNREACHED * ~is_move)
    gradient, information = _assembled(coordinates, *chain, moments, places)
    return Scores(past.log_likelihood, gradient, information, tally.coverage())


def _places(coordinates: Coordinates) -> dict[str, Places]:
    """For each response, and for the chain if it has covariates."""
    model, (_, tables, effects) = coordinates.template, coordinates.slots.indices
    own = dict(zip(model.responses, tables, strict=True))
    if chain_varies(model):
        own[CHAIN] = coordinates.slots.moves
    pairs = list(zip(effects, model.regressions, strict=True))
    return {
        part: Places.of(table, [(slots, r.size) for slots, r in pairs if r.part == part])
        for part, table in own.items()
    }


def _assembled(
    coordinates: Coordinates,
    gradient: Float[Array, " logits"],
    information: Float[Array, "logits logits"],
    moments: list[Moments],
    places: dict[str, Places],
) -> tuple[Vector, Matrix]:
    """Join the chain's gradient and information with the others'."""
    slots = coordinates.slots
    floor = NEGLIGIBLE * (np.arange(slots.size) >= slots.n_logits)
    if not slots.sizes:
        gradient = jnp.concatenate([gradient, *(own.sums.ravel() for own in moments)])
        information = block_diagonal([information[None], *(own.squares for own in moments)])
        return gradient, information + np.diag(floor)
    padding = 0, slots.size - slots.n_logits
    totals = jnp.pad(gradient, padding), jnp.pad(information, padding) + jnp.diag(floor)
    for own, where in zip(moments, places.values(), strict=True):
        totals = own.added_to(*totals, where)
    return totals


def _slopes(function: Callable[[Array], Any], x: Array, directions: np.ndarray) -> tuple[Any, Any]:
    """The value of `function` at `x`, and its derivative along each of the directions."""

    def along(direction: Any) -> tuple[Any, Any]:
        return jax.jvp(function, (x,), (jnp.broadcast_to(direction, x.shape),))

    return jax.vmap(along, out_axes=(None, 0))(directions)


def _emission_scores(
    family: Family, slopes: Family, series: Recent, weights: PerRow, etas: Mapping[str, Eta]
) -> tuple[Terms, dict[str, Eta]]:
    """A block's weighted scores for a response's table, and for each linear predictor."""

    def score(slope: Family) -> PerRow:
        return weights * jax.jvp(lambda f: log_densities(f, series, etas), (family,), (slope,))[1]

    def expected(etas: Mapping[str, Eta]) -> Float[Array, ""]:
        return jnp.sum(weights * log_densities(family, series, etas))

    terms = jax.vmap(score, out_axes=1)(slopes)
    return _with_ones(terms), jax.grad(expected)(etas) if etas else {}


def _chain_scores(
    model: HMM, block: Block, pairs: Float[Array, "states states rows"], states: PerRow
) -> tuple[Terms, dict[str, Eta]]:
    """The same for a chain with covariates, whose logits are the predictors' intercepts."""
    first = states * (block.restart & ~block.padded)

    def expected(eta: Eta) -> Float[Array, ""]:
        log_tpm, log_initial = log_chain(model, eta)
        return jnp.sum(pairs * log_tpm) + jnp.sum(first * log_initial)

    by_eta = jax.grad(expected)(predictors(model, block.designs, CHAIN)[TPM])
    return _with_ones(by_eta), {TPM: by_eta}


def _with_ones(scores: Terms) -> Terms:
    return jnp.concatenate([scores, jnp.ones((len(scores), 1, scores.shape[-1]))], axis=1)
