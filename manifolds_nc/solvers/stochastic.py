"""What the solvers that work on batches of rows share. An iteration of the loop is one epoch."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..backend import Array, trees, xp
from ..loop import Solver, Status, Stop
from ..manifolds import Frame
from ..problem import Evaluation, Objective, Problem
from .schedules import Step, check_counts, check_step, step_at


@dataclass(frozen=True, init=False, repr=False)
class Stochastic(Solver):
    """It asks `objective.derivatives` for `count`, the number of rows, and `batch(arrays, index)`."""

    rate: Step
    batch_size: int
    epochs: Any

    def __init__(self, step: Step, batch_size: int, epochs: int | None, **fractions: float) -> None:
        check_step(step)
        check_counts(batch_size=batch_size, epochs=1 if epochs is None else epochs)
        for name, fraction in fractions.items():
            if not (isinstance(fraction, int | float) and 0 <= fraction < 1):
                raise ValueError(f"{name} is {fraction!r}, expected a number from 0 to below 1.")
        vars(self).update(rate=step, batch_size=batch_size, epochs=epochs, **fractions)

    def __repr__(self) -> str:
        settings = (f"{'step' if name == 'rate' else name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({', '.join(settings)})"

    def estimates(self, problem: Problem) -> bool:
        return True

    def rows(self, objective: Objective) -> int:
        count = getattr(objective.derivatives, "count", None)
        if not count:
            raise TypeError(f"{type(self).__name__} solves a FiniteSum, or PCA of an array; found {objective.problem}.")
        return count

    def epoch(self, objective: Objective, first_step: float, fade: bool = True) -> Iterator[tuple[Array, float]]:
        """Each batch of a fresh shuffle, with its step. One of the solver's own choosing falls to zero by the end."""
        if self.epochs is not None and objective.iteration > self.epochs:
            raise Stop(Status.COMPLETED, f"All {self.epochs} epochs ran.")
        order, size = objective.rng.permutation(self.rows(objective)), self.batch_size
        batches = math.ceil(len(order) / size)
        for i in range(batches):
            k = (objective.iteration - 1) * batches + i
            t = first_step * (1 - k / (batches * self.epochs) if fade else 1)
            yield order[i * size : (i + 1) * size], t if self.rate is None else step_at(self.rate, k + 1)

    def safe_step(self, at: Evaluation) -> float:
        """One over the largest curvature of a few batches, by power iteration on differences of their gradients."""
        objective, count = at.objective, self.rows(at.objective)
        if self.rate is not None:
            return math.nan
        largest = 0.0
        for _ in range(6):
            index = objective.rng.choice(count, min(self.batch_size, count), replace=False)
            base = flat(objective, at.frame, euclidean(objective, at.frame, index)[1])
            w = at.project(xp.normal(objective.rng, base.shape, base))
            for _ in range(5):
                h = objective.epsilon**0.25 * at.reach(w)
                near = at.frame.move(objective.unpack(w * (h / (at.norm(w) or 1))))
                w = at.project(flat(objective, near, euclidean(objective, near, index)[1]) - base)
            # Nor may a step be longer than the point is large.
            largest = max(largest, at.norm(w) / h, at.norm(base) / at.unit)
        return 1 / (largest or 1)


def euclidean(objective: Objective, frame: Frame, index: Array) -> tuple[float, Any]:
    """The loss on some rows, and its Euclidean gradient."""
    objective.evaluations += 1
    try:
        loss, *gradients = objective.derivatives.batch(trees.leaves(frame.point), index)  # type: ignore[union-attr]
    except (ArithmeticError, np.linalg.LinAlgError):
        loss = math.nan
    if not math.isfinite(loss):
        raise diverged()
    return float(loss), objective.build([g.astype(objective.dtype, copy=False) for g in gradients])


def flat(objective: Objective, frame: Frame, gradient: Any) -> Array:
    return objective.pack(frame.gradient(gradient))


def arrived(objective: Objective, frame: Frame, total_loss: float) -> Evaluation:
    if not math.isfinite(sum(map(xp.length, trees.leaves(frame.point)))):
        raise diverged()
    at = Evaluation(objective, frame)
    at.estimate = total_loss / objective.derivatives.count, None  # type: ignore[union-attr]
    return at


def diverged() -> Stop:
    return Stop(Status.NON_FINITE, "The loss of a batch is not finite. Try a shorter step, and check the data for NaN.")
