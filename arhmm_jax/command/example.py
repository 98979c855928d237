"""The built-in example."""

import pandas as pd

import arhmm_jax as ah


def tern_model() -> ah.HMM:
    """Stoye, Hoyer and Langrock's model of terns at 1 Hz, estimated with steps in metres."""
    return ah.HMM(
        2,
        {
            "step": ah.Gamma(mean=[6.021, 8.455], sd=[2.096, 0.548], phi=[[0.470], [0.821]]),
            "angle": ah.VonMises(mean=[0.021, 0.136], kappa=[3.02, 18.75], phi=[[0.353], [0.786]]),
        },
        tpm=[[0.803, 0.197], [0.132, 0.868]],
    )


def tern_tracks(seed: int) -> pd.DataFrame:
    """Four simulated tracks, prepared from their positions, with each row's `true_state`."""
    simulated = ah.simulate(tern_model(), n_steps=500, n_replicates=4, seed=seed)
    fixes = simulated[["id", "x", "y", "state"]].rename(columns={"state": "true_state"})
    return ah.prepare(fixes, lonlat=False, quiet=True)
