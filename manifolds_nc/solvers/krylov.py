"""Krylov spaces of a symmetric operator. Vectors are rows."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from ..backend import Array, xp

Product = Callable[[Array], Array]


class Ritz(NamedTuple):
    values: Array  # falling
    vectors: Array  # their coefficients in V, in rows
    residuals: Array  # their residuals' coefficients in N


class Krylov:
    """An orthonormal basis V with V A = T V + C N, where the block N is orthogonal to V and is multiplied next."""

    def __init__(self, times: Product, start: Array, capacity: int, rng: np.random.Generator) -> None:
        self.times, self.capacity, self.rng = times, capacity, rng
        self.rows = xp.zeros((capacity + len(start), start.shape[1]), start)  # V, then N
        self.table = xp.zeros((len(self.rows),) * 2, start)  # T's lower triangle, with Cᵀ below it
        self.size, self.block, self.products = 0, len(start), 0
        self.rows[: self.block] = start

    def grow(self, W: Array = None) -> None:
        """Takes in the next block. `W` is its product, if that is known."""
        old, new = self.size, self.size + self.block
        W = self.times(self.rows[old:new]) if W is None else W
        # Nearly all of W lies along the last two blocks. With that gone, one pass over the basis is enough.
        first, V = max(old - self.block, 0), self.rows[:new]
        near = W.dot(V[first:].T)
        W = W - near.dot(V[first:])
        parts = W.dot(V.T)
        W -= parts.dot(V)
        beta, removed = xp.length(W), xp.length(parts)
        if not math.isfinite(beta):
            raise ValueError("a product with the matrix is not finite. Check it for NaN, or scale it down.")
        parts[:, first:] += near
        self.table[old:new, :new], self.size, self.products = parts, new, self.products + 1
        if self.block == 1 and beta > removed:
            self.rows[new], self.table[new, old] = W[0] * (1 / beta), beta
        else:
            self.rows[new : new + self.block] = following = self._orthonormal(W / (beta + removed or 1), V)
            self.table[new : new + self.block, old:new] = following.dot(W.T)

    def _orthonormal(self, W: Array, V: Array) -> Array:
        """Orthonormal rows that span W, which had norm one at most before V's part was taken from it."""
        before = 1 / len(W)
        for _ in range(8):
            squares, U = xp.eigh(W.dot(W.T))
            least, most = float(squares[0]), float(squares[-1])
            W = (U / xp.sqrt(xp.maximum(squares, xp.epsilon(W.dtype) * max(most, before)))).T.dot(W)
            if least > 0.05 * max(most, before):
                break
            # Rounding has been magnified. Where nothing is left, the space is invariant and any new vector will do.
            W = xp.where(xp.dot(W, W) < xp.epsilon(W.dtype), xp.normal(self.rng, W.shape, W) / W.shape[1] ** 0.5, W)
            W, before = W - W.dot(V.T).dot(V), float(xp.dot(W, W).max())
        return W

    def ritz(self) -> Ritz:
        values, vectors = xp.eigh(self.table[: self.size, : self.size])
        vectors = vectors.T[::-1].copy()
        return Ritz(values[::-1], vectors, vectors.dot(self.table[self.size : self.size + self.block, : self.size].T))

    def restart(self, ritz: Ritz, keep: int) -> None:
        """Keeps the leading Ritz vectors alone (Wu and Simon's thick restart)."""
        following = self.rows[self.size : self.size + self.block].copy()
        self.rows[:keep] = ritz.vectors[:keep].dot(self.rows[: self.size])
        self.rows[keep : keep + self.block], self.size = following, keep
        self.table[:] = 0
        self.table[:keep, :keep] = xp.eye(keep, following) * ritz.values[:keep]
        self.table[keep : keep + self.block, :keep] = ritz.residuals[:keep].T

    def widen(self, more: Array, capacity: int) -> None:
        """Adds rows to the block. The new ones are orthogonal to V A, so the relation still holds."""
        used, rows, table = self.size + self.block, self.rows, self.table
        more = self._orthonormal((more - more.dot(rows[:used].T).dot(rows[:used])) / xp.length(more), rows[:used])
        self.block, self.capacity = self.block + len(more), capacity
        self.rows = xp.zeros((capacity + self.block, rows.shape[1]), rows)
        self.table = xp.zeros((len(self.rows),) * 2, rows)
        self.rows[:used], self.rows[used : used + len(more)] = rows[:used], more
        self.table[:used, :used] = table[:used, :used]


class Ceiling:
    """A bound on the largest eigenvalue outside the span of some orthonormal rows, from a random vector g.

    Lanczos's recurrence gives a polynomial p with |p(A) g| ≤ 1. The top eigenvector's part of g is a standard normal
    number, so it exceeds `chance` in size with at least probability 1 - 0.8 chance. Then p(λ) ≤ 1 / chance bounds λ.
    """

    def __init__(self, times: Product, outside: Array, chance: float, rng: np.random.Generator) -> None:
        self.times, self.outside = times, outside
        g = self._deflate(xp.normal(rng, outside.shape[1], outside))
        self.alphas: list[float] = []
        self.betas = [xp.length(g)]
        self.vector, self.previous, self.chance = g / self.betas[0], 0 * g, chance
        self.norm = 0.0  # a lower estimate of the operator's

    def _deflate(self, w: Array) -> Array:
        return w - self.outside.dot(w).dot(self.outside)

    def advance(self, steps: int) -> None:
        for _ in range(steps):
            if not self.betas[-1]:  # the space is invariant, and the roots are exact
                break
            w = self.times(self.vector[None])[0]
            self.norm = max(self.norm, xp.length(w))
            w = w - self.betas[-1] * self.previous
            self.alphas.append(float(w.dot(self.vector)))
            w -= self.alphas[-1] * self.vector
            w = self._deflate(w)
            if (beta := xp.length(w)) < 1e-3 * self.norm:  # what rounding left along the rows is about to be magnified
                beta = xp.length(w := self._deflate(w))
            self.previous, self.vector = self.vector, w / (beta or 1)
            self.betas.append(beta)
        self.roots = scipy.linalg.eigvalsh_tridiagonal(self.alphas, self.betas[1:-1], lapack_driver="sterf")
        self.level = np.log(self.betas).sum() - math.log(self.chance)  # what Σ log(λ - root) cannot exceed

    def excludes(self, value: float) -> bool:
        return bool(self.roots[-1] < value and np.log(value - self.roots).sum() > self.level)

    def bound(self) -> float:
        low, high = self.roots[-1], self.roots[-1] + math.exp(self.level / len(self.roots))
        for _ in range(60):
            middle = (low + high) / 2
            low, high = (low, middle) if self.excludes(middle) else (middle, high)
        return float(high)
