from collections.abc import Callable

import numpy as np

from ..backend import Array, xp
from .frame import Frame
from .geometry import sizes
from .orthogonal import T, exp_skew, log_rotation, matmul, orthonormalize, tidy
from .stiefel import Stiefel, StiefelFrame

_PLANES = (1, 2), (2, 0), (0, 1)  # across each axis of space


class RotationFrame(Frame):
    """Coordinates are the skew matrices XᵀV. They are valid at every point, so a solver's history loses nothing."""

    __slots__ = ()
    isometric = True

    def coordinates(self, v: Array) -> Array:
        return matmul(T(self.point), v)

    def tangent(self, w: Array) -> Array:
        return matmul(self.point, w)

    covector = tangent

    def project(self, w: Array) -> Array:
        return xp.skew(w)

    def gradient(self, euclidean: Array) -> Array:
        return xp.skew(self.coordinates(euclidean))

    cancelled, size = StiefelFrame.cancelled, StiefelFrame.size  # type: ignore[assignment]

    def hessian(self, gradient: Array) -> Callable[[Array, Array], Array]:
        normal = xp.symmetric(self.coordinates(gradient))
        return lambda product, w: xp.skew(self.coordinates(product) - matmul(w, normal))

    def retract(self, w: Array) -> Frame:
        return RotationFrame(self.manifold, orthonormalize(self.point + self.tangent(w)))

    move = retract

    def exp(self, w: Array) -> Frame:
        return RotationFrame(self.manifold, tidy(self.tangent(exp_skew(xp.skew(w)))))

    def velocity(self, w: Array) -> Array:
        return self.exp(w).tangent(w)

    def log(self, other: Array) -> Array:
        R = self.coordinates(other)
        return _log_in_space(R) if R.shape[-1] == 3 else _log_in_plane(R) if R.shape[-1] == 2 else log_rotation(R)


def _log_in_plane(R: Array) -> Array:
    angle = xp.arctan2(R[..., 1, 0] - R[..., 0, 1], R[..., 0, 0] + R[..., 1, 1])
    return xp.spread(angle, 2) * xp.asarray([[0, -1], [1, 0]], R)


def _log_in_space(R: Array) -> Array:
    """The skew part of R is the axis times sin θ. Past a quarter turn the symmetric part shows the axis better."""
    skew = [R[..., j, i] - R[..., i, j] for i, j in _PLANES]
    cosine, sine = (R[..., 0, 0] + R[..., 1, 1] + R[..., 2, 2] - 1) / 2, xp.sqrt(sum(x * x for x in skew)) / 2
    axis, largest = skew, xp.where(cosine > 0, np.inf, 0)
    for i in range(3):  # each row of R + Rᵀ - 2 cos θ I lies along the axis
        row = [R[..., i, j] + R[..., j, i] - 2 * cosine * (i == j) for j in range(3)]
        axis, largest = [xp.where(row[i] > largest, *pair) for pair in zip(row, axis)], xp.maximum(row[i], largest)
    factor = xp.ratio(xp.arctan2(sine, cosine), xp.sqrt(sum(x * x for x in axis)))
    factor = xp.where(sum(x * y for x, y in zip(axis, skew)) < 0, -factor, factor)
    A = xp.zeros_like(R)
    for (i, j), x in zip(_PLANES, axis):
        A[..., j, i] = factor * x
    return A - T(A)


class SpecialOrthogonal(Stiefel):
    """Rotations: orthogonal n x n matrices of determinant one. A tangent vector at X is X times a skew matrix."""

    _frame = RotationFrame

    def __init__(self, n: int) -> None:
        super().__init__(*sizes(self, n) * 2)
        self._arguments = self.shape[:1]

    def _random_points(self, rng: np.random.Generator, batch: tuple[int, ...]) -> Array:
        Q = super()._random_points(rng, batch)
        Q[..., -1] *= np.sign(xp.det(Q))[..., None]
        return Q

    def nearest(self, x: Array) -> Array:
        U, _, Vt = xp.svd(self._array(x))
        Q = U @ Vt
        return xp.where(xp.det(Q)[..., None, None] < 0, Q - 2 * U[..., -1:] @ Vt[..., -1:, :], Q)

    def _offset(self, x: Array) -> Array:
        return xp.where(xp.det(x) > 0, super()._offset(x), 1)

    def _complaint(self, x: Array) -> str:
        return ("has a negative determinant, and " if xp.det(x) < 0 else "") + super()._complaint(x)
