"""Krylov spaces of a symmetric operator. Vectors are rows."""

import math
from collections.abc import Callable

import numpy as np
import scipy.linalg

from ..backend import Array, xp

Product = Callable[[Array], Array]


class Krylov:
    """An orthonormal basis V with V A = T V + C N, where the block N is orthogonal to V and is multiplied next."""

    def __init__(self, times: Product, start: Array, capacity: int, rng: np.random.Generator) -> None:
        self.times, self.capacity, self.rng = times, capacity, rng
        self.rows = xp.zeros((capacity + len(start), start.shape[1]), start)  # V, then N
        self.table = xp.zeros((len(self.rows),) * 2, start)  # T, with Cᵀ below it
        self.size, self.block, self.products = 0, len(start), 0
        self.rows[: self.block] = self._orthonormal(start, 0)[0]

    @property
    def full(self) -> bool:
        return self.size + self.block > self.capacity

    def grow(self) -> None:
        old, new = self.size, self.size + self.block
        W = self.times(self.rows[old:new])
        # Nearly all of W lies along the last two blocks. With that gone, one pass over the basis is enough.
        recent = self.rows[max(old - self.block, 0) : new]
        near = W.dot(recent.T)
        W = W - near.dot(recent)
        following, column = self._orthonormal(W, new)
        column[:, new - len(recent) :] += near
        self.rows[new : new + self.block] = following
        self.table[old:new, :new] = column
        self.table[new : new + self.block, :new] = 0
        self.table[new : new + self.block, old:new] = following.dot(W.T)
        self.size, self.products = new, self.products + 1

    def _orthonormal(self, W: Array, count: int) -> tuple[Array, Array]:
        """Orthonormal rows that span what W has outside the first rows of the basis, and W's parts along those."""
        V, scale = self.rows[:count], xp.length(W)
        if not math.isfinite(scale):
            raise ValueError("a product with the matrix is not finite. Check it for NaN, or scale it down.")
        parts = W.dot(V.T)
        W, before = (W - parts.dot(V)) / (scale or 1), 1 / len(W)
        for _ in range(8):
            squares, U = xp.eigh(W.dot(W.T))
            least, most = float(squares[0]), float(squares[-1])
            W = (U / xp.sqrt(xp.maximum(squares, xp.epsilon(W.dtype) * max(most, before)))).T.dot(W)
            if least > 0.05 * max(most, before):
                break
            # Rounding has been magnified. Where nothing is left, the space is invariant and any new vector will do.
            W = xp.where(xp.dot(W, W) < xp.epsilon(W.dtype), xp.normal(self.rng, W.shape, W) / W.shape[1] ** 0.5, W)
            W, before = W - W.dot(V.T).dot(V), float(xp.dot(W, W).max())
        return W, parts

    def ritz(self) -> tuple[Array, Array, Array]:
        """Falling Ritz values, and in rows their vectors' coefficients in V and their residuals' in N."""
        values, vectors = xp.eigh(self.table[: self.size, : self.size])
        vectors = vectors.T[::-1].copy()
        return values[::-1], vectors, vectors.dot(self.table[self.size : self.size + self.block, : self.size].T)

    def restart(self, keep: int) -> None:
        """Keeps the leading Ritz vectors alone (Wu and Simon's thick restart)."""
        values, vectors, _ = self.ritz()
        following = self.rows[self.size : self.size + self.block].copy()
        coupling = self.table[self.size : self.size + self.block, : self.size].dot(vectors[:keep].T)
        self.rows[:keep] = vectors[:keep].dot(self.rows[: self.size])
        self.rows[keep : keep + self.block], self.size = following, keep
        self.table[:keep, :keep] = xp.eye(keep, values) * values[:keep]
        self.table[keep : keep + self.block, :keep] = coupling

    def widen(self, more: Array, capacity: int) -> None:
        """Adds rows to the block. The new ones are orthogonal to V A, so the relation still holds."""
        used, rows, table = self.size + self.block, self.rows, self.table
        more = self._orthonormal(more, used)[0]
        self.block, self.capacity = self.block + len(more), capacity
        self.rows = xp.zeros((capacity + self.block, rows.shape[1]), rows)
        self.table = xp.zeros((len(self.rows),) * 2, rows)
        self.rows[:used], self.rows[used : used + len(more)] = rows[:used], more
        self.table[:used, :used] = table[:used, :used]


class Ceiling:
    """Bounds on the largest eigenvalue outside the span of some orthonormal rows, each from a random vector g.

    Lanczos's recurrence gives a polynomial p with |p(A) g| ≤ 1. The top eigenvector's part of g is a standard normal
    number, so it exceeds `chance` in size with at least probability 1 - 0.8 chance. Then p(λ) ≤ 1 / chance bounds λ.
    """

    def __init__(self, times: Product, outside: Array, count: int, chance: float, rng: np.random.Generator) -> None:
        self.times, self.outside = times, outside
        g = self._deflate(xp.normal(rng, (count, outside.shape[1]), outside))
        self.beta = xp.sqrt(xp.dot(g, g))
        self.vector, self.previous = g / self.beta, 0 * g
        self.level = np.log(xp.to_host(self.beta)[:, 0] / chance)  # what Σ log(λ - θ) cannot exceed
        self.alphas: list[np.ndarray] = []
        self.betas: list[np.ndarray] = []
        self.norm = 0.0  # a lower estimate of the operator's

    def _deflate(self, W: Array) -> Array:
        return W - W.dot(self.outside.T).dot(self.outside)

    def advance(self, steps: int) -> None:
        for _ in range(steps):
            W = self.times(self.vector)
            scale = xp.length(W) or 1 / xp.huge(W.dtype)
            self.norm = max(self.norm, scale / len(W) ** 0.5)
            W = W - self.beta * self.previous if self.alphas else W
            alpha = xp.dot(W, self.vector)
            W = self._deflate(W - alpha * self.vector) / scale
            length = xp.maximum(xp.sqrt(xp.dot(W, W)), xp.epsilon(W.dtype))
            if float(length.min()) < 1e-3:  # what rounding left along the rows is about to be magnified
                W = self._deflate(W)
            self.previous, self.vector, self.beta = self.vector, W / length, length * scale
            self.alphas.append(xp.to_host(alpha)[:, 0])
            self.betas.append(xp.to_host(self.beta)[:, 0])
            self.level += np.log(self.betas[-1])

    def _roots(self) -> np.ndarray:
        pairs = zip(np.array(self.alphas, float).T, np.array(self.betas, float).T)
        return np.array([scipy.linalg.eigvalsh_tridiagonal(a, b[:-1], lapack_driver="sterf") for a, b in pairs])

    def excludes(self, value: float) -> tuple[float, bool]:
        """The largest Ritz value, and whether every bound is below `value`."""
        roots = self._roots()
        top = float(roots.max())
        return top, top < value and bool((np.log(value - roots).sum(axis=1) > self.level).all())

    def bound(self) -> float:
        """The largest of the bounds, which is wrong only if they all are."""
        roots = self._roots()
        low = roots[:, -1]
        high = low + np.exp(self.level / roots.shape[1])
        for _ in range(60):
            middle = (low + high) / 2
            above = np.log(middle[:, None] - roots).sum(axis=1) > self.level
            low, high = np.where(above, low, middle), np.where(above, middle, high)
        return float(high.max())
