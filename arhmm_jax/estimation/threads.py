"""Independent work on all cores. Threads will do, because compiled code releases the GIL."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_on_cores(
    function: Callable[[Item], Result], items: Iterable[Item], report: Callable[[int], None]
) -> list[Result]:
    """Apply `function` to each item, calling `report` with the number finished now and then."""
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        futures = [pool.submit(function, item) for item in items]
        while pending := wait(futures, timeout=0.25).not_done:
            report(len(futures) - len(pending))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    report(len(futures))
    return [future.result() for future in futures]
