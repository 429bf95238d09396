"""Distances as parts of costs, with derivatives that are finite where the two points meet."""

from collections.abc import Callable
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.extend import defvjp, primitive
from autograd.numpy.numpy_vjps import unbroadcast_f
from autograd.tracer import isbox

from ..autodiff import piecewise_constant
from ..backend import Array, xp
from ..backend.shadow import shaped


def root(square: Array) -> Array:
    if not isbox(square):
        return xp.sqrt(square)
    zero = square == 0
    return anp.where(zero, 0, anp.sqrt(anp.where(zero, 1, square)))


def squared_length(v: Array, axes: tuple[int, ...]) -> Array:
    """Over some of the last axes."""
    return anp.sum(v**2, axis=axes) if isbox(v) or axes[-1] != -1 else xp.inner(v, v, len(axes))


def _joint_shape(manifold: Any, *arrays: Array) -> tuple[int, ...]:
    return np.broadcast_shapes(manifold.shape, *map(np.shape, arrays))


# On any manifold the gradient of the squared distance is -2 log. Its derivative in turn is a central difference.


@primitive
@shaped(lambda manifold, x, y: _joint_shape(manifold, x, y)[: -len(manifold.shape)])
def squared(manifold: Any, x: Array, y: Array) -> Array:
    return manifold._squared_dist(x, y)


@primitive
@shaped(_joint_shape)
def squared_dist_gradient(manifold: Any, x: Array, y: Array) -> Array:
    frame = manifold.frame(xp.floating(x))
    return -2 * frame.covector(frame.log(xp.floating(y)))


@primitive
@shaped(_joint_shape)
def squared_dist_hessian(manifold: Any, x: Array, y: Array, v: Array, mixed: bool) -> Array:
    """How the gradient in x, or if `mixed` that in y, changes as x moves along v."""
    return difference(manifold, lambda z: squared_dist_gradient(manifold, *((y, z) if mixed else (z, y))), x, v)


def difference(manifold: Any, function: Callable[[Array], Array], x: Array, v: Array) -> Array:
    """The derivative along v of a function of the point that has the point's shape."""
    x = xp.floating(x)
    norm = xp.spread(xp.floating(manifold.norm(x, v)), len(manifold.shape))
    h = xp.ratio(manifold._length_scale(x) * xp.epsilon(x.dtype) ** (1 / 3), norm, 1)
    return (function(manifold._nudge(x, h * v)) - function(manifold._nudge(x, -h * v))) / (2 * h)


def _pull(manifold: Any, x: Array, y: Array) -> Callable[[Array], Array]:
    axes = (1,) * len(manifold.shape)
    return unbroadcast_f(x, lambda g: anp.reshape(g, anp.shape(g) + axes) * squared_dist_gradient(manifold, x, y))


defvjp(squared, lambda _, m, x, y: _pull(m, x, y), lambda _, m, x, y: _pull(m, y, x), argnums=[1, 2])
defvjp(
    squared_dist_gradient,
    lambda _, m, x, y: unbroadcast_f(x, lambda v: squared_dist_hessian(m, x, y, v, False)),
    lambda _, m, x, y: unbroadcast_f(y, lambda v: squared_dist_hessian(m, x, y, v, True)),
    argnums=[1, 2],
)


# At constant curvature c = ±1 the squared angle is a smooth function of the squared chord q = 2c (1 - cos θ).


@primitive
def squared_angle(q: Array, angle: Array, curvature: int) -> Array:
    """`q` is there to carry the derivative: near the antipode the angle is computed better from the points."""
    return angle * angle


@primitive
def squared_angle_slope(q: Array, angle: Array, curvature: int) -> Array:
    return xp.ratio(angle, xp.sin(angle) if curvature > 0 else xp.sqrt(q) * xp.sqrt(1 + q / 4), 1)


@piecewise_constant
def squared_angle_bend(angle: Array, curvature: int) -> Array:
    small = angle < xp.epsilon(angle.dtype) ** (1 / 6)
    t = xp.where(small, 1, angle)
    sin, cos = (xp.sin(t), xp.cos(t)) if curvature > 0 else (xp.sinh(t), xp.cosh(t))
    return xp.where(small, curvature / 6 + angle * angle / 15, (1 - t * cos / sin) / (2 * sin * sin))


defvjp(squared_angle, lambda _, q, *rest: lambda g: g * squared_angle_slope(q, *rest))
defvjp(squared_angle_slope, lambda _, q, *rest: lambda g: g * squared_angle_bend(*rest))
