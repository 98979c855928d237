"""A batch's finished members on disk, so that an interrupted run can go on.

The file is JSON lines and is only ever appended to. The first line identifies the run, and each
other holds the results of one piece. A line that an interruption cut short is passed over.
"""

import hashlib
import json
import os
from collections.abc import Hashable, Iterable
from contextlib import suppress
from typing import Any

import jax
import numpy as np

from arhmm_jax.errors import InputError
from arhmm_jax.estimation.pieces import Failure, Member
from arhmm_jax.estimation.tasks import Task
from arhmm_jax.model.hmm import HMM
from arhmm_jax.optimisation.bfgs import BoundedBFGS
from arhmm_jax.results.disk import Where, file_at
from arhmm_jax.results.plain import as_text, restored

FORMAT, VERSION = "arhmm checkpoint", 1

_DIFFERENCES = {"model": "another model", "data": "other data", "task": "other arguments"}


class Checkpoint:
    def __init__(
        self,
        path: Where,
        task: Task,
        model: HMM,
        labels: list[Hashable],
        members: dict[int, Member],
    ) -> None:
        self.path, self.members = file_at(path, "checkpoint"), members
        self.header = {
            "format": FORMAT,
            "version": VERSION,
            "model": _digest([as_text(_described_model(model))]),
            "data": _digest(_data(labels, members)),
            "task": _digest([as_text(_described_task(task))]),
        }

    def read(self) -> dict[int, Any]:
        """The results so far. A missing file is begun, and another run's is refused."""
        if not self.path.exists() or self.path.stat().st_size == 0:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._write(json.dumps(self.header))
        results: dict[int, Any] = {}
        with self.path.open("rb") as file:
            self._check(file.readline(10_000))
            for line in file:
                with suppress(json.JSONDecodeError, UnicodeDecodeError):
                    results |= dict(json.loads(line))
        return {n: restored(plain, self.members[n].model) for n, plain in results.items()}

    def append(self, results: dict[int, Any]) -> None:
        kept = [(n, r) for n, r in results.items() if not isinstance(r, Failure) or r.final]
        if kept:
            self._write("\n" + as_text(kept))

    def _check(self, first_line: bytes) -> None:
        try:
            header = json.loads(first_line)
        except ValueError:
            header = None
        remedy = "Give another path, or delete the file to start again."
        if not isinstance(header, dict) or header.get("format") != FORMAT:
            raise InputError(f"{self.path} is not a checkpoint. Give another path.")
        if header.get("version") != VERSION:
            raise InputError(f"{self.path} is from a newer version of arhmm_jax. {remedy}")
        for part, difference in _DIFFERENCES.items():
            if header.get(part) != self.header[part]:
                raise InputError(f"The checkpoint {self.path} was made with {difference}. {remedy}")

    def _write(self, text: str) -> None:
        with self.path.open("ab") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())


def _digest(parts: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.encode() if isinstance(part, str) else part.tobytes())
    return digest.hexdigest()


def _data(labels: list[Hashable], members: dict[int, Member]) -> Iterable[Any]:
    yield as_text(list(map(str, labels)))
    for number, (_, (values, first, designs, known)) in members.items():
        yield from (f"{number} {len(first)}", first)
        # A missing value has many bit patterns, and zero has two.
        yield from (np.where(np.isnan(x), np.inf, x + 0.0) for x in values.values())
        # A design's last digits depend on the machine's linear algebra.
        yield from (np.round(x, 5) + 0.0 for x in jax.tree.leaves((dict(designs), known)))


def _described_model(model: HMM) -> list[Any]:
    families = [[type(f).__name__, dict(sorted(vars(f).items()))] for f in model.families]
    parts: list[Any] = [
        model.responses,
        families,
        model.values,
        model.initial_rule,
        model.conditioning,
    ]
    if model.regressions or any(model.constraints):
        formulas = [[own.target, own.formulas, own.coefficients] for own in model.regressions]
        parts += [formulas, model.constraints]
    return parts


def _described_task(task: Any) -> list[Any]:
    """Any optimiser but the default is a pair of functions, which cannot be told from another."""
    settings = task.settings
    others = {name: value for name, value in vars(task).items() if name != "settings"}
    is_default = isinstance(settings.optimizer, BoundedBFGS)
    return [settings.n_starts, settings.seed, settings.limits.evaluations, is_default, others]
