"""What a fit remembers of its tracks, so that it is not used on steps of another duration."""

import math
from typing import Any

from arhmm_jax.data.responses import Responses
from arhmm_jax.errors import InputError

SAME_INTERVAL = 0.05


def of(responses: Responses) -> dict[str, Any]:
    prepared = responses.table.attrs.get("preparation", {})
    return {
        "n_segments": int(responses.observations.first.sum()),
        "interval": prepared.get("interval"),
        "options": prepared.get("options", {}),
    }


def require_alike(origin: dict[str, Any], responses: Responses) -> None:
    fitted, own = origin["interval"], responses.table.attrs.get("preparation", {}).get("interval")
    if fitted and own and not math.isclose(fitted, own, rel_tol=SAME_INTERVAL):
        raise InputError(
            f"The model was fitted to steps of {fitted:.6g} seconds or units of time, and these "
            f"tracks have {own:.6g}. Prepare them with that interval (interval=, --interval)."
        )
