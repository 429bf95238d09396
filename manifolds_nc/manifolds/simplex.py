from collections.abc import Callable
from typing import Any

import autograd.numpy as anp
import numpy as np

from ..backend import Array, xp
from .frame import Frame, stretch
from .geometry import Geometry, sizes
from .sphere import Sphere, SphereFrame, squared_arc


class SimplexFrame(Frame):
    """x = s² for s on a sphere, and coordinates are twice the changes in s.

    A search keeps the signs of s, so that a minimum on the boundary is an ordinary smooth one.
    """

    __slots__ = ("root",)

    def __init__(self, manifold: "Simplex", point: Array, root: Frame | None = None) -> None:
        super().__init__(manifold, point)
        self.root = root or SphereFrame(manifold._sphere, xp.sqrt(point))

    def _squared(self, root: Frame) -> Frame:
        floor = 1 / xp.huge(root.point.dtype)
        root.point = xp.where(abs(root.point) < floor, floor, root.point)
        return SimplexFrame(self.manifold, root.point**2, root)

    def coordinates(self, v: Array) -> Array:
        return v / self.root.point

    def tangent(self, w: Array) -> Array:
        return w * self.root.point

    covector = coordinates  # type: ignore[assignment]

    def project(self, w: Array) -> Array:
        return self.root.project(w)

    def gradient(self, euclidean: Array) -> Array:
        return self.project(euclidean * self.root.point)

    def cancelled(self, euclidean: Array) -> float:
        return xp.length(euclidean * self.root.point)

    def hessian(self, gradient: Array) -> Callable[[Array, Array], Array]:
        centred = (gradient - xp.dot(self.point, gradient)) / 2
        return lambda product, w: self.project(product * self.root.point + centred * w)

    def exp(self, w: Array) -> Frame:
        return self._squared(self.root.exp(w / 2))

    def velocity(self, w: Array) -> Array:
        return 2 * self.root.exp(w / 2).point * self.root.velocity(w / 2)

    def retract(self, w: Array) -> Frame:
        s = self.root.point
        return self._squared(self.root.retract(s * stretch(w / (2 * s)) - s))

    def move(self, w: Array) -> Frame:
        return self._squared(self.root.retract(w / 2))

    def nudge(self, w: Array) -> Array:
        return self.move(w).point  # the boundary may be nearer than that

    def log(self, other: Array) -> Array:
        return 2 * self.root.log(xp.sqrt(other))

    def size(self) -> float:
        return self.root.size()


class Simplex(Geometry):
    """Vectors of n positive numbers that sum to one, with the Fisher-Rao metric, the sum of u v / x.

    A geodesic that reaches the boundary is reflected there.
    """

    _frame = SimplexFrame

    def __init__(self, n: int) -> None:
        self.shape = self._arguments = sizes(self, n)
        self.dim = n - 1
        self._sphere = Sphere(n)

    def _random_points(self, rng: np.random.Generator, batch: tuple[int, ...]) -> Array:
        return rng.dirichlet(np.ones(self.shape), batch)

    def nearest(self, x: Array) -> Array:
        """The Euclidean projection, with entries that would be zero raised to a rounding error."""
        x = self._array(x)
        x = x - x.max(axis=-1, keepdims=True)
        counts = xp.asarray(np.arange(1, self.dim + 2), x)
        shift = ((xp.cumsum(xp.sort(x)[..., ::-1], axis=-1) - 1) / counts).max(axis=-1, keepdims=True)
        y = xp.where(x > shift, x - shift, xp.epsilon(x.dtype))
        return y / y.sum(axis=-1, keepdims=True)

    def contains(self, x: Array) -> Any:
        inside = super().contains(x) & (xp.floating(x) > 0).all(axis=-1)
        return inside if inside.ndim else bool(inside)

    def as_point(self, x: Any, name: str = "point", batch: tuple[int, ...] = ()) -> Array:
        x = super().as_point(x, name, batch)
        return xp.where(x > 0, x, xp.epsilon(x.dtype))  # a zero has no coordinates

    def squared_dist(self, point_a: Array, point_b: Array) -> Array:
        return 4 * squared_arc(anp.sqrt(self._array(point_a)), anp.sqrt(self._array(point_b)), (-1,))
