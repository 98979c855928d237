"""Runs the baseline: the same model written by hand for TMB, in `baseline/`."""

import io
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
import platformdirs


def fit(tracks: pd.DataFrame, n_states: int, order: int) -> pd.DataFrame:
    """Fit each replicate from one start. `seconds` leaves out starting R, reading and compiling."""
    if shutil.which("Rscript") is None:
        sys.exit("The baseline needs Rscript on the PATH, with TMB and a C++ compiler.")
    script = Path(__file__).parent / "baseline/fit.R"
    build = platformdirs.user_cache_path("arhmm") / "baseline"
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "tracks.csv")
        tracks[["replicate", "id", "step", "angle"]].to_csv(data, index=False)
        command = ["Rscript", script, data, str(n_states), str(order), build]
        printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return pd.read_csv(io.StringIO(printed[printed.index("replicate,lambda") :]))
