"""Many copies of one manifold, stacked along a leading axis."""

from functools import cached_property
from typing import Any

import autograd.numpy as anp
import numpy as np

from ..backend import Array, trees, xp
from .base import Manifold, Point, Seed, Tangent
from .frame import Frame
from .geometry import sizes


def _by_copy(method: str) -> Any:
    def apply(self: "Power", *args: Any) -> Any:
        return self._each(method, *args)

    apply.__name__ = method
    return apply


def _with_count(count: int, shape: Any) -> Any:
    if isinstance(shape, dict):
        return {name: _with_count(count, part) for name, part in shape.items()}
    return (count, *shape) if all(isinstance(n, int) for n in shape) else tuple(_with_count(count, s) for s in shape)


class Power(Manifold):
    """`count` points of `base`. Squared distances add. A base that does not broadcast is called in a loop."""

    def __init__(self, base: Manifold, count: int) -> None:
        if not isinstance(base, Manifold):
            raise TypeError(f"base is {base!r}, expected a manifold.")
        self.base, (self.count,) = base, sizes(self, count)
        self.dim, self.broadcasts = base.dim * count, base.broadcasts
        sizes(self, max(self.dim, 1))

    def __repr__(self) -> str:
        return f"Power({self.base!r}, {self.count})"

    def _rows(self, *args: Any) -> list[list[Any]]:
        return [[trees.apply(lambda leaf, i=i: leaf[i], arg) for arg in args] for i in range(self.count)]

    def _each(self, method: str, *args: Any) -> Any:
        function = getattr(self.base, method)
        if method != "contains":
            self._check(*args[: 1 if method == "from_vector" else None])
        return function(*args) if self.broadcasts else trees.stack([function(*row) for row in self._rows(*args)])

    def _check(self, *points: Any) -> None:
        for found in map(anp.shape, points) if all(isinstance(n, int) for n in self.shape) else ():
            if found[-len(self.shape) :] != self.shape:
                raise ValueError(f"found an array of shape {found}, expected one that ends in {self.shape} for {self}.")

    projection = _by_copy("projection")
    retraction = _by_copy("retraction")
    exp = _by_copy("exp")
    geodesic = _by_copy("geodesic")
    log = _by_copy("log")
    transport = _by_copy("transport")
    zero_vector = _by_copy("zero_vector")
    euclidean_to_riemannian_gradient = _by_copy("euclidean_to_riemannian_gradient")
    euclidean_to_riemannian_hessian = _by_copy("euclidean_to_riemannian_hessian")
    nearest = _by_copy("nearest")

    @cached_property
    def shape(self) -> Any:
        return _with_count(self.count, self.base.shape)

    def random_point(self, rng: Seed = None) -> Point:
        return self._random_points(np.random.default_rng(rng), ())

    def _random_points(self, rng: np.random.Generator, batch: tuple[int, ...]) -> Point:
        return self.base._random_points(rng, (*batch, self.count))

    def gaussian_tangent_vector(self, point: Point, rng: Seed = None) -> Tangent:
        rng, draw = np.random.default_rng(rng), self.base.gaussian_tangent_vector
        return draw(point, rng) if self.broadcasts else trees.stack([draw(x, rng) for (x,) in self._rows(point)])

    def inner_product(self, point: Point, tangent_vector_a: Tangent, tangent_vector_b: Tangent) -> Array:
        return self._each("inner_product", point, tangent_vector_a, tangent_vector_b).sum(axis=-1)

    def squared_dist(self, point_a: Point, point_b: Point) -> Array:
        self._check(point_a, point_b)
        if self.broadcasts:
            return anp.sum(self.base.squared_dist(point_a, point_b), axis=-1)
        return sum(self.base.squared_dist(*row) for row in self._rows(point_a, point_b))

    def to_vector(self, point: Point, tangent_vector: Tangent) -> Array:
        vectors = self._each("to_vector", point, tangent_vector)
        return vectors.reshape(*vectors.shape[:-2], -1)

    def from_vector(self, point: Point, vector: Array) -> Tangent:
        vector = xp.floating(vector)
        return self._each("from_vector", point, vector.reshape(*vector.shape[:-1], self.count, -1))

    def contains(self, x: Point) -> Any:
        if not self.broadcasts and any(np.shape(leaf)[:1] != (self.count,) for leaf in trees.leaves(x)):
            return False
        inside = self._each("contains", x)
        if np.shape(inside)[-1:] != (self.count,):
            return False
        return inside.all(axis=-1) if inside.ndim > 1 else bool(inside.all())

    def as_point(self, x: Any, name: str = "point", batch: tuple[int, ...] = ()) -> Point:
        return self.base.as_point(x, name, (*batch, self.count))

    def frame(self, point: Point) -> Frame:
        return self.base.frame(point) if self.broadcasts else super().frame(point)
