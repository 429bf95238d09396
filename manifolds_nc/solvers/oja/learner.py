"""What both forms of Oja's iteration share: cutting rows into blocks, and the running mean."""

import math
from typing import Any

from ...backend import Array, cuda, is_operator, xp


class Learner:
    """`mean` is the rows' mean, or None to learn it on the way. A subclass says how it takes in a block."""

    def __init__(self, X: Array, mean: Array | None) -> None:
        self.k, self.learns_mean = X.shape[1], mean is None
        self.mean = xp.zeros(len(X), X) if mean is None else mean
        self.count = 0  # of the rows or matrices taken in
        self.waiting: list[Any] = []
        self.waiting_rows = 0

    def wanted(self, rows: Any) -> tuple[int, int]:
        """The least and the most rows of this kind for the next block."""
        raise NotImplementedError

    def take_rows(self, rows: Any) -> None:
        raise NotImplementedError

    def take_matrix(self, times: Any) -> None:
        """`times` multiplies columns by the next matrix of a stream."""
        raise NotImplementedError

    def answer(self) -> tuple[Array, Array]:
        """Orthonormal columns X, and an estimate of XᵀAX."""
        raise NotImplementedError

    def feed(self, rows: Any) -> None:
        """Takes whole blocks, and keeps a copy of the rest for the next call."""
        start, total = 0, rows.shape[0]
        while start < total:
            least, most = self.wanted(rows)
            if self.waiting or total - start < least:
                end = min(start + max(least - self.waiting_rows, 0), total)
                self.waiting.append(rows[start:end].copy())
                self.waiting_rows += end - start
                if self.waiting_rows >= least:
                    self.flush()
            else:
                end = min(start + most, total)
                self.take_rows(rows if end - start == total else rows[start:end])
            start = end

    def flush(self) -> None:
        if self.waiting:
            waiting, self.waiting, self.waiting_rows = self.waiting, [], 0
            self.take_rows(stacked(waiting))

    def multiply(self, rows: Any, U: Array, again: bool = False) -> Array:
        """Zᵀ Z U over the number of rows, where Z is the centred rows. Unless `again`, the mean takes them in."""
        size, p = rows.shape[0], U.shape[1]
        scores = xp.zeros((p + 1, size), U)
        scores[:p], scores[p] = (rows @ U).T, 1  # the ones give the rows' sum in the same pass
        scores[:p] -= self.mean.dot(U)[:, None]
        if learns := self.learns_mean and not again:
            scores[:p] -= scores[:p].sum(axis=1, keepdims=True) / (self.count + size)
        product = (rows.T @ scores.T).T
        if learns:
            self.learn_mean(product[p], size)
        return (product[:p] - scores[:p].sum(axis=1, keepdims=True) * self.mean).T / size

    def learn_mean(self, total: Array, size: int) -> None:
        self.mean = self.mean + (total / size - self.mean) * (size / (self.count + size))


def stacked(pieces: list[Any]) -> Any:
    if not any(map(is_operator, pieces)):
        return xp.concatenate(pieces)
    from scipy.sparse import csr_array, vstack

    if xp.on_device(pieces[0]):
        sparse = cuda.cupyx("sparse")
        csr_array, vstack = sparse.csr_matrix, sparse.vstack
    return vstack([piece if is_operator(piece) else csr_array(piece) for piece in pieces], format="csr")


def block_rows(rows: Any, columns: int) -> int:
    """Dense rows that stay in the cache, or sparse ones that are as much work as one update of dense columns."""
    count, d = rows.shape
    if is_operator(rows):
        return math.ceil(max(2**16, d * columns) * count / max(rows.nnz, count))
    return max(2**20 // d, 32 * columns)
