"""How often the default fit of 100 rows is as good as a fit started from the true parameters.

This is the setting of the paper's Table 1: `python -m benchmarks.stability`.
"""

import warnings

import numpy as np

import arhmm_jax as ah
from tests.models import ANGLE_PHI, STEP_PHI, blank_model, study_model

N_REPLICATES = 250


def true_start(simulated: int, fitted: int) -> ah.HMM:
    """The true parameters, with the coefficients cut or padded with zeros to the fitted order."""
    truth = study_model(simulated)
    step, angle = truth.emissions.values()
    step_phi, angle_phi = (
        [[*row, 0, 0, 0][:fitted] for row in phi[simulated]] for phi in (STEP_PHI, ANGLE_PHI)
    )
    emissions = {
        "step": ah.Gamma(mean=step.mean, sd=step.sd, phi=step_phi),
        "angle": ah.VonMises(mean=angle.mean, kappa=angle.kappa, phi=angle_phi),
    }
    return ah.HMM(2, emissions, tpm=truth.tpm)


def main() -> None:
    warnings.simplefilter("ignore", ah.ConvergenceWarning)
    print("| Simulated order | Fitted 0 | 1 | 2 | 3 |\n| --- | --- | --- | --- | --- |")
    results = np.zeros((4, 4, N_REPLICATES, 2), bool)
    for simulated in range(4):
        tracks = ah.simulate(study_model(simulated), 100, n_replicates=N_REPLICATES, seed=2412)
        for fitted in range(4):
            for number, track in tracks.groupby("replicate"):
                default = ah.fit(blank_model(fitted), track)
                aimed = ah.fit(true_start(simulated, fitted), track, n_starts=1)
                as_good = default.loglik > aimed.loglik - 1e-4
                results[simulated, fitted, number] = as_good, default.converged
        shares = " | ".join(f"{share:.1%}" for share in results[simulated, ..., 0].mean(axis=1))
        print(f"| {simulated} | {shares} |", flush=True)
    as_good, converged = results.mean(axis=(0, 1, 2))
    print(f"\nOverall {as_good:.1%} were as good, and {converged:.1%} converged.")


if __name__ == "__main__":
    main()
