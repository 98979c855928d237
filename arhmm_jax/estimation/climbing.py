"""One optimisation from one start. Every fit, start, penalty and candidate order comes here."""

import numpy as np
from jaxtyping import Float

from arhmm_jax.estimation import compiled
from arhmm_jax.estimation.candidates import Candidate
from arhmm_jax.estimation.compiled import AFRESH, NEARBY, RESUMED, Climb, Memory, Reached
from arhmm_jax.estimation.problem import Problem
from arhmm_jax.estimation.restraints import Restraints
from arhmm_jax.estimation.work import Job, Program, Work

Point = Float[np.ndarray, " coordinates"]

ATTEMPTS = 8
"""How many sets of restraints a climb may try. From the third on, they only tighten."""


def climb(problem: Problem, start: Point) -> Work[Candidate]:
    candidate, _ = yield from climb_remembering(problem, start, None)
    return candidate


def climb_remembering(
    problem: Problem, start: Point, nearby: Memory | None
) -> Work[tuple[Candidate, Memory]]:
    """Climb with what a climb on a similar problem has learnt, and pass on what this one has."""
    restraints, spent = Restraints.before_climbing(problem), []
    for attempt in range(ATTEMPTS):
        restrained = restraints.on(problem)
        reached = yield from _to_the_end(restrained, start, nearby)
        spent.append(reached.solution.n_evaluations)
        solution = reached.solution._replace(n_evaluations=sum(spent[1:], spent[0]))
        candidate = Candidate(solution, reached.model, restrained)
        revised = restraints.revised(candidate, may_loosen=attempt < 2)
        if revised is None:
            break
        restraints, start, nearby = revised, candidate.point, None
    return candidate, reached.memory


def job(problem: Problem, start: Point, memory: Memory | None = None, recall: int = AFRESH) -> Job:
    model, settings = problem.model, problem.settings
    if memory is None:
        memory = compiled.blank_memory(len(start), model.n_states, len(model.responses))
    objective = problem.coordinates, problem.bounds, problem.penalty, problem.ridge
    arguments = Climb(*objective, settings.limits, start, memory, recall)
    program = Program(compiled.maximise, settings.optimizer)
    return Job(program, problem.rows, problem.lags_needed, arguments)


def _to_the_end(problem: Problem, start: Point, nearby: Memory | None) -> Work[Reached]:
    (reached,) = yield [job(problem, start, nearby, AFRESH if nearby is None else NEARBY)]
    while reached.paused:
        (reached,) = yield [job(problem, start, reached.memory, RESUMED)]
    return reached
