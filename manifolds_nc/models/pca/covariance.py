"""The covariance of rows of data, formed only where that saves work."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from ...backend import Array, is_operator, xp
from ...manifolds.orthogonal import householder
from ..inputs import numbers, refuse_non_finite
from .matrices import READ, Matrix

_CHUNK = 2048


class Covariance(Matrix):
    """(A - offset)ᵀ (A - offset) / (n - 1) for rows of data A. The offset is never subtracted from the data itself."""

    kind = "rows"

    def __init__(self, A: Any, offset: Array) -> None:
        super().__init__(A)
        self.offset, self.count, self.known_rows = offset, A.shape[0], A.shape[0]
        self.order = min(A.shape)
        self.tall = self.count >= self.size
        self.formed: Any = None

    def form(self) -> bool:
        if self.formed or not self.tall:
            return False
        self.formed = Matrix(self.small)
        return True

    def place(self, device: bool) -> "Covariance":
        return Covariance(xp.place(self.A, device), xp.place(self.offset, device))

    def astype(self, dtype: Any) -> "Covariance":
        if dtype == self.dtype:
            return Covariance(self.A, self.offset)  # a new one, so that no run depends on what another has formed
        A = self.A.astype(dtype)
        return Covariance(A, column_means(A) if self.offset.any() else self.offset.astype(dtype))

    def times(self, rows: Array) -> Array:
        if self.formed or self.shortcut(len(rows)) < 3 and self.form():
            return self.formed.times(rows)
        return self.scatter_times(rows) / (self.count - 1)

    def scatter_times(self, rows: Array) -> Array:
        """Tall data goes in slices, which the second product finds in the cache, and whose scores take little room."""
        total, columns, shifts = 0, rows[0] if len(rows) == 1 else rows.T, rows.dot(self.offset)
        for A in slices(self.A) if self.dense and self.tall else [self.A]:
            total = total + self._lift(A, A @ columns - shifts)
        return total.reshape(-1, len(rows)).T  # type: ignore[attr-defined]

    def pieces(self) -> Iterator[Any]:
        return slices(self.A)

    def _lift(self, A: Any, scores: Array) -> Array:
        product = (scores.T @ A).T if self.dense else A.T @ scores
        return product - (self.offset[:, None] if scores.ndim > 1 else self.offset) * scores.sum(axis=0)

    def block(self, k: int) -> int:
        return k if self.dense and k > 3 and not self.formed else super().block(k)

    def product_work(self, block: int) -> float:
        if self.formed:
            return self.formed.product_work(block)
        return 2 * (self.A.size * (READ + 4.5 * block) if self.dense else (self.A.nnz + 1) * 4 * (READ + 8 * block))

    def _direct_work(self) -> float:
        return 800 * self.size**2 if self.tall and not self.formed else super()._direct_work()

    def _small_work(self) -> float:
        return self.A.size * self.order if self.dense else 400 * self.A.nnz**2 / max(self.A.shape)

    @cached_property
    def small(self) -> Array:
        # Products lose digits in proportion to the offset, but a Gram matrix in proportion to its square.
        if self.dense and _is_far(self.A, self.offset, 0.1):
            return self._by_chunks()[0]
        return self._centred(_gram(self.A if self.tall else self.A.T))

    def _centred(self, gram: Array) -> Array:
        if self.tall:
            gram -= (self.count * self.offset)[:, None] * self.offset
        else:
            along = self.A @ self.offset - self.offset.dot(self.offset) / 2
            gram -= along[:, None] + along
        return gram / (self.count - 1)

    def _by_chunks(self) -> tuple[Array, float]:
        """`small` with less rounding, and a bound on that rounding which hardly grows with the number of rows."""
        A = self.A if self.tall else self.A.T
        A = A if self.dense else A.tocsr()
        centre = xp.broadcast_to(self.offset if self.tall else self.offset[:, None], A.shape)
        chunks = (slice(i, i + _CHUNK) for i in range(0, A.shape[0], _CHUNK))
        gram: Array = sum(_gram(A[rows] - centre[rows] if self.dense else A[rows]) for rows in chunks)
        terms = min(A.shape[0], _CHUNK) + A.shape[0] / _CHUNK + 8 + (0 if self.dense else self.count)
        error = 2 * terms * xp.epsilon(self.dtype) * float(xp.diagonal(gram).sum()) / (self.count - 1)
        return gram / (self.count - 1) if self.dense else self._centred(gram), error

    def leading(self, k: int) -> Array:
        if self.tall:
            return super().leading(k)
        columns = xp.zeros((self.size, k), self.offset)  # beyond the rank, any orthonormal columns will do
        columns[:, : self.count] = self._lift(self.A, super().leading(min(k, self.count)))
        return householder(columns)

    def precise(self) -> tuple[Array, float]:
        return self.astype(np.dtype(np.float64))._by_chunks()


def _sample(A: Array) -> Array:
    return A[:: max(len(A) // 16, 1)]


def _suits_blas(A: Array) -> bool:
    return A.itemsize in A.strides and min(A.strides) > 0


def would_be_copied(data: np.ndarray, center: bool) -> bool:
    """Whether `covariance` would convert, rearrange or shift this array, judged from a few of its rows."""
    if data.dtype not in (np.float32, np.float64) or not _suits_blas(data):
        return True
    sample = _sample(data)
    return center and len(data) > 1 and needs_shift(sample, 4 * sample.mean(axis=0))


def _is_far(A: Array, mean: Array, share: float) -> bool:
    """Whether the mean is so large beside the spread of some rows that it takes this share of the digits."""
    sample = _sample(A)
    return xp.length(mean) * len(sample) ** 0.5 > xp.epsilon(A.dtype) ** -share * xp.length(sample - sample[0])


def needs_shift(A: Array, mean: Array) -> bool:
    return _is_far(A, mean, 0.2)


def median_row(A: Array) -> Array:
    return xp.sort(A[:: max(len(A) // 32, 1)], axis=0)[min(len(A), 32) // 2]


def check_scale(size: float, dtype: Any) -> None:
    if size and not 1e3 / xp.huge(dtype) < size < xp.huge(dtype) / 1e2:
        raise ValueError(f"data has a size of about {size:.0e}, whose squares do not fit {dtype}. Rescale it.")


def slices(A: Any) -> Iterator[Any]:
    """Runs of rows with about a million entries each."""
    count = A.shape[0]
    step = max(2**20 * count // max(A.nnz, count) if is_operator(A) else 2**20 // A.shape[1], 256)
    return (A if step >= count else A[i : i + step] for i in range(0, count, step))


def _gram(A: Any) -> Array:
    return (A.T @ A).toarray() if is_operator(A) else A.T @ A


def column_means(A: Any) -> Array:
    """By BLAS, in chunks whose sums add up in float64."""
    if is_operator(A):
        return (np.bincount(A.indices, A.data, A.shape[1]) / A.shape[0]).astype(A.dtype)
    ones = xp.zeros(min(len(A), _CHUNK), A) + 1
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
    if not is_operator(A) and not _suits_blas(A):
        A = A.copy()  # BLAS would copy it for every product
    mean = column_means(A)
    if not math.isfinite(xp.length(mean)):
        refuse_non_finite(A, "data")
    check_scale(xp.length(A.data if is_operator(A) else _sample(A)), A.dtype)
    if not center:
        return Covariance(A, 0 * mean), 0 * mean
    # Subtracting the mean afterwards cancels digits where it is large beside the spread. Then shift the data first.
    if is_operator(A):
        from scipy.sparse import csr_array

        # Such a column is nearly full already, so the data stays sparse.
        far = mean**2 > 0.9 * np.bincount(A.indices, A.data.astype(np.float64) ** 2, A.shape[1]) / A.shape[0]
        shift = mean * far
        shifted = A
        if far.any():
            rows = csr_array(np.ones((A.shape[0], 1), A.dtype)) @ csr_array(xp.to_host(shift)[None])
            shifted = A - xp.place(rows, xp.on_device(A))
    else:
        far = needs_shift(A, mean)
        shift = median_row(A) if far else 0 * mean
        shifted = A - shift if far else A
    offset = mean if shifted is A else column_means(shifted)
    return Covariance(shifted, offset), shift + offset
