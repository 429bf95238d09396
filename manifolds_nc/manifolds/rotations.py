import numpy as np

from ..backend import Array, xp
from .geometry import sizes
from .orthogonal import T, exp_skew, log_rotation
from .stiefel import Stiefel, StiefelFrame


class RotationFrame(StiefelFrame):
    __slots__ = ()

    def project(self, w: Array) -> Array:
        return self.point @ xp.skew(T(self.point) @ w)

    def _geodesic(self, V: Array) -> tuple[Array, Array]:
        turn = exp_skew(xp.skew(T(self.point) @ V))
        return self.point @ turn, V @ turn

    def log(self, other: Array) -> Array:
        return self.point @ log_rotation(T(self.point) @ other)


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
