import math

from ..backend import Array, xp
from .orthogonal import T, angles, matmul
from .stiefel import Stiefel, StiefelFrame


class GrassmannFrame(StiefelFrame):
    __slots__ = ()

    def project(self, w: Array) -> Array:
        return w - matmul(self.point, matmul(T(self.point), w))

    def _geodesic(self, V: Array) -> tuple[Array, Array]:
        theta, U = angles(V)
        cos, sinc = U * xp.cos(theta) @ T(U), U * xp.sinc(theta / math.pi) @ T(U)
        return self.point @ cos + V @ sinc, V @ cos - self.point @ (U * theta * xp.sin(theta) @ T(U))

    def log(self, other: Array) -> Array:
        outside, sines, theta, P = self.principal_angles(other)
        return matmul(outside, T(P * xp.ratio(theta, sines)[..., None, :]))

    def principal_angles(self, other: Array) -> tuple[Array, Array, Array, Array]:
        """The other's principal vectors less their parts in this subspace, their lengths, the angles, and ours."""
        P, cosines, Qt = xp.svd(matmul(T(self.point), other))
        outside = matmul(other, T(Qt)) - matmul(self.point, P * cosines[..., None, :])
        sines = xp.sqrt(xp.column_dots(outside, outside))[..., 0, :]
        return outside, sines, xp.arctan2(sines, cosines), P


class Grassmann(Stiefel):
    """The k-dimensional subspaces of n-dimensional space, each given by any orthonormal basis.

    A cost must depend on the subspace alone. Use `Stiefel` where the basis matters.
    """

    _frame = GrassmannFrame

    def __init__(self, n: int, k: int) -> None:
        super().__init__(n, k)
        self.dim = k * (n - k)

    def _squared_dist(self, x: Array, y: Array) -> Array:
        theta = GrassmannFrame(self, self._array(x)).principal_angles(self._array(y))[2]
        return xp.inner(theta, theta)

    def _nudge(self, point: Array, step: Array) -> Array:
        return self.nearest(point + step)  # the basis may turn within its subspace too
