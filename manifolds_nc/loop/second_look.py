"""A last search for a better point, before a run may end on the evidence of its gradient alone.

Where scales differ enormously, the gradient and the recent steps show only the steep directions.
"""

import math
from collections.abc import Callable
from functools import partial

from ..backend import Array
from ..problem import Evaluation


def better_point(at: Evaluation, stalled: bool) -> Evaluation | None:
    """A point that is clearly lower. After a stall the search is thorough, and otherwise it takes a few gradients."""
    if lifted := lifted_point(at):
        return lifted
    objective, dim = at.objective, at.objective.manifold.dim
    if not (at.gradient_norm and dim):
        return None
    # Far from the origin a cost may have features that are finer than a difference's step.
    exact = stalled or at.size * objective.accuracy**0.5 > 1
    hessian = at.flat_hessian if exact else partial(at.differenced_hessian, central=False)
    products, enough = (300, 0) if stalled else (6 + objective.iteration // 8, 1e-4 * objective.epsilon**0.5)
    step = _newton_step(at, hessian, min(2 * dim + 2, products), enough)
    negligible = (4 * objective.epsilon if exact else objective.accuracy) * at.reach(step)
    return _follow(at, step, negligible / at.norm(step)) if at.norm(step) > negligible else None


def lifted_point(at: Evaluation) -> Evaluation | None:
    """A lower point further from the edge of a cone, where descent in the cone's own metric only crawls."""
    for share in (1e-1, 1e-3, 1e-5, 1e-7):
        point = at.frame.lifted(at.euclidean_gradient, share)
        if point is None:
            break
        if (new := at.objective(point)).finite and new.cost < at.cost - at.noise:
            return new
    return None


def _newton_step(at: Evaluation, hessian: Callable[[Array], Array], products: int, enough: float) -> Array:
    """By conjugate gradients, until the squared residual has shrunk `enough` or a direction is flat."""
    scale = at.norm(at.flat_gradient)
    direction = residual = at.project(at.flat_gradient / -scale)
    step, square = 0 * residual, 1.0
    for _ in range(products):
        bend, length = float(at.inner(direction, product := hessian(direction) / scale)), at.norm(direction)
        if not (math.isfinite(bend) and length):
            break
        if square * length >= bend * (reach := at.reach(direction)):
            return step + reach / length * direction
        step, residual = step + square / bend * direction, residual - square / bend * product
        before, square = square, float(at.inner(residual, residual))
        if square <= enough:
            break
        direction = at.project(residual + square / before * direction)
    return step


def _follow(at: Evaluation, step: Array, shortest: float) -> Evaluation | None:
    """The lowest point along the step, among multiples that differ by factors of four."""
    slope, noise = float(at.inner(at.flat_gradient, step)), at.noise
    if not slope < 0:
        return None
    t = max(1.0, min(4 * noise / -slope, at.unit / at.norm(step)))
    while t > shortest and -slope * t > noise:
        new = at.move(t * step)
        if new.finite and new.cost < at.cost - max(noise, -0.01 * slope * t):
            while (further := at.move((t := 4 * t) * step)).finite and further.cost < new.cost:
                new = further
            return new
        t /= 4
    return None
