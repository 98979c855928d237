"""Intervals, checks and plots: `python -m benchmarks.checks [PART ...]`.

The parts are costs, bootstrap and coverage.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

import arhmm_jax as ah
from benchmarks import tmb
from benchmarks.speed import gradient_cost
from benchmarks.timing import SEED, main, repeated, show
from tests.models import blank_model, study_model


def costs() -> None:
    for n_rows, times in (2000, 51), (1_000_000, 5):
        tracks = ah.simulate(study_model(2), n_rows, seed=SEED)
        fitting = partial(ah.fit, blank_model(2), tracks)
        fit, gradient = fitting(), gradient_cost(2, tracks) * n_rows / 1e9
        works = [
            ("Decoding", fit.decode, gradient, "gradients", 5),
            ("Residuals", fit.residuals, gradient, "gradients", 30),
            # A copy has not kept the Hessian.
            ("The summary", lambda own=fit: replace(own).summary(), repeated(fitting), "fits", 1),
        ]
        for name, work, unit, units, most in works:
            seconds = repeated(work, times)
            measured = f"{1e3 * seconds:,.1f} ms: {seconds / unit:.2f} {units}"
            show(f"{name}, {n_rows:,} rows", measured, f"at most {most}")


def bootstrap() -> None:
    tracks = ah.simulate(study_model(2), 2000, n_replicates=15, seed=SEED)
    theirs = tmb.fit(tracks, 2, 2)["seconds"].mean()
    ours = repeated(ah.fit(blank_model(2), tracks[:2000]).bootstrap, 3)
    measured = f"{ours:.2f} s: {ours / theirs:.1f} baseline fits"
    show("1,000 bootstrap refits of 2,000 rows", measured, "at most 30")


def coverage() -> None:
    """Of the responses' parameters and the transition probabilities."""
    for order in range(3):
        truth = study_model(order)
        sims = ah.simulate(truth, 2000, n_replicates=1000, seed=SEED)
        table = ah.fit_batch(blank_model(order), sims, by="replicate").summary()
        true = {("chain", f"to_{j}", i): p for (i, j), p in np.ndenumerate(truth.tpm) if i != j}
        for response, family in truth.emissions.items():
            for name, values in family.values.items():
                for (state, *lag), x in np.ndenumerate(values):
                    true[response, f"phi_{lag[0] + 1}" if lag else name, state] = x
        keys = ["part", "parameter", "state"]
        table = table.join(pd.Series(true, name="true"), on=keys, how="inner")
        held = table["true"].between(table["lower"], table["upper"])
        each = held.groupby([table[key] for key in keys]).mean()
        measured = f"{each.mean():.1%} ({each.min():.1%} to {each.max():.1%} by parameter)"
        show(f"95% intervals that hold the truth, order {order}", measured, "93% to 97%")


if __name__ == "__main__":
    main(costs, bootstrap, coverage)
