"""What the benchmarks share: timers, and the table that they print."""

import platform
import sys
import time
from collections.abc import Callable

import jax
import numpy as np

from arhmm_jax.estimation.running import n_cores

SEED = 2412


def once(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    jax.block_until_ready(work())
    return time.perf_counter() - start


def repeated(work: Callable[[], object], times: int = 5) -> float:
    """The median time after a first call, which compiles."""
    once(work)
    return float(np.median([once(work) for _ in range(times)]))


def show(work: str, measured: str, target: str = "") -> None:
    print(f"| {work} | {measured} | {target} |", flush=True)


def main(*parts: Callable[[], None]) -> None:
    """Run the parts that the command line names, or all."""
    named = {part.__name__: part for part in parts}
    hardware = f"{jax.local_device_count()} × {jax.devices()[0].device_kind}, {n_cores()} cores"
    print(f"JAX {jax.__version__}, Python {platform.python_version()}, {hardware}")
    show("Work", "Measured", "Target")
    show("---", "---", "---")
    for name in sys.argv[1:] or named:
        named[name]()
