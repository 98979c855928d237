"""A batch cut into pieces, which run on this machine's cores or on an executor."""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    ThreadPoolExecutor,
    wait,
)
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import jax

from arhmm_jax.data import layout
from arhmm_jax.data.responses import Observations
from arhmm_jax.errors import InputError
from arhmm_jax.estimation.running import n_cores, run
from arhmm_jax.estimation.tasks import Task
from arhmm_jax.estimation.work import Work, together
from arhmm_jax.model.hmm import HMM

T = TypeVar("T")

# A piece's rows bound its memory. Its rows times its climbs bound its time: a second or two on a
# core, which is the most that an interruption loses. A GPU needs far more at once to be kept busy.
PIECE_ROWS = 2**21
CPU_EFFORT, GPU_EFFORT = 2**20, 2**27
PIECES_PER_CORE, PIECES_FOR_EXECUTOR = 20, 64
FEWEST_ROWS = 500
"""A shorter member takes as long as one of this length."""


class Member(NamedTuple):
    model: HMM
    observations: Observations


@dataclass(frozen=True)
class Failure:
    """Why a member has no result. `final` is false where another attempt might succeed."""

    reason: str
    final: bool = True


def cut(task: Task, members: dict[int, Member], *, for_executor: bool) -> list[list[int]]:
    """Put members of similar length together, the longest first, so that all cores end together."""
    sizes = {n: max(len(m.observations.first), FEWEST_ROWS) for n, m in members.items()}
    if not members:
        return []
    climbs = task.usual_climbs(next(iter(members.values())).model)
    if for_executor or not layout.accelerated():
        n_pieces = PIECES_FOR_EXECUTOR if for_executor else PIECES_PER_CORE * n_cores()
        most = min(CPU_EFFORT / climbs, sum(sizes.values()) / n_pieces)
    else:
        most = min(GPU_EFFORT / climbs, PIECE_ROWS)
    fewest = 1 if for_executor else jax.local_device_count()
    pieces: list[list[int]] = [[]]
    rows = 0
    for number in sorted(sizes, key=lambda number: -sizes[number]):
        if rows >= most and len(pieces[-1]) >= fewest:
            pieces.append([])
            rows = 0
        pieces[-1].append(number)
        rows += sizes[number]
    return pieces


def run_pieces(
    task: Task[T], members: dict[int, Member], pieces: list[list[int]], executor: Executor | None
) -> Generator[dict[int, T | Failure], None, None]:
    """Yield each piece's results as it finishes, and nothing new a few times a second."""
    n_climbs = sum(task.usual_climbs(member.model) for member in members.values())
    # With a spare thread, the hardware computes while a piece prepares its next calls.
    n_workers = 1 + (1 if layout.accelerated() else n_cores())
    n_threads = 1 if executor else -(-n_workers // max(len(pieces), 1))
    pool = executor or ThreadPoolExecutor(n_workers)

    def submit(piece: list[int]) -> Future:
        own = [members[number] for number in piece]
        return pool.submit(run_piece, task, own, n_climbs, n_threads)

    try:
        yield from _finished(submit, pieces, len(members))
    finally:
        if executor is None:
            pool.shutdown(wait=False)


def run_piece(
    task: Task[T], members: list[Member], n_climbs: int, n_threads: int
) -> list[T | Failure]:
    def attempt(member: Member) -> Work[T | Failure]:
        try:
            return (yield from task.work(*member))
        except InputError as error:
            return Failure(str(error))

    return run(together(map(attempt, members)), n_climbs, n_threads=n_threads)


def _finished(
    submit: Callable[[list[int]], Future], pieces: list[list[int]], n_members: int
) -> Iterator[dict[int, Any]]:
    """A piece that raises, or that keeps killing its workers, is tried again member by member."""
    running: dict[Future, list[int]] = {}
    errors = []
    try:
        running.update((submit(piece), piece) for piece in pieces)
        while running:
            yield {}
            for future in wait(running, 0.25, FIRST_COMPLETED).done:
                piece, error = running.pop(future), future.exception()
                if error is None:
                    yield dict(zip(piece, future.result(), strict=True))
                elif isinstance(error, BrokenExecutor | CancelledError) or not isinstance(
                    error, Exception
                ):
                    raise error
                elif len(piece) > 1:
                    running.update((submit([number]), [number]) for number in piece)
                else:
                    errors.append(error)
                    yield {piece[0]: Failure(f"{type(error).__name__}: {error}", final=False)}
    finally:
        for future in running:
            future.cancel()
    if errors and len(errors) == n_members:
        raise errors[0]  # Then the fault is no member's.
