"""The covariance of rows that Dask holds."""

from functools import partial
from typing import Any

import numpy as np

from ...backend import Array, xp
from ...problem.spread import Blocks, refuse_gpu
from ..inputs import finite_matrix
from .matrices import READ, Matrix

_ROUND_TRIP = 1e9  # operations that take as long as one pass's scheduling


class SpreadCovariance(Matrix):
    """Each product is one pass, in float64, in which every block is centred where it lies."""

    def __init__(self, data: Any, center: bool) -> None:
        self.blocks = Blocks([data])
        (self.A,), self.rows = self.blocks.arrays, self.blocks.count
        if self.A.ndim != 2 or self.rows < 2 or not self.A.shape[1]:
            raise ValueError(f"data has shape {self.A.shape}, expected a matrix of at least two rows, one a sample.")
        self.size = self.order = self.A.shape[1]
        self.dtype, self.dense, self.on_device = xp.floating(np.zeros(0, self.A.dtype)).dtype, False, False
        self.mean: Array = sum(self.blocks.map(_column_sums)) / self.rows * center

    def place(self, device: bool) -> Matrix:
        refuse_gpu(device)
        return self

    def astype(self, dtype: Any) -> Matrix:
        return self

    def times(self, rows: Array) -> Array:
        if "small" in vars(self):
            return (rows @ self.small).astype(rows.dtype, copy=False)
        total: Array = sum(self.blocks.map(partial(_scatter_times, self.mean, rows)))
        return (total / (self.rows - 1)).astype(rows.dtype, copy=False)

    def block(self, k: int) -> int:
        return k + 8

    def product_work(self, block: int) -> float:
        return _ROUND_TRIP + self.rows * self.size * (4 * READ + 9 * block)

    def precise(self) -> tuple[Array, float]:
        small = xp.symmetric(self.times(np.eye(self.size)))
        terms = max(self.blocks.sizes) + len(self.blocks.sizes) + 8
        error = 4 * terms * xp.epsilon(small.dtype) * float(np.trace(small))
        # A mean that is off by rounding only adds to the covariance, and so to the bound.
        return small, error + (xp.epsilon(self.dtype) * xp.length(small) if "small" in vars(self) else 0)


def _column_sums(first: int, block: Any) -> Array:
    block = finite_matrix(block, "data", first=first)
    return np.asarray(block.sum(axis=0, dtype=np.float64)).ravel()


def _scatter_times(mean: Array, rows: Array, _: int, block: Any) -> Array:
    centred = np.asarray(block - mean)
    return (centred @ rows.T).T @ centred
