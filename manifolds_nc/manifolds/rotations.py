from collections.abc import Callable

import numpy as np

from ..backend import Array, xp
from .frame import Frame
from .geometry import sizes
from .orthogonal import T, exp_skew, log_rotation, orthonormalize, tidy
from .stiefel import Stiefel, StiefelFrame


class RotationFrame(Frame):
    """Coordinates are the skew matrices XᵀV. They are valid at every point, so a solver's history loses nothing."""

    __slots__ = ()

    def coordinates(self, v: Array) -> Array:
        return T(self.point) @ v

    def tangent(self, w: Array) -> Array:
        return self.point @ w

    covector = tangent

    def project(self, w: Array) -> Array:
        return xp.skew(w)

    def gradient(self, euclidean: Array) -> Array:
        return xp.skew(T(self.point) @ euclidean)

    cancelled = StiefelFrame.cancelled  # type: ignore[assignment]

    def hessian(self, gradient: Array) -> Callable[[Array, Array], Array]:
        normal = xp.symmetric(T(self.point) @ gradient)
        return lambda product, w: xp.skew(T(self.point) @ product - w @ normal)

    def retract(self, w: Array) -> Frame:
        return RotationFrame(self.manifold, orthonormalize(self.point + self.point @ w))

    def exp(self, w: Array) -> Frame:
        return RotationFrame(self.manifold, tidy(self.point @ exp_skew(xp.skew(w))))

    def velocity(self, w: Array) -> Array:
        return self.exp(w).tangent(w)

    def log(self, other: Array) -> Array:
        return log_rotation(T(self.point) @ other)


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
