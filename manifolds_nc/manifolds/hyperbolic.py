import math
from collections.abc import Callable

import autograd.numpy as anp
import numpy as np
from autograd.extend import defvjp, primitive
from autograd.numpy.numpy_vjps import unbroadcast_f

from ..autodiff import piecewise_constant
from ..backend import Array, xp
from .distance import squared_angle
from .frame import Frame
from .geometry import Geometry, sizes


def _dot(a: Array, b: Array) -> Array:
    return xp.inner(a, b)[..., None]


class HyperbolicFrame(Frame):
    """Coordinates are the spatial part of a tangent vector after parallel transport to the origin."""

    __slots__ = ("space", "ball")

    def __init__(self, manifold: "Hyperbolic", point: Array) -> None:
        super().__init__(manifold, point)
        self.space = point[..., 1:]
        self.ball = self.space / (1 + point[..., :1])  # the point in Poincaré's ball

    def coordinates(self, v: Array) -> Array:
        return v[..., 1:] - self.ball * v[..., :1]

    def tangent(self, w: Array) -> Array:
        time = _dot(self.space, w)
        return xp.concatenate([time, w + self.ball * time], axis=-1)

    def covector(self, w: Array) -> Array:
        return xp.concatenate([-_dot(self.ball, w), w], axis=-1)

    def projection(self, ambient: Array) -> Array:
        return ambient + (_dot(self.space, ambient[..., 1:]) - self.point[..., :1] * ambient[..., :1]) * self.point

    def gradient(self, euclidean: Array) -> Array:
        return euclidean[..., 1:] + self.space * (euclidean[..., :1] + _dot(self.ball, euclidean[..., 1:]))

    def hessian(self, gradient: Array) -> Callable[[Array, Array], Array]:
        normal = _dot(self.point, gradient)
        return lambda product, w: self.gradient(product) + normal * w

    def exp(self, w: Array) -> Frame:
        length = xp.sqrt(_dot(w, w))
        space = xp.cosh(length) * self.space + xp.ratio(xp.sinh(length), length) * (w + self.ball * _dot(self.space, w))
        return HyperbolicFrame(self.manifold, _lift(space))

    def velocity(self, w: Array) -> Array:
        length = xp.sqrt(_dot(w, w))
        return length * xp.sinh(length) * self.point + xp.cosh(length) * self.tangent(w)

    def log(self, other: Array) -> Array:
        # The Möbius sum (-x) + y, up to a positive factor.
        gap = other[..., 1:] / (1 + other[..., :1]) - self.ball
        toward = 2 / (1 + self.point[..., :1]) * gap - _dot(gap, gap) * self.ball
        length = _angle(_squared_chord(self.point, other))[..., None]
        return xp.ratio(length, xp.sqrt(_dot(toward, toward))) * toward

    def transport(self, other: Frame, v: Array) -> Array:
        x, y = self.point, other.point
        along = _dot(y[..., 1:], v[..., 1:]) - y[..., :1] * v[..., :1]
        return v + along / (2 + _squared_chord(x, y)[..., None] / 2) * (x + y)

    def size(self) -> float:
        return math.sqrt(self.point[..., 0].size)

    def lifted(self, euclidean: Array, share: float) -> Array | None:
        """Far out, rounding takes the gradient's radial part. The cost still shows whether inwards is better."""
        far = self.point[..., :1] ** 2 * xp.epsilon(self.point.dtype) > 1e-3
        return _lift(xp.where(far, self.space * math.exp(-10 * share), self.space)) if far.any() else None

    def escaped(self) -> bool:
        # From here on neighbouring floating-point numbers are a sizeable distance apart.
        return float(self.point[..., 0].max()) * xp.epsilon(self.point.dtype) > 1e-3


def _lift(space: Array) -> Array:
    return xp.concatenate([xp.sqrt(1 + _dot(space, space)), space], axis=-1)


@primitive
def _squared_chord(x: Array, y: Array) -> Array:
    """2 cosh(dist) - 2, through the ball: Minkowski's own form cancels for near points and for far-out ones."""
    s, t = 1 + x[..., :1], 1 + y[..., :1]
    gap = x[..., 1:] / s - y[..., 1:] / t
    return (s * t)[..., 0] * xp.inner(gap, gap)


def _chord_rule(x: Array, y: Array) -> Callable[[Array], Array]:
    """On the hyperboloid the squared chord is Minkowski's square of x - y."""
    signs = np.array([-1] + [1] * (x.shape[-1] - 1), x.dtype)
    return unbroadcast_f(x, lambda g: 2 * anp.expand_dims(g, -1) * ((x - y) * signs))


defvjp(_squared_chord, lambda _, x, y: _chord_rule(x, y), lambda _, x, y: _chord_rule(y, x))


@piecewise_constant
def _angle(squared_chord: Array) -> Array:
    return xp.log1p(squared_chord / 2 + xp.sqrt(squared_chord) * xp.sqrt(1 + squared_chord / 4))


class Hyperbolic(Geometry):
    """Hyperbolic space of dimension n: vectors (t, p) of n + 1 numbers, with t² - |p|² = 1 and t > 0."""

    _frame = HyperbolicFrame

    def __init__(self, n: int) -> None:
        self._arguments = sizes(self, n)
        self.shape, self.dim = (n + 1,), n

    def _random_points(self, rng: np.random.Generator, batch: tuple[int, ...]) -> Array:
        return _lift(rng.standard_normal((*batch, self.dim)) / math.sqrt(self.dim))

    def nearest(self, x: Array) -> Array:
        """The point with the same spatial part."""
        return _lift(self._array(x)[..., 1:])

    def squared_dist(self, point_a: Array, point_b: Array) -> Array:
        q = _squared_chord(self._array(point_a), self._array(point_b))
        return squared_angle(q, _angle(q), -1)
