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
        P, cosines, Qt = xp.svd(T(self.point) @ other)
        outside = self.project(other) @ T(Qt)
        sines = xp.sqrt((outside * outside).sum(axis=-2))
        return outside * xp.ratio(xp.arctan2(sines, cosines), sines)[..., None, :] @ T(P)


class Grassmann(Stiefel):
    """The k-dimensional subspaces of n-dimensional space, each given by any orthonormal basis.

    A cost must depend on the subspace alone. Use `Stiefel` where the basis matters.
    """

    _frame = GrassmannFrame

    def __init__(self, n: int, k: int) -> None:
        super().__init__(n, k)
        self.dim = k * (n - k)

    def _nudge(self, point: Array, step: Array) -> Array:
        return self.nearest(point + step)  # the basis may turn within its subspace too
