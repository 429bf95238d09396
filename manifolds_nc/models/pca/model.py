from collections.abc import Sequence
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.extend import defvjp, primitive

from ... import arguments
from ...backend import Array, xp
from ...manifolds import Grassmann, Sphere
from ...manifolds.orthogonal import column_signs, orthonormalize
from ...problem import Certificate, Problem
from ...problem.handwritten import Trusted
from ...problem.spread import is_spread
from ...solvers import Lanczos, Oja
from .certificate import certificate
from .covariance import Covariance, covariance, would_be_copied
from .matrices import Matrix
from .spread import SpreadCovariance
from .stream import MatrixStream, RowStream, Stream, is_stream


class PCA(Problem):
    """The k-dimensional subspace that explains most of the variance (divisor n - 1) of n rows of data.

    `data` is an array, a memory map, a data frame, a Dask array, a sparse matrix, which centring leaves sparse, or any
    iterable of batches. It is usually not copied, so leave it unchanged while the problem is in use. A result's point
    has shape (d, k), with columns by falling variance. The result also has their `variances`, and the `mean` that was
    subtracted.
    """

    matrix: Matrix
    mean: Array
    k: int
    in_batches = False  # an array that is read like a stream, only to save memory
    trusted = True

    def __init__(self, data: Any, k: int = 1, center: bool = True) -> None:
        with np.errstate(all="ignore"):
            self.in_batches = isinstance(data, np.memmap) and data.ndim == 2 and would_be_copied(data, center)
            data = [data] if self.in_batches else data
            if is_spread(data):
                spread = SpreadCovariance(data, center)
                return self._declare(spread, spread.mean.astype(spread.dtype), k)
            matrix, mean = (RowStream(data, center), None) if is_stream(data) else covariance(data, center)
        self._declare(matrix, mean, k)

    @classmethod
    def from_matrix(cls, A: Any, k: int = 1) -> "PCA":
        """Maximises tr XᵀAX for a symmetric array, sparse matrix or `LinearOperator`, which may be indefinite.

        For an iterable of such matrices, A is their mean.
        """
        problem = cls.__new__(cls)
        with np.errstate(all="ignore"):
            matrix = MatrixStream(A) if is_stream(A) or getattr(A, "ndim", 2) == 3 else Matrix.checked(A)
        problem._declare(matrix, matrix.beside(np.zeros(matrix.size)), k)
        return problem

    def _declare(self, matrix: Matrix, mean: Array, k: int) -> None:
        d = matrix.size
        if arguments.count(k, "k") > d:
            raise ValueError(f"k is {k}, expected 1 to {d}, the number of columns.")
        self.matrix, self.mean, self.k, self.once = matrix, mean, int(k), matrix.once
        super().__init__(Sphere(d, 1) if k == 1 else Grassmann(d, k), self._explained, maximize=True)

    def _explained(self, X: Array) -> Array:
        X = anp.reshape(X, (self.matrix.size, self.k))
        return anp.sum(X * _times(self.matrix.astype(np.result_type(X.dtype, self.matrix.dtype)), X))

    def default_solver(self) -> Lanczos | Oja:
        return Oja() if isinstance(self.matrix, Stream) and not self.in_batches else Lanczos()

    @property
    def rereadable(self) -> bool:  # type: ignore[override]
        return not isinstance(self.matrix, Stream) or not self.matrix.once and self.matrix.count is not None

    def initial_point(self, rng: np.random.Generator) -> Array:
        d, k = self.manifold.shape
        return orthonormalize(rng.standard_normal((d, k)) / d**0.5) if d > 4 * k else self.manifold.random_point(rng)

    def as_point(self, x: Any, name: str) -> Array:
        x = xp.floating(x)
        return super().as_point(x[:, None] if self.k == 1 and x.shape == (self.matrix.size,) else x, name)

    @property
    def on_device(self) -> bool:
        return self.matrix.on_device

    def dtypes(self) -> set[Any]:
        return {self.matrix.dtype}

    def derivatives(self, like: Array, dtype: Any = None) -> Trusted:
        return _Trace(like, self.matrix.place(xp.on_device(like)).astype(like.dtype))

    def certificate(self, point: Array) -> Certificate | None:
        return None if self.matrix.once else certificate(self.matrix, point)

    def finish(self, point: Array, euclidean_gradient: Array) -> tuple[Array, dict[str, Any]]:
        variances, U = xp.eigh(xp.symmetric(point.T @ euclidean_gradient) / 2)  # minus them, so rising
        U = U * column_signs(U)
        of_rows = self.matrix.kind == "rows" or isinstance(self.matrix, SpreadCovariance)
        variances = xp.maximum(-variances, 0) if of_rows else -variances
        mean = self.matrix.mean if isinstance(self.matrix, RowStream) else self.mean
        return point @ U, {"mean": mean.copy(), "variances": variances}


@primitive
def _times(matrix: Matrix, X: Array) -> Array:
    return matrix.times(X.astype(matrix.dtype, copy=False).T).T


defvjp(_times, lambda _, matrix, X: lambda G: _times(matrix, G), argnums=[1])


class _Trace(Trusted):
    """Minus tr XᵀAX, whose value and gradient share one product."""

    def __init__(self, like: Array, matrix: Matrix) -> None:
        super().__init__(like, -1.0, hessian=lambda _, V: 2 * matrix.times(V.T).T)
        self.matrix = matrix

    def evaluate(self, *arrays: Array) -> tuple[Any, ...]:
        AX = self.matrix.times(arrays[0].T).T
        return -xp.inner(arrays[0], AX, 2), -2 * AX

    @property
    def count(self) -> int | None:
        return self.matrix.count if isinstance(self.matrix, Covariance) else None

    def batch(self, arrays: Sequence[Array], index: Array) -> tuple[Any, ...]:
        """An unbiased estimate of `evaluate` from some rows."""
        matrix: Any = self.matrix
        scale = matrix.count / (matrix.count - 1) / len(index)
        AX = scale * Covariance(matrix.A[xp.place(index, matrix.on_device)], matrix.offset).scatter_times(arrays[0].T).T
        return -xp.inner(arrays[0], AX, 2), -2 * AX
