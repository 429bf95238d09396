"""Leaving a stationary point that is not a minimum."""

import math
from dataclasses import dataclass, field
from typing import Any

from ..backend import Array
from ..loop import Solver
from ..problem import Evaluation, Objective


@dataclass(frozen=True)
class Descent(Solver):
    """A solver that, once converged, looks for negative curvature and follows it.

    By default it looks only after a start that the user chose: a random one almost never ends at a saddle.
    """

    leave_saddles: bool | None = field(default=None, kw_only=True, repr=False)

    @property
    def descends(self) -> bool:
        return True

    def revise(self, objective: Objective, at: Evaluation, state: Any) -> tuple[Evaluation, Any] | None:
        wanted = objective.chosen_start and not objective.problem.convexity
        wanted = wanted if self.leave_saddles is None else self.leave_saddles
        found = negative_curvature(at) if wanted and objective.manifold.dim else None
        new = found and _follow(at, *found)
        return (new, self.init(objective, new)) if new else None


def negative_curvature(at: Evaluation) -> tuple[Array, float] | None:
    """A unit direction in which the cost does not curve upwards, and its curvature.

    Conjugate gradients on a random right-hand side cannot shrink that side's part along such a direction without
    meeting negative curvature. So once the residual is far smaller than a typical part, there is none.
    """
    objective, dim = at.objective, at.objective.manifold.dim
    direction = residual = at.random_direction()
    square = length = 1.0  # of the residual and of the direction, both squared
    shrinkage, largest, flat = 1.0, 0.0, max(1e-5, 4 * objective.epsilon**0.5)
    for _ in range(min(2 * dim, 200 + objective.iteration)):
        product = at.differenced_hessian(direction, central=False)
        bend = float(at.inner(direction, product))
        largest = max(largest, curvature := bend / length)
        if not curvature > flat * largest:  # also along a valley of equal minima, where it cannot go on
            return (at.project(direction) / length**0.5, curvature) if math.isfinite(curvature) else None
        residual = residual - square / bend * product
        before, square = square, float(at.inner(residual, residual))
        shrinkage += 1 / square if square else math.inf  # one over the least squared residual of any combination
        if shrinkage > 1e3 * dim:
            break
        direction, length = residual + square / before * direction, square + (square / before) ** 2 * length
    return None


def _follow(at: Evaluation, direction: Array, curvature: float) -> Evaluation | None:
    """A point either way along the direction that is lower than the gradient and rounding can explain."""
    reach = at.reach(direction)
    for t in [reach / 4, -reach / 4, *(reach / 4**k for k in range(2, 8) if curvature < 0)]:
        new = at.move(t * direction)
        last = t * float(new.inner(new.flat_gradient, direction))
        explained = 2 * at.gradient_norm * abs(t)
        change = at.change(new, 0.0, last, direction, math.inf)
        if new.finite and change < -explained and (new.cost < at.cost - at.noise or _is_steep(new, last, t)):
            return new
    return None


def _is_steep(new: Evaluation, last: float, t: float) -> bool:
    """Whether the slope shows a descent that a large constant in the cost hides."""
    rounding = 64 * new.objective.epsilon * new.frame.cancelled(new.euclidean_gradient)
    return -last > abs(t) * max(rounding, new.gradient_norm / 100)
