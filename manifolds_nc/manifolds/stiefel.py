import math
from collections.abc import Callable

import numpy as np

from ..backend import Array, xp
from .frame import Frame
from .geometry import Geometry, sizes
from .orthogonal import T, exp_skew, householder, matmul, orthonormalize, polar, tidy
from .shooting import shoot


class StiefelFrame(Frame):
    __slots__ = ()

    def project(self, w: Array) -> Array:
        return w - matmul(self.point, xp.symmetric(matmul(T(self.point), w)))

    def cancelled(self, euclidean: Array) -> float:
        return xp.length(euclidean)

    def size(self) -> float:
        return math.sqrt(self.point.size / self.point.shape[-2])

    def hessian(self, gradient: Array) -> Callable[[Array, Array], Array]:
        normal = xp.symmetric(matmul(T(self.point), gradient))
        return lambda product, w: self.project(product - matmul(w, normal))

    def retract(self, w: Array) -> Frame:
        return type(self)(self.manifold, orthonormalize(self.point + w))

    move = retract

    def _span(self, other: Array) -> tuple[Array, Array, Array]:
        """A basis of at most 2k columns for the point and another matrix, and the two in that basis."""
        basis, both = xp.qr(xp.concatenate(xp.broadcast_arrays(self.point, other), axis=-1))
        return basis, both[..., : other.shape[-1]], both[..., other.shape[-1] :]

    def _geodesic(self, V: Array) -> tuple[Array, Array]:
        """exp(V Xᵀ - X Vᵀ) carries both X and V, which exp(-XᵀV) then turns."""
        basis, x, v = self._span(V)
        left, right = exp_skew(v @ T(x) - x @ T(v)), exp_skew(xp.skew(T(v) @ x))
        return basis @ (left @ x @ right), basis @ (left @ v @ right)

    def exp(self, w: Array) -> Frame:
        return type(self)(self.manifold, tidy(self._geodesic(w)[0]))

    def velocity(self, w: Array) -> Array:
        return self._geodesic(w)[1]

    def log(self, other: Array) -> Array:
        basis, x, y = self._span(other)
        return basis @ shoot(x, y)


class Stiefel(Geometry):
    """n x k matrices with orthonormal columns, in the Frobenius metric.

    `log` has no closed form and iterates. Between far points its geodesic arrives, but may not be the shortest.
    """

    _frame: type[Frame] = StiefelFrame

    def __init__(self, n: int, k: int) -> None:
        self.shape = self._arguments = sizes(self, n, k)
        if k > n:
            raise ValueError(f"{self} has no points: {k} orthonormal columns need at least {k} rows.")
        self.dim = n * k - k * (k + 1) // 2

    def _random_points(self, rng: np.random.Generator, batch: tuple[int, ...]) -> Array:
        return householder(rng.standard_normal(batch + self.shape))

    def nearest(self, x: Array) -> Array:
        return polar(self._array(x))

    def _offset(self, x: Array) -> Array:
        # To first order this is nearest(x) - x, at a fraction of the work. The second term catches zero columns.
        error = matmul(T(x), x) - xp.eye(x.shape[-1], x)
        far = abs(error).max(axis=(-2, -1))
        return xp.where(far < 0.1, abs(matmul(x, error)).max(axis=(-2, -1)) / 2, far)
