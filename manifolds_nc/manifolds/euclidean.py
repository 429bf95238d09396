import math

from ..backend import Array, xp
from .distance import squared_length
from .frame import Frame
from .geometry import Geometry, sizes


class FlatFrame(Frame):
    __slots__ = ()

    def relative(self, w: Array, floor: float) -> float:
        size = max(self.size(), floor)
        entries = xp.minimum(abs(self.point) * self.point.size**0.5, size)
        return xp.length(w / xp.maximum(entries, max(floor, xp.epsilon(w.dtype) ** 0.5 * size)))


class Euclidean(Geometry):
    """All arrays of one shape: no constraint."""

    _frame = FlatFrame

    def __init__(self, *shape: int) -> None:
        self.shape = self._arguments = sizes(self, *shape)
        self.dim = math.prod(self.shape)

    def nearest(self, x: Array) -> Array:
        return self._array(x).copy()

    def squared_dist(self, point_a: Array, point_b: Array) -> Array:
        return squared_length(self._array(point_a) - self._array(point_b), tuple(range(-len(self.shape), 0)))
