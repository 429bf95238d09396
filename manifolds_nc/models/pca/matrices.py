"""A symmetric matrix, known by its products. Work is counted in floating-point operations."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from ...backend import Array, is_operator, xp
from ..inputs import numbers, refuse_non_finite

READ = 20  # operations that take as long as reading one entry from memory
_LARGEST_DIRECT = 6000


class Matrix:
    """A symmetric array, sparse array or linear operator."""

    kind, once, learns_mean = "fixed", False, False
    known_rows = 0  # how many there are at least, before a pass
    count: Any = None  # of the rows or matrices that it is the mean of, if known
    magnitude: float  # of the terms that a stream's last product summed

    def __init__(self, A: Any) -> None:
        self.A, self.size = A, A.shape[1]
        self.dtype = np.dtype(np.float32 if A.dtype == np.float32 else np.float64)
        self.dense, self.on_device = not is_operator(A), xp.on_device(A)
        self.order = self.size  # of the matrix that a direct method decomposes

    @classmethod
    def checked(cls, A: Any) -> "Matrix":
        """One random product from each side shows NaN and asymmetry, sooner than a look at the entries would."""
        A = numbers(A, "A")
        if A.shape[0] != A.shape[1]:
            raise ValueError(f"A has shape {A.shape}, expected a square matrix. For rows of data use PCA(data).")
        matrix = cls(A)
        u, v = matrix.beside(np.random.default_rng(0).standard_normal((2, matrix.size)))
        has_entries, right = matrix.dense or hasattr(A, "tocsr"), A @ v
        if not math.isfinite(size := xp.length(right)):
            refuse_non_finite(A, "A")
        # An operator may write every product to one buffer.
        if not (has_entries or matrix.on_device) and np.shares_memory(right, A @ v):
            from scipy.sparse.linalg import LinearOperator

            return cls.checked(LinearOperator(A.shape, lambda v: (A @ v).copy(), dtype=A.dtype))
        difference = xp.length(right - v @ A) if has_entries else abs(float(u @ right - v @ (A @ u)))
        asymmetry = difference / (size or 1)
        if asymmetry > max(1e-5, 1e3 * xp.epsilon(matrix.dtype)):
            raise ValueError(
                f"A is not symmetric: it differs from its transpose by about {asymmetry:.2g} of its size. Pass"
                " (A + A.T) / 2, or for rows of data use PCA(data)."
            )
        return cls((A + A.T) / 2) if has_entries and asymmetry > 64 * xp.epsilon(matrix.dtype) else matrix

    def beside(self, x: np.ndarray) -> Array:
        return xp.place(x.astype(self.dtype, copy=False), self.on_device)

    def place(self, device: bool) -> "Matrix":
        return self if device == self.on_device else Matrix(xp.place(self.A, device))

    def astype(self, dtype: Any) -> "Matrix":
        if dtype == self.dtype:
            return self
        return Matrix(self.A.astype(dtype)) if hasattr(self.A, "astype") else self

    def times(self, rows: Array) -> Array:
        if len(rows) == 1:
            return (self.A @ rows[0]).astype(rows.dtype, copy=False)[None]
        if len(rows) <= 3:  # too few to repay the set-up of a matrix product
            return xp.concatenate([self.times(row[None]) for row in rows])
        return xp.asarray(self.A @ rows.T, rows).T

    def block(self, k: int) -> int:
        return 1 if k <= 40 else k // 2 if self.dense else 4

    def product_work(self, block: int) -> float:
        entries = self.size**2 / 3 if self.dense else 4 * getattr(self.A, "nnz", 10 * self.size)
        return (entries + 1) * (READ + 4 * block)

    def _small_work(self) -> float:
        return 0 if self.dense else self.product_work(self.size)

    def _direct_work(self) -> float:
        return 5 * self.order**3 + 5000 * self.order**2

    def shortcut(self, block: int) -> float:
        if self.order > _LARGEST_DIRECT:
            return math.inf
        overhead = 3e6 + self.size * block * 60 * READ  # of the loop, and of keeping a basis orthogonal
        work = (0 if "small" in vars(self) else self._small_work()) + self._direct_work()
        return work / (self.product_work(block) + overhead)

    def form(self) -> bool:
        return False

    @cached_property
    def small(self) -> Array:
        """A dense matrix with the same eigenvalues, apart from zeros."""
        return self.A if self.dense else self.times(self.beside(np.eye(self.size, dtype=self.dtype)))

    def leading(self, k: int) -> Array:
        return xp.eigh(self.small)[1][:, : -k - 1 : -1]

    def precise(self) -> tuple[Array, float]:
        """`small` in float64, and a bound on the Frobenius norm of its rounding error."""
        small = xp.symmetric(self.astype(np.dtype(np.float64)).small.astype(np.float64, copy=False))
        return small, 0.0 if hasattr(self.A, "astype") else 8 * xp.epsilon(self.dtype) * xp.length(small)
