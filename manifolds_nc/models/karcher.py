import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import autograd.numpy as anp
import numpy as np

from ..backend import Array, trees, xp
from ..manifolds import SPD, Euclidean, Grassmann, Hyperbolic, Manifold, Positive, SpecialOrthogonal, Sphere, distance
from ..manifolds.base import Point
from ..manifolds.orthogonal import T
from ..problem import Certificate, FiniteSum
from ..problem.finite_sum import Batched
from ..problem.spread import Blocks, is_spread
from ..solvers import TrustRegions
from ..spectral import EXP, LOG, power


class KarcherMean(FiniteSum):
    """The point whose weighted mean squared distance to `points` is least; by default among SPD matrices.

    `points` is an array with a leading axis, or a list of points. On a product it is a tuple or dict of such arrays.
    On `SPD(n, "bures-wasserstein")` the answer is the Wasserstein barycentre of centred Gaussians.
    """

    def __init__(self, points: Any, manifold: Manifold | None = None, weights: Any = None) -> None:
        if not (manifold is None or isinstance(manifold, Manifold)):
            raise TypeError(f"manifold is {manifold!r:.60}, expected a manifold such as Sphere(3).")
        points = points if is_spread(points) else _stacked(points, manifold)
        first = trees.leaves(points)[0]
        if manifold is None and (first.ndim != 3 or first.shape[1] != first.shape[2]):
            raise ValueError(f"points has shape {first.shape}, expected (count, n, n), or else give a manifold.")
        manifold = manifold or SPD(first.shape[1])
        if is_spread(points):
            blocks = Blocks([points])
            blocks.map(partial(_check_block, manifold))
            points, few = blocks.arrays[0], manifold.as_point(blocks.first[0], "points", blocks.first[0].shape[:1])
        else:
            points = few = manifold.as_point(points, "points", first.shape[:1])
        count = len(trees.leaves(points)[0])
        weights = xp.asarray(count * _weights(weights, count), trees.leaves(few)[0])
        self.points = few  # all of them, unless Dask holds them
        self.weights = weights / count if few is points else xp.asarray(_weights(None, len(few)), few)
        self._metric = manifold.metric if type(manifold) is SPD else None
        # Where no curvature is positive, each squared distance bends by at least 2 along every geodesic.
        flat_or_negative = type(manifold) in (Euclidean, Positive, Hyperbolic, SPD)
        self.convexity = 2.0 if flat_or_negative and self._metric != "bures-wasserstein" else 0.0
        self.trusted = type(manifold) in (SPD, Sphere, Hyperbolic, SpecialOrthogonal, Grassmann) and few is points
        loss = partial(_loss, manifold, trees.apply(lambda _: None, points))
        super().__init__(manifold, loss, (*trees.leaves(points), weights))

    def default_solver(self) -> TrustRegions | None:
        """Hessian products reuse the gradient's eigendecompositions, so each Newton step is worth solving well."""
        return TrustRegions(residual=1e-5) if self.trusted and self._metric == "affine-invariant" else None

    def initial_point(self, rng: np.random.Generator) -> Point:
        points, weights = self.points, self.weights
        if self._metric == "log-euclidean":
            return EXP.of(*xp.eigh(self._logarithms[0]))
        if self._metric == "affine-invariant":
            return _between_means(weights, points)
        if self._metric or type(self.manifold) is Euclidean:
            return _mean(weights, points)
        # There may be several local minima, so begin at the most central of a few of the points.
        chosen = rng.choice(len(weights), 4, p=_weights(weights, len(weights))).tolist()
        candidates = [trees.apply(lambda leaf, i=i: leaf[i].copy(), points) for i in chosen]
        costs = [float(self._cost_at(x)) for x in candidates]
        best = candidates[costs.index(min(costs))]
        # A little to the side, since another of the points may lie exactly opposite, where the gradient shows nothing.
        return self.manifold.retraction(best, min(costs) ** 0.5 / 100 * self.manifold.random_tangent_vector(best, rng))

    @cached_property
    def _logarithms(self) -> tuple[Array, Array]:
        """The mean of the matrices' logarithms and their variance, which are all that the log-Euclidean cost needs."""
        logs = LOG.of(*xp.eigh(self.points))
        logs -= (mean := _mean(self.weights, logs))
        return mean, self.weights.dot(xp.inner(logs, logs, 2))

    def _cost_at(self, x: Point) -> Array:
        named, parts = (x, ()) if isinstance(x, dict) else ({}, x if isinstance(x, tuple) else (x,))
        return self.cost(*parts, *trees.leaves(self.points), self.weights, **named)

    def derivatives(self, like: Point, dtype: Any = None) -> Any:
        dtype = trees.leaves(like)[0].dtype
        if self.trusted:
            kind = _Whitened if self._metric == "affine-invariant" else _ByLogarithms
            return kind(self, like, self.data_in(dtype, xp.on_device(like)))
        return super().derivatives(like, dtype)

    def certificate(self, point: Array) -> Certificate | None:
        if not self.convexity:
            return None
        x = point.astype(np.float64)
        x = self.manifold.nearest(x) if type(self.manifold) is Hyperbolic else x  # whose time coordinate was rounded
        sums = partial(_sums, self.manifold, x)
        weights, squares, logs, conditions = zip(*(self.blocks.map(sums) if self.blocks else [sums(0, *self.data)]))
        cost, mean = sum(squares) / sum(weights), sum(logs) / sum(weights)
        # How far rounding can have moved a logarithm or their mean, and so the root of the cost and half the gradient.
        size = _conditioning(self.manifold, x[None]) + max(conditions) + (sum(weights) + x.size) * cost**0.5
        error = 16 * xp.epsilon(x.dtype) * size + xp.epsilon(self.weights.dtype) * cost**0.5
        bound = max(cost**0.5 - error, 0) ** 2 - (xp.length(mean) + error) ** 2
        reason = (
            "The space has no positive curvature, so the cost bends by at least 2 and the gradient limits its fall."
        )
        return Certificate.between(cost, bound if bound > 0 else 0.0, reason)


def _loss(manifold: Manifold, like: Point, /, *arguments: Any, **named: Any) -> Array:
    """The arguments are the point, the arrays of some of the points, and their weights."""
    build, count = trees.builder(like), len(trees.leaves(like)) + 1
    *leaves, weights = arguments[-count:]
    point = named or (arguments[:-count] if isinstance(like, tuple) else arguments[0])
    if type(manifold) is Hyperbolic:  # whose own rule loses the gradient's digits far from the origin
        return anp.mean(weights * distance.squared(manifold, point, leaves[0]))
    if manifold.broadcasts:
        return anp.mean(weights * manifold.squared_dist(point, build(leaves)))
    rows = (build([leaf[i] for leaf in leaves]) for i in range(len(weights)))
    return sum(weights[i] * manifold.squared_dist(point, row) for i, row in enumerate(rows)) / len(weights)


def _sums(manifold: Manifold, x: Array, _: int, points: Array, weights: Array) -> tuple[float, float, Array, float]:
    """Of the weights, the squared distances and the logarithms at x, in float64; and the points' conditioning."""
    points, weights = points.astype(np.float64), weights.astype(np.float64)
    points = manifold.nearest(points) if type(manifold) is Hyperbolic else points
    logs = manifold.frame(x).log(points)
    squares = float(weights.dot(xp.inner(logs, logs, logs.ndim - 1)))
    return float(weights.sum()), squares, _mean(weights, logs), _conditioning(manifold, points)


def _check_block(manifold: Manifold, first: int, points: Array) -> None:
    manifold.as_point(points, f"points[{first}:]", points.shape[:1])


def _stacked(points: Any, manifold: Manifold | None) -> Point:
    several = manifold is not None and not all(isinstance(n, int) for n in manifold.shape)
    try:
        if isinstance(points, list) or isinstance(points, tuple) and not several:
            points = trees.stack([trees.apply(xp.floating, x) if several else xp.floating(x) for x in points])
        points = trees.apply(xp.floating, points)
    except (TypeError, ValueError, KeyError) as error:
        raise ValueError(f"points is not a collection of points of one shape: {error}") from None
    if any(leaf.shape[:1] in ((), (0,)) for leaf in trees.leaves(points)):
        raise ValueError("points is empty, expected at least one point along the leading axis.")
    return points


def _weights(weights: Any, count: int) -> np.ndarray:
    weights = np.ones(count) if weights is None else xp.to_host(xp.floating(weights)).astype(np.float64)
    if weights.shape != (count,):
        raise ValueError(f"weights has shape {weights.shape}, expected one number for each of the {count} points.")
    for i in np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))[:1]:
        raise ValueError(f"weights[{i}] is {weights[i]}, expected finite numbers of at least 0.")
    if not weights.any():
        raise ValueError("weights are all zero, expected at least one that is positive.")
    weights = weights / weights.max()  # so that the sum cannot overflow
    return weights / weights.sum()


def _mean(weights: Array, arrays: Array) -> Array:
    return weights.dot(arrays.reshape(len(arrays), -1)).reshape(arrays.shape[1:])


def _between_means(weights: Array, points: Array) -> Array:
    """Halfway from the harmonic mean to the arithmetic one, whose errors cancel to leading order."""
    sizes = xp.exp(xp.log(xp.diagonal(points)).mean(axis=-1))
    points = points / xp.spread(sizes, 2)
    arithmetic, inverses = _mean(weights, points), xp.inv_lower(xp.cholesky(points))
    L, inverse_harmonic = xp.cholesky(arithmetic), _mean(weights, xp.matmul(T(inverses), inverses))
    middle = xp.symmetric(L @ power(-0.5).of(*xp.eigh(T(L) @ inverse_harmonic @ L)) @ T(L))
    return (middle if xp.isfinite(xp.cholesky(middle)).all() else arithmetic) * xp.exp(weights.dot(xp.log(sizes)))


def _conditioning(manifold: Manifold, points: Array) -> float:
    """The distance, in units of ε, by which computing with one of these points can move it."""
    if type(manifold) is SPD:
        w = xp.eigvalsh(points)
        return points.shape[-1] * float(
            xp.where(w[:, 0] > 0, w[:, -1] / w[:, 0] + abs(xp.log(w[:, 0])), math.inf).max()
        )
    if type(manifold) is Euclidean:
        return 0.0
    return points[0].size * float(abs(xp.log(points) if type(manifold) is Positive else points**2).max() + 1)


class _ByLogarithms(Batched):
    """The cost and its gradient, minus twice the mean logarithm, from one logarithm of each point."""

    def __init__(self, problem: Any, like: Array, data: tuple[Any, ...]) -> None:
        super().__init__(problem, like, data)
        self.manifold, self.points, self.weights = problem.manifold, data[0], data[1] / len(data[1])
        flat = problem._metric == "log-euclidean" and self.points is problem.points
        self.moments = problem._logarithms if flat else None

    def forget(self) -> None:
        super().forget()
        self.evaluate = self._evaluate

    def _evaluate(self, x: Array) -> tuple[Any, ...]:
        frame, axes = self.manifold.frame(x), x.ndim
        if self.moments:
            mean = self.moments[0] - LOG.of(*xp.eigh(x))
            return self.moments[1] + xp.inner(mean, mean, axes), -2 * frame.covector(mean)
        logs = frame.log(self.points)
        return self.weights.dot(xp.inner(logs, logs, axes)), -2 * frame.covector(_mean(self.weights, logs))

    def hessian(self, *arrays: Array) -> Callable[..., Sequence[Array]] | None:
        """Products are taken by differences."""
        return None

    def still_holds(self, arrays: Sequence[Array], results: Any, thorough: bool = False) -> bool:
        return True


class _Whitened(_ByLogarithms):
    """The affine-invariant cost at X = L Lᵀ, from one eigendecomposition U diag(exp l) Uᵀ of each L⁻¹ P L⁻ᵀ.

    In whitened coordinates its gradient is -2 U diag(l) Uᵀ, and its Hessian multiplies entry ij in the basis U by
    δ coth(δ / 2), where δ = lᵢ - lⱼ.
    """

    last: Any = None

    def _evaluate(self, X: Array) -> tuple[Any, ...]:
        inverse = xp.inv_lower(xp.cholesky(X))
        w, U = xp.eigh(xp.matmul(inverse, _times(self.points, T(inverse).copy())))
        if (w[:, 0] < xp.epsilon(X.dtype) ** 0.4 * w[:, -1]).any():  # singular values keep twice the digits
            U, s, _ = xp.svd(inverse @ xp.cholesky(self.points))
            w = s * s
        logs, rows = xp.log(w), T(U).copy()
        gradient = _total(rows, rows * (-2 * logs * self.weights[:, None])[..., None])
        self.last = X, inverse, logs, rows, gradient
        return self.weights.dot(xp.inner(logs, logs)), T(inverse) @ gradient @ inverse

    def hessian(self, *arrays: Array) -> Callable[..., Sequence[Array]]:
        if not self.last or self.last[0] is not arrays[0]:
            self._evaluate(*arrays)
        _, inverse, logs, rows, gradient = self.last
        # Newton's step needs only a few digits, and float32 halves the work.
        n, logs, rows = len(inverse), logs.astype(np.float32), rows.astype(np.float32)
        gaps = abs(logs[:, :, None] - logs[:, None, :]) + xp.epsilon(logs.dtype)
        factors = gaps / np.tanh(gaps / 2) * self.weights.astype(np.float32)[:, None, None]
        if n <= 4:  # one product for each matrix would be all overhead, so the Hessian is formed
            entries = rows.T.copy()
            pairs = (entries[:, None, :, None] * entries[:, None]).reshape(n * n, -1)
            formed = (pairs * factors.transpose(1, 2, 0).ravel()) @ pairs.T
        else:
            columns = T(rows).copy()

        def product(V: Array) -> list[Array]:
            W = inverse @ V @ T(inverse)
            unit = (W / (size := xp.length(W) or 1)).astype(np.float32)
            if n <= 4:
                bent = (formed @ unit.ravel()).reshape(n, n)
            else:
                turned = _times(rows, unit) @ columns
                turned *= factors
                bent = _total(rows, turned @ rows)
            return [T(inverse) @ (size * bent.astype(W.dtype) - xp.symmetric(W @ gradient)) @ inverse]

        return product


# One tall product is quicker than many. But it wakes BLAS's threads, which then hold the cores that the
# eigendecompositions of middling matrices share.


def _times(A: Array, B: Array) -> Array:
    return A @ B if 4 < len(B) <= 25 else (A.reshape(-1, len(B)) @ B).reshape(A.shape)


def _total(A: Array, B: Array) -> Array:
    """The sum of AᵀB over the points."""
    n = A.shape[-1]
    return xp.symmetric((T(A) @ B).sum(axis=0) if 4 < n <= 25 else A.reshape(-1, n).T @ B.reshape(-1, n))
