"""The laws that a manifold's methods must obey."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..backend import trees, xp
from ..manifolds import Manifold
from ..manifolds.base import Seed
from .report import Report, worst

_H = 1e-5


def check_manifold(manifold: Manifold, seed: Seed = 0) -> Report:
    """Tests each law at a few random points. A law about an optional method that is not defined is left out."""
    if not isinstance(manifold, Manifold):
        raise TypeError(f"manifold is {manifold!r:.60}, expected an instance of a subclass of Manifold.")
    rng, errors = np.random.default_rng(seed), {}
    with np.errstate(all="ignore"):
        samples = [_laws(manifold, rng) for _ in range(3)]
        for law in samples[0]:
            try:
                errors[law] = worst(laws[law]() for laws in samples)
            except NotImplementedError:
                if "retraction" in law or "gradient" in law:  # no solver works without these
                    raise
            except (ValueError, ArithmeticError, np.linalg.LinAlgError) as error:
                errors[f"{law} (raised {error!r:.100})"] = math.inf
    return Report(repr(manifold), errors, 1e-6)


def _flat(x: Any) -> np.ndarray:
    return np.concatenate([np.ravel(leaf) for leaf in trees.leaves(x)])


def _gap(a: Any, b: Any) -> float:
    """The distance between two numbers, points or vectors, relative to their size where that is above one."""
    a, b = _flat(a), _flat(b)
    return xp.length(a - b) / max(xp.length(a), 1) if a.shape == b.shape else math.inf


def _rate(curve: Callable[[float], Any]) -> np.ndarray:
    return (_flat(curve(_H)) - _flat(curve(-_H))) / (2 * _H)


def _laws(M: Manifold, rng: np.random.Generator) -> dict[str, Callable[[], float]]:
    x, other = M.random_point(rng), M.random_point(rng)

    def ambient() -> Any:
        return trees.apply(lambda leaf: rng.standard_normal(np.shape(leaf)), x)

    def tangent_at(point: Any, vector: Any) -> float:
        return _gap(vector, M.projection(point, vector))

    def is_point(point: Any) -> float:
        return max(tangent_at(point, M.projection(point, G)), not M.contains(point))

    # Short enough to stay clear of any boundary.
    G, room = ambient(), 0.1 * float(np.clip(min(abs(_flat(x))), 1e-2, 1))
    u, v = (M.random_tangent_vector(x, rng) for _ in range(2))
    short = room * v

    def rank() -> float:
        if M.dim > 200:
            raise NotImplementedError
        values = np.linalg.svd([_flat(M.projection(x, ambient())) for _ in range(M.dim + 8)], compute_uv=False)
        return abs(int((values > 1e-9 * max(values[0], 1)).sum()) - M.dim)

    def hessian(w: Any) -> Any:  # of the linear cost <G, x>
        return M.euclidean_to_riemannian_hessian(x, G, M.zero_vector(x), w)

    def linear_slope(t: float) -> float:
        return _flat(G) @ _flat(M.geodesic(x, t * v)[1]) / t

    def velocity() -> np.ndarray:  # at the end of the short geodesic
        return _rate(lambda t: M.exp(x, (room + t) * v))

    def batch() -> float:
        if not M.broadcasts:
            raise NotImplementedError
        both, w = trees.stack([x, other]), M.projection(other, G)
        moved = M.retraction(both, M.projection(both, G))
        return _gap(moved, trees.stack([M.retraction(x, M.projection(x, G)), M.retraction(other, w)]))

    return {
        "random points lie on the manifold": lambda: is_point(x),
        "projection is idempotent": lambda: tangent_at(x, M.projection(x, G)),
        "projection has rank dim": rank,
        "random tangent vectors have norm one": lambda: max(_gap(M.norm(x, v), min(M.dim, 1)), tangent_at(x, v)),
        "inner_product is symmetric": lambda: _gap(M.inner_product(x, u, v), M.inner_product(x, v, u)),
        "retraction by zero stays": lambda: _gap(x, M.retraction(x, M.zero_vector(x))),
        "retraction leaves along its vector": lambda: _gap(v, _rate(lambda t: M.retraction(x, t * v))),
        "retraction lands on the manifold": lambda: is_point(M.retraction(x, v)),
        "the gradient represents the derivative": lambda: max(
            _gap(M.inner_product(x, M.euclidean_to_riemannian_gradient(x, G), v), _flat(G) @ _flat(v)),
            tangent_at(x, M.euclidean_to_riemannian_gradient(x, G)),
        ),
        "the Hessian is the second derivative along geodesics": lambda: max(
            _gap(_rate(linear_slope), M.inner_product(x, hessian(v), v)),
            _gap(M.inner_product(x, hessian(u), v), M.inner_product(x, hessian(v), u)),
        ),
        "transport gives a tangent vector": lambda: max(
            tangent_at(other, M.transport(x, other, v)), _gap(v, M.transport(x, x, v))
        ),
        "exp leaves along its vector": lambda: _gap(v, _rate(lambda t: M.exp(x, t * v))),
        "exp lands on the manifold": lambda: is_point(M.exp(x, v)),
        "exp keeps its speed": lambda: _gap(M.norm(x, v), M.norm(M.exp(x, short), trees.flattener(x)[1](velocity()))),
        "geodesic gives the end and velocity of exp": lambda: max(
            _gap(M.geodesic(x, short)[0], M.exp(x, short)),
            _gap(_flat(M.geodesic(x, short)[1]) / room, velocity()),
        ),
        "log inverts exp": lambda: _gap(v, M.log(x, M.exp(x, short)) / room),
        "dist is the length of a short geodesic": lambda: _gap(M.dist(x, M.exp(x, short)) / room, M.norm(x, v)),
        "to_vector keeps the metric": lambda: max(
            _gap(M.to_vector(x, u) @ M.to_vector(x, v), M.inner_product(x, u, v)),
            _gap(v, M.from_vector(x, M.to_vector(x, v))),
        ),
        "methods broadcast": batch,
    }
