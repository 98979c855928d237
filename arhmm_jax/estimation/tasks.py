"""What can be asked of a data set. A task holds only settings, so it can be sent to any worker."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from arhmm_jax.data.responses import Observations
from arhmm_jax.estimation.decoding import Decoded, decode_observations
from arhmm_jax.estimation.estimate import Estimate
from arhmm_jax.estimation.lasso import N_PENALTIES, lasso_path
from arhmm_jax.estimation.orders import Criterion, Selected, count_combinations, select_orders
from arhmm_jax.estimation.problem import Problem, Settings
from arhmm_jax.estimation.search import WAVE
from arhmm_jax.estimation.smoothness import calibrated, fitted
from arhmm_jax.estimation.work import Work
from arhmm_jax.model.hmm import HMM

T = TypeVar("T")


class Task(ABC, Generic[T]):
    title: ClassVar[str]

    @abstractmethod
    def work(self, model: HMM, observations: Observations) -> Work[T]: ...

    @abstractmethod
    def usual_climbs(self, model: HMM) -> int:
        """Roughly how many optimisations it takes."""


@dataclass(frozen=True)
class Fitting(Task[Estimate]):
    settings: Settings
    penalty: float

    title = "Fitting"

    def work(self, model: HMM, observations: Observations) -> Work[Estimate]:
        problem = Problem.of(model, observations, self.settings, self.penalty)
        return Estimate.of((yield from fitted(problem)))

    def usual_climbs(self, model: HMM) -> int:
        return _starts(self.settings)


@dataclass(frozen=True)
class Tracing(Task[list[Estimate]]):
    settings: Settings
    penalties: int | tuple[float, ...]

    title = "Lasso path"

    def work(self, model: HMM, observations: Observations) -> Work[list[Estimate]]:
        problem = yield from calibrated(Problem.of(model, observations, self.settings))
        return (yield from lasso_path(problem, self.penalties))

    def usual_climbs(self, model: HMM) -> int:
        n_penalties = self.penalties if isinstance(self.penalties, int) else len(self.penalties)
        return 5 * _starts(self.settings) + n_penalties


@dataclass(frozen=True)
class Selecting(Task[Selected]):
    settings: Settings
    criterion: Criterion
    exhaustive: bool

    title = "Choosing orders"

    def work(self, model: HMM, observations: Observations) -> Work[Selected]:
        problem = yield from calibrated(Problem.of(model, observations, self.settings))
        return (yield from select_orders(problem, self.criterion, self.exhaustive))

    def usual_climbs(self, model: HMM) -> int:
        n_searches = 7 + (count_combinations(model) if self.exhaustive else 0)
        return n_searches * _starts(self.settings) + 3 * N_PENALTIES


@dataclass(frozen=True)
class Decoding(Task[Decoded]):
    """Models with up to `n_lags` lags share a program."""

    n_lags: tuple[int, ...]

    title = "Decoding"

    def work(self, model: HMM, observations: Observations) -> Work[Decoded]:
        return decode_observations(model, observations, self.n_lags)

    def usual_climbs(self, model: HMM) -> int:
        return 1


def _starts(settings: Settings) -> int:
    return settings.n_starts or WAVE
