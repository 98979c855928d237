"""Times everything, on Linux: `python -m benchmarks [PART ...]`.

The parts are small, medium, large, files, peers and compiling. `files` needs the folder that
`ARHMM_REFERENCE_DIR` names, and `peers` the extra `bench`. The seed is fresh, unless `ARHMM_SEED`
gives one.
"""

import os
import secrets
from collections.abc import Callable, Sequence
from multiprocessing import get_context
from typing import Any

from benchmarks import analysis, cases, everything
from benchmarks.peers import compare
from benchmarks.timing import main

SEED = int(os.environ.get("ARHMM_SEED") or secrets.randbelow(10**6))


def _afresh(work: Callable[..., None], *arguments: Any) -> None:
    """In a new process, so that first calls compile."""
    process = get_context("spawn").Process(target=work, args=(*arguments, SEED))
    process.start()
    process.join()
    if process.exitcode:
        raise SystemExit(process.exitcode)


def _each(chosen: Sequence[cases.Case]) -> None:
    for case in chosen:
        _afresh(everything.time_case, case)


def small() -> None:
    _each(cases.SMALL)


def medium() -> None:
    _each(cases.MEDIUM)


def large() -> None:
    _each(cases.LARGE)


def files() -> None:
    _each(cases.FILES)


def peers() -> None:
    for n_rows, n_tracks in (500, 1), (50_000, 1), (50_000, 500), (1_000_000, 1):
        for n_states in 2, 3, 6:
            _afresh(compare, n_states, n_rows, n_tracks)


def compiling() -> None:
    _afresh(analysis.time_compiling)


if __name__ == "__main__":
    print(f"Seed {SEED}")
    main(small, medium, large, files, peers, compiling)
