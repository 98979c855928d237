"""How long a notebook's whole analysis spends compiling."""

import tempfile
from pathlib import Path

from matplotlib.figure import Figure

import arhmm_jax as ah
from benchmarks.cases import Simulated
from benchmarks.timing import once, show
from tests.models import blank_model


def time_compiling(seed: int) -> None:
    """All that the first run takes beyond the second counts as compiling."""

    def analysis() -> None:
        fit = ah.select_order(blank_model(5), ah.read_tracks(file, quiet=True))
        fit.summary(), fit.residuals(), fit.decode(), fit.forecast()
        plots = "tracks series probabilities densities residuals simulated coefficients criteria"
        for name in plots.split():
            getattr(ah.plot, name)(fit, ax=Figure().add_subplot())
        ah.plot.check(fit.check(), ax=Figure().add_subplot())

    with tempfile.TemporaryDirectory() as folder:
        file = Simulated(5000, 2, 10, True).file(Path(folder), seed)
        first, second = once(analysis), once(analysis)
    measured = f"{first:.1f} s first, {second:.1f} s repeated: {first - second:.1f} s compiling"
    show("Read, select up to order 5, summary, checks, forecast and plots", measured, "under 20 s")
