"""What the checks say, in plain words."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from arhmm_jax.results.checking import autocorrelation

SIGNIFICANT = 0.01
"""With several checks for each response, a true model should seldom fail any."""

NOTABLE_SHAPE, NOTABLE_CORRELATION = 0.02, 0.05
"""In long tracks any departure is significant. Below these, it is too small to matter."""


class Finding(NamedTuple):
    response: str
    subject: str
    is_fine: bool
    text: str


def findings(
    residuals: pd.DataFrame, checked: pd.DataFrame | None, first: np.ndarray
) -> list[Finding]:
    """`residuals` are in the order of the observations."""
    found = []
    for response in residuals.columns:
        z = residuals[response].to_numpy()
        verdicts = {"Shape": _shape(z[~np.isnan(z)]), "Outliers": _outliers(z[~np.isnan(z)])}
        verdicts["Memory"] = _memory(z, first)
        if checked is not None and len(own := checked[checked["response"] == response].dropna()):
            verdicts["Simulation"] = _simulation(own)
        found += [Finding(response, subject, *verdict) for subject, verdict in verdicts.items()]
    return found


def _shape(z: np.ndarray) -> tuple[bool, str]:
    distance = np.abs(scipy.special.ndtr(np.sort(z)) - (np.arange(len(z)) + 0.5) / len(z)).max()
    facts = f"The residuals have mean {z.mean():z.2f} and sd {z.std():.2f}"
    if (
        distance < NOTABLE_SHAPE
        or scipy.special.kolmogorov(distance * np.sqrt(len(z))) > SIGNIFICANT
    ):
        return True, f"{facts}, and are close to standard normal."
    return False, (
        f"{facts}, but their distribution is up to {100 * distance:.0f} percentage points from the "
        "normal. Another state, or another family, may fit better."
    )


def _outliers(z: np.ndarray) -> tuple[bool, str]:
    count, expected = np.count_nonzero(np.abs(z) > 3), 2 * scipy.special.ndtr(-3) * len(z)
    facts = f"{count:,} of {len(z):,} residuals are beyond ±3, where {expected:,.1f} are expected."
    if count <= 2 * expected or scipy.special.gammainc(count, expected) > SIGNIFICANT:
        return True, facts
    return False, f"{facts} Look at those rows for position errors, or try heavier tails."


def _memory(z: np.ndarray, first: np.ndarray) -> tuple[bool, str]:
    found = np.nan_to_num(autocorrelation(z[None], first, 5))
    lag = int(np.abs(found).argmax())
    facts = f"Up to lag 5, the largest autocorrelation is {found[lag]:z.2f}, at lag {lag + 1}"
    chance = -scipy.special.ndtri(SIGNIFICANT / 10) / np.sqrt(np.count_nonzero(~np.isnan(z)))
    if abs(found[lag]) < max(chance, NOTABLE_CORRELATION):
        return True, f"{facts}, which is no cause for concern."
    remedy = "A higher order may capture that, and until then the intervals are too narrow."
    if found[0] > 0 > found[1] + max(chance, NOTABLE_CORRELATION):
        remedy = (
            "Changes carry on for a step, as in smoothed or averaged positions, which no positive "
            "phi captures. A longer interval reduces that; until then the intervals are too narrow."
        )
    elif found[lag] < 0:
        remedy = "Position errors do that, and a longer interval between fixes reduces it."
    return False, f"{facts}. {remedy}"


def _simulation(checked: pd.DataFrame) -> tuple[bool, str]:
    beyond = np.maximum(
        checked["lower"] - checked["observed"], checked["observed"] - checked["upper"]
    )
    allowed = np.maximum((checked["upper"] - checked["lower"]) / 4, NOTABLE_CORRELATION / 2)
    if (beyond < allowed).all():
        return True, "Simulated tracks have about the observed autocorrelation at lags 1 to 10."
    worst = checked.iloc[int((beyond - allowed).argmax())]
    return False, (
        f"At lag {worst['lag']} the autocorrelation is {worst['observed']:z.2f}, and in simulated "
        f"tracks {worst['lower']:z.2f} to {worst['upper']:z.2f}. The model misses some of the "
        "tracks' structure, such as differences between animals or slow changes."
    )
