"""How a cost bends. For a maximised problem these speak of minus the cost, so that an optimum always curves up."""

import math
from contextlib import suppress

import numpy as np
import scipy

from ..backend import Array, xp
from ..manifolds.base import Point, Seed
from ..problem import Evaluation, Problem
from ..problem.start import first_evaluation, random_evaluation
from ..solvers.saddles import negative_curvature
from .report import Report


def least_curvature(problem: Problem, point: Point) -> float:
    """The smallest eigenvalue of the Riemannian Hessian: negative at a saddle, and not at a local optimum."""
    with np.errstate(all="ignore"):
        at = first_evaluation(problem, point, np.random.default_rng(0))
        dim = at.objective.manifold.dim
        if not at.finite or not dim:
            return math.nan if dim else math.inf
        if dim > 1500 and at.objective.orthonormal:
            return _least_by_lanczos(at, 500)[0]
        with suppress(ArithmeticError):  # after as many products as the whole Hessian takes
            least, scale = _least_by_lanczos(at, dim // 40) if dim > 200 and at.objective.orthonormal else (0, 0)
            if abs(least) > at.objective.accuracy**0.5 * scale:
                return least
        spanning = xp.qr(xp.transpose(xp.stack([at.random_direction() for _ in range(dim)])))[0]
        basis = xp.stack([at.project(w) for w in xp.transpose(spanning)])
        hessian = xp.symmetric(xp.stack([at.inner(basis, at.flat_hessian(w)) for w in basis]))
        metric = xp.stack([at.inner(basis, w) for w in basis])
    return float(scipy.linalg.eigvalsh(xp.to_host(hessian), xp.to_host(metric))[0])


def _least_by_lanczos(at: Evaluation, restarts: int) -> tuple[float, float]:
    """The eigenvalue, and the scale that its error is relative to."""
    from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigsh

    # The shift puts the answer below the zeros of the normal space, and makes the tolerance an absolute one.
    start = at.random_direction()
    shift = 4 * at.norm(at.flat_hessian(start))
    if not shift:
        return 0.0, 0.0

    def shifted(w: np.ndarray) -> np.ndarray:
        w = at.project(xp.asarray(w.ravel(), start))
        return xp.to_host(at.flat_hessian(w) / shift - w)

    operator = LinearOperator((start.size, start.size), shifted, dtype=start.dtype)
    try:
        options = {"v0": xp.to_host(start), "ncv": 80, "maxiter": restarts, "tol": at.objective.accuracy}
        values, _ = eigsh(operator, 1, which="SA", **options)
    except ArpackNoConvergence:
        raise ArithmeticError(
            "the Hessian is too ill-conditioned to find its least eigenvalue. Rescale the variables."
        ) from None
    return float(values[0] + 1) * shift, shift


def check_convexity(problem: Problem, trials: int = 30, seed: Seed = 0) -> Report:
    """Whether the cost lies below its chords along sampled geodesics. This can refute convexity, and never prove it."""
    with np.errstate(all="ignore"):
        objective = first_evaluation(problem, None, np.random.default_rng(seed)).objective
        excess = 0.0
        for trial in range(trials):
            at = random_evaluation(objective)
            # In many dimensions a random direction misses the few that bend down.
            found = negative_curvature(at) if trial % 3 == 0 and at.finite else None
            w = found[0] if found else at.random_direction()
            excess = max(excess, *(_above_chord(at, length * at.unit * w) for length in (3, 1, 0.2, 0.02)))
    law = "no sampled midpoint lies above its chord"
    return Report("Geodesic convexity", {law: excess}, objective.epsilon**0.75)


def _above_chord(at: Evaluation, w: Array) -> float:
    a, b = at.move(w, "exp"), at.move(-w, "exp")
    terms = abs(a.cost) + abs(b.cost) + abs(at.cost) + at.gradient_norm * at.unit
    excess = (at.cost - (a.cost + b.cost) / 2) / (terms or 1)
    if not excess > 0:
        return 0.0
    with suppress(NotImplementedError):  # a path that is reflected at a boundary, or goes the long way, shows nothing
        if not at.objective.manifold.dist(a.point, b.point) > 2 * at.norm(w) * (1 - at.objective.accuracy):
            return 0.0
    return excess
