"""What the solvers that work on batches of rows share. An iteration of the loop is one epoch."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import arguments
from ..backend import Array, trees, xp
from ..loop import Status, Stop
from ..manifolds import Frame
from ..problem import Evaluation, Objective, Problem
from .schedules import Step, Stepped, check_step, step_at


@dataclass(frozen=True, init=False, repr=False)
class Stochastic(Stepped):
    """It asks `objective.derivatives` for `count`, the number of rows, and `batch(arrays, index)`."""

    rate: Step
    batch_size: int
    epochs: Any

    def __init__(self, step: Step, batch_size: int, epochs: int | None, **fractions: float) -> None:
        check_step(step)
        arguments.count(batch_size, "batch_size")
        if epochs is not None:
            arguments.count(epochs, "epochs")
        for name, fraction in fractions.items():
            if not (isinstance(fraction, int | float) and 0 <= fraction < 1):
                raise ValueError(f"{name} is {fraction!r}, expected a number from 0 to below 1.")
        vars(self).update(rate=step, batch_size=batch_size, epochs=epochs, **fractions)

    def estimates(self, problem: Problem) -> bool:
        return True

    def rows(self, objective: Objective) -> int:
        count = getattr(objective.derivatives, "count", None)
        if not count:
            raise TypeError(
                f"{type(self).__name__} solves a FiniteSum or PCA of rows that are in memory or in a floating-point"
                f" memory map; found {objective.problem}."
            )
        return count

    def epoch(self, objective: Objective) -> Iterator[tuple[Array, float]]:
        """Each batch of a fresh shuffle, with the user's step, or else with the share of the run that is left."""
        if self.epochs is not None and objective.iteration > self.epochs:
            raise Stop(Status.COMPLETED, f"All {self.epochs} epochs ran.")
        order, size = objective.rng.permutation(self.rows(objective)), self.batch_size
        batches = math.ceil(len(order) / size)
        for i in range(batches):
            k = (objective.iteration - 1) * batches + i
            left = 1 - k / (batches * (self.epochs or math.inf))
            yield order[i * size : (i + 1) * size], left if self.rate is None else step_at(self.rate, k + 1)


class Pace:
    """A step that the batches' curvature allows.

    It is measured again when gradients have shrunk a lot, and for any batch whose gradient stands out.
    """

    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        self.steepest: Array = None  # the batch that curved most
        self.curvature, self.typical, self.measured_at, self.unit = 0.0, math.inf, math.inf, 0.0
        self.steps = self.due = 0

    def step(self, frame: Frame, index: Array, norm: float) -> float:
        """For a batch whose gradient has this norm. No step is longer than half the point's size."""
        objective, self.steps = self.objective, self.steps + 1
        if self.steps > self.due or self.typical < self.measured_at / 10:
            count = objective.derivatives.count  # type: ignore[union-attr]
            batches = [objective.rng.choice(count, len(index), replace=False) for _ in range(3)]
            batches, self.curvature = batches + [self.steepest] * (self.steepest is not None), 0.0
            for batch in batches:
                self._measure(frame, batch)
            self.measured_at = self.typical = norm if self.typical == math.inf else self.typical
            self.due = self.steps + 30 + self.steps // 2
        if norm > 4 * self.typical:
            self._measure(frame, index)
        self.typical += (min(norm, 4 * self.typical or norm) - self.typical) / 8
        self.unit = max(self.unit, frame.size()) or 1.0
        return 0.5 / (max(self.curvature, norm / self.unit) or 1)

    def _measure(self, frame: Frame, index: Array) -> None:
        """By power iteration on differences of the batch's gradient."""
        objective, at = self.objective, self.objective.at(frame)
        base = flat(objective, frame, euclidean(objective, frame, index)[1])
        w = at.project(xp.normal(objective.rng, base.shape, base))
        for _ in range(4):
            h = objective.epsilon**0.25 * at.reach(w)
            near = frame.move(objective.unpack(w * (h / (at.norm(w) or 1))))
            w = at.project(flat(objective, near, euclidean(objective, near, index)[1]) - base)
        if at.norm(w) / h > self.curvature:
            self.curvature, self.steepest = at.norm(w) / h, index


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
    at = objective.at(frame)
    at.estimate = total_loss / objective.derivatives.count, None  # type: ignore[union-attr]
    return at


def diverged() -> Stop:
    return Stop(Status.NON_FINITE, "The loss of a batch is not finite. Try a shorter step, and check the data for NaN.")
