"""The solvers that are no model's default. SciPy's get hand-written derivatives."""

from functools import partial

import autograd.numpy as np
from scipy.optimize import BFGS, LinearConstraint, NonlinearConstraint, minimize

import manifolds_nc as mnc
from problems import streams
from problems.landscapes import styblinski_tang

from .case import Case, Trial, ladder, near
from .models import linear, max_cut


def chain(solver, method, n, dtype, rng):
    """n masses, each pulled to 1, with quartic springs between neighbours."""
    weights, start = rng.uniform(1, 30, n).astype(dtype), rng.standard_normal(n).astype(dtype)

    def cost(x):
        return weights @ (x - 1) ** 2 / 2 + np.sum(((x[1:] - x[:-1]) ** 2) ** 2) / 4

    def both(x):
        pull, stretch = weights * (x - 1), np.diff(x)
        force = stretch * stretch * stretch
        return pull @ (x - 1) / 2 + force @ stretch / 4, pull - np.diff(force, prepend=0, append=0)

    def product(x, v):
        return weights * v - np.diff(3 * np.diff(x) ** 2 * np.diff(v), prepend=0, append=0)

    def scipy(tol):
        return minimize(both, start, method=method, jac=True, hessp=product, tol=tol).x

    return Trial(
        lambda: mnc.solve(mnc.Problem(mnc.Euclidean(n), cost), solver, start=start, seed=0),
        near(np.ones(n), dtype),
        {method: ladder(scipy)} if method else {},
    )


def constrained(n, dtype, rng):
    """A quadratic in the unit ball, under n / 5 linear equations, built round its optimum and multipliers."""
    optimum, weights, A = mnc.Sphere(n).random_point(rng), rng.uniform(1, 10, n), rng.standard_normal((n // 5, n))
    centre = optimum + (2 * optimum + rng.standard_normal(n // 5) @ A / n) / weights
    centre, weights, A, b, start = (a.astype(dtype) for a in (centre, weights, A, A @ optimum, np.zeros(n)))

    def cost(x):
        return weights @ (x - centre) ** 2 / 2

    def scipy(method, tol):
        exact = method == "trust-constr"
        ball = NonlinearConstraint(
            lambda x: x @ x, -np.inf, 1, lambda x: 2 * x[None], (lambda x, v: 2 * v * np.eye(n)) if exact else BFGS()
        )
        derivatives = {"jac": lambda x: weights * (x - centre), "hessp": lambda x, v: weights * v}
        return minimize(
            cost, start, method=method, constraints=[ball, LinearConstraint(A, b, b)], tol=tol, **derivatives
        ).x

    constraints = [mnc.Inequality(lambda x: x @ x - 1), mnc.Equality(lambda x: A @ x - b)]
    return Trial(
        lambda: mnc.solve(mnc.Problem(mnc.Euclidean(n), cost, constraints=constraints), start=start, seed=0),
        near(optimum, dtype),
        {method: ladder(partial(scipy, method)) for method in ("SLSQP", "trust-constr")},
    )


def oja(n, dtype, rng):
    data = streams.rows("wide gap", n, 50, 3, rng.integers(100)).astype(dtype)
    exact = streams.error(streams.exact(data, 3))
    return Trial(
        lambda: mnc.solve(mnc.PCA(iter([data]), 3), seed=0), lambda X: streams.error(X) < 3 * exact, endings="COMPLETED"
    )


def global_search(n, dtype, rng):
    case = styblinski_tang(n)
    return Trial(
        lambda: mnc.solve(case.problem(), mnc.Langevin(), seed=0, dtype=dtype),
        lambda x: near(case.optimum, dtype)(case.cost(x)),
    )


CASES = {
    "GradientDescent, n masses": Case(partial(chain, mnc.GradientDescent(), None), 10, 3000),
    "ConjugateGradient, n masses": Case(partial(chain, mnc.ConjugateGradient(), "CG"), 10, 3000),
    "LBFGS, n masses": Case(partial(chain, mnc.LBFGS(), "L-BFGS-B"), 10, 3000),
    "TrustRegions, n masses": Case(partial(chain, mnc.TrustRegions(), "trust-ncg"), 10, 3000),
    "AugmentedLagrangian, n variables": Case(constrained, 5, 30),
    "SGD, logistic on n × 50": Case(partial(linear, "logistic", solver=mnc.SGD()), 1000, 10_000),
    "Adam, logistic on n × 50": Case(partial(linear, "logistic", solver=mnc.Adam()), 1000, 10_000),
    "SVRG, logistic on n × 50": Case(partial(linear, "logistic", solver=mnc.SVRG()), 500, 3000),
    "Oja, 3 components of n × 50": Case(oja, 1000, 30_000),
    "Mixing, n vertices": Case(partial(max_cut, solver=mnc.Mixing()), 20, 200),
    "Langevin, Styblinski–Tang in n": Case(global_search, 1, 2),
}
