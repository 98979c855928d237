"""Results as plain data for JSON, and back. Nothing that is read can name code to be run."""

import json
from dataclasses import fields
from typing import Any

import numpy as np

from arhmm_jax.estimation.criteria import Criteria
from arhmm_jax.estimation.estimate import Estimate
from arhmm_jax.estimation.orders import Selected, Tried
from arhmm_jax.estimation.pieces import Failure
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.modules import replaced

KINDS: dict[str, Any] = {k.__name__: k for k in (Criteria, Estimate, Failure, Selected, Tried)}


def as_text(value: Any) -> str:
    return json.dumps(value, default=plain, sort_keys=True, separators=(",", ":"))


def plain(value: Any) -> Any:
    """One level of a value. A model is its numbers alone."""
    if isinstance(value, HMM):
        return {
            "kind": "HMM",
            "orders": value.orders,
            "chain": value.values,
            "emissions": [family.values for family in value.families],
            "effects": [[own.coefficients, own.smoothing] for own in value.regressions],
        }
    if type(value).__name__ in KINDS:
        return {"kind": type(value).__name__} | {
            f.name: getattr(value, f.name) for f in fields(value)
        }
    return np.asarray(value).tolist()


def restored(data: Any, model: HMM) -> Any:
    """`model` has all that the models in `data` have, but their numbers."""
    if isinstance(data, list):
        return [restored(item, model) for item in data]
    if not isinstance(data, dict):
        return data
    if data["kind"] == "HMM":
        families = tuple(
            replaced(family, order=tuple(orders), values=_arrays(values))
            for family, orders, values in zip(
                model.families, data["orders"], data["emissions"], strict=True
            )
        )
        regressions = tuple(
            own.with_estimates(*estimates)
            for own, estimates in zip(model.regressions, data.get("effects", []), strict=True)
        )
        values = _arrays(data["chain"])
        return replaced(model, families=families, values=values, regressions=regressions)
    parts = {name: restored(part, model) for name, part in data.items() if name != "kind"}
    if "orders" in parts:
        parts["orders"] = tuple(map(tuple, parts["orders"]))
    if "shares" in parts:
        parts["shares"] = np.array(parts["shares"])
    return KINDS[data["kind"]](**parts)


def _arrays(values: dict[str, list]) -> dict[str, np.ndarray]:
    return {name: np.array(value, np.float64) for name, value in values.items()}
