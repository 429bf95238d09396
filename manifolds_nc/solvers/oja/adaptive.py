"""Oja's iteration with steps that it chooses itself."""

import math
from functools import partial
from typing import Any

import numpy as np

from ...backend import Array, is_operator, xp
from ...manifolds.orthogonal import householder, orthonormalize
from .learner import Learner, block_rows

# A step is this over (rows seen × gap). At 1 its variance is least, but a poor start is forgotten too slowly.
EAGER = 1.5
NOISE = 0.3  # no gap counts as smaller than this many standard errors
GROWTH = 20  # a block is at most one in this many of the rows so far, and so does as well as that many single steps


class Adaptive(Learner):
    """Tracks a few spare columns and the covariance within them, which shows the gaps that the steps need.

    Within the tracked subspace it takes the exact eigenvectors. Out of it each column steps in inverse proportion to
    its eigenvalue's lead over the least one tracked.
    """

    def __init__(self, X: Array, mean: Array | None, least: int, rng: np.random.Generator) -> None:
        super().__init__(X, mean)
        d, k = X.shape
        spare = xp.normal(rng, (d, min(k // 2 + 3, d - k)), X)
        self.U, self.least = householder(xp.concatenate([X, spare], axis=1)), least
        self.values, self.pull = xp.zeros(self.U.shape[1], X), 0.0  # how hard blocks have lately pulled outwards

    def wanted(self, rows: Any) -> tuple[int, int]:
        columns = self.U.shape[1]
        most = max(min(self.count // GROWTH, block_rows(rows, columns)), self.least, 2 * columns)
        if is_operator(rows):  # where the dense update would dwarf the rows' own work, take more of them at a time
            most = max(most, min(max(self.count // 4, 256), len(self.U) * rows.shape[0] // (4 * rows.nnz + 1)))
            return most, most
        return max(most // 8, self.least, 2 * columns), most

    def take_rows(self, rows: Any) -> None:
        self._update(self.multiply(rows, self.U), rows.shape[0], partial(self.multiply, rows, again=True))

    def take_matrix(self, times: Any) -> None:
        self._update(times(self.U), 1, times)

    def _update(self, AU: Array, size: int, times: Any) -> None:
        U, self.count = self.U, self.count + size
        weight, inside = 1 - (1 - size / self.count) ** EAGER, U.T.dot(AU)
        outside = AU - U.dot(inside)
        pull, before = weight * xp.length(outside), self.pull
        self.pull = math.inf if weight > 0.9 else min(pull, 2 * before) or pull
        if weight > 0.9 or pull > 4 * before:
            return self._search(AU, size, weight, times)
        values, V = xp.eigh(weight * inside + xp.eye(len(inside), U) * ((1 - weight) * self.values))
        self.values, V = values[::-1], V[:, ::-1]
        V = xp.where(xp.diagonal(V) < 0, -V, V)  # so that the iterates do not flip
        scale = float(abs(values).max()) or 1
        outside = outside.dot(V / scale)
        noise = NOISE * weight**0.5 * xp.sqrt(xp.einsum("ij,ij->j", outside, outside)) + xp.epsilon(U.dtype) ** 3
        gaps = xp.maximum((self.values - values[0]) / scale, noise)
        self.U = orthonormalize(U.dot(V) + outside * (weight / gaps))

    def _search(self, AU: Array, size: int, weight: float, times: Any) -> None:
        """For the first block, or one with an outlier, a step is too little: find the best subspace within reach."""
        p, blocks = self.U.shape[1], [self.U, AU]
        for _ in range(3 if weight > 0.9 and size > len(AU) / 100 else 1):  # more, if the block can tell more
            basis = householder(xp.concatenate(blocks, axis=1))
            product = times(basis)
            blocks = [basis, product[:, -p:]]
        history = xp.zeros(basis.shape[1], basis) + self.values[-1]
        history[:p] = self.values
        values, V = xp.eigh(weight * basis.T.dot(product) + xp.eye(len(history), basis) * ((1 - weight) * history))
        self.values, self.U = values[: -p - 1 : -1], basis.dot(V[:, : -p - 1 : -1])

    def answer(self) -> tuple[Array, Array]:
        return self.U[:, : self.k].copy(), xp.eye(self.k, self.U) * self.values[: self.k]
