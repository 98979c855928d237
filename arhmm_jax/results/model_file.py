"""A fit as one JSON file: the model, its estimates and their uncertainty, and no tracks."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np

import arhmm_jax
from arhmm_jax.errors import InputError
from arhmm_jax.estimation.estimate import Estimate
from arhmm_jax.estimation.uncertainty import Uncertainty
from arhmm_jax.model.basis import Basis, Covariate, Term
from arhmm_jax.model.constraints import Constraints
from arhmm_jax.model.family import Family
from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.modules import as_tuples, replaced
from arhmm_jax.model.names import Cell
from arhmm_jax.model.regression import Regression
from arhmm_jax.results.disk import Where, file_at, write_whole
from arhmm_jax.results.plain import as_text, restored

FORMAT, VERSION = "arhmm model", 1


class Saved(NamedTuple):
    """`origin` tells of the fitted tracks: their number of segments, and how they were prepared."""

    estimate: Estimate
    uncertainty: Uncertainty
    origin: dict[str, Any]


def write(path: Where, saved: Saved) -> None:
    estimate = Estimate(**{f.name: getattr(saved.estimate, f.name) for f in fields(Estimate)})
    content = as_text(
        {
            "model": _described(estimate.model),
            "estimate": estimate,
            "uncertainty": vars(saved.uncertainty),
            "origin": saved.origin,
        }
    )
    header = json.dumps({"format": FORMAT, "version": VERSION, "sha256": _digest(content)})
    write_whole(path, f'{header[:-1]},\n"content": {content}}}\n')


def read(path: Where, families: Iterable[type[Family]]) -> Saved:
    if not (file := file_at(path)).is_file():
        raise InputError(f"There is no file {path}. Give one that fit.save has written.")
    damaged = InputError(f"{path} is cut short or damaged. Save the model again, or copy it again.")
    raw = file.read_bytes()
    try:
        data = json.loads(raw)
    except (ValueError, RecursionError):
        if not raw or FORMAT.encode() in raw[:100] or raw in f'{{"format": "{FORMAT}'.encode():
            raise damaged from None
        data = None
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise InputError(f"{path} is not a saved model. Give a file that fit.save has written.")
    if data.get("version") != VERSION:
        raise InputError(
            f"{path} has format version {data.get('version')}, from a newer arhmm_jax. This one "
            f"reads version {VERSION}. Upgrade it."
        )
    content: Any = data.get("content")
    if _digest(as_text(content)) != data.get("sha256"):
        raise damaged
    try:
        return _saved(content, families)
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError):
        raise damaged from None


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _described(model: HMM) -> dict[str, Any]:
    return {
        "n_states": model.n_states,
        "emissions": [
            {
                "response": response,
                "family": type(family).__name__,
                "options": {name: x for name, x in vars(family).items() if name != "values"},
            }
            for response, family in model.emissions.items()
        ],
        "initial": model.initial_rule,
        "conditioning": model.conditioning,
        "constraints": model.constraints._asdict(),
        "regressions": [
            {
                "part": own.part,
                "parameter": own.parameter,
                "formulas": own.formulas,
                "terms": [term._asdict() for term in own.learnt.terms],
                "covariates": [covariate._asdict() for covariate in own.learnt.covariates],
                "grouping": own.learnt.grouping,
                "unit": own.learnt.unit,
                "memory": own.learnt.memory,
            }
            for own in model.regressions
        ],
    }


def _saved(content: dict[str, Any], families: Iterable[type[Family]]) -> Saved:
    described, own = content["model"], content["uncertainty"]
    emissions = {entry["response"]: _family(entry, families) for entry in described["emissions"]}
    fixed, shared, known, labelled = (
        as_tuples(described["constraints"][f]) for f in Constraints._fields
    )
    constraints = Constraints(
        tuple((Cell(*cell), value) for cell, value in fixed),
        tuple(tuple(Cell(*cell) for cell in group) for group in shared),
        known,
        labelled,
    )
    blank = replaced(
        HMM(described["n_states"], emissions, conditioning=described["conditioning"]),
        initial_rule=described["initial"],
        constraints=constraints,
        regressions=tuple(map(_regression, described["regressions"])),
    )
    estimate = restored(content["estimate"], blank)
    deviations = restored(own["deviations"], estimate.model.canonical())
    on_bound = [Cell(*cell) for cell in own["on_bound"]]
    return Saved(
        estimate,
        Uncertainty(deviations, own["n_flat"], on_bound, own["n_spikes"]),
        content["origin"],
    )


def _family(entry: dict[str, Any], given: Iterable[type[Family]]) -> Family:
    """A name in the file can only choose among the package's families and those that are given."""
    name = entry["family"]
    kind = {own.__name__: own for own in given}.get(name)
    if kind is None and name in dir(arhmm_jax):
        kind = getattr(arhmm_jax, name)
    if not (isinstance(kind, type) and issubclass(kind, Family)):
        raise InputError(f"The model has a family of its own. Load it with families=[{name}].")
    options = {
        f.name: as_tuples(entry["options"][f.name]) for f in fields(kind) if f.name != "values"
    }
    return replaced(object.__new__(kind), values={}, **options)


def _regression(entry: dict[str, Any]) -> Regression:
    def term(own: dict[str, Any]) -> Term:
        arrays: dict[str, Any] = {
            name: np.array(own[name], float) for name in ("weights", "transform", "centre")
        }
        return Term(**own | arrays)._replace(names=tuple(own["names"]))

    covariates = (
        Covariate(**{k: as_tuples(x) for k, x in own.items()}) for own in entry["covariates"]
    )
    terms, formulas = tuple(map(term, entry["terms"])), as_tuples(entry["formulas"])
    basis = Basis(terms, tuple(covariates), entry["grouping"], entry["unit"], entry["memory"])
    return Regression(entry["part"], entry["parameter"], formulas).with_basis(
        basis, len(formulas[0])
    )
