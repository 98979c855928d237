"""The data on which everything is timed: simulated with a fresh seed, or the real files."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import arhmm_jax as ah


class Simulated(NamedTuple):
    """`is_messy` tracks have gaps and steps of zero. Several tracks differ in length."""

    n_rows: int
    n_states: int
    n_tracks: int = 1
    is_messy: bool = False
    transitions: str | None = None

    def __str__(self) -> str:
        tracks = f"{self.n_tracks:,} tracks" if self.n_tracks > 1 else "one track"
        extras = ", gaps and zeros" * self.is_messy + ", covariates" * bool(self.transitions)
        return f"{self.n_rows:,} rows, {self.n_states} states, {tracks}{extras}"

    @property
    def options(self) -> dict[str, Any]:
        return {}

    def file(self, folder: Path, seed: int) -> Path:
        n, random = self.n_states, np.random.default_rng(seed)
        means, phi = 10 * 2.0 ** np.arange(n), [[0.3, 0.15]] * n
        zero_mass = [0.03] + [0.0] * (n - 1) if self.is_messy else None
        emissions = {
            "step": ah.Gamma(mean=means, sd=means / 5, phi=phi, zero_mass=zero_mass),
            "angle": ah.VonMises(mean=[0] * n, kappa=np.geomspace(2, 20, n), phi=phi),
        }
        effects = {"transitions": "wind", "coefficients": {"0->1": {"wind": 0.5}}}
        tpm = 0.85 * np.eye(n) + 0.15 / n
        truth = ah.HMM(n, emissions, tpm=tpm, **effects if self.transitions else {})
        ids = np.sort(random.choice(self.n_tracks, self.n_rows, p=_unequal(self.n_tracks, random)))
        given = pd.DataFrame({"id": ids, "wind": random.normal(size=self.n_rows)})
        fixes = ah.simulate(truth, covariates=given, seed=seed)[["id", "x", "y"]]
        fixes = fixes.assign(time=fixes.groupby("id").cumcount(), wind=given["wind"])
        kept = random.random(self.n_rows) > 0.03 * self.is_messy
        fixes[kept].to_csv(folder / "fixes.csv", index=False, float_format="%.4f")
        return folder / "fixes.csv"


class Real(NamedTuple):
    """A file in the folder that `ARHMM_REFERENCE_DIR` names."""

    name: str
    interval: str | None = None
    transitions: str | None = None
    n_states: int = 2

    def __str__(self) -> str:
        return self.name + f" at {self.interval}" * bool(self.interval)

    @property
    def options(self) -> dict[str, Any]:
        return {"interval": self.interval} if self.interval else {}

    def file(self, folder: Path, seed: int) -> Path:
        return Path(os.environ["ARHMM_REFERENCE_DIR"], "data", self.name).absolute()


Case = Simulated | Real

SMALL = [Simulated(500, 2), Simulated(500, 3, 8, True), Simulated(500, 6, transitions="wind")]
MEDIUM = [
    Simulated(50_000, 2),
    Simulated(50_000, 3, 2000, True, "wind"),
    Simulated(50_000, 6),
]
LARGE = [
    Simulated(5_000_000, 2),
    Simulated(5_000_000, 3, 20_000, True, "wind"),
    Simulated(5_000_000, 6),
]
FILES = [
    Real("terns_30hz.csv", "1s"),
    Real("haggis.csv", transitions="temp + s(slope, k=8)"),
    Real("elk.csv"),
    Real("bats_movebank.csv"),
    Real("storks.csv"),
    Real("terns_30hz.csv"),
]


def _unequal(n_tracks: int, random: np.random.Generator) -> np.ndarray:
    shares = np.exp(random.uniform(0, 2, n_tracks))
    return shares / shares.sum()
