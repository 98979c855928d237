"""The result of a fit."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from arhmm_jax.data.responses import Responses
from arhmm_jax.estimation.choice import agree
from arhmm_jax.estimation.search import Outcome, Settings
from arhmm_jax.model.hmm import HMM
from arhmm_jax.results import printing
from arhmm_jax.results.decoding import decode, decoded_table
from arhmm_jax.results.estimates import count_parameters, parameter_table


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A fitted model, as `fit` returns it.

    Attributes:
        model: The model with its estimates.
        loglik: The log-likelihood, without the penalty.
        penalty: The lasso's λ.
        n_parameters: The degrees of freedom. Under a penalty, coefficients of 0 do not count.
        n_rows: The number of rows in which a response was scored.
        converged: Whether the estimates are a finite point that meets the optimality conditions,
            with no state collapsed.
        message: The same in words, with the cause and the remedy if not.
        n_evaluations: How often the winning start evaluated the likelihood and its gradient.
        shares: The share of the rows that each state covers.
        notes: Sentences on estimates that the data do not determine.
    """

    model: HMM
    loglik: float
    penalty: float
    n_parameters: int
    n_rows: int
    converged: bool
    message: str
    n_evaluations: int
    shares: Float[np.ndarray, " states"]
    notes: list[str]
    _starts: list[tuple[float, bool, int]]
    _responses: Responses

    @classmethod
    def of(cls, outcome: Outcome, responses: Responses, settings: Settings) -> Self:
        model, winner = outcome.model, outcome.winner
        total_phi = float(sum(family.phi.sum() for family in model.families))
        return cls(
            model=model,
            loglik=winner.score + settings.penalty * total_phi,
            penalty=settings.penalty,
            n_parameters=count_parameters(model, int(responses.first.sum()), settings.penalty > 0),
            n_rows=outcome.n_scored,
            converged=bool(winner.solution.converged) and not outcome.collapse,
            message=_verdict(outcome, settings),
            n_evaluations=int(winner.solution.n_evaluations),
            shares=winner.coverage.rows[outcome.permutation] / len(responses.first),
            notes=_notes(model, winner.uninformed[:, outcome.permutation]),
            _starts=[
                (c.score, bool(c.solution.converged), int(c.solution.n_evaluations))
                for c in outcome.candidates
            ],
            _responses=responses,
        )

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.loglik

    @property
    def bic(self) -> float:
        return float(np.log(self.n_rows)) * self.n_parameters - 2 * self.loglik

    @property
    def tracks(self) -> pd.DataFrame:
        """The table that was fitted."""
        return self._responses.frame

    @property
    def parameters(self) -> pd.DataFrame:
        """The estimates as a tidy table: `part`, `parameter`, `state` and `estimate`."""
        return parameter_table(self.model)

    @property
    def starts(self) -> pd.DataFrame:
        """Where each start ended. One that is higher than the fit had a collapsed state, or had
        the states' orders the wrong way round."""
        columns = ["penalised_loglik", "stationary_point", "n_evaluations"]
        return pd.DataFrame(self._starts, columns=columns).rename_axis("start")

    def decode(self, tracks: Any = None) -> pd.DataFrame:
        """The states of the fitted table, or of other `tracks`: see `decode`."""
        if tracks is None:
            return decoded_table(self.model, self._responses)
        return decode(self.model, tracks)

    def _headlines(self) -> list[str]:
        n_segments = int(self._responses.first.sum())
        penalty = f", penalty {self.penalty:g}" if self.penalty else ""
        return [
            f"Hidden Markov model with {printing.counted(self.model.n_states, 'state')}, fitted to "
            f"{self.n_rows:,} rows in {printing.counted(n_segments, 'segment')}",
            f"Log-likelihood {self.loglik:.3f}, AIC {self.aic:.2f}, BIC {self.bic:.2f}, "
            f"{self.n_parameters} parameters{penalty}",
            self.message,
            *self.notes,
        ]

    def __repr__(self) -> str:
        return printing.as_text(self._headlines(), self.model, self.shares)

    def _repr_html_(self) -> str:
        return printing.as_html(self._headlines(), self.model, self.shares)


def _notes(model: HMM, uninformed: Bool[np.ndarray, "responses states"]) -> list[str]:
    notes = []
    for (response, family), cells in zip(model.emissions.items(), uninformed, strict=True):
        for state in range(model.n_states):
            if cells[state]:
                notes.append(
                    f"State {state} has too few values of {response!r} for a mean and spread."
                )
            elif family.phi[state].sum() > 1 - 1e-4:
                notes.append(f"State {state} has no steady mean of {response!r}: its phi sum to 1.")
    return notes


def _verdict(outcome: Outcome, settings: Settings) -> str:
    solution = outcome.winner.solution
    if outcome.collapse:
        return (
            f"Not converged: from every start {outcome.collapse}. These estimates keep each state "
            "artificially wide."
        )
    if solution.converged:
        n_starts = len(outcome.candidates)
        if n_starts == 1:
            return "Converged."
        n_agreeing = sum(agree(candidate, outcome.winner) for candidate in outcome.candidates)
        return f"Converged: {n_agreeing} of {n_starts} starts reached this optimum."
    if not np.isfinite(solution.value):
        return (
            "Not converged: no start had a finite likelihood. Look for extreme values in the data."
        )
    if solution.n_evaluations >= settings.limits.evaluations:
        return (
            f"Not converged: stopped after {solution.n_evaluations} evaluations. Raise "
            "max_evaluations, or fit this model again to go on from here."
        )
    return (
        f"Not converged: the optimiser stalled with about {solution.gain:.2g} of log-likelihood "
        "left to gain. Try more starts, fewer states or a lower order."
    )
