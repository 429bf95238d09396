"""`problems/` with our default solver, against the best of pymanopt's three with autograd.

Both go from the same start until the gradient norm has fallen a million times. A run counts if it has also closed all
but 1e-8 of the gap in cost, or has reached the tolerance at a local minimum.
"""

from statistics import geometric_mean

import autograd.numpy as np
import pymanopt
from pymanopt import manifolds, optimizers

import manifolds_nc as mnc
from problems import CASES, instance

from .timing import header, milliseconds, row, timed, verdict

MEAN_TARGET, EACH_TARGET = 5, 1.5
PEERS = [optimizers.TrustRegions, optimizers.ConjugateGradient, optimizers.SteepestDescent]


def their_manifold(M):
    if isinstance(M, mnc.Product):
        return manifolds.Product([their_manifold(factor) for factor in M.factors])
    if isinstance(M, mnc.Power):
        return manifolds.SpecialOrthogonalGroup(M.base.shape[0], k=M.count)
    renamed = {mnc.SPD: manifolds.SymmetricPositiveDefinite, mnc.SpecialOrthogonal: manifolds.SpecialOrthogonalGroup}
    return renamed[type(M)](M.shape[0]) if type(M) in renamed else getattr(manifolds, type(M).__name__)(*M.shape)


def restate(case, start):
    """A manifold, a cost and a start for pymanopt, which has no simplex or hyperboloid, and one metric on SPD."""
    M = case.manifold
    if isinstance(M, mnc.Simplex):
        return manifolds.Sphere(*M.shape), lambda s: case.cost(s * s), np.sqrt(start)
    if isinstance(getattr(M, "base", None), mnc.Hyperbolic):
        i, j, distances = case.data

        def stress(Z):
            room = 1 - np.sum(Z**2, axis=1)
            return np.sum(
                (np.arccosh(1 + 2 * np.sum((Z[i] - Z[j]) ** 2, axis=1) / (room[i] * room[j])) - distances) ** 2
            )

        return manifolds.PoincareBall(M.base.dim, k=M.count), stress, start[:, 1:] / (1 + start[:, :1])
    return their_manifold(M), case.cost, list(start) if isinstance(start, tuple) else start


def declare(manifold, cost):
    return pymanopt.Problem(manifold, pymanopt.function.autograd(manifold)(cost))


def best_peer(case, start):
    manifold, cost, start = restate(case, start)
    problem = declare(manifold, cost)
    tol = 1e-6 * manifold.norm(start, problem.riemannian_gradient(start))
    allowed = 1e-8 * (problem.cost(start) - case.optimum)
    best = (np.inf, "none arrives")
    for peer in PEERS:
        limits = {"max_iterations": 10**5, "max_cost_evaluations": 10**9, "max_time": min(1.5 * best[0], 30)}
        solver = peer(min_gradient_norm=tol, min_step_size=1e-14, verbosity=0, **limits)
        try:
            with np.errstate(all="ignore"):
                seconds, result = timed(lambda solver=solver: solver.run(declare(manifold, cost), initial_point=start))
        except (np.linalg.LinAlgError, ArithmeticError, NotImplementedError):
            continue
        if (
            result.gradient_norm <= tol
            or result.cost - case.optimum <= allowed
            and "time" not in result.stopping_criterion
        ):
            best = min(best, (seconds, peer.__name__))
    return best


def ours(case, start, solver=None):
    first = mnc.solve(case.problem(), start=start, max_iterations=0)
    seconds, result = timed(lambda: mnc.solve(case.problem(), solver, start=start, tol=1e-6 * first.gradient_norm))
    assert result.converged, result
    return seconds, result, result.cost - case.optimum <= 1e-8 * (first.cost - case.optimum)


def cases(word, seed):
    for name in CASES:
        for size in ("small", "large"):
            if word in f"pymanopt solvers {name} {size}":
                case = instance(name, size, seed)
                yield f"{name}, {size}", case, case.manifold.random_point(np.random.default_rng([seed, 2]))


def main(word, seed):
    ratios = []
    for name, case, start in cases(word, seed):
        if not ratios:
            header("Against pymanopt", "problem", "ours, ms", "evaluations", "pymanopt, ms", "its best", "ratio")
        (seconds, result, is_global), (theirs, peer) = ours(case, start), best_peer(case, start)
        ratios.append(theirs / seconds)
        name += "" if is_global else " (a local minimum)"
        row(name, milliseconds(seconds), result.evaluations, milliseconds(theirs), peer, f"{ratios[-1]:.1f}")
    if ratios:
        verdict("Geometric mean", geometric_mean([ratio for ratio in ratios if ratio < np.inf]), MEAN_TARGET)
        verdict("Worst case", min(ratios), EACH_TARGET)
