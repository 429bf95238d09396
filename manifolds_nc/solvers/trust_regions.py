import math
from dataclasses import dataclass, field

from ..backend import Array, xp
from ..loop import Status, Stop
from ..problem import Evaluation, Objective
from .saddles import Descent


@dataclass(frozen=True)
class TrustRegions(Descent):
    """Newton's method within a radius, solved by truncated conjugate gradients (Absil, Baker and Gallivan 2007).

    An iteration is an accepted step. The state is the radius. Conjugate gradients stop once the gradient of the model
    has fallen to `residual` times the cost's, or lower near the answer; where products are cheap, lower is quicker.
    """

    residual: float = field(default=0.1, repr=False)

    def __post_init__(self) -> None:
        if not (isinstance(self.residual, float) and 0 < self.residual < 1):
            raise ValueError(f"residual is {self.residual!r}, expected a number between 0 and 1.")

    def init(self, objective: Objective, at: Evaluation) -> float:
        return at.reach(at.flat_gradient) / 4

    def step(self, objective: Objective, at: Evaluation, state: float) -> tuple[Evaluation, float]:
        radius = state
        for _ in range(50):
            if not at.gradient_norm or radius < objective.epsilon * at.size / 4:
                break
            step, promised, bent = truncated_cg(at, radius, self.residual)
            first, square = xp.floats(at.inner(at.flat_gradient, step), at.inner(step, step))
            new, length = at.move(step, along=step), at.norm(step, square)
            delivered = at.change(new, first, new.slope, step, length) / promised if new.finite and promised < 0 else -1
            if not delivered > 0.25:
                radius = min(length, radius) / 4
            elif delivered > 0.75:
                radius = max(radius, 2.5 * length)
            if delivered > 0.1:
                new.curvature = bent / (length or 1) / (length or 1)
                return new, radius
        raise Stop(Status.STALLED)


def truncated_cg(at: Evaluation, radius: float, enough: float = 0.1) -> tuple[Array, float, float]:
    """A step that nearly minimises the quadratic model, the model's change, and ⟨step, Hessian step⟩.

    It works on the gradient scaled to norm one, and on a step scaled likewise, so that no product overflows.
    """
    scale = at.gradient_norm
    residual = at.project(at.flat_gradient / -scale)
    direction = at.flat_precondition(residual)
    square = float(at.inner(residual, direction))
    step, model, bent = 0 * residual, 0.0, 0.0
    for count in range(2 * at.objective.manifold.dim + 1):
        product = at.flat_hessian(direction, checked=not count) / scale
        # The next residual is made before it is known to be wanted, so that a GPU is awaited once for each product.
        bend = at.inner(direction, product)
        residual = at.project(residual - (square / bend if at.objective.device or bend else 0.0) * product)
        bend, along, ahead, taken, left = xp.floats(
            bend, *map(at.inner, (direction, step, step, residual), (direction, direction, step, residual))
        )
        if not square > 0 or count and not math.isfinite(bend):
            break
        bend = bend if math.isfinite(bend) else 0.0
        t = square / bend if bend > 0 else math.inf
        ahead, room = ahead / radius, 1 - (at.norm(step, taken) / radius) ** 2 if count else 1
        edge = radius * (math.sqrt(max(ahead * ahead + along * room, 0)) - ahead) / along
        inside, t = t < edge, min(t, edge)
        step, model, bent = step + t * direction, model + t * (t * bend / 2 - square), bent + t * t * bend
        if not inside:
            break
        if not count:  # tighter as the answer nears, for superlinear convergence
            enough = min(enough, math.sqrt(t * math.sqrt(along) / at.unit))
        if left < enough * enough:
            break
        preconditioned = at.flat_precondition(residual)
        before, square = square, left if preconditioned is residual else float(at.inner(residual, preconditioned))
        direction = preconditioned + square / before * direction
    return step, scale * model, scale * bent
