"""How jobs of one program meet the hardware: alone, or in the lanes of a `vmap` on every device.

All lanes of a call take the same number of steps, and a few climbs need ten times the usual number.
So a call ends once half of its jobs have, and the paused ones are packed anew, into fewer lanes.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array

from arhmm_jax.data import layout as layouts
from arhmm_jax.data.layout import WORKING_BYTES, Layout, Shape
from arhmm_jax.data.rows import RESIDENT_ROWS
from arhmm_jax.estimation.work import Program
from arhmm_jax.model.encoded import Encoded

# These make the programs a third or more faster on a CPU. The older code generator, which JAX 0.11
# dropped, also halves the time to compile. The newer one must not be given wider vectors: it then
# computes wrong angles. Options belong to a program, not to the process.
COMPILER_OPTIONS: dict[str, bool | int | str] = (
    {"xla_cpu_use_fusion_emitters": False, "xla_cpu_prefer_vector_width": 512}
    if jax.__version_info__ < (0, 11)
    else {"xla_cpu_opt_preset": "CPU_OPT_PRESET_FAST_COMPILE"}
)
COMPILER_OPTIONS["xla_cpu_copy_insertion_use_region_analysis"] = True

GPU_LANES = (4096, 512, 64, 8)
CPU_LANES, CPU_LAYOUT, FEWEST_CLIMBS = 16, Layout(4, 128, skips=True), 1_000
"""On a CPU, lanes save the overhead of each operation. That counts for the data that fit in this
layout, and repays a second compilation from so many climbs on."""


class Lanes(NamedTuple):
    """The jobs in each call, over all devices. With `pauses`, narrower calls can take over."""

    width: int
    layout: Layout
    pauses: bool


def options(n_rows: int, shape: Shape, n_climbs: int) -> tuple[Lanes, ...]:
    """The ways to run jobs of this size, the widest first, in a work of about `n_climbs` in all."""
    layout, n_devices = layouts.for_fitting(n_rows, shape), jax.local_device_count()
    if layouts.accelerated():
        wide = [(n, layout) for n in GPU_LANES]
    else:
        pays = n_rows <= CPU_LAYOUT.n_rows and n_climbs >= FEWEST_CLIMBS
        wide = [(CPU_LANES, CPU_LAYOUT)] if pays else []
    found = [
        Lanes(n * n_devices, own, True)
        for n, own in wide
        if n * own.n_rows * shape.row_bytes <= WORKING_BYTES
    ]
    if found and layouts.accelerated() and n_rows <= RESIDENT_ROWS:
        # Idle lanes cost a GPU less here than compiling for a lone job would.
        return *found[:-1], found[-1]._replace(pauses=False)
    return *found, *(Lanes(n, layout, False) for n in dict.fromkeys([n_devices, 1]))


def choose(options: tuple[Lanes, ...], n_jobs: int) -> Lanes:
    """The widest lanes of which the jobs fill over a quarter."""
    filled = (lanes for lanes in options if n_jobs > max(lanes.width // 4, 1))
    return next(filled, options[-1])


@lru_cache
def alone(program: Program) -> Callable[[Encoded, Any], Any]:
    def run(data: Encoded, arguments: Any) -> Any:
        return program.function(data, arguments, program.option, lambda unfinished: unfinished)

    return jax.jit(run, compiler_options=COMPILER_OPTIONS)


@lru_cache
def side_by_side(program: Program, in_tree: bool) -> Callable[..., Any]:
    """A function of `(blocks, lags_needed, arguments, taken)`, each stacked over the lanes, then of
    the number of blocks in use and of `quorum`.

    A device pauses when no more than `quorum` of its `taken` lanes are unfinished. Devices never
    wait for each other.
    """

    def lane(stacked: Any, n_used: Array | None, quorum: Array) -> Any:
        blocks, lags_needed, arguments, taken = stacked

        def go_on(unfinished: Array) -> Array:
            busy = unfinished & taken
            return busy & (jax.lax.psum(busy.astype(int), "lanes") > quorum)

        data = Encoded(blocks, lags_needed, n_used, in_tree)
        return program.function(data, arguments, program.option, go_on)

    mesh = Mesh(np.array(jax.local_devices()), ("devices",))
    specs = PartitionSpec("devices"), PartitionSpec(), PartitionSpec()
    device = jax.vmap(lane, (0, None, None), axis_name="lanes")
    run = jax.shard_map(device, mesh=mesh, in_specs=specs, out_specs=specs[0], check_vma=False)
    shardings = tuple(NamedSharding(mesh, spec) for spec in specs)
    return jax.jit(run, in_shardings=shardings, compiler_options=COMPILER_OPTIONS)
