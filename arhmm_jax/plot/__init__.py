"""Plots. Each takes `ax=` and returns the axes that it drew on. matplotlib is imported on use."""

from arhmm_jax.plot.effects import effect
from arhmm_jax.plot.maps import tracks
from arhmm_jax.plot.paths import coefficients, criteria

__all__ = ["coefficients", "criteria", "effect", "tracks"]
