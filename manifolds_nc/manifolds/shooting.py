"""The logarithm on the Stiefel manifold: aim a geodesic, see where it lands, and correct the aim.

Each correction is a Levenberg-Marquardt step, solved by conjugate gradients, for all points of a batch together.
"""

import math
from collections.abc import Callable

import numpy as np

from ..backend import Array, xp
from .orthogonal import T, exp_skew, log_rotation, polar

Map = Callable[[Array], Array]


def shoot(x: Array, y: Array) -> Array:
    """A tangent vector at x whose geodesic ends at y. Both have at most twice as many rows as columns."""
    rows, k = x.shape[-2:]
    if rows == k:
        return x @ log_rotation(T(x) @ y)
    tolerance = (32 * xp.epsilon(x.dtype)) ** 2 * rows * k
    # Points that are off the manifold by more than rounding cannot be hit exactly.
    tolerance = tolerance + sum(_square(T(z) @ z - xp.eye(k, z)) for z in (x, y))
    turn = _turn(x, y)
    v, miss = _correct(x, y, turn @ x, tolerance)
    # The turn's own path arrives, so a longer geodesic is not the shortest.
    again = (miss > tolerance) | (_square(v) > 1.0001 * _square(turn @ x) + tolerance)
    for sweeps in (100, 400, 1600):
        for index in map(tuple, np.argwhere(xp.to_host(again[..., 0, 0]))):
            aim = _tauten(x[index], turn[index], sweeps)
            v[index], miss[index] = _correct(x[index], y[index], aim, tolerance[index])
        again = miss > tolerance
    if again.any():
        raise ArithmeticError("log found no geodesic between these two points of the Stiefel manifold.")
    return v


def _square(a: Array) -> Array:
    return (a * a).sum(axis=(-2, -1), keepdims=True)


def _tangent(x: Array, v: Array) -> Array:
    return v - x @ xp.symmetric(T(x) @ v)


def _turn(x: Array, y: Array) -> Array:
    """The logarithm of the rotation nearest to the identity that takes x to y."""
    k = x.shape[-1]
    beside_x, beside_y = (xp.qr(z, mode="complete")[0][..., k:] for z in (x, y))
    U, _, Vt = xp.svd(T(beside_y) @ beside_x)
    after, before = beside_y @ U, beside_x @ T(Vt)
    rotation = y @ T(x) + after @ T(before)
    flipped = rotation - 2 * after[..., -1:] @ T(before[..., -1:])
    return log_rotation(xp.where(xp.det(rotation)[..., None, None] < 0, flipped, rotation))


def _tauten(x: Array, turn: Array, sweeps: int) -> Array:
    """A surer aim: pull the turn's path taut like a string of beads, and see how it sets out."""
    links = 16
    path = exp_skew(xp.asarray(np.linspace(0, 1, links + 1)[:, None, None], x) * turn) @ x
    speed = 0.01 * xp.normal(np.random.default_rng(0), path[1:-1].shape, x)  # breaks any symmetry
    for _ in range(sweeps):
        speed = _tangent(path[1:-1], 0.85 * speed + 0.3 * (path[2:] + path[:-2]))
        path[1:-1] = polar(path[1:-1] + speed)
    return _tangent(x, links * (2 * path[1] - path[2] / 2))


def _exp(A: Array) -> tuple[Array, Callable[[Array, bool], Array]]:
    """The exponential of a skew matrix, and its derivative or that derivative's adjoint."""
    w, U = xp.eigh(-1j * A)
    a, b, Uh = w[..., :, None], w[..., None, :], T(U).conj()
    slopes = xp.exp(0.5j * (a + b)) * xp.sinc((a - b) / (2 * math.pi))
    return (
        U * xp.exp(1j * b) @ Uh
    ).real, lambda E, adjoint: (U @ ((slopes.conj() if adjoint else slopes) * (Uh @ E @ U)) @ Uh).real


def _land(x: Array, v: Array) -> tuple[Array, Map, Map]:
    """The geodesic's end, its derivative in v, and that derivative's adjoint."""
    (left, d_left), (right, d_right) = _exp(v @ T(x) - x @ T(v)), _exp(xp.skew(T(v) @ x))
    moved, turned = left @ x, x @ right
    return (
        moved @ right,
        lambda u: d_left(u @ T(x) - x @ T(u), False) @ turned - moved @ d_right(T(x) @ u, False),
        lambda r: _tangent(x, 2 * xp.skew(d_left(r @ T(turned), True)) @ x - x @ d_right(T(moved) @ r, True)),
    )


def _correct(x: Array, y: Array, v: Array, tolerance: Array) -> tuple[Array, Array]:
    """A better aim, and the square of what it misses by."""
    caution: Array = 0.1
    for _ in range(30):
        end, forward, backward = _land(x, v)
        miss = _square(y - end)
        if not (miss > tolerance).any():
            break
        step = xp.zeros_like(v)
        direction = residual = backward(y - end)
        left = _square(residual)
        enough = xp.minimum(miss, 0.01) * left + tolerance / 100
        for _ in range(2 * v.shape[-1] * v.shape[-2]):
            product = backward(forward(direction)) + caution * miss * direction
            length = xp.where(left > enough / 100, xp.ratio(left, xp.dot(direction, product, 2)), 0)
            step, residual, before = step + length * direction, residual - length * product, left
            left = _square(residual)
            if not (left > enough).any():
                break
            direction = residual + xp.ratio(left, before) * direction
        better = _square(y - _land(x, v + step)[0]) < miss
        v, caution = xp.where(better, v + step, v), caution * xp.asarray(xp.where(better, 0.5, 8), v)
    return v, miss
