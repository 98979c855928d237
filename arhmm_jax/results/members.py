"""A task done for each group of a table, with progress and a checkpoint."""

from collections.abc import Hashable, Mapping
from concurrent.futures import Executor
from contextlib import closing
from os import PathLike
from typing import Any, TypeVar

from arhmm_jax.data.groups import Groups
from arhmm_jax.data.responses import Responses
from arhmm_jax.errors import InputError
from arhmm_jax.estimation import pieces
from arhmm_jax.estimation.pieces import Failure, Member
from arhmm_jax.estimation.tasks import Task
from arhmm_jax.model.hmm import HMM
from arhmm_jax.results.checkpoint import Checkpoint
from arhmm_jax.results.progress import progress_bar

T = TypeVar("T")


def run_members(
    task: Task[T],
    groups: Groups,
    models: Mapping[Hashable, HMM] | None,
    progress: bool | None,
    executor: Any = None,
    checkpoint: str | PathLike[str] | None = None,
) -> tuple[dict[Hashable, tuple[Responses, T]], dict[Hashable, str]]:
    """The data and the result of each group that has one, and the reason for each that has none.

    `models` gives some groups a fitted model. Without it, each adapts the one that all share.
    """
    executor = _as_executor(executor)
    labels = list(groups.rows if models is None else models)
    responses, members, results = {}, {}, dict[int, T | Failure]()
    for number, label in enumerate(labels):
        try:
            model = groups.model if models is None else models[label]
            model, responses[number] = groups.read(label, model, adapt=models is None)
            members[number] = Member(model, responses[number].observations)
        except InputError as error:
            results[number] = Failure(str(error))

    file = (
        None if checkpoint is None else Checkpoint(checkpoint, task, groups.model, labels, members)
    )
    if file:
        results |= file.read()
    whole = pieces.cut(task, members, for_executor=executor is not None)
    left = [rest for piece in whole if (rest := [n for n in piece if n not in results])]
    with (
        progress_bar(task.title, " members", progress) as report,
        closing(pieces.run_pieces(task, members, left, executor)) as finished,
    ):
        for piece in finished:
            if file:
                file.append(piece)
            results |= piece
            report(len(results), len(labels))

    done, failures = {}, {}
    for number, label in enumerate(labels):
        if isinstance(result := results[number], Failure):
            failures[label] = result.reason
        else:
            done[label] = responses[number], result
    return done, failures


def _as_executor(executor: Any) -> Executor | None:
    if hasattr(executor, "get_executor"):
        return executor.get_executor(pure=False)
    if executor is None or isinstance(executor, Executor):
        return executor
    raise InputError(
        f"executor is a {type(executor).__name__}. Give a Dask client, such as "
        "distributed.Client(address), or a concurrent.futures.Executor."
    )
