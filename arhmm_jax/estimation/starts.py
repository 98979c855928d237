"""Starting values. Each start sorts the rows into states in another way, then takes moments."""

from functools import cached_property

import numpy as np
from jaxtyping import Float, Int

from arhmm_jax.data.rows import Rows
from arhmm_jax.estimation.decoding import best_matching
from arhmm_jax.model.coordinates import Coordinates
from arhmm_jax.model.encoded import Series
from arhmm_jax.model.family import Family
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.links import Known
from arhmm_jax.model.parameters import Spread

SAMPLE_STRETCHES = 16
Labels = Int[np.ndarray, "starts rows"]


class _Response:
    """One response's rows in the sample."""

    def __init__(self, family: Family, series: Series) -> None:
        self.family = family
        self.observed = series.lagged(0)
        self.seen = series.run > 0
        self.paired = series.run > min(family.reach, 1)
        self.now = np.array(self.observed[: family.n_embedded])
        self.before = np.array(series.lagged(min(family.reach, 1))[: family.n_embedded])

    def guess(self, membership: Float[np.ndarray, "starts states rows"]) -> dict[str, Known]:
        """Starting values, given how far each row belongs to each state."""
        weights = membership * (self.paired + 1e-9 * self.seen + 1e-300)
        weights /= weights.sum(axis=-1, keepdims=True)
        means = weights @ self.now.T
        total = np.zeros_like(means[..., :1])
        if self.family.n_lags:
            # The autocorrelation at lag 1, from the mean squared change and the variance.
            change = weights @ ((self.now - self.before) ** 2).sum(axis=0)
            variance = weights @ (self.now**2).sum(axis=0) - (means**2).sum(axis=-1)
            correlation = 1 - change / (2 * np.abs(variance) + 1e-9 * change + 1e-300)
            total = np.clip(correlation, 0.2, 0.98)[..., None]
        centre = tuple(
            total * x + (1 - total) * means[..., i, None] for i, x in enumerate(self.before)
        )
        shares = 0.5 ** np.arange(self.family.n_lags)
        phi = total * shares / max(shares.sum(), 1)
        return self.family.guess(self.observed, centre, weights) | {"phi": phi}

    def traits(self) -> list[Float[np.ndarray, " rows"]]:
        """What may tell states apart: each component's level, and how fast the response changes."""
        change = np.abs(np.diff(self.now, prepend=self.now[:, :1])).sum(axis=0)
        changed = self.seen & np.roll(self.seen, 1)
        return [*(_ranks(x, self.seen) for x in self.now), _ranks(change, changed)]


class Starts:
    """Makes starting vectors. Start i depends on nothing but the data, the seed and i."""

    def __init__(self, model: HMM, rows: Rows, seed: int) -> None:
        sample = rows.sample(SAMPLE_STRETCHES)
        self.model, self.seed = model, seed
        self.responses = [_Response(f, sample.series[name]) for name, f in model.emissions.items()]
        self.n_rows = len(sample)
        self.known = sample.known if model.constraints.labelled else None
        samples = [r.now[0][r.seen] if r.seen.any() else r.now[0] for r in self.responses]
        self.coordinates = Coordinates.of(model, samples)

    def vectors(self, numbers: range) -> Float[np.ndarray, "starts coordinates"]:
        """The starts with these numbers. Any values that the model has go into start 0."""
        labels = np.stack([self._labels(number) for number in numbers])
        chain, emissions = self._moments(labels)
        if numbers.start == 0:
            given = [self.model.values, *(family.values for family in self.model.families)]
            for guessed, values in zip([chain, *emissions], given, strict=True):
                for name, value in values.items():
                    guessed[name][0] = value
        vectors = self.coordinates.vectors(chain, emissions)
        if numbers.start == 0 and self.model.regressions:
            effects = self.coordinates.slots.split(vectors[0]).effects
            for own, regression in zip(effects, self.model.regressions, strict=True):
                own[:] = 0 if regression.coefficients is None else regression.coefficients
        return vectors

    @cached_property
    def pooled(self) -> Float[np.ndarray, " coordinates"]:
        """A vector in which every state describes all the rows."""
        n = self.model.n_states
        guesses = [response.guess(np.ones((1, 1, self.n_rows))) for response in self.responses]
        emissions = [{name: x.repeat(n, axis=1) for name, x in guess.items()} for guess in guesses]
        chain = {"tpm": np.full((1, n, n), 1 / n), "initial": np.full((1, n), 1 / n)}
        return self.coordinates.vectors(chain, emissions)[0]

    @cached_property
    def pooled_spreads(self) -> Float[np.ndarray, "responses 1"]:
        """Each response's relative spread there, or 0 if it estimates none."""
        slots = self.coordinates.slots
        spreads = np.where(slots.of_kind(Spread), Spread.relative(self.pooled), 0)
        return np.array([[table.max()] for table in slots.split(spreads).tables])

    def _moments(self, labels: Labels) -> tuple[dict[str, Known], list[dict[str, Known]]]:
        n = self.model.n_states
        # Every state has a little of every row, so that none starts empty or narrow.
        membership = (labels[:, None] == np.arange(n)[:, None]) + 0.05 / n
        # The first response rises with the state's number, as it will in the result.
        level = membership @ (self.responses[0].now[0] * self.responses[0].seen)
        ranking = np.argsort(level / (membership @ self.responses[0].seen + 1e-300), axis=1)
        membership = membership[np.arange(len(labels))[:, None], ranking]
        if self.known is not None:
            membership = np.stack([_with_known(own, self.known) for own in membership])
        # Labels flicker more than states do, so the chain starts out more persistent than they are.
        counts = membership[..., :-1] @ membership[..., 1:].mT + 1e-3
        tpm = (counts / counts.sum(axis=-1, keepdims=True) + np.eye(n)) / 2
        chain = {"tpm": tpm, "initial": np.full((len(labels), n), 1 / n)}
        return chain, [response.guess(membership) for response in self.responses]

    @cached_property
    def _traits(self) -> Float[np.ndarray, "traits rows"]:
        return np.stack([trait for response in self.responses for trait in response.traits()])

    def _labels(self, number: int) -> Int[np.ndarray, " rows"]:
        """Start 0 cuts the first response at its quantiles. The others pick a random row for each
        state, and give it the rows nearest in randomly weighted and smoothed traits."""
        n = self.model.n_states
        if number == 0:
            first = self.responses[0]
            return ((_ranks(first.now[0], first.seen) + 0.5) * n).astype(int)
        random = np.random.default_rng([self.seed, number])
        window = random.choice([1, 3, 7, 15])
        traits = _moving_average(self._traits, window)
        traits *= random.exponential(size=(len(traits), 1))
        seeds = traits[:, random.choice(self.n_rows, n, replace=False)]
        return np.argmin((seeds**2).sum(axis=0)[:, None] - 2 * seeds.T @ traits, axis=0)


def _with_known(
    membership: Float[np.ndarray, "states rows"], known: Int[np.ndarray, " rows"]
) -> Float[np.ndarray, "states rows"]:
    """Number the groups after the known states that they hold, and put those rows right."""
    certain = known == np.arange(len(membership))[:, None]
    order = best_matching(certain @ membership.T)[1]
    return np.where(known < 0, membership[order], certain + membership.min())


def _ranks(x: Float[np.ndarray, " rows"], seen: np.ndarray) -> Float[np.ndarray, " rows"]:
    """Ranks spread over (-0.5, 0.5), and 0 where nothing was seen. They have no unit."""
    rows = np.flatnonzero(seen)
    ranks = np.zeros(len(x))
    order = np.argsort(values := x[rows])
    if not np.diff(values[order]).all():  # Only the slower sort orders ties alike everywhere.
        order = np.argsort(values, kind="stable")
    ranks[rows[order]] = (np.arange(len(rows)) + 0.5) / len(rows) - 0.5
    return ranks


def _moving_average(x: Float[np.ndarray, "traits rows"], window: int) -> np.ndarray:
    edge = np.zeros((len(x), window // 2 + 1))
    totals = np.concatenate([edge, x, edge[:, 1:]], axis=1).cumsum(axis=1)
    return (totals[:, window:] - totals[:, :-window]) / window
