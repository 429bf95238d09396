import math
from collections.abc import Callable

import autograd.numpy as anp
import numpy as np

from ..backend import Array, xp
from .frame import Frame
from .geometry import Geometry, sizes


class PositiveFrame(Frame):
    """Coordinates are changes in log x."""

    __slots__ = ()

    def coordinates(self, v: Array) -> Array:
        return v / self.point

    def tangent(self, w: Array) -> Array:
        return w * self.point

    covector, gradient = coordinates, tangent  # type: ignore[assignment]

    def projection(self, ambient: Array) -> Array:
        return ambient

    def hessian(self, gradient: Array) -> Callable[[Array, Array], Array]:
        return lambda product, w: self.point * (product + w * gradient)

    def exp(self, w: Array) -> Frame:
        y = self.point * xp.exp(w)
        return PositiveFrame(self.manifold, xp.where(y > 0, y, math.nan))  # zero is not a point

    def velocity(self, w: Array) -> Array:
        return w * self.exp(w).point

    def log(self, other: Array) -> Array:
        return xp.log(other) - xp.log(self.point)

    def size(self) -> float:
        return math.sqrt(self.point.size)

    def lifted(self, euclidean: Array, share: float) -> Array | None:
        level = share * float(self.point.max())
        low = (self.point < level / 100) & (euclidean < 0)
        return xp.where(low, level, self.point) if low.any() else None

    def escaped(self) -> bool:
        return super().escaped() or float(self.point.min()) * xp.huge(self.point.dtype) < 1


class Positive(Geometry):
    """Arrays of positive numbers, with the Euclidean metric on their logarithms."""

    _frame = PositiveFrame

    def __init__(self, *shape: int) -> None:
        self.shape = self._arguments = sizes(self, *shape)
        self.dim = math.prod(self.shape)

    def _random_points(self, rng: np.random.Generator, batch: tuple[int, ...]) -> Array:
        return np.exp(rng.standard_normal(batch + self.shape))

    def nearest(self, x: Array) -> Array:
        """Entries that are not positive become a rounding error of the largest."""
        x = self._array(x)
        largest = abs(x).max(axis=tuple(range(-len(self.shape), 0)), keepdims=True)
        return xp.where(x > 0, x, xp.epsilon(x.dtype) * xp.where(largest > 0, largest, 1))

    def _offset(self, x: Array) -> Array:
        return xp.where(((x > 0) & (x < math.inf)).all(axis=tuple(range(-len(self.shape), 0))), 0, math.inf)

    def _complaint(self, x: Array) -> str:
        return f"is not positive: its smallest entry is {float(x.min()):.3g}. manifold.nearest(x) raises such entries."

    def squared_dist(self, point_a: Array, point_b: Array) -> Array:
        logs = anp.log(self._array(point_a)) - anp.log(self._array(point_b))
        return anp.sum(logs**2, axis=tuple(range(-len(self.shape), 0)))
