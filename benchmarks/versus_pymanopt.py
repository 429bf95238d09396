"""`problems/` with our default solver, against the best of pymanopt's three with autograd.

Both go from the same start until the gradient norm has fallen by the same factor. The targets are for 1e-6, where a
run of pymanopt's that gives up sooner counts too if it has closed all but 1e-8 of the gap in cost.
"""

from statistics import geometric_mean

import autograd.numpy as np
import pymanopt
from pymanopt import manifolds, optimizers

import manifolds_nc as mnc
from problems import CASES, instance

from .timing import header, milliseconds, row, timed, verdict

MEAN_TARGET, EACH_TARGET = 5, 1.5
LOOSE, TIGHT = 1e-6, 1e-9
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


def best_peer(case, start, fall):
    manifold, cost, start = restate(case, start)
    problem = declare(manifold, cost)
    tol = fall * manifold.norm(start, problem.riemannian_gradient(start))
    allowed = 1e-8 * (problem.cost(start) - case.optimum) if fall == LOOSE else -np.inf
    best = (np.inf, "none arrives")
    for peer in PEERS:
        limits = {"max_iterations": 10**5, "max_cost_evaluations": 10**9, "max_time": min(1.5 * best[0], 10)}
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


def ours(case, start, solver=None, fall=LOOSE):
    first = mnc.solve(case.problem(), start=start, max_iterations=0)
    seconds, result = timed(
        lambda: mnc.solve(case.problem(), solver, start=start, tol=fall * first.gradient_norm, seed=0)
    )
    assert result.converged, result
    return seconds, result, result.cost - case.optimum <= 1e-8 * (first.cost - case.optimum)


def cases(word, seed):
    for name in CASES:
        for size in ("small", "large"):
            if word in f"pymanopt {name} {size}":
                case = instance(name, size, seed)
                yield f"{name}, {size}", case, case.manifold.random_point(np.random.default_rng([seed, 2]))


def main(word, seed):
    loose, tight = [], []
    for name, case, start in cases(word, seed):
        if not loose:
            columns = "ours, ms", "evaluations", "pymanopt, ms", "its best", "ratio", "ratio at 1e-9"
            header("Against pymanopt", "problem", *columns)
        (seconds, result, is_global), (theirs, peer) = ours(case, start), best_peer(case, start, LOOSE)
        loose.append(theirs / seconds)
        tight.append(best_peer(case, start, TIGHT)[0] / ours(case, start, fall=TIGHT)[0])
        name += "" if is_global else " (a local minimum)"
        ratios = (f"{ratio:.1f}" if ratio < np.inf else "none arrives" for ratio in (loose[-1], tight[-1]))
        row(name, milliseconds(seconds), result.evaluations, milliseconds(theirs), peer, *ratios)
    if loose:
        verdict("Geometric mean", geometric_mean([ratio for ratio in loose if ratio < np.inf]), MEAN_TARGET)
        verdict("Worst case", min(loose), EACH_TARGET)
        if arrived := [ratio for ratio in tight if ratio < np.inf]:
            print(f"\nAt 1e-9: geometric mean {geometric_mean(arrived):.2f}x, worst case {min(arrived):.2f}x")
