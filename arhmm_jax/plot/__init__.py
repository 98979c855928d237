"""Plots. Each takes `ax=` and returns the axes that it drew on, and `data(ax)` is what it drew.

matplotlib is imported on use.
"""

from arhmm_jax.plot.checks import check, residuals, simulated
from arhmm_jax.plot.distributions import densities
from arhmm_jax.plot.effects import effect
from arhmm_jax.plot.forecasts import forecast
from arhmm_jax.plot.maps import tracks
from arhmm_jax.plot.paths import coefficients, criteria
from arhmm_jax.plot.style import data
from arhmm_jax.plot.time_series import probabilities, series

__all__ = [
    "check",
    "coefficients",
    "criteria",
    "data",
    "densities",
    "effect",
    "forecast",
    "probabilities",
    "residuals",
    "series",
    "simulated",
    "tracks",
]
