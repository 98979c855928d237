"""What a fit remembers of its tracks, so that steps of another duration or unit are refused."""

import math
from typing import Any

import numpy as np

from arhmm_jax.data.responses import Responses
from arhmm_jax.errors import InputError
from arhmm_jax.model.families.lengths import Length
from arhmm_jax.model.families.random_walk import RandomWalk
from arhmm_jax.model.hmm import HMM

SAME_INTERVAL = 0.05
OTHER_UNIT = 200
"""Lengths whose medians differ by this factor, and which hardly overlap, are in another unit."""

FEWEST_LENGTHS, SAMPLE = 20, 10_000


def of(model: HMM, responses: Responses) -> dict[str, Any]:
    prepared = responses.table.attrs.get("preparation", {})
    return {
        "n_segments": int(responses.observations.first.sum()),
        "interval": prepared.get("interval"),
        "options": prepared.get("options", {}),
        "lengths": _lengths(model, responses),
    }


def require_same_interval(origin: dict[str, Any], tracks: Any) -> None:
    prepared = getattr(tracks, "attrs", {}).get("preparation", {})
    fitted, own = origin["interval"], prepared.get("interval")
    if fitted and own and not math.isclose(fitted, own, rel_tol=SAME_INTERVAL):
        raise InputError(
            f"The model was fitted to steps of {fitted:.6g} seconds or units of time, and these "
            f"tracks have {own:.6g}. Prepare them with that interval (interval=, --interval)."
        )


def require_same_unit(origin: dict[str, Any], model: HMM, responses: Responses) -> None:
    for response, own in _lengths(model, responses).items():
        fitted = origin["lengths"].get(response, own)
        smaller, larger = sorted([fitted, own])
        if larger[1] > OTHER_UNIT * smaller[1] and larger[0] > smaller[2]:
            raise InputError(
                f"The median {response!r} is {own[1]:.3g} here, and {fitted[1]:.3g} in the fitted "
                "tracks. Give positions in the same unit; steps between degrees are in metres. If "
                "they are, use ah.decode(fit.model, tracks)."
            )


def _lengths(model: HMM, responses: Responses) -> dict[str, list[float]]:
    """The first decile, the median and the last decile of each response that is a length."""
    found = {}
    for response, family in model.emissions.items():
        x = responses.values[response]
        x = np.abs(x[:: len(x) // SAMPLE + 1])
        if isinstance(family, Length | RandomWalk) and (x > 0).sum() >= FEWEST_LENGTHS:
            found[response] = np.quantile(x[x > 0], [0.1, 0.5, 0.9]).tolist()
    return found
