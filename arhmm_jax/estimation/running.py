"""Does the jobs that a work asks for. Threads use all cores, as compiled code releases the GIL."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from typing import Any, TypeVar

import jax
import numpy as np

from arhmm_jax.data.layout import Layout
from arhmm_jax.estimation import lanes as hardware
from arhmm_jax.estimation.lanes import Lanes
from arhmm_jax.estimation.work import Job, Work
from arhmm_jax.model.encoded import Encoded

T = TypeVar("T")
Collect = Callable[[], list[Any]]
Launch = Callable[[], Collect]
"""Starts a compiled call, and returns the function that waits for its jobs' results."""

QUICK_ROWS = 20_000
"""Below this a lone job needs no progress bar, and so no thread of its own."""


def n_cores() -> int:
    """The cores that this process may use, which on a cluster are fewer than the machine has."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def run(
    work: Work[T],
    n_climbs: int = 0,
    report: Callable[[int, int], None] = lambda done, asked: None,
    n_threads: int | None = None,
) -> T:
    """The result of `work`, which is part of an effort of about `n_climbs`.

    Now and then, `report` is told how many jobs are done and how many have been asked for.
    """
    n_threads = n_threads or n_cores()
    pool = ThreadPoolExecutor(n_threads)
    results: Any = None
    n_done = 0
    try:
        while True:
            try:
                jobs = work.send(results)
            except StopIteration as stop:
                return stop.value
            positions, calls = zip(*_calls(jobs, n_climbs), strict=True)
            if n_threads == 1 or (len(jobs) == 1 and len(jobs[0].rows) < QUICK_ROWS):
                # All are launched first, so that no call waits for this thread to wake up.
                answers = [collect() for collect in [launch() for launch in calls]]
            else:
                futures = [pool.submit(lambda launch: launch()(), call) for call in calls]
                while pending := wait(futures, timeout=0.25).not_done:
                    done = len(jobs) * (len(futures) - len(pending)) // len(futures)
                    report(n_done + done, n_done + len(jobs))
                answers = [future.result() for future in futures]
            results = [None] * len(jobs)
            for own, answer in zip(positions, answers, strict=True):
                for position, result in zip(own, answer, strict=True):
                    results[position] = result
            n_done += len(jobs)
            report(n_done, n_done)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _calls(jobs: list[Job], n_climbs: int) -> Iterator[tuple[list[int], Launch]]:
    """Group the jobs that can share a compiled call, those of similar length together."""
    alike: dict[tuple[Any, ...], list[int]] = defaultdict(list)
    for position in sorted(range(len(jobs)), key=lambda position: -len(jobs[position].rows)):
        job = jobs[position]
        options = hardware.options(len(job.rows), job.rows.shape, n_climbs)
        shared = len(jobs) > 1 and options[0].width > 1
        structure = shared and (job.rows.shape, jax.tree.structure((job.arguments, job.rows.known)))
        alike[options, job.program, structure].append(position)
    for (options, *_), positions in alike.items():
        lanes = hardware.choose(options, len(positions))
        if lanes.width == 1:
            yield from (
                ([position], _alone(jobs[position], lanes.layout)) for position in positions
            )
            continue
        for part in np.array_split(positions, -(-len(positions) // lanes.width)):
            yield part.tolist(), partial(_side_by_side, [jobs[p] for p in part], lanes)


def _alone(job: Job, layout: Layout) -> Launch:
    # The blocks are made here, before threads could each make their own.
    length, program = layout.length(len(job.rows)), hardware.alone(job.program)
    blocks = job.rows.kept_in_blocks(layout, length, on_device=True)
    data = Encoded(blocks, job.lags_needed, layout.n_used(len(job.rows)), layout.in_tree)

    def launch() -> Collect:
        with jax.enable_x64(True):
            result = program(data, job.arguments)
        return lambda: [jax.tree.map(np.asarray, result)]

    return launch


def _side_by_side(jobs: list[Job], lanes: Lanes) -> Collect:
    length = lanes.layout.length(len(jobs[0].rows))
    stacked, places = stack(jobs, lanes, length)
    quorum = len(jobs) // jax.local_device_count() // 2 if lanes.pauses else 0
    n_used = lanes.layout.n_used(len(jobs[0].rows))
    with jax.enable_x64(True):
        program = hardware.side_by_side(jobs[0].program, lanes.layout.in_tree)
        leaves, structure = jax.tree.flatten(program(stacked, n_used, quorum))

    def collect() -> list[Any]:
        columns = [np.asarray(leaf)[places] for leaf in leaves]
        return [jax.tree.unflatten(structure, row) for row in zip(*columns, strict=True)]

    return collect


def stack(jobs: list[Job], lanes: Lanes, length: int) -> tuple[Any, np.ndarray]:
    """The jobs' inputs, dealt out to the devices in turn, and the lane that each job is in."""
    per_device = lanes.width // jax.local_device_count()
    turns = np.arange(lanes.width).reshape(-1, per_device).T.ravel()
    places = turns[: len(jobs)]
    inputs = [
        (
            job.rows.kept_in_blocks(lanes.layout, length, on_device=False),
            job.lags_needed,
            job.arguments,
        )
        for job in jobs
    ]
    rows = [jax.tree.leaves(own) for own in inputs]
    # Spare lanes repeat the first job, so that they compute nothing harmful.
    rows = [rows[turn if turn < len(jobs) else 0] for turn in np.argsort(turns)]
    columns = map(np.array, zip(*rows, strict=True))
    stacked = jax.tree.unflatten(jax.tree.structure(inputs[0]), columns)
    return (*stacked, np.isin(np.arange(lanes.width), places)), places
