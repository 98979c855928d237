"""Autoregressive hidden Markov models for animal tracks."""

from arhmm_jax import plot
from arhmm_jax.data.encoding import encode
from arhmm_jax.data.preparation import prepare
from arhmm_jax.data.reading import read_tracks
from arhmm_jax.errors import ConvergenceWarning, InputError
from arhmm_jax.model.gamma import Gamma
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.likelihood import log_likelihood
from arhmm_jax.model.sampling import sample
from arhmm_jax.model.von_mises import VonMises
from arhmm_jax.optimisation.bfgs import bounded_bfgs
from arhmm_jax.results.decoding import decode
from arhmm_jax.results.fit import Fit
from arhmm_jax.results.fitting import fit
from arhmm_jax.results.simulation import simulate

__all__ = [
    "HMM",
    "ConvergenceWarning",
    "Fit",
    "Gamma",
    "InputError",
    "VonMises",
    "bounded_bfgs",
    "decode",
    "encode",
    "fit",
    "log_likelihood",
    "plot",
    "prepare",
    "read_tracks",
    "sample",
    "simulate",
]
