"""Autoregressive hidden Markov models for animal tracks.

Names are imported on first use, so that the command can set up its process before JAX loads.
"""

from importlib import import_module
from typing import TYPE_CHECKING

_HOMES = {
    "Beta": "model.families.beta",
    "Categorical": "model.families.categorical",
    "ConvergenceWarning": "errors",
    "Family": "model.family",
    "Fit": "results.fit",
    "Fits": "results.batch",
    "Gamma": "model.families.lengths",
    "HMM": "model.hmm",
    "InputError": "errors",
    "LassoPath": "results.path",
    "LassoPaths": "results.batch",
    "LogNormal": "model.families.lengths",
    "NegativeBinomial": "model.families.counts",
    "Normal": "model.families.reals",
    "Poisson": "model.families.counts",
    "RandomWalk": "model.families.random_walk",
    "Selection": "results.selection",
    "StudentT": "model.families.reals",
    "VonMises": "model.families.angles",
    "Weibull": "model.families.lengths",
    "WrappedCauchy": "model.families.angles",
    "accuracy": "results.decoding",
    "bounded_bfgs": "optimisation.bfgs",
    "compare": "results.comparison",
    "decode": "results.decoding",
    "encode": "data.encoding",
    "fit": "results.fitting",
    "fit_batch": "results.fitting",
    "lasso_path": "results.ordering",
    "load": "results.loading",
    "log_likelihood": "model.likelihood",
    "prepare": "data.tracks.preparation",
    "read_tracks": "data.files.reading",
    "report": "reporting.page",
    "sample": "model.sampling",
    "select_order": "results.ordering",
    "simulate": "results.simulation",
}
_MODULES = {"parameters": "model.parameters", "plot": "plot"}

if TYPE_CHECKING:
    from arhmm_jax import plot as plot
    from arhmm_jax.data.encoding import encode as encode
    from arhmm_jax.data.files.reading import read_tracks as read_tracks
    from arhmm_jax.data.tracks.preparation import prepare as prepare
    from arhmm_jax.errors import ConvergenceWarning as ConvergenceWarning
    from arhmm_jax.errors import InputError as InputError
    from arhmm_jax.model import parameters as parameters
    from arhmm_jax.model.families.angles import VonMises as VonMises
    from arhmm_jax.model.families.angles import WrappedCauchy as WrappedCauchy
    from arhmm_jax.model.families.beta import Beta as Beta
    from arhmm_jax.model.families.categorical import Categorical as Categorical
    from arhmm_jax.model.families.counts import NegativeBinomial as NegativeBinomial
    from arhmm_jax.model.families.counts import Poisson as Poisson
    from arhmm_jax.model.families.lengths import Gamma as Gamma
    from arhmm_jax.model.families.lengths import LogNormal as LogNormal
    from arhmm_jax.model.families.lengths import Weibull as Weibull
    from arhmm_jax.model.families.random_walk import RandomWalk as RandomWalk
    from arhmm_jax.model.families.reals import Normal as Normal
    from arhmm_jax.model.families.reals import StudentT as StudentT
    from arhmm_jax.model.family import Family as Family
    from arhmm_jax.model.hmm import HMM as HMM
    from arhmm_jax.model.likelihood import log_likelihood as log_likelihood
    from arhmm_jax.model.sampling import sample as sample
    from arhmm_jax.optimisation.bfgs import bounded_bfgs as bounded_bfgs
    from arhmm_jax.reporting.page import report as report
    from arhmm_jax.results.batch import Fits as Fits
    from arhmm_jax.results.batch import LassoPaths as LassoPaths
    from arhmm_jax.results.comparison import compare as compare
    from arhmm_jax.results.decoding import accuracy as accuracy
    from arhmm_jax.results.decoding import decode as decode
    from arhmm_jax.results.fit import Fit as Fit
    from arhmm_jax.results.fitting import fit as fit
    from arhmm_jax.results.fitting import fit_batch as fit_batch
    from arhmm_jax.results.loading import load as load
    from arhmm_jax.results.ordering import lasso_path as lasso_path
    from arhmm_jax.results.ordering import select_order as select_order
    from arhmm_jax.results.path import LassoPath as LassoPath
    from arhmm_jax.results.selection import Selection as Selection
    from arhmm_jax.results.simulation import simulate as simulate
else:
    __all__ = [*_HOMES, *_MODULES]

    def __dir__() -> list[str]:
        return __all__

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return import_module(f"{__name__}.{_MODULES[name]}")
        if name in _HOMES:
            return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
