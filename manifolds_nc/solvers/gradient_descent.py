import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..backend import Array, trees, xp
from ..loop import Status, Stop
from ..manifolds.base import Point
from ..problem import Evaluation, Objective
from .line_search import SUFFICIENT, first_step, search
from .schedules import Step, Stepped, check_step, step_at


@dataclass(frozen=True, init=False, repr=False)
class GradientDescent(Stepped):
    """x ← move(x, -η ∇f), with the gradient preconditioned if the problem says how.

    `step` is η: a number, a function of k = 1, 2, …, or None for a line search. `move` is "retraction", or "exp" to
    follow geodesics. `project(point)` maps back into a set after each step; the gradient norm that is then tested and
    reported is the distance moved over η, which vanishes at a constrained minimum.
    """

    rate: Step
    move: str
    project: Callable[[Point], Point] | None

    def __init__(
        self,
        step: Step = None,
        move: str = "retraction",
        project: Callable[[Point], Point] | None = None,
    ) -> None:
        check_step(step)
        if move not in ("retraction", "exp"):
            raise ValueError(f"move is {move!r}, expected 'retraction' or 'exp'.")
        if not (project is None or callable(project)):
            raise TypeError(f"project is {project!r:.60}, expected a function from a point to a point.")
        vars(self).update(rate=step, move=move, project=project)

    @property
    def descends(self) -> bool:
        return self.rate is None and self.project is None

    def step(self, objective: Objective, at: Evaluation, state: float | None) -> tuple[Evaluation, float | None]:
        """The state is the step that a search should try first."""
        direction = -at.flat_precondition(at.flat_gradient)
        how = "exp" if self.move == "exp" else "move" if self.rate is None else "retract"
        if self.rate is not None:
            t = step_at(self.rate, objective.iteration)
            return (self._projected(at, direction, t, how)[0] if self.project else at.move(t * direction, how)), None
        if self.project:
            return self._projected_search(at, direction, state, how)
        t = state or first_step(at, direction)
        new, share = search(at, t * direction, how=how)
        # Barzilai and Borwein's step: the one that would have been exact.
        slope = share * new.slope - new.rise  # over the whole step, at its start
        return new, share * t * (-slope / new.rise if new.rise > 0 else 1)

    def revise(self, objective: Objective, at: Evaluation, state: Any) -> tuple[Evaluation, Any] | None:
        """A stationary start may lie outside the set."""
        inside = self._into_set(at) if self.project and objective.iteration == 1 else None
        return (inside, None) if inside else None

    def _projection(self, objective: Objective, point: Point) -> Evaluation:
        assert self.project
        if not all(xp.isfinite(leaf).all() for leaf in trees.leaves(point)):
            return objective(point)
        inside = objective.manifold.as_point(self.project(trees.copy(point)), "what project returned")
        return objective(trees.apply(lambda leaf: leaf.astype(objective.dtype, copy=False), inside))

    def _into_set(self, at: Evaluation) -> Evaluation | None:
        inside = self._projection(at.objective, at.point)
        return inside if at.norm(_displacement(at, inside)) > 8 * at.objective.epsilon * at.size else None

    def _projected(self, at: Evaluation, direction: Array, t: float, how: str) -> tuple[Evaluation, Array]:
        objective = at.objective
        new = self._projection(objective, getattr(at.frame, how)(objective.unpack(t * direction)).point)
        step = _displacement(at, new)
        moved, rounding = at.norm(step), 4 * objective.epsilon * at.size
        if new.finite and t * at.norm(direction) > 64 * rounding:  # a step too short to move shows nothing
            before = at.gradient_norm if at.error is not None else 0
            new.gradient_norm = moved / t * at.norm(at.flat_gradient) / at.norm(direction)
            shrinkage = 1 - new.gradient_norm / before if before else 0
            new.error = 0 if moved <= rounding else 10 * moved / shrinkage if shrinkage > 0 else math.inf
        return new, step

    def _projected_search(self, at: Evaluation, direction: Array, t: float | None, how: str) -> tuple[Evaluation, Any]:
        if t is None and (inside := self._into_set(at)):
            return inside, None
        t = min(t or first_step(at, direction), at.unit / (at.norm(direction) or 1))
        rounding = 4 * at.objective.epsilon * at.size
        for _ in range(60):
            new, step = self._projected(at, direction, t, how)
            first, last = float(at.inner(at.flat_gradient, step)), float(new.inner(new.flat_gradient, step))
            allowed = SUFFICIENT * first + rounding * at.norm(at.flat_gradient)
            if new.finite and at.change(new, first, last, step, at.norm(step)) <= allowed:
                return new, t * min(at.norm(step) ** 2 / t / (last - first), 4) if last > first else 4 * t
            t /= 2
        raise Stop(Status.STALLED)


def _displacement(at: Evaluation, new: Evaluation) -> Array:
    return at.flatten(trees.apply(operator.sub, new.point, at.point))
