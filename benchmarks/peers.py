"""A Gaussian HMM beside dynamax and hmmlearn, which the extra `bench` installs.

All compile beforehand, compute in float64 and get their arrays ready-made, except that our fit
reads a table. Fits start from the same values. Ours runs to its usual tolerance, and EM for just as
many iterations as bring it within 0.01 of its limit.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

import arhmm_jax as ah
from arhmm_jax.estimation.lanes import COMPILER_OPTIONS
from arhmm_jax.model.encoded import Encoded
from arhmm_jax.model.likelihood import decode
from arhmm_jax.recursions.arithmetic import SCALED
from benchmarks.timing import repeated, show

Works = dict[str, Callable[[], Any]]


def gaussian(means: np.ndarray, sd: float, staying: float, initial: Any) -> ah.HMM:
    n = len(means)
    tpm = staying * np.eye(n) + (1 - staying) / n
    return ah.HMM(n, {"v": ah.Normal(mean=means, sd=[sd] * n)}, tpm=tpm, initial=initial)


def ours(truth: ah.HMM, start: ah.HMM, tracks: pd.DataFrame) -> Works:
    @jax.jit(compiler_options=COMPILER_OPTIONS)
    def viterbi(model: ah.HMM, data: Encoded) -> jax.Array:
        return decode(model, data, SCALED)[1].T

    data, truth = ah.encode(truth, tracks), jax.device_put(truth)
    return {
        "likelihood": partial(jax.jit(ah.log_likelihood), truth, data),
        "Viterbi": partial(viterbi, truth, data),
        "fit": lambda: ah.fit(start, tracks, n_starts=1).loglik,
    }


def hmmlearn(truth: ah.HMM, start: ah.HMM, x: np.ndarray) -> Works:
    from hmmlearn.hmm import GaussianHMM

    def built(model: ah.HMM, **options: Any) -> GaussianHMM:
        n, normal = model.n_states, model.families[0]
        own = GaussianHMM(n, init_params="", covars_prior=0, implementation="scaling", **options)
        own.startprob_, own.transmat_ = np.full(n, 1 / n), model.tpm
        own.means_, own.covars_ = normal.mean[:, None], normal.sd[:, None] ** 2
        return own

    def climbed(n_iter: int) -> np.ndarray:
        fitted = built(start, n_iter=n_iter, tol=1e-4).fit(rows, lengths)
        return np.array(fitted.monitor_.history)

    rows, lengths, model = x.reshape(-1, 1), [x.shape[1]] * len(x), built(truth)
    n_iter = _iterations(climbed(1000))
    return {
        "likelihood": partial(model.score, rows, lengths),
        "Viterbi": partial(model.predict, rows, lengths),
        "fit": lambda: climbed(n_iter)[-1],
    }


def dynamax(truth: ah.HMM, start: ah.HMM, x: np.ndarray) -> Works:
    from dynamax.hidden_markov_model import DiagonalGaussianHMM

    n, emissions = truth.n_states, jnp.asarray(x[..., None])
    hmm = DiagonalGaussianHMM(n, 1)

    def built(model: ah.HMM) -> Any:
        normal = model.families[0]
        return hmm.initialize(
            initial_probs=jnp.full(n, 1 / n),
            transition_matrix=jnp.asarray(model.tpm),
            emission_means=jnp.asarray(normal.mean[:, None]),
            emission_scale_diags=jnp.asarray(normal.sd[:, None]),
        )

    @partial(jax.jit, static_argnums=2)
    def climbed(params: Any, emissions: jax.Array, n_iter: int) -> jax.Array:
        """`fit_em` compiles anew in every call, so this is its loop compiled once."""

        def step(carry: Any, _: None) -> Any:
            stats, logliks = jax.vmap(partial(hmm.e_step, carry[0]))(emissions)
            return hmm.m_step(carry[0], props, stats, carry[1]), logliks.sum()

        state = hmm.initialize_m_step_state(params, props)
        return jax.lax.scan(step, (params, state), length=n_iter)[1]

    def each(function: Callable[..., Any]) -> Callable[[], Any]:
        return partial(jax.jit(jax.vmap(function, (None, 0))), built(truth)[0], emissions)

    first, props = built(start)
    n_iter = _iterations(np.array(climbed(first, emissions, 60)))
    likelihoods = each(hmm.marginal_log_prob)
    return {
        "likelihood": lambda: np.sum(np.asarray(likelihoods())),
        "Viterbi": each(hmm.most_likely_states),
        "fit": lambda: np.asarray(climbed(first, emissions, n_iter))[-1],
    }


def _iterations(logliks: np.ndarray) -> int:
    return int(np.argmax(logliks > logliks[-1] - 0.01)) + 1


def compare(n_states: int, n_rows: int, n_tracks: int, seed: int) -> None:
    means = 2.5 * np.arange(n_states)
    truth = gaussian(means, 1.0, 0.85, np.full(n_states, 1 / n_states))
    start = gaussian(0.8 * means + 0.5, 1.5, 0.7, "estimated")
    tracks = ah.simulate(truth, n_rows // n_tracks, n_replicates=n_tracks, seed=seed)[["id", "v"]]
    x = tracks["v"].to_numpy().reshape(n_tracks, -1)
    with jax.enable_x64(True):
        own = ours(truth, start, tracks)
        peers = {peer.__name__: peer(truth, start, x) for peer in (dynamax, hmmlearn)}
        for other in peers.values():
            np.testing.assert_allclose(own["likelihood"](), other["likelihood"](), rtol=1e-9)
            assert (np.ravel(own["Viterbi"]())[:n_rows] == np.ravel(other["Viterbi"]())).all()
        ahead = own["fit"]() - max(other["fit"]() for other in peers.values())
        for name, work in own.items():
            # In turns, so that a busy moment of the machine hits all alike.
            times = max(1, (5_000 if name == "fit" else 200_000) // n_rows)
            each = [work, *(works[name] for works in peers.values())]
            n_rounds = 1 if name == "fit" and n_rows > 100_000 else 5
            rounds = [[repeated(own, times) for own in each] for _ in range(n_rounds)]
            seconds, *medians = np.median(rounds, axis=0)
            theirs = dict(zip(peers, medians, strict=True))
            others = " and ".join(f"{1e3 * s:,.2f} ({peer})" for peer, s in theirs.items())
            ratio = min(theirs.values()) / seconds
            show(
                f"Gaussian {name}, {n_states} states, {n_tracks:,} × {n_rows // n_tracks:,} rows",
                f"{1e3 * seconds:,.2f} ms against {others}: {ratio:.1f} times"
                + f", log-likelihood {ahead:+z.2f}" * (name == "fit"),
                "2 times",
            )
