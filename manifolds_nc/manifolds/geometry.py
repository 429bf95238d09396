"""The base of the built-in manifolds. Each writes its mathematics once, as a `Frame`; the public methods follow."""

import math
from numbers import Integral
from typing import Any

import numpy as np
from autograd.tracer import isbox

from ..backend import Array, xp
from .base import Manifold, Seed
from .frame import Frame

_SOLVERS_USE = {
    "projection", "retraction", "exp", "inner_product", "euclidean_to_riemannian_gradient",
    "euclidean_to_riemannian_hessian",
}  # fmt: skip
LARGEST = 2**34  # entries in a point: 128 GiB in float64


def sizes(owner: Any, *values: Any) -> tuple[int, ...]:
    """A manifold's arguments, checked to be positive integers."""
    name = type(owner).__name__
    if not values or not all(isinstance(n, Integral) and not isinstance(n, bool) for n in values):
        raise TypeError(f"{name} takes its sizes as integers, one an argument; found {values}.")
    if min(values) < 1:
        raise ValueError(f"{name} takes sizes of at least 1; found {values}.")
    if math.prod(map(int, values)) > LARGEST:
        raise ValueError(f"{name}{values} has points of more than 2**34 entries, which is the limit.")
    return tuple(map(int, values))


class Geometry(Manifold):
    broadcasts = True
    _frame: type[Frame]
    _arguments: tuple[Any, ...]

    def __init_subclass__(cls) -> None:
        if not _SOLVERS_USE.isdisjoint(vars(cls)):  # a user has changed the geometry, and solvers must see that
            cls.frame = Manifold.frame  # type: ignore[method-assign]
            cls.broadcasts = vars(cls).get("broadcasts", False)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self._arguments))})"

    def __eq__(self, other: Any) -> bool:
        return type(self) is type(other) and self._arguments == other._arguments

    def __hash__(self) -> int:
        return hash(self._arguments)

    def frame(self, point: Array) -> Frame:
        return self._frame(self, point)

    def _array(self, x: Any) -> Array:
        if type(x) is np.ndarray and x.shape == self.shape and x.dtype.char in "fd":
            return x
        x = x if isbox(x) else xp.floating(x)
        if x.shape[-len(self.shape) :] != self.shape:
            raise ValueError(f"found an array of shape {x.shape}, expected one that ends in {self.shape} for {self}.")
        return x

    def _at(self, point: Any) -> Frame:
        return self._frame(self, self._array(point))

    def _with(self, point: Any, v: Any) -> tuple[Frame, Array]:
        """The frame at a point, and a tangent vector's coordinates."""
        frame = self._at(point)
        return frame, frame.coordinates(self._array(v))

    def random_point(self, rng: Seed = None) -> Array:
        return self._random_points(np.random.default_rng(rng), ())

    def _random_points(self, rng: np.random.Generator, batch: tuple[int, ...]) -> Array:
        return self.nearest(rng.standard_normal(batch + self.shape))

    def projection(self, point: Array, vector: Array) -> Array:
        frame = self._at(point)
        return _like(frame.projection(self._array(vector)), frame.point)

    def retraction(self, point: Array, tangent_vector: Array) -> Array:
        frame, w = self._with(point, tangent_vector)
        return frame.retract(w).point

    def exp(self, point: Array, tangent_vector: Array) -> Array:
        frame, w = self._with(point, tangent_vector)
        return frame.exp(w).point

    def geodesic(self, point: Array, tangent_vector: Array) -> tuple[Array, Array]:
        frame, w = self._with(point, tangent_vector)
        return frame.exp(w).point, _like(frame.velocity(w), frame.point)

    def log(self, point_a: Array, point_b: Array) -> Array:
        frame = self._at(point_a)
        return frame.tangent(frame.log(self._array(point_b)))

    def _squared_dist(self, x: Array, y: Array) -> Array:
        w = self._at(x).log(self._array(y))
        return xp.inner(w, w, len(self.shape))

    def inner_product(self, point: Array, tangent_vector_a: Array, tangent_vector_b: Array) -> Array:
        frame, a, b = self._at(point), self._array(tangent_vector_a), self._array(tangent_vector_b)
        if not frame.isometric:
            a, b = (frame.coordinates(a),) * 2 if a is b else map(frame.coordinates, (a, b))
        return xp.inner(_like(a, frame.point, len(self.shape)), b, len(self.shape))

    def transport(self, point_a: Array, point_b: Array, tangent_vector_a: Array) -> Array:
        a, b = self._at(point_a), self._at(point_b)
        return _like(_like(a.transport(b, self._array(tangent_vector_a)), a.point), b.point)

    def euclidean_to_riemannian_gradient(self, point: Array, euclidean_gradient: Array) -> Array:
        frame = self._at(point)
        return _like(frame.tangent(frame.gradient(self._array(euclidean_gradient))), frame.point)

    def euclidean_to_riemannian_hessian(
        self, point: Array, euclidean_gradient: Array, euclidean_hessian: Array, tangent_vector: Array
    ) -> Array:
        frame, w = self._with(point, tangent_vector)
        product = frame.hessian(gradient := self._array(euclidean_gradient))(self._array(euclidean_hessian), w)
        return _like(_like(_like(frame.tangent(product), frame.point), gradient), self._array(tangent_vector))

    def gaussian_tangent_vector(self, point: Array, rng: Seed = None) -> Array:
        frame, zero = self._with(point, self.zero_vector(point))
        return frame.tangent(frame.project(xp.normal(np.random.default_rng(rng), zero.shape, zero)))

    def to_vector(self, point: Array, tangent_vector: Array) -> Array:
        frame, w = self._with(point, tangent_vector)
        w = _like(w, frame.point, len(self.shape))
        return w.reshape(*w.shape[: -len(self.shape)], math.prod(w.shape[-len(self.shape) :]))

    def from_vector(self, point: Array, vector: Array) -> Array:
        frame, zero = self._with(point, self.zero_vector(point))
        shape = zero.shape[-len(self.shape) :]
        vector = self._vector(vector, math.prod(shape))
        return _like(frame.tangent(vector.reshape(vector.shape[:-1] + shape)), frame.point)

    def _vector(self, vector: Any, length: int) -> Array:
        vector = xp.floating(vector)
        if vector.shape[-1:] != (length,):
            raise ValueError(f"vector has shape {vector.shape}, expected {length} coordinates for {self}.")
        return vector


def _like(v: Array, point: Array, axes: int = 0) -> Array:
    """`v` with the point's batch axes too, for formulas that do not involve the point."""
    if v.shape == point.shape or point.ndim <= axes:
        return v
    shape = np.broadcast_shapes(v.shape, point.shape[: point.ndim - axes] + (1,) * axes)
    return v if shape == v.shape else xp.broadcast_to(v, shape).copy()
