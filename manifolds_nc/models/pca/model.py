from collections.abc import Sequence
from numbers import Integral
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.extend import defvjp, primitive

from ...backend import Array, xp
from ...manifolds import Grassmann, Sphere
from ...manifolds.orthogonal import orthonormalize
from ...problem import Certificate, Problem
from ...problem.handwritten import Handwritten
from ...solvers import Lanczos
from .certificate import certificate
from .covariance import Covariance, covariance
from .matrices import Matrix


class PCA(Problem):
    """The k-dimensional subspace that explains most of the variance (divisor n - 1) of n rows of data.

    `data` is an array, a data frame or a sparse matrix, which centring leaves sparse. It is usually not copied, so
    leave it unchanged while the problem is in use. A result's point has shape (d, k), with columns by falling
    variance. The result also has their `variances`, and the `mean` that was subtracted.
    """

    matrix: Matrix
    mean: Array
    k: int

    def __init__(self, data: Any, k: int = 1, center: bool = True) -> None:
        with np.errstate(all="ignore"):
            self._declare(*covariance(data, center), k)

    @classmethod
    def from_matrix(cls, A: Any, k: int = 1) -> "PCA":
        """Maximises tr XᵀAX for a symmetric array, sparse matrix or `LinearOperator`, which may be indefinite."""
        problem = cls.__new__(cls)
        with np.errstate(all="ignore"):
            matrix = Matrix.checked(A)
        problem._declare(matrix, np.zeros(matrix.size, matrix.dtype), k)
        return problem

    def _declare(self, matrix: Matrix, mean: Array, k: int) -> None:
        d = matrix.size
        if not isinstance(k, Integral) or isinstance(k, bool):
            raise TypeError(f"k is {k!r}, expected a whole number of components.")
        if not 1 <= k <= d:
            raise ValueError(f"k is {k}, expected 1 to {d}, the number of columns.")
        self.matrix, self.mean, self.k = matrix, mean, int(k)
        super().__init__(Sphere(d, 1) if k == 1 else Grassmann(d, k), self._explained, maximize=True)

    def _explained(self, X: Array) -> Array:
        X = anp.reshape(X, (self.matrix.size, self.k))
        return anp.sum(X * _times(self.matrix.astype(np.result_type(X.dtype, self.matrix.dtype)), X))

    def default_solver(self) -> Lanczos:
        return Lanczos()

    def initial_point(self, rng: np.random.Generator) -> Array:
        d, k = self.manifold.shape
        return orthonormalize(rng.standard_normal((d, k)) / d**0.5) if d > 8 * k else self.manifold.random_point(rng)

    def as_point(self, x: Any, name: str) -> Array:
        x = xp.floating(x)
        return super().as_point(x[:, None] if self.k == 1 and x.shape == (self.matrix.size,) else x, name)

    def dtypes(self) -> set[Any]:
        return {self.matrix.dtype}

    def derivatives(self, like: Array, dtype: Any = None) -> Handwritten:
        return _Trace(like, self.matrix.astype(like.dtype))

    def certificate(self, point: Array) -> Certificate:
        return certificate(self.matrix, point)

    def finish(self, point: Array, euclidean_gradient: Array) -> tuple[Array, dict[str, Any]]:
        variances, U = xp.eigh(xp.symmetric(point.T @ euclidean_gradient) / 2)  # minus them, so rising
        U = xp.where(U.max(axis=0) < -U.min(axis=0), -U, U)
        variances = xp.maximum(-variances, 0) if isinstance(self.matrix, Covariance) else -variances
        return point @ U, {"mean": self.mean.copy(), "variances": variances}


@primitive
def _times(matrix: Matrix, X: Array) -> Array:
    return matrix.times(X.astype(matrix.dtype, copy=False).T).T


defvjp(_times, lambda _, matrix, X: lambda G: _times(matrix, G), argnums=[1])


class _Trace(Handwritten):
    """Minus tr XᵀAX, whose value and gradient share one product."""

    def __init__(self, like: Array, matrix: Matrix) -> None:
        super().__init__(like, -1.0, None, None, lambda _, V: 2 * matrix.times(V.T).T)
        self.matrix = matrix

    def evaluate(self, *arrays: Array) -> tuple[Any, ...]:
        AX = self.matrix.times(arrays[0].T).T
        return -xp.inner(arrays[0], AX, 2), -2 * AX

    def still_holds(self, arrays: Sequence[Array], results: Any, thorough: bool = False) -> bool:
        return True
