"""The runs of one call of `solve`: one after another or side by side, and from a checkpoint if there is one."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter, time
from typing import Any

import numpy as np

from ..manifolds.base import Point
from ..problem import Evaluation, Objective, Problem
from ..problem.start import first_evaluation, random_evaluation, unevaluated_start
from .checkpoint import Checkpoint
from .estimating import EstimatingRun
from .executor import side_by_side
from .options import Options
from .result import Result
from .run import Run
from .solver import Solver, Status


@dataclass(frozen=True)
class Plan:
    """Each start after the first has a generator of its own, so that it does not matter where or when it runs."""

    problem: Problem
    solver: Solver
    options: Options
    dtype: Any
    device: bool

    def run(
        self, start: Point, starts: int, rng: np.random.Generator, began: float, store: Checkpoint | None, executor: Any
    ) -> list[Result]:
        entropy = int(rng.integers(2**63)) if starts > 1 else 0
        first = self._first(start, rng)
        first.objective.chosen_start = start is not None
        runs = store.runs if store else []
        if store:
            first = store.identify(first)
            if store.entropy is None:
                store.entropy = entropy
            entropy = store.entropy
        objective, elsewhere, unused = first.objective, executor and self._elsewhere(first), [first]
        del first  # the run alone holds its start, so that its first step frees the gradients there
        later = [[i, entropy] for i in range(max(len(runs), 1), starts)] if executor else []
        # A run that a checkpoint holds is taken up here; the executor has the ones after it.
        later = later[1:] if store and store.pending and runs else later
        with side_by_side(executor, elsewhere, later) as results, suppress(KeyboardInterrupt):
            while len(runs) < starts - len(later) and self._goes_on(runs):
                since = perf_counter() if runs else began
                run = self._run(self._further(objective, [len(runs), entropy]) if runs else unused.pop(), since, store)
                runs.append(run.result())
            while len(runs) < starts and self._goes_on(runs, waiting=True) and (result := next(results, None)):
                result.problem, result.solver = self.problem, self.solver
                if store and result.status is not Status.MAX_TIME:
                    store.save(result)
                runs.append(result)
        if not runs:
            raise KeyboardInterrupt
        return runs

    def _goes_on(self, runs: list[Result], waiting: bool = False) -> bool:
        return not runs or runs[-1].status is not Status.STOPPED and (waiting or perf_counter() < self.options.deadline)

    def _first(self, start: Point, rng: np.random.Generator) -> Evaluation:
        begin = unevaluated_start if self.solver.estimates(self.problem) else first_evaluation
        return begin(self.problem, start, rng, self.dtype, self.device)

    def _further(self, objective: Objective, seed: Any) -> Evaluation:
        objective.begin(np.random.default_rng(seed), False)
        return random_evaluation(objective)

    def _run(self, at: Evaluation, began: float, store: Checkpoint | None = None) -> Run:
        kind = EstimatingRun if self.solver.estimates(self.problem) else Run
        return kind(self.solver, at, self.options, began, store)

    def _elsewhere(self, at: Evaluation) -> Callable[[Any], Result | None]:
        return partial(_run_elsewhere, self, at.point, time() + self.options.deadline - perf_counter())


def _run_elsewhere(plan: Plan, point: Point, deadline: float, seed: Any) -> Result | None:
    """Another process has another `perf_counter`, so the deadline comes by the wall clock."""
    if time() > deadline:
        return None
    plan = replace(plan, options=replace(plan.options, deadline=perf_counter() + deadline - time(), progress=False))
    with np.errstate(all="ignore"):
        objective = plan._first(point, np.random.default_rng(0)).objective
        result = plan._run(plan._further(objective, seed), perf_counter()).result()
    result.problem = result.solver = None  # type: ignore[assignment]
    return result
