from collections.abc import Callable
from numbers import Integral
from typing import Any

import autograd.numpy as anp
import numpy as np

from .. import arguments
from ..autodiff import Derivatives
from ..backend import Array, is_operator, xp
from ..linalg import matmul
from ..manifolds import Euclidean
from ..problem import Certificate, FiniteSum
from . import losses
from .inputs import finite_matrix, frobenius


class LinearModel(FiniteSum):
    """The mean loss of φ(x) w against y, plus penalty |w|². There is no intercept: add a column of ones for one.

    `loss` is "squared" (half the squared error), "logistic" (labels ±1, or 0 and 1), "cross-entropy" (class numbers,
    or rows of probabilities) or a function `loss(outputs, y)` that returns a mean. `features` is φ: a function of the
    rows, or a number m of random ones, relu(a·x / √d + b) / √m, with a and b standard normal and always the same.
    """

    columns: int
    features: Callable[[Array], Array] | None
    loss: Callable[[Array, Array], Array]
    penalty: float
    convex: bool

    def __init__(self, x: Any, y: Any, loss: Any = "squared", penalty: float = 0, features: Any = None) -> None:
        self.penalty, self.convex = arguments.number(penalty, "penalty", zero=True), not callable(loss)
        x = finite_matrix(x, "x")
        self.columns, self.features = x.shape[1], _feature_map(features, x)
        table = self._table(x)
        self.loss, y = losses.prepare(loss, y, table)
        super().__init__(Euclidean(table.shape[1], *y.shape[1:]), self._risk, (table, y))

    def _table(self, x: Array) -> Array:
        return finite_matrix(self.features(x), "features(x)") if self.features else x

    def _risk(self, w: Array, table: Array, y: Array) -> Array:
        return self.loss(matmul(table, w), y) + self.penalty * anp.sum(w * w)

    def initial_point(self, rng: np.random.Generator) -> Array:
        return np.zeros(self.manifold.shape) if self.convex else super().initial_point(rng)

    def whitening(self, like: Array) -> Callable[[Array, Array], Array] | None:
        """The inverse of a typical Hessian, if it is far from singular and takes no longer than a few gradients."""
        table = self.data[0]
        if self.blocks or not self.convex or is_operator(table) or table.shape[1] > min(500, table.shape[0] / 2):
            return None
        gram = xp.to_host(table.T @ table).astype(np.float64) / len(table)
        hessian = gram * (1 if self.loss is losses.squared else 0.15) + 2 * self.penalty * np.eye(len(gram))
        sizes = np.sqrt(hessian.diagonal())
        values, U = xp.eigh(hessian / np.outer(sizes, sizes))
        if not values[0] > max(xp.epsilon(table.dtype), xp.epsilon(like.dtype)) ** 0.6:
            return None
        root = xp.asarray(U / np.sqrt(values) / sizes[:, None], like)

        def whiten(point: Array, v: Array) -> Array:
            if self.loss is not losses.cross_entropy or not self.penalty:
                return root @ (root.T @ v)
            common = v.mean(axis=1, keepdims=True)  # to all classes, which only the penalty feels
            return root @ (root.T @ (v - common)) + common / (2 * self.penalty)

        return whiten

    def predict(self, point: Array, x: Any) -> Array:
        """The model's outputs. For labels, take their sign ("logistic") or the largest in a row ("cross-entropy")."""
        x = finite_matrix(x, "x", self.columns)
        return self._table(x) @ xp.place(self.as_point(point, "point"), xp.on_device(x))

    def certificate(self, point: Array) -> Certificate | None:
        if not (self.convex and self.penalty):
            return None
        float64, w = np.dtype(np.float64), point.astype(np.float64)
        table, y = self.data_in(float64)
        cost, gradient = Derivatives(self._risk, data=(table, y)).evaluate(w)
        cost = float(cost)
        # Bounds on the size of the terms that were summed: a loss's slope is at most 2, or else the residual.
        n, rows = len(y), frobenius(table) / len(y) ** 0.5
        outputs = rows * xp.length(w) + xp.length(y) / n**0.5
        slope = outputs if self.loss is losses.squared else 2 * y[0].size ** 0.5
        rounding = 4 * (n**0.5 + len(w)) * xp.epsilon(float64)
        norm = xp.length(gradient) + rounding * (rows * slope + 2 * self.penalty * xp.length(w))
        bound = max(cost - norm**2 / (4 * self.penalty) - rounding * (cost + slope * outputs), 0)
        reason = (
            "The cost is convex and the penalty curves it by at least 2 × penalty, so the gradient limits its fall."
        )
        return Certificate.between(cost, float(bound), reason)


def _feature_map(features: Any, x: Array) -> Callable[[Array], Array] | None:
    if features is None or callable(features):
        return features
    if not isinstance(features, Integral) or isinstance(features, bool) or int(features) < 1:
        raise ValueError(f"features is {features!r}, expected a function, or a positive number of random features.")
    m, d = int(features), x.shape[1]
    arguments.check_size(m * max(x.shape), f"{m} features of data with shape {x.shape}")
    weights = np.random.default_rng([0xFEA7, d]).standard_normal((m, d + 1)).T.astype(x.dtype)

    def features_of(rows: Array) -> Array:
        placed = xp.place(weights, xp.on_device(rows))
        return xp.maximum(rows @ placed[1:] / d**0.5 + placed[0], 0) / m**0.5

    return features_of
