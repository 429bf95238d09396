"""pymanopt's best solver on a case, with derivatives from autograd, from `jax.jit`, or written by hand."""

from functools import partial
from inspect import getclosurevars, signature
from types import SimpleNamespace

import autograd.numpy as np
import numpy
import pymanopt
from pymanopt import manifolds, optimizers

import manifolds_nc as mnc
from problems.instance import rebuilt

from . import by_hand
from .race import FALL, race

SOLVERS = [optimizers.ConjugateGradient, optimizers.TrustRegions, optimizers.SteepestDescent]
LIMITS = {"max_iterations": 10**9, "max_cost_evaluations": 10**9, "min_step_size": 1e-14, "verbosity": 0}


def their_manifold(M, **options):
    if isinstance(M, mnc.Product):
        return manifolds.Product([their_manifold(factor) for factor in M.factors])
    if isinstance(M, mnc.Power):
        return their_manifold(M.base, k=M.count)
    if type(M) in (mnc.Stiefel, mnc.SpecialOrthogonal) and M.shape[1] <= 10:
        options["retraction"] = "polar"  # the default, QR, goes through a Python loop over the matrices
    renamed = {mnc.SPD: manifolds.SymmetricPositiveDefinite, mnc.SpecialOrthogonal: manifolds.SpecialOrthogonalGroup}
    if type(M) in renamed:
        return renamed[type(M)](M.shape[0], **options)
    return getattr(manifolds, type(M).__name__)(*M.shape, **options)


def restate(case, start):
    """A manifold, a cost and a start for pymanopt, which has no simplex or hyperboloid, and one metric on SPD."""
    M, cost = case.manifold, case.cost
    if isinstance(M, mnc.Simplex):
        return manifolds.Sphere(*M.shape), lambda s: cost(s * s), np.sqrt(start)
    if isinstance(getattr(M, "base", None), mnc.Sphere):
        return manifolds.Oblique(*M.base.shape, M.count), lambda X: cost(X.T), start.T.copy()
    if isinstance(getattr(M, "base", None), mnc.Hyperbolic):
        i, j, distances = case.data

        def stress(Z):
            room = 1 - np.sum(Z**2, axis=1)
            return np.sum(
                (np.arccosh(1 + 2 * np.sum((Z[i] - Z[j]) ** 2, axis=1) / (room[i] * room[j])) - distances) ** 2
            )

        return manifolds.PoincareBall(M.base.dim, k=M.count), stress, start[:, 1:] / (1 + start[:, :1])
    return their_manifold(M), cost, list(start) if isinstance(start, tuple) else start


def translated(cost, xp, logsumexp, convert=numpy.asarray):
    """The cost in another array library, with our matrix functions written through its `eigh`."""

    def spectral(function, A):
        w, U = xp.linalg.eigh(A)
        return U * function(w) @ U.T

    linalg = SimpleNamespace(logm=partial(spectral, xp.log), sqrtm=partial(spectral, xp.sqrt))
    return rebuilt(cost, convert, np=xp, logsumexp=logsumexp, mnc=SimpleNamespace(linalg=linalg))


def declare(manifold, cost):
    return pymanopt.Problem(manifold, pymanopt.function.autograd(manifold)(cost))


def declare_with(manifold, *functions):
    functions = map(pymanopt.function.numpy(manifold), functions)
    return pymanopt.Problem(manifold, **dict(zip(["cost", "euclidean_gradient", "euclidean_hessian"], functions)))


# Each of these three does what is not timed, and returns a function from a wrapper of evaluations to the problem.


def with_autograd(trial, manifold, cost, start):
    # A gradient or a Hessian product calls the cost once, so that the wrapper sees them all.
    return lambda wrap: declare(manifold, wrap(cost))


def with_jax(trial, manifold, cost, start):
    import jax

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_cpu_enable_async_dispatch", False)  # each result is needed at once
    cost, several = translated(cost, jax.numpy, jax.nn.logsumexp), isinstance(start, list)
    point = start if several else [start]
    n, gradient = len(point), jax.grad(cost, tuple(range(len(point))) if several else 0)
    arrays = (lambda results: [numpy.asarray(each) for each in results]) if several else numpy.asarray

    def compiled(function, convert, *examples):
        function = jax.jit(function)
        convert(function(*examples))
        return lambda *arguments: convert(function(*arguments))

    functions = (
        compiled(cost, lambda value: numpy.asarray(value)[()], *point),
        compiled(gradient, arrays, *point),
        compiled(lambda *both: jax.jvp(gradient, both[:n], both[n:])[1], arrays, *point, *point),
    )
    return lambda wrap: declare_with(manifold, *map(wrap, functions))


def with_hand(trial, manifold, cost, start):
    write = by_hand.WRITTEN[trial.name]
    known = {**getclosurevars(trial.case.cost).nonlocals, "cost": rebuilt(cost, np=numpy)}
    arguments = [known[name] for name in signature(write).parameters]
    return lambda wrap: declare_with(manifold, *map(wrap, write(*arguments)))


def best(derivatives, trial):
    manifold, cost, start = restate(trial.case, trial.start)
    problem = derivatives(trial, manifold, cost, start)
    tol = FALL * manifold.norm(start, problem(lambda function: function).riemannian_gradient(start))

    def run(solver, wrap):
        result = solver(min_gradient_norm=tol, **LIMITS).run(problem(wrap), initial_point=start)
        return result.cost, result.gradient_norm <= tol

    # TrustRegions raises NotImplementedError where there is no Hessian.
    failures = numpy.linalg.LinAlgError, NotImplementedError
    return race(trial, {solver.__name__: partial(run, solver) for solver in SOLVERS}, failures)
