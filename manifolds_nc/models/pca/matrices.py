"""The symmetric matrices of PCA, known by their products. Work is counted in floating-point operations."""

import math
from functools import cached_property
from typing import Any

import numpy as np
import scipy.linalg

from ...autodiff.boxes import is_operator
from ...backend import Array, xp

_READ = 20  # operations that take as long as reading one entry from memory
_LARGEST_DIRECT = 6000


def numbers(x: Any, name: str) -> Any:
    """A user's matrix as a 2-D floating array, a CSR array or a linear operator. Arrays are not copied."""
    if not is_operator(x):
        try:
            x = xp.floating(x.filled(np.nan) if isinstance(x, np.ma.MaskedArray) and x.dtype.kind == "f" else x)
        except (TypeError, ValueError) as error:
            raise TypeError(f"{name} is not a matrix of real numbers: {error}") from None
    if len(x.shape) != 2 or 0 in x.shape:
        raise ValueError(f"{name} has shape {x.shape}, expected a matrix with rows and columns.")
    dtype = xp.floating(np.zeros(0, x.dtype)).dtype
    if hasattr(x, "tocsr"):
        from scipy.sparse import csr_array

        x = csr_array(x, dtype=dtype)
        return x if x.has_canonical_format else x.tocoo().tocsr()
    return x


def refuse_non_finite(x: Any, name: str) -> None:
    """Names the first row that holds NaN or infinity. Call it once a sum over `x` has shown that something is wrong."""
    if hasattr(x, "tocsr"):
        rows = np.searchsorted(x.indptr, np.flatnonzero(~np.isfinite(x.data)), "right") - 1
    else:
        rows = np.flatnonzero(xp.to_host(~xp.isfinite(x).all(axis=1))) if not is_operator(x) else np.zeros(0, int)
    if len(rows):
        raise ValueError(
            f"{name} holds NaN or infinity in row {rows[0]} ({len(rows)} found), expected finite numbers. Drop or fill"
            " such rows."
        )
    raise ValueError(f"products with {name} are not finite. Check it for NaN, or scale it down.")


class Matrix:
    """A symmetric array, sparse array or linear operator."""

    def __init__(self, A: Any) -> None:
        self.A, self.size = A, A.shape[1]
        self.dtype = np.dtype(np.float32 if A.dtype == np.float32 else np.float64)
        self.dense = not is_operator(A)
        self.order = self.size  # of the matrix that a direct method decomposes

    @classmethod
    def checked(cls, A: Any) -> "Matrix":
        """One random product from each side shows NaN and asymmetry, sooner than a look at the entries would."""
        A = numbers(A, "A")
        if A.shape[0] != A.shape[1]:
            raise ValueError(f"A has shape {A.shape}, expected a square matrix. For rows of data use PCA(data).")
        matrix = cls(A)
        u, v = np.random.default_rng(0).standard_normal((2, matrix.size)).astype(matrix.dtype)
        has_entries, right = matrix.dense or hasattr(A, "tocsr"), A @ v
        if not math.isfinite(size := xp.length(right)):
            refuse_non_finite(A, "A")
        asymmetry = (xp.length(right - v @ A) if has_entries else abs(u @ right - v @ (A @ u))) / (size or 1)
        if asymmetry > max(1e-5, 1e3 * xp.epsilon(matrix.dtype)):
            raise ValueError(
                f"A is not symmetric: it differs from its transpose by about {asymmetry:.2g} of its size. Pass"
                " (A + A.T) / 2, or for rows of data use PCA(data)."
            )
        return cls((A + A.T) / 2) if has_entries and asymmetry > 64 * xp.epsilon(matrix.dtype) else matrix

    def astype(self, dtype: Any) -> "Matrix":
        if dtype == self.dtype:
            return self
        return Matrix(self.A.astype(dtype)) if hasattr(self.A, "astype") else self

    def times(self, rows: Array) -> Array:
        if len(rows) > 3:  # fewer do not repay the set-up of a matrix product
            return xp.asarray(self.A @ rows.T, rows).T
        product = (lambda v: xp.symmetric_product(self.A, v)) if self.dense else (lambda v: self.A @ v)
        return xp.asarray(product(rows[0])[None] if len(rows) == 1 else xp.stack([product(v) for v in rows]), rows)

    def block(self, k: int) -> int:
        return 1 if k <= 40 else k // 2 if self.dense else 4

    def _product_work(self, block: int) -> float:
        entries = self.size**2 / 2 if self.dense else 4 * getattr(self.A, "nnz", 10 * self.size)
        return entries * (_READ + 4 * block)

    def _small_work(self) -> float:
        return 0 if self.dense else self._product_work(self.size)

    def exact_in_products(self, block: int) -> float:
        if self.order > _LARGEST_DIRECT:
            return math.inf
        overhead = 3e6 + self.size * block * 60 * _READ  # of the loop, and of keeping a basis orthogonal
        work = (0 if "small" in vars(self) else self._small_work()) + 4 * self.order**3 + 1500 * self.order**2
        return work / (self._product_work(block) + overhead)

    @cached_property
    def small(self) -> Array:
        """A dense matrix with the same eigenvalues, apart from zeros."""
        return self.A if self.dense else self.times(np.eye(self.size, dtype=self.dtype))

    def leading(self, k: int) -> Array:
        return _leading(self.small, k)

    def precise(self) -> tuple[Array, float]:
        """`small` in float64, and a bound on the Frobenius norm of its rounding error."""
        small = xp.symmetric(self.astype(np.dtype(np.float64)).small.astype(np.float64, copy=False))
        return small, 0.0 if hasattr(self.A, "astype") else 8 * xp.epsilon(self.dtype) * xp.length(small)


def _leading(A: Array, k: int) -> Array:
    n = len(A)
    if not xp.isfinite(A).all():
        raise ValueError("the covariance overflows. Scale the data down, or use float64.")
    if n < 128 or 4 * k > n or type(A) is not np.ndarray:
        return xp.eigh(A)[1][:, : -k - 1 : -1]
    vectors = scipy.linalg.eigh(A, subset_by_index=(n - k, n - 1), check_finite=False)[1]
    # LAPACK's subset driver can come back short on tied eigenvalues.
    return vectors[:, ::-1] if vectors.shape[1] == k else xp.eigh(A)[1][:, : -k - 1 : -1]


class Covariance(Matrix):
    """(A - offset)ᵀ (A - offset) / (n - 1) for rows of data A. The offset is never subtracted from the data itself."""

    def __init__(self, A: Any, offset: Array) -> None:
        super().__init__(A)
        self.offset, self.count = offset, A.shape[0]
        self.order = min(A.shape)
        self.tall = self.count >= self.size

    def astype(self, dtype: Any) -> "Covariance":
        if dtype == self.dtype:
            return self
        A = self.A.astype(dtype)
        return Covariance(A, column_means(A) if self.offset.any() else self.offset.astype(dtype))

    def times(self, rows: Array) -> Array:
        if self.tall and ("small" in vars(self) or self.exact_in_products(len(rows)) < 10):
            return rows.dot(self.small)
        scores = self.A @ (rows[0] if len(rows) == 1 else rows.T) - rows.dot(self.offset)
        return self._lift(scores).reshape(-1, len(rows)).T / (self.count - 1)

    def _lift(self, scores: Array) -> Array:
        product = (scores.T @ self.A).T if self.dense else self.A.T @ scores
        return product - (self.offset[:, None] if scores.ndim > 1 else self.offset) * scores.sum(axis=0)

    def block(self, k: int) -> int:
        return k if self.dense and k > 3 else super().block(k)

    def _product_work(self, block: int) -> float:
        return 2 * (self.A.size * (_READ + 3 * block) if self.dense else self.A.nnz * 4 * (_READ + 8 * block))

    def _small_work(self) -> float:
        return self.A.size * self.order if self.dense else 400 * self.A.nnz**2 / max(self.A.shape)

    @cached_property
    def small(self) -> Array:
        return self._centred(_gram(self.A if self.tall else self.A.T))

    def _centred(self, gram: Array) -> Array:
        if self.tall:
            gram -= (self.count * self.offset)[:, None] * self.offset
        else:
            along = self.A @ self.offset - self.offset.dot(self.offset) / 2
            gram -= along[:, None] + along
        return gram / (self.count - 1)

    def leading(self, k: int) -> Array:
        if self.tall:
            return super().leading(k)
        columns = xp.zeros((self.size, k), self.offset)  # beyond the rank, any orthonormal columns will do
        columns[:, : self.count] = self._lift(super().leading(min(k, self.count)))
        return columns

    def precise(self) -> tuple[Array, float]:
        wide = self.astype(np.dtype(np.float64))
        A, chunk = wide.A if self.tall else wide.A.T, 2048
        A = A if self.dense else A.tocsr()
        # Summing in chunks keeps the worst-case rounding from growing with the number of rows.
        gram = sum(_gram(A[i : i + chunk]) for i in range(0, A.shape[0], chunk))
        terms = min(A.shape[0], chunk) + min(self.count, chunk) + max(A.shape) / chunk + 8
        error = 2 * terms * xp.epsilon(np.dtype(np.float64)) * float(xp.diagonal(gram).sum()) / (self.count - 1)
        return wide._centred(gram), error


def _gram(A: Any) -> Array:
    return (A.T @ A).toarray() if is_operator(A) else A.T @ A


def column_means(A: Any) -> Array:
    """By BLAS, in chunks whose sums add up in float64."""
    if is_operator(A):
        return (np.bincount(A.indices, A.data, A.shape[1]) / A.shape[0]).astype(A.dtype)
    ones = xp.zeros(min(len(A), 2048), A) + 1
    sums = ((ones[: len(A) - i] @ A[i : i + len(ones)]).astype(np.float64) for i in range(0, len(A), len(ones)))
    return xp.asarray(sum(sums) / len(A), A)


def covariance(data: Any, center: bool) -> tuple[Covariance, Array]:
    """The covariance of rows of data, and their mean."""
    A = numbers(data, "data")
    if is_operator(A) and not hasattr(A, "tocsr"):
        raise TypeError(
            "data is a linear operator, expected an array or a sparse matrix. Use PCA.from_matrix(A.T @ A)."
        )
    if A.shape[0] < 2:
        raise ValueError(f"data has shape {A.shape}, expected at least two rows, one a sample.")
    if not is_operator(A) and not (A.flags.c_contiguous or A.flags.f_contiguous):
        A = A.copy()  # BLAS would copy it for every product
    mean = column_means(A)
    if not math.isfinite(xp.length(mean)):
        refuse_non_finite(A, "data")
    if not center:
        return Covariance(A, 0 * mean), 0 * mean
    # Subtracting the mean afterwards cancels digits where it is large beside the spread. Then shift the data first.
    if is_operator(A):
        from scipy.sparse import csr_array

        # Such a column is nearly full already, so the data stays sparse.
        far = mean**2 > 0.9 * np.bincount(A.indices, A.data.astype(np.float64) ** 2, A.shape[1]) / A.shape[0]
        shift = mean * far
        shifted = A - csr_array(np.ones((A.shape[0], 1), A.dtype)) @ csr_array(shift[None]) if far.any() else A
    else:
        sample = A[:: max(len(A) // 32, 1)]
        far = xp.length(mean) * len(sample) ** 0.5 > xp.epsilon(A.dtype) ** -0.1 * xp.length(sample - sample[0])
        shift = xp.sort(sample, axis=0)[len(sample) // 2] if far else 0 * mean
        shifted = A - shift if far else A
    offset = mean if shifted is A else column_means(shifted)
    return Covariance(shifted, offset), shift + offset
