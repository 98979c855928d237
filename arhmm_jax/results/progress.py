"""A progress bar that appears only once work has turned out to be long."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from arhmm_jax.data.responses import Responses
from arhmm_jax.estimation.running import run
from arhmm_jax.estimation.tasks import Task
from arhmm_jax.model.hmm import HMM

T = TypeVar("T")

PATIENCE_SECONDS = 2.0

Report = Callable[[int, int | None], None]
"""Takes the amount done, and the amount planned if that is known."""


def run_shown(task: Task[T], model: HMM, responses: Responses, show: bool | None) -> T:
    """Do a task on one data set, on all cores."""
    with progress_bar(task.title, " optimisations", show) as report:
        work, usual = task.work(model, responses.observations), task.usual_climbs(model)
        return run(work, usual, lambda done, asked: report(done, usual if asked <= usual else None))


@contextmanager
def progress_bar(title: str, unit: str, show: bool | None) -> Iterator[Report]:
    if show is None:
        show = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    began, bar = time.monotonic(), None

    def report(done: int, planned: int | None) -> None:
        nonlocal bar
        if not show or time.monotonic() - began < PATIENCE_SECONDS:
            return
        if bar is None:
            from tqdm import tqdm

            bar = stack.enter_context(
                tqdm(desc=title, unit=unit, total=planned, initial=done, leave=False, miniters=0)
            )
        bar.total = planned
        if not bar.update(done - bar.n) and done == planned:
            bar.refresh()

    with ExitStack() as stack:
        yield report
