"""Linear algebra on many matrices of order 2 or 3, where LAPACK would spend its time on setting up each.

The formulas work on arrays that hold one entry of every matrix. Results have the usual shapes, but are stored so too.
"""

import math
from itertools import combinations, product
from typing import Any

import numpy as np

MANY = 150  # matrices from which these formulas are the quicker
_CACHED = 8192  # matrices whose entries fit in the cache together


def suits(a: Any) -> bool:
    small = type(a) is np.ndarray and a.ndim > 2 and a.shape[-2] == a.shape[-1] <= 3
    return small and math.prod(a.shape[:-2]) >= MANY and a.dtype.char in "fd"


def suits_product(a: tuple[int, ...], b: tuple[int, ...]) -> bool:
    """For arrays of these shapes. BLAS is the quicker from about a hundred multiplications a product."""
    return a[-2] * a[-1] * b[-1] <= 100 and max(math.prod(a[:-2]), math.prod(b[:-2])) >= MANY


def by_entry(a: np.ndarray) -> np.ndarray:
    """The same array, with its first axis running fastest in memory."""
    return a if a.strides[0] == a.itemsize else np.asfortranarray(a)


def matmul(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("...ij,...jk->...ik", by_entry(a), by_entry(b))


def cholesky(a: np.ndarray) -> np.ndarray:
    """NaN for each matrix that is not positive definite."""
    L, n = np.zeros(a.shape, a.dtype, "F"), a.shape[-1]
    with np.errstate(all="ignore"):
        for i in range(n):
            for j in range(i + 1):
                rest = a[..., i, j]
                for k in range(j):
                    rest = rest - L[..., i, k] * L[..., j, k]
                L[..., i, j] = np.sqrt(rest) if i == j else rest / L[..., j, j]
    L[~(L[..., -1, -1] > 0)] = np.nan  # a failure at any pivot reaches the last
    return L


def inv_lower(a: np.ndarray) -> np.ndarray:
    inverse = np.zeros(a.shape, a.dtype, "F")
    for i in range(a.shape[-1]):
        inverse[..., i, i] = pivot = 1 / a[..., i, i]
        for j in range(i):
            inverse[..., i, j] = -sum(a[..., i, k] * inverse[..., k, j] for k in range(j, i)) * pivot
    return inverse


def cofactors(a: np.ndarray, columns: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Some columns of the adjugate, the determinant, and the matrices for which Cramer's rule may lose two digits.

    Those have a determinant far below the product of their rows' lengths, or near the ends of the range.
    """
    a, n, info = by_entry(a), a.shape[-1], np.finfo(a.dtype)
    adjugate = np.ones((*a.shape[:-1], columns), a.dtype, "F")
    with np.errstate(all="ignore"):
        for i, j in product(range(columns), range(n)):
            (p, q), (r, s) = ((i + 1) % n, (i + 2) % n), ((j + 1) % n, (j + 2) % n)
            if n == 3:
                np.subtract(a[..., p, r] * a[..., q, s], a[..., p, s] * a[..., q, r], out=adjugate[..., j, i])
            elif n == 2:
                adjugate[..., j, i] = a[..., p, r] if i == j else -a[..., p, r]
        det = np.einsum("...j,...j->...", a[..., 0, :], adjugate[..., 0])
        squares = np.einsum("...j,...j->...", a, a)
        easy = (det * det > 1e-4 * squares.prod(axis=-1)) & (squares.min(axis=-1) > info.tiny**0.3)
    return adjugate, det, ~easy


def eigh(a: np.ndarray, vectors: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """As `numpy.linalg.eigh`, by cyclic Jacobi rotations. Without `vectors` they have no rows."""
    n, batch = a.shape[-1], a.shape[:-2]
    flat = a.reshape(-1, n, n, order="F")
    with np.errstate(all="ignore"):
        parts = [_rotate(flat[start : start + _CACHED], n * vectors) for start in range(0, len(flat), _CACHED)]
    values, columns = (np.concatenate(each, axis=-1).T for each in zip(*parts))
    return values.reshape(*batch, n, order="F"), columns.reshape(*batch, n * vectors, n, order="F")


def _rotate(a: np.ndarray, rows: int) -> tuple[np.ndarray, np.ndarray]:
    n, info = a.shape[-1], np.finfo(a.dtype)
    pairs = list(combinations(range(n), 2))
    entries = np.array([a[:, i, i] for i in range(n)] + [a[:, q, p] for p, q in pairs])
    scale = np.maximum(abs(entries).max(axis=0), info.tiny)
    entries /= scale
    diagonal, off = entries[:n], dict(zip(pairs, entries[n:]))
    columns = list(np.eye(n, rows, dtype=a.dtype)[:, :, None] + np.zeros_like(scale))
    enough = info.eps / 4 if rows else info.eps
    for p, q in pairs * 12:
        half, b = (diagonal[q] - diagonal[p]) * 0.5, off[p, q]
        t = b / (half + np.copysign(np.sqrt(half * half + b * b) + info.tiny**0.5, half))  # the smaller tangent
        c = 1 / np.sqrt(1 + t * t)
        s, shift, off[p, q] = t * c, t * b, 0
        diagonal[p] -= shift
        diagonal[q] += shift
        left = False
        for r in set(range(n)) - {p, q}:
            u, v = (min(r, p), max(r, p)), (min(r, q), max(r, q))
            off[u], off[v] = c * off[u] - s * off[v], s * off[u] + c * off[v]
            left = bool((abs(off[u]) + abs(off[v]) > enough).any())
        columns[p], columns[q] = c * columns[p] - s * columns[q], s * columns[p] + c * columns[q]
        if not left:
            break
    values = list(diagonal * scale)
    for p, q in pairs:  # a sorting network
        swap = values[p] > values[q]
        values[p], values[q] = np.minimum(values[p], values[q]), np.maximum(values[p], values[q])
        columns[p], columns[q] = np.where(swap, columns[q], columns[p]), np.where(swap, columns[p], columns[q])
    return np.array(values), np.array(columns)
