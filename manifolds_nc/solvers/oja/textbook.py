"""Oja's iteration with given steps: Y ← Y + η A Y. The update is linear, so orthonormalising can wait."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ...backend import Array, is_operator, xp
from ...manifolds.orthogonal import householder
from .learner import Learner, block_rows

_COMPILED_FROM = 20_000_000  # entries; fewer do not repay loading the kernel


class Textbook(Learner):
    """The columns are orthonormalised once they have grown enough to lose digits, and so long before they overflow."""

    def __init__(self, X: Array, mean: Array | None, batch_size: int, steps: Callable[[int, int], np.ndarray]) -> None:
        super().__init__(X, mean)
        self.Y, self.batch_size, self.steps = X.T.copy(), batch_size, steps  # columns as rows
        self.updates, self.growth, self.expected = 0, 0.0, 0
        self.limit = xp.epsilon(X.dtype) ** (-0.3 if self.k > 1 else -1)  # on the growth of |Y|²
        self.covariance, self.weight = xp.zeros((self.k, self.k), X), 0.0

    def wanted(self, rows: Any) -> tuple[int, int]:
        if self.batch_size > 1:
            return self.batch_size, self.batch_size
        most = block_rows(rows, 1)
        return 1, min(most, self.count // 8 + 1) if self.learns_mean else most

    def take_matrix(self, times: Any) -> None:
        self._ascend(times(self.Y.T), 1)

    def _ascend(self, AY: Array, size: int) -> None:
        self._observe(self.Y.dot(AY), size)
        self.Y += float(self.steps(self.updates + 1, 1)[0]) * AY.T
        self.updates, self.count = self.updates + 1, self.count + size
        self._orthonormalize()

    def take_rows(self, rows: Any) -> None:
        size = rows.shape[0]
        if self.batch_size > 1:
            return self._ascend(self.multiply(rows, self.Y.T), size)
        if self.learns_mean:
            self.learn_mean(rows.T @ (xp.zeros(size, self.Y) + 1), size)
        sample = (rows if size <= 64 else rows[:: size // 64]) @ self.Y.T - self.Y.dot(self.mean)
        self._observe(sample.T.dot(sample) / len(sample), size)
        compiled = type(rows) is np.ndarray and max(self.expected, self.count) * rows.shape[1] >= _COMPILED_FROM
        steps, start = xp.asarray(self.steps(self.updates + 1, size), self.Y), 0
        while start < size:
            advance, end = kernel() if compiled else by_blocks, size
            if is_operator(rows):
                advance, end = (by_blocks, start + 192) if xp.on_device(rows) else (by_columns, start + 4096)
            arrays = self.Y, rows[start:end], self.mean, steps[start:end]
            taken, self.growth = advance(*arrays, self.growth, self.limit)
            start += taken
            if start == size or not self.growth < self.limit:
                self._orthonormalize()
        self.updates, self.count = self.updates + size, self.count + size

    def _observe(self, covariance: Array, size: int) -> None:
        """Later blocks weigh more, since the columns were better by then."""
        weight = size * (self.count + size) ** 0.5
        self.weight += weight
        self.covariance += weight / self.weight * (covariance - self.covariance)

    def _orthonormalize(self) -> None:
        self.Y = self.Y / xp.length(self.Y) if self.k == 1 else householder(self.Y.T).T.copy()
        self.growth = 0.0

    def answer(self) -> tuple[Array, Array]:
        return self.Y.T.copy(), self.covariance


def by_blocks(Y: Array, rows: Any, mean: Array, steps: Array, growth: float, limit: float) -> tuple[int, float]:
    """Updates Y for some leading rows, stopping once |Y|² has grown by `limit`. Returns their number and the growth.

    The scores sᵢ = aᵢᵀYᵢ obey sᵢ = aᵢᵀY + Σ ηⱼ (aᵢᵀaⱼ) sⱼ over j < i: one triangular system in the Gram matrix.
    """
    if is_operator(rows):
        along = rows @ mean - mean.dot(mean) / 2
        gram, scores = (rows @ rows.T).toarray() - along - along[:, None], rows @ Y.T - Y.dot(mean)
    else:
        rows, mean = rows[:48] - mean, None
        gram, scores = rows.dot(rows.T), rows.dot(Y.T)
    steps = steps[: len(gram)]
    scores = xp.solve_unit_lower(-gram * steps, scores)
    grown = growth + xp.cumsum(steps * (2 + steps * xp.diagonal(gram)) * xp.einsum("ij,ij->i", scores, scores))
    taken = min(int((grown < limit).sum()) + 1, len(gram))
    pushes = scores[:taken] * steps[:taken, None]
    Y += (rows[:taken].T @ pushes).T
    if mean is not None and mean.any():
        Y -= pushes.sum(axis=0)[:, None] * mean
    return taken, float(grown[taken - 1])


def by_columns(Y: Array, rows: Any, mean: Array, steps: Array, growth: float, limit: float) -> tuple[int, float]:
    """`by_blocks` on the columns that sparse rows touch, and one more for the rest of the mean's direction."""
    columns, indices = np.unique(rows.indices, return_inverse=True)
    rows = type(rows)((rows.data, indices, rows.indptr), shape=(rows.shape[0], len(columns) + 1))
    rest = mean.copy()
    rest[columns] = 0
    length = xp.length(rest)
    along = Y.dot(rest) / (length or 1)
    Z, near, taken = np.column_stack([Y[:, columns], along]), np.append(mean[columns], xp.asarray(length, Y)), 0
    while taken < len(steps) and growth < limit:
        more, growth = by_blocks(Z, rows[taken : taken + 192], near, steps[taken:], growth, limit)
        taken += more
    Y[:, columns] = Z[:, :-1]
    if length:
        Y += ((Z[:, -1] - along) / length)[:, None] * rest
    return taken, growth


def by_rows(Y: Array, rows: Array, mean: Array, steps: Array, growth: float, limit: float) -> tuple[int, float]:
    """`by_blocks` as a loop to compile."""
    (k, d), taken = Y.shape, 0
    padded = -(-d // 64) * 64  # so that the inner loops have no scalar remainder
    a, Z = np.zeros(padded, Y.dtype), np.zeros((k, padded), Y.dtype)
    for i, j in np.ndindex(k, d):  # assigning a slice takes seconds to compile
        Z[i, j] = Y[i, j]
    while taken < len(rows) and growth < limit:
        square = a.dtype.type(0)
        for j in range(d):
            a[j] = rows[taken, j] - mean[j]
        for j in range(padded):
            square += a[j] * a[j]
        for i in range(k):
            score = a.dtype.type(0)
            for j in range(padded):
                score += a[j] * Z[i, j]
            push = steps[taken] * score
            for j in range(padded):
                Z[i, j] += push * a[j]
            growth += push * score * (2 + steps[taken] * square)
        taken += 1
    for i, j in np.ndindex(k, d):
        Y[i, j] = Z[i, j]
    return taken, growth


@cache
def kernel() -> Callable[..., tuple[int, float]]:
    import numba

    return numba.njit(by_rows, fastmath={"reassoc", "contract"}, cache=True)
