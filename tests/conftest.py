import gc
import json
import os
import tempfile
from pathlib import Path

import jax
import pytest
from hypothesis import settings

import arhmm_jax as ah
from arhmm_jax.estimation.lanes import COMPILER_OPTIONS
from tests.models import study_model

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
# Traces live as long as the process, and collecting them again and again takes minutes.
gc.set_threshold(500_000)


def pytest_configure(config):
    """The workers, and the processes that tests start, share the cores and what they compile. The
    tests' own `jit` gets the code generator that the package uses, which compiles twice as fast."""
    if not hasattr(config, "workerinput"):
        folder = tempfile.TemporaryDirectory()
        config.add_cleanup(folder.cleanup)
        os.environ["JAX_COMPILATION_CACHE_DIR"] = folder.name
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        if "xla_cpu_use_fusion_emitters" in COMPILER_OPTIONS:
            flags = os.environ.get("XLA_FLAGS", "")
            os.environ["XLA_FLAGS"] = f"{flags} --xla_cpu_use_fusion_emitters=false"
        os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.1"


def pytest_collection_modifyitems(items):
    """The slow files go first, so that the workers end together."""
    slow = ["reference", "devices", "fit", "package", "orders", "collapse", "smooths", "command"]
    items.sort(key=lambda item: item.path.stem.removeprefix("test_") not in slow)


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's data and other software's results."""
    folder = os.environ.get("ARHMM_REFERENCE_DIR")
    if not folder:
        pytest.skip("ARHMM_REFERENCE_DIR does not point at the reference data")
    return Path(folder)


@pytest.fixture(scope="session")
def peers(shared):
    return json.loads((shared / "reference/peers.json").read_text())


@pytest.fixture(scope="session")
def haggis(shared):
    return ah.read_tracks(shared / "data/haggis.csv")


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield


@pytest.fixture(scope="session")
def _simulated():
    return ah.simulate(study_model(1), n_steps=500, n_replicates=3, seed=1)


@pytest.fixture
def tracks(_simulated):
    """Three tracks of 500 rows from the paper's model of order 1."""
    return _simulated.copy()
