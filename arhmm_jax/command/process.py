"""The command's process. It is its own, so here global settings may be changed."""

import gc
import os
import sys
import warnings

import platformdirs

from arhmm_jax.errors import ConvergenceWarning, InputError


def main() -> None:
    # Imports and traces live as long as the process, and collecting them takes a tenth of its time.
    gc.set_threshold(3_000_000)
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", platformdirs.user_cache_dir("arhmm"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    warnings.simplefilter("ignore", ConvergenceWarning)  # The printed fit says the same.
    # A cache that cannot be used costs time, and nothing else.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")

    from arhmm_jax.command.app import app

    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
    finally:
        gc.freeze()  # Spares the last collection, at exit.


# CPython maps and unmaps 16 kB of stack whenever a call crosses the end of a chunk, which deep
# imports and traces can do 50,000 times. One oversized frame gets a chunk with room for all.
main.__code__ = main.__code__.replace(co_stacksize=2**16)
