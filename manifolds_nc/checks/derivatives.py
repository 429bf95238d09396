"""Derivatives against differences along the manifold."""

import math

import numpy as np

from ..backend import Array
from ..manifolds.base import Point, Seed
from ..problem import Evaluation, Problem
from ..problem.start import first_evaluation
from .report import Report, least, worst

_STEPS = [10.0**-k for k in range(1, 9)]  # the best of these counts, since the right one depends on the cost


def check_gradient(problem: Problem, point: Point | None = None, seed: Seed = 0) -> Report:
    """Whether the gradient predicts the cost's slope along random directions, at `point` or at a random one."""
    with np.errstate(all="ignore"):
        at = first_evaluation(problem, point, np.random.default_rng(seed))
        directions = [at.random_direction() for _ in range(3)]
        if at.gradient_norm and problem.manifold.dim > 1:  # across the gradient, its large parts cannot hide an error
            along = at.flat_gradient / at.gradient_norm
            across = directions[0] - at.inner(along, directions[0]) * along
            directions.append(across / at.norm(across))
        error = worst(_slope_error(at, w) for w in directions)
    return Report("The gradient", {"it matches differences of the cost": error}, at.objective.epsilon ** (1 / 3))


def check_hessian(problem: Problem, point: Point | None = None, seed: Seed = 0) -> Report:
    """Whether the Riemannian Hessian is symmetric, and predicts how the slope changes along geodesics."""
    with np.errstate(all="ignore"):
        at = first_evaluation(problem, point, np.random.default_rng(seed))
        directions = [at.random_direction() for _ in range(3)]
        products = [at.flat_hessian(w) for w in directions]
        rounding = at.objective.epsilon**0.5 * at.frame.cancelled(at.euclidean_gradient)
        size = max(map(at.norm, products)) + (1e-3 * at.gradient_norm + 1e3 * rounding) / at.unit or 1
        size /= math.sqrt(problem.manifold.dim or 1)
        skew = abs(at.inner(directions[0], products[1]) - at.inner(directions[1], products[0]))
        bends = [_bend_error(at, w, float(at.inner(w, product)), size) for w, product in zip(directions, products)]
    errors = {"it is symmetric": float(skew) / size, "it matches differences of the gradient": worst(bends)}
    if at.objective.problem.hessian and at._product is None:
        errors["it is finite"] = math.inf
    return Report("The Hessian", errors, at.objective.epsilon ** (1 / 3))


def _slope_error(at: Evaluation, w: Array) -> float:
    """Zero unless some difference contradicts the slope by more than its own uncertainty, and none confirms it."""
    slope, steps = float(at.inner(at.flat_gradient, w)), at.reach(w) * np.array(_STEPS)
    pairs = [(at.move(h * w), at.move(-h * w)) for h in steps.tolist()]
    measured = np.array([ahead.cost - behind.cost for ahead, behind in pairs]) / (2 * steps)
    bends = np.array([float(at.inner(a.flat_gradient - b.flat_gradient, w)) for a, b in pairs]) / np.array(_STEPS)
    rounding = 4 * at.objective.epsilon * at.terms / steps
    error, scale = abs(measured - slope), np.maximum(abs(measured), abs(slope)) + 1e-3 * abs(bends) + 1e-300
    gaps = abs(np.diff(measured))
    excess = (error - rounding - 2 * np.maximum([gaps[0], *gaps], [*gaps, math.inf])) / scale
    excess = excess[np.isfinite(excess) & ((measured != 0) | (np.arange(len(steps)) == 0))]
    return min(least((error + rounding) / scale), max(excess.max(), 0.0) if len(excess) else math.inf)


def _bend_error(at: Evaluation, w: Array, bend: float, size: float) -> float:
    manifold, v = at.objective.manifold, at.tangent(w)

    def slope(t: float) -> float:
        point, velocity = manifold.geodesic(at.point, t * v)
        return float(manifold.inner_product(point, at.objective(point).gradient, velocity)) / t

    def turned(t: float) -> float:  # projection is parallel transport to first order, in the ambient metric
        return float(at.inner(at.project(at.move(t * w).flat_gradient), w))

    try:
        measured = [(slope(h * at.unit) - slope(-h * at.unit)) / (2 * h * at.unit) for h in _STEPS]
    except NotImplementedError:
        measured = [(turned(h * at.unit) - turned(-h * at.unit)) / (2 * h * at.unit) for h in _STEPS]
        if not at.objective.orthonormal:
            measured = [float(at.inner(at.differenced_hessian(w), w))]
    return least(abs(value - bend) / max(size, abs(value)) for value in measured)
