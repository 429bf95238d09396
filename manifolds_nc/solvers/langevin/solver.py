import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ... import arguments
from ...backend import trees
from ...loop import Solver, Status, Stop
from ...loop.options import MAX_ITERATIONS
from ...problem import Evaluation, FiniteSum, Objective, Problem
from ..schedules import Step, check_step, step_at
from ..stochastic import diverged
from .chains import Chains, Place
from .search import Search
from .steps import Pace, Tuner

WARMUP = 1000


@dataclass(frozen=True, init=False, repr=False)
class Langevin(Solver):
    """x ← exp(x, -η ∇f + √(2η/β) ε), with ε standard normal in the metric. Its law tends to exp(-β f).

    `step` is η and `beta` is β: each a number or a function of k = 1, 2, …. In `solve` it is one such chain, or with no
    `beta` a global search, which anneals many chains and polishes the best points. `adjusted` accepts or rejects each
    move so that the law is exact, as `sample` does by default. On a `FiniteSum` an unadjusted chain takes each gradient
    from `batch_size` random rows, by default 32. On `Wasserstein` each particle makes this move on the base.
    """

    rate: Step
    beta: Step
    adjusted: bool | None
    batch_size: int | None

    def __init__(
        self, step: Step = None, beta: Step = None, adjusted: bool | None = None, *, batch_size: int | None = None
    ) -> None:
        check_step(step)
        check_step(beta, "beta")
        if batch_size is not None:
            arguments.count(batch_size, "batch_size")
        if not (adjusted is None or isinstance(adjusted, bool | np.bool_)):
            raise TypeError(f"adjusted is {adjusted!r:.60}, expected True, False or None.")
        vars(self).update(rate=step, beta=beta, adjusted=adjusted, batch_size=batch_size)

    def __repr__(self) -> str:
        settings = {"step": self.rate, "beta": self.beta, "adjusted": self.adjusted, "batch_size": self.batch_size}
        return f"Langevin({', '.join(f'{name}={value!r}' for name, value in settings.items() if value is not None)})"

    def rows(self, problem: Problem, adjusted: bool) -> int | None:
        """How many rows each gradient of a chain comes from; None for all."""
        if self.batch_size and not isinstance(problem, FiniteSum):
            raise TypeError(f"batch_size is {self.batch_size}, which needs a FiniteSum; found {problem}.")
        if self.batch_size and adjusted:
            raise ValueError(
                f"batch_size is {self.batch_size}, but the exact chain and the global search need every row. Leave it"
                " out, or give beta and adjusted=False."
            )
        rows = self.batch_size or 32
        return rows if isinstance(problem, FiniteSum) and not adjusted and rows < problem.data[0].shape[0] else None

    def estimates(self, problem: Problem) -> bool:
        return bool(self.rows(problem, self.beta is None or bool(self.adjusted)))

    @property
    def descends(self) -> bool:
        return self.beta is None

    def init(self, objective: Objective, at: Evaluation) -> Any:
        if self.beta is None:
            # The loop starts a descent afresh from any better point that it finds, and the search outlives that.
            search = objective.lasting.setdefault("search", Search(objective, self.rate, bool(self.adjusted)))
            search.polish(at)
            return search
        adjusted, at.error = bool(self.adjusted), math.inf  # no point of a chain is the answer
        chains = Chains(objective, at.point, None, self.rows(objective.problem, adjusted))
        return Walk(self, chains, chains.at(trees.leaves(at.point)), adjusted, WARMUP, math.inf)

    def step(self, objective: Objective, at: Evaluation, state: Any) -> tuple[Evaluation, Any]:
        if self.beta is None:
            return state.step(at), state
        chains = state.chains
        if chains.costs.rows and objective.max_iterations is None and objective.iteration > MAX_ITERATIONS:
            raise Stop(Status.COMPLETED, f"All {MAX_ITERATIONS} steps ran. Set their number with max_iterations.")
        if not chains.costs.rows and at.results is not state.at.results:  # the cost has changed
            state.at = chains.at(trees.leaves(at.point), results=at.results)
        place = state.advance()
        new = objective(objective.build(place.arrays))
        if not chains.costs.rows:
            objective.evaluations -= 1
            new.evaluate(place.results)
        elif not place.finite:
            raise diverged()
        new.estimate, new.error = (float(place.cost), None), math.inf
        return new, state

    def revise(self, objective: Objective, at: Evaluation, state: Any) -> tuple[Evaluation, Any] | None:
        new = state.revise(at) if self.beta is None else None
        return new and (new, state)

    def extras(self, objective: Objective, at: Evaluation, state: Any) -> dict[str, Any]:
        if isinstance(state, Search):
            return {"anneals": state.finished}
        return {"acceptance": float(state.chains.accepted) / (state.done or 1)} if state and self.adjusted else {}


class Walk:
    """Chains at the user's temperature. A step that is left open is tuned during `warmup`, or paced until `paced`."""

    def __init__(
        self, settings: Langevin, chains: Chains, at: Place, adjusted: bool, warmup: int, paced: float
    ) -> None:
        self.rate, self.beta = settings.rate, settings.beta or 1.0
        # The mean of m particles' metrics makes each one's gradient m times larger, and leaves its noise alone.
        self.particles, self.chains, self.at, self.done = chains.check(adjusted), chains, at, 0
        self.adjusted, self.until = adjusted, warmup if adjusted else paced
        beta = self.particles * step_at(self.beta, 1, "beta")
        self.tuner: Any = None
        if self.rate is None:
            self.tuner = Tuner(chains, at, beta, warmup) if adjusted else Pace(chains, at, beta)

    @property
    def step(self) -> float:
        """The latest one."""
        return step_at(self.rate, max(self.done, 1)) if self.rate else float(self.tuner.step) / self.particles

    def advance(self, count: int = 1) -> Place:
        end, tuner = self.done + count, self.tuner
        while (k := self.done + 1) <= end:
            beta, steps = self.particles * step_at(self.beta, k, "beta"), 1
            if tuner and k <= self.until:
                self.at = tuner.advance(self.at, beta)
            else:
                steps = 1 if callable(self.rate) or callable(self.beta) else end - self.done
                step = tuner.step if tuner else self.particles * step_at(self.rate, k)
                self.at = self.chains.repeat(self.at, steps, step, beta, self.adjusted)
            self.done += steps
        return self.at
