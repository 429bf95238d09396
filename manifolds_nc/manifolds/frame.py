"""The geometry at one point, in the form that solvers need."""

import math
from collections.abc import Callable
from typing import Any

from ..backend import Array, trees, xp


class Frame:
    """A point, or a batch of them, with coordinates for its tangent vectors whose dot product is the metric.

    Coordinates vary smoothly with the point, so a solver may keep them from step to step and only `project` them.
    `v` is a tangent vector and `w` its coordinates. The defaults describe flat space.
    """

    __slots__ = ("manifold", "point")
    orthonormal = True  # false for a user's own metric, which only `inner` knows
    isometric = False  # set where coordinates only turn a tangent vector, so that its length needs none

    def __init__(self, manifold: Any, point: Array) -> None:
        self.manifold, self.point = manifold, point

    def coordinates(self, v: Array) -> Array:
        return v

    def tangent(self, w: Array) -> Array:
        return w

    def covector(self, w: Array) -> Array:
        """A Euclidean gradient whose Riemannian gradient has these coordinates."""
        return w

    def project(self, w: Array) -> Array:
        """The nearest coordinates that belong to a tangent vector."""
        return w

    def projection(self, ambient: Array) -> Array:
        return self.tangent(self.project(self.coordinates(ambient)))

    def inner(self, a: Array, b: Array) -> float:
        return float(a.ravel().dot(b.ravel()))

    def gradient(self, euclidean: Array) -> Array:
        return self.project(euclidean)

    def hessian(self, gradient: Array) -> Callable[[Array, Array], Array]:
        """Given the Euclidean gradient: from the Euclidean Hessian's product with `w`, and `w`, to the Riemannian."""
        return lambda product, w: product

    def exp(self, w: Array) -> "Frame":
        return type(self)(self.manifold, self.point + w)

    def velocity(self, w: Array) -> Array:
        """The tangent vector with which the geodesic ends."""
        return w

    def retract(self, w: Array) -> "Frame":
        return self.exp(w)

    def move(self, w: Array) -> "Frame":
        """The retraction that serves a search best."""
        return self.retract(w)

    def nudge(self, w: Array) -> Array:
        """The point a very short step away, for differences. It may be off the manifold by the step's square."""
        return self.point + self.tangent(w)

    def log(self, other: Array) -> Array:
        return other - self.point

    def transport(self, other: "Frame", v: Array) -> Array:
        return other.tangent(other.project(self.coordinates(v)))

    def size(self) -> float:
        """The length in the metric against which a step or an error is small."""
        return xp.length(self.point)

    def relative(self, w: Array, floor: float) -> float:
        """A step's length over the size of what it changes. In a flat space no entry counts as smaller than `floor`."""
        return xp.length(w) / (self.size() or 1)

    def lifted(self, euclidean: Array, share: float) -> Array | None:
        """The point with its parts below this share of the largest raised, where the Euclidean gradient wants that.

        A metric in which zero is infinitely far away hides such a pull. None if there is no such part.
        """
        return None

    def cancelled(self, euclidean: Array) -> float:
        """The size of the terms that cancel in `gradient`, whose rounding errors remain in it."""
        return 0.0

    def escaped(self) -> bool:
        """Whether the point is at the edge of what floating-point numbers can hold."""
        return any(xp.length(leaf) > xp.huge(leaf.dtype) for leaf in trees.leaves(self.point))


class MethodFrame(Frame):
    """The frame of a manifold that is given by its public methods. Coordinates are the tangent vectors themselves."""

    __slots__ = ()

    @property
    def orthonormal(self) -> bool:  # type: ignore[override]
        return self.manifold._has_ambient_metric

    def covector(self, w: Array) -> Array:
        if self.orthonormal:
            return w
        axes = xp.eye(w.size, w).reshape(-1, *w.shape)
        return xp.asarray([self.inner(w, self.project(axis)) for axis in axes], w).reshape(w.shape)

    def project(self, w: Array) -> Array:
        return self.manifold.projection(self.point, w)

    def inner(self, a: Array, b: Array) -> float:
        return float(self.manifold.inner_product(self.point, a, b))

    def gradient(self, euclidean: Array) -> Array:
        return self.manifold.euclidean_to_riemannian_gradient(self.point, euclidean)

    def hessian(self, gradient: Array) -> Callable[[Array, Array], Array]:
        return lambda product, w: self.manifold.euclidean_to_riemannian_hessian(self.point, gradient, product, w)

    def exp(self, w: Array) -> Frame:
        return MethodFrame(self.manifold, self.manifold.exp(self.point, w))

    def retract(self, w: Array) -> Frame:
        return MethodFrame(self.manifold, self.manifold.retraction(self.point, w))

    def nudge(self, w: Array) -> Array:
        return self.move(w).point

    def log(self, other: Array) -> Array:
        return self.manifold.log(self.point, other)

    def size(self) -> float:
        if self.orthonormal:
            return math.hypot(*map(xp.length, trees.leaves(self.point)))
        return math.sqrt(self.manifold.dim)

    def relative(self, w: Array, floor: float) -> float:
        return math.sqrt(abs(self.inner(w, w))) / max(self.size(), floor)

    def cancelled(self, euclidean: Array) -> float:
        return math.hypot(*map(xp.length, trees.leaves(euclidean))) if self.orthonormal else 0.0


def stretch(t: Array) -> Array:
    """1 + t to second order, but positive and rising everywhere: a factor for retractions that must not cross zero."""
    return xp.where(t >= 0, 1 + t, 1 / (1 - t + t * t))
