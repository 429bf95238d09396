import math

import autograd.numpy as anp

from ..backend import Array
from .frame import Frame
from .geometry import Geometry, sizes


class Euclidean(Geometry):
    """All arrays of one shape: no constraint."""

    _frame = Frame

    def __init__(self, *shape: int) -> None:
        self.shape = self._arguments = sizes(self, *shape)
        self.dim = math.prod(self.shape)

    def nearest(self, x: Array) -> Array:
        return self._array(x).copy()

    def squared_dist(self, point_a: Array, point_b: Array) -> Array:
        return anp.sum((self._array(point_a) - self._array(point_b)) ** 2, axis=tuple(range(-len(self.shape), 0)))
