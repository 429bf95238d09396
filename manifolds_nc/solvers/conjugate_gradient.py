from dataclasses import dataclass

from ..backend import Array
from ..loop import Stop
from ..problem import Evaluation, Objective
from .line_search import first_step, search
from .saddles import Descent

Previous = tuple[Array, Array] | None  # the last step, and the change of gradient over it


@dataclass(frozen=True)
class ConjugateGradient(Descent):
    """Nonlinear conjugate gradients, with Hestenes and Stiefel's β kept from going negative."""

    def step(self, objective: Objective, at: Evaluation, state: Previous) -> tuple[Evaluation, Previous]:
        downhill = -at.flat_precondition(at.flat_gradient)
        if state is None:
            direction = first_step(at, downhill) * downhill
        else:
            step, change = at.project(state[0]), state[1]
            downhill = downhill / (at.norm(downhill) or 1)
            bend = float(at.inner(step, change))
            beta = -float(at.inner(downhill, change)) / bend if bend > 0 else 0.0
            direction = downhill + max(beta, 0.0) * step
            # Newton's step, if the curvature is what it was along the last one.
            curvature = (at.curvature or 0) * float(at.inner(direction, direction))
            t = -float(at.inner(at.flat_gradient, direction)) / curvature if curvature > 0 else at.norm(step)
            direction = abs(t) * direction
        try:
            new, t = search(at, direction, 0.1, 0.1)
        except Stop:
            if state is None:
                raise
            return self.step(objective, at, None)
        return new, (t * direction, new.flat_gradient - new.project(at.flat_gradient))
