"""Spheres: one over a whole array, or one for each column."""

import math
from collections.abc import Callable

import autograd.numpy as anp
import numpy as np

from ..autodiff import piecewise_constant
from ..backend import Array, xp
from .distance import squared_angle, squared_length
from .frame import Frame
from .geometry import Geometry, sizes


class SphereFrame(Frame):
    """The manifold's `_dot` says which entries make up each sphere."""

    __slots__ = ()

    def project(self, w: Array) -> Array:
        return w - self.manifold._dot(self.point, w) * self.point

    def cancelled(self, euclidean: Array) -> float:
        return xp.length(euclidean)

    def hessian(self, gradient: Array) -> Callable[[Array, Array], Array]:
        normal = self.manifold._dot(self.point, gradient)
        return lambda product, w: self.project(product - normal * w)

    def size(self) -> float:
        return math.sqrt(self.point.size / self.manifold._entries)

    def _normalized(self, y: Array) -> Frame:
        return SphereFrame(self.manifold, y / self.manifold._dot(y, y) ** 0.5)

    def retract(self, w: Array) -> Frame:
        return self._normalized(self.point + w)

    move = retract

    def exp(self, w: Array) -> Frame:
        angle = xp.sqrt(self.manifold._dot(w, w))
        # Without normalising, rounding errors grow geometrically along a descent.
        return self._normalized(xp.cos(angle) * self.point + xp.sinc(angle / math.pi) * w)

    def velocity(self, w: Array) -> Array:
        angle = xp.sqrt(self.manifold._dot(w, w))
        return xp.cos(angle) * w - angle * xp.sin(angle) * self.point

    def log(self, other: Array) -> Array:
        x, dot = self.point, self.manifold._dot
        cosine = dot(x, other)
        toward = self.project(other - xp.where(cosine < 0, -1, 1).astype(x.dtype) * x)  # a small difference is exact
        square = dot(toward, toward)
        theta, opposite = xp.arctan2(xp.sqrt(square), cosine), (cosine < 0) & (square < xp.epsilon(x.dtype) ** 2)
        if opposite.any():  # every direction arrives: take an axis that is not along x
            if not self.manifold.dim:
                raise ValueError(f"no geodesic joins the two separate points of {self.manifold}.")
            first, second = (self.project(xp.asarray(self.manifold._axis(i), x)) for i in (0, 1))
            toward = xp.where(opposite, xp.where(dot(first, first) > 0.4, first, second), toward)
            square = dot(toward, toward)
        return xp.ratio(theta, xp.sqrt(square)) * toward


@piecewise_constant
def angle(apart: Array, together: Array) -> Array:
    """From |x - y|² and |x + y|². arccos(<x, y>) loses half the digits near 0 and pi."""
    return 2 * xp.arctan2(xp.sqrt(apart), xp.sqrt(together))


def squared_arc(x: Array, y: Array, axes: tuple[int, ...]) -> Array:
    apart = squared_length(x - y, axes)
    return squared_angle(apart, angle(apart, squared_length(x + y, axes)), 1)


class Sphere(Geometry):
    """Arrays of one shape whose squared entries sum to one."""

    _frame = SphereFrame

    def __init__(self, *shape: int) -> None:
        self.shape = self._arguments = sizes(self, *shape)
        self.dim = math.prod(self.shape) - 1
        self._spans, self._entries = tuple(range(-len(shape), 0)), self.dim + 1  # the axes and size of one sphere

    def _dot(self, a: Array, b: Array) -> Array:
        return xp.dot(a, b, len(self._spans))

    def _axis(self, i: int) -> np.ndarray:
        return np.eye(1, self.dim + 1, i).reshape(self.shape)

    def nearest(self, x: Array) -> Array:
        x = self._array(x)
        largest = abs(x).max(axis=self._spans, keepdims=True)
        x = xp.where(largest == 0, xp.asarray(self._axis(0), x), xp.ratio(x, largest))
        return x / xp.sqrt(self._dot(x, x))

    def squared_dist(self, point_a: Array, point_b: Array) -> Array:
        return squared_arc(self._array(point_a), self._array(point_b), self._spans)


class Oblique(Sphere):
    """m x n matrices whose n columns each have norm one."""

    def __init__(self, m: int, n: int) -> None:
        super().__init__(m, n)
        self.dim = (m - 1) * n
        self._spans, self._entries = (-2,), self.shape[0]

    def _dot(self, a: Array, b: Array) -> Array:
        return xp.column_dots(a, b)

    def _axis(self, i: int) -> np.ndarray:
        return np.eye(self.shape[0], 1, -i)

    def squared_dist(self, point_a: Array, point_b: Array) -> Array:
        return anp.sum(super().squared_dist(point_a, point_b), axis=-1)
