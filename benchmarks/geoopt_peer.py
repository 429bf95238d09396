"""geoopt's best optimiser on a case. Importing this needs geoopt and PyTorch."""

import warnings
from contextlib import suppress
from functools import partial
from itertools import count
from math import isfinite
from statistics import median
from types import SimpleNamespace

import geoopt
import numpy as np
import torch
from geoopt.optim import RiemannianAdam, RiemannianLineSearch, RiemannianSGD

from .pymanopt_peers import restate, translated
from .race import FALL, race


class Ball(geoopt.PoincareBall):
    def inner(self, x, u, v=None, *, keepdim=True):
        # Without keepdim, geoopt's multiplies every point's factor by every point's product, and misleads its searches.
        return super().inner(x, u, v, keepdim=True)


NUMPY = SimpleNamespace(**vars(torch) | {"logaddexp": lambda a, b: torch.logaddexp(b.new_tensor(a), b)})
# By the name of pymanopt's manifold. Rotations and subspaces are held as orthonormal columns, in the same metric.
MANIFOLDS = {
    "Euclidean": geoopt.Euclidean,
    "Sphere": geoopt.Sphere,
    "Oblique": geoopt.Sphere,
    "Stiefel": geoopt.EuclideanStiefel,
    "SpecialOrthogonalGroup": geoopt.EuclideanStiefel,
    "Grassmann": geoopt.EuclideanStiefel,
    "SymmetricPositiveDefinite": geoopt.SymmetricPositiveDefinite,
    "PoincareBall": lambda: Ball(torch.tensor(1.0, dtype=torch.float64)),
}
FAILURES = (RuntimeError,)  # a factorisation that fails, which TorchScript reports as no more than this


def declare(trial):
    """The cost, and a function that makes parameters at the start; or None if geoopt lacks the manifold."""
    manifold, cost, start = restate(trial.case, trial.start)
    names = [type(factor).__name__ for factor in getattr(manifold, "manifolds", [manifold])]
    if not set(names) <= set(MANIFOLDS):
        return None
    cost = translated(cost, NUMPY, torch.logsumexp, torch.tensor)
    if names == ["Oblique"]:  # geoopt's unit vectors are rows
        cost, start = lambda X, cost=cost: cost(X.T), start.T.copy()
    pairs = list(zip(start if isinstance(start, list) else [start], names))
    return cost, lambda: [geoopt.ManifoldParameter(torch.tensor(x), manifold=MANIFOLDS[name]()) for x, name in pairs]


def evaluate(cost, point):
    for x in point:
        x.grad = None
    with torch.enable_grad():
        value = cost(*point)
        value.backward()
    return value if isfinite(value := value.item()) else float("inf")  # from which a line search backs away


def norm(point, gradients=None):
    gradients = gradients or [x.manifold.egrad2rgrad(x, x.grad) for x in point]
    return np.sqrt(sum(x.manifold.inner(x, g).sum().item() for x, g in zip(point, gradients)))


def search(cost, point, tol, rule, method, options):
    optimizer = RiemannianLineSearch(point, method, options, rule)
    while True:
        value = optimizer.step(partial(evaluate, cost, point))
        # Wolfe's search leaves the gradient at the new point, and Armijo's only that at the last.
        states = [optimizer.state[x] for x in point]
        has_fallen = norm(point, [state.get("new_grad", state["grad"]) for state in states]) <= tol
        if has_fallen or not optimizer.last_step_size:
            return evaluate(cost, point) if value is None else value, has_fallen


def descend(cost, point, tol, kind, **options):
    optimizer = kind(point, **options)
    for step in count():
        value = evaluate(cost, point)
        if not isfinite(value):
            return value, False
        if step % 5 == 0 and not (size := norm(point)) > tol:  # a norm costs a good part of a step
            return value, size <= tol
        optimizer.step()


def heavy_ball(point, **options):
    optimizer = RiemannianSGD(point, **options)
    for x in point:  # geoopt would start it at the Euclidean gradient, which can turn a rotation into a reflection
        optimizer.state[x]["momentum_buffer"] = torch.zeros_like(x)
    return optimizer


def usual_step(cost, point):
    """The median of a line search's first steps, which is the unit of the rates that SGD tries."""
    optimizer = RiemannianLineSearch(point, "wolfe", {"c2": 0.4})
    with suppress(*FAILURES):
        for _ in range(8):
            optimizer.step(partial(evaluate, cost, point))
    return median([step for step in optimizer.step_size_history if step] or [1e-3])


@torch.no_grad()
def best(trial):
    if not (declared := declare(trial)):
        return None
    cost, parameters = declared
    evaluate(cost, first := parameters())
    tol = FALL * norm(first)

    def run(method, *settings, **options):
        return lambda wrap: method(wrap(cost), parameters(), tol, *settings, **options)

    def cg(rule, method, **options):
        return " ".join(map(str, ["CG", rule, method, *options.values()])), run(search, rule, method, options)

    def sgd(share, momentum):
        return f"SGD {share * unit:.2g} {momentum}", run(descend, heavy_ball, lr=share * unit, momentum=momentum)

    def adam(rate):
        return f"Adam {rate}", run(descend, RiemannianAdam, lr=rate)

    with warnings.catch_warnings(action="ignore"):  # of line searches that fail
        unit = usual_step(cost, first)
        runs = [cg("pr", "armijo"), sgd(1, 0.5), cg("pr", "wolfe", c2=0.4), sgd(1, 0.8), adam(0.3), sgd(0.3, 0.9)]
        runs += [cg("pr", "wolfe", c2=0.9), adam(0.03), cg("fr", "wolfe", c2=0.1)]
        return race(trial, dict(runs), FAILURES)
