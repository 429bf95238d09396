"""Checks of the matrices that these models take, and the rank to start at."""

import math
from typing import Any

import numpy as np
import scipy

from ...backend import is_operator, xp
from ..inputs import numbers, refuse_non_finite

LARGEST_ORDER = 10**7
LARGEST_ENTRY = 1e150


def symmetric(x: Any, name: str, advice: str = "") -> tuple[Any, set[Any]]:
    """A float64 CSR array on the host, and the precision that it came in, if that was a floating one."""
    if is_operator(x) and not hasattr(x, "tocsr"):
        raise TypeError(f"{name} is {x!r:.60}, expected an array or a sparse matrix, whose entries a proof needs.")
    shape = getattr(x, "shape", None) or (0,)
    if max(shape) > LARGEST_ORDER:
        raise ValueError(f"{name} has shape {shape}, expected at most {LARGEST_ORDER:,} rows and columns.")
    x = numbers(x, name)
    if x.shape[0] != x.shape[1]:
        raise ValueError(f"{name} has shape {x.shape}, expected a square matrix.")
    A = scipy.sparse.csr_array(xp.to_host(x), dtype=np.float64, copy=True)
    largest = float(abs(A.data).max(initial=0))
    if not math.isfinite(largest):
        refuse_non_finite(A, name)
    if largest > LARGEST_ENTRY:
        raise ValueError(f"{name} holds {largest:.3g}, expected entries below 1e150. Scale it down.")
    skew = (A - A.T).tocoo()
    if not skew.nnz:
        return A, {x.dtype}
    worst = abs(skew.data).argmax()
    if abs(skew.data[worst]) > 1e3 * xp.epsilon(x.dtype) * largest:
        i, j = skew.row[worst], skew.col[worst]
        raise _asymmetry(name, i, j, A[i, j], A[j, i], advice)
    return (A + A.T) / 2, {x.dtype}


def first_rank(constraints: int, most: int) -> int:
    """The least r with r (r + 1) / 2 > constraints, at which second-order points are global for almost every cost.

    Few problems of up to thousands of rows need more than 24, and those get more as they go.
    """
    return min((math.isqrt(8 * constraints + 1) + 1) // 2, most, 24)


def stacked(A: Any, n: int) -> tuple[Any, np.ndarray]:
    """Symmetric matrices of order n as the rows of a CSR array, and the place i n + j of each of its columns."""
    if hasattr(A, "tocoo"):
        if len(A.shape) != 2 or A.shape[1] != n * n:
            raise ValueError(
                f"A is a sparse matrix of shape {A.shape}, expected a sequence of matrices of shape {(n, n)}, or one"
                f" row of {n * n} entries for each."
            )
        A = xp.to_host(A).tocoo()
        count, owners, places, values = A.shape[0], A.row, A.col.astype(np.int64), _reals(A.data, "A")
    elif isinstance(A, str | dict) or not np.iterable(A):
        raise TypeError(f"A is {A!r:.60}, expected a sequence of symmetric matrices.")
    else:
        parts = [_entries(matrix, f"A[{k}]", n) for k, matrix in enumerate(A)]
        count, owners = len(parts), np.repeat(np.arange(len(parts)), [len(part[0]) for part in parts])
        places, values = map(np.concatenate, zip((np.zeros(0, np.int64), np.zeros(0)), *parts))
    for k in owners[~(abs(values) <= LARGEST_ENTRY)][:1]:
        raise ValueError(f"A[{k}] holds NaN, infinity or a number above 1e150, expected finite and moderate numbers.")
    places, columns = np.unique(np.concatenate([places, places % n * n + places // n]), return_inverse=True)
    table, mirror = (
        scipy.sparse.csr_array((values, (owners, c)), (count, len(places))) for c in columns.reshape(2, -1)
    )
    skew = (table - mirror).tocoo()
    if skew.nnz:
        largest = abs(table).max(axis=1).toarray().ravel()
        for at in np.flatnonzero(abs(skew.data) > 1e-6 * largest[skew.row])[:1]:
            k, column = skew.row[at], skew.col[at]
            raise _asymmetry(f"A[{k}]", places[column] // n, places[column] % n, table[k, column], mirror[k, column])
    return (table + mirror) / 2, places


def _entries(matrix: Any, name: str, n: int) -> tuple[np.ndarray, np.ndarray]:
    matrix = xp.to_host(matrix).tocoo() if hasattr(matrix, "tocoo") else _reals(matrix, name)
    if matrix.shape != (n, n):
        raise ValueError(f"{name} has shape {matrix.shape}, expected {(n, n)} like C. A is a sequence of matrices.")
    if hasattr(matrix, "tocoo"):
        return matrix.row.astype(np.int64) * n + matrix.col, _reals(matrix.data, name)
    return (places := np.flatnonzero(matrix)), matrix.take(places)


def vector(x: Any, name: str, length: int) -> np.ndarray:
    x = np.atleast_1d(_reals(x, name))
    if x.shape != (length,):
        raise ValueError(f"{name} has shape {x.shape}, expected {(length,)}: one number for each matrix in A.")
    for i in np.flatnonzero(~(abs(x) <= LARGEST_ENTRY))[:1]:
        raise ValueError(f"{name}[{i}] is {x[i]}, expected a finite number below 1e150.")
    return x.copy()


def _reals(x: Any, name: str) -> np.ndarray:
    try:
        return xp.to_host(xp.floating(x)).astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} is not an array of real numbers: {error}") from None


def _asymmetry(name: str, i: int, j: int, entry: float, mirrored: float, advice: str = "") -> ValueError:
    return ValueError(
        f"{name} is not symmetric: entry [{i}, {j}] is {entry:g} and entry [{j}, {i}] is {mirrored:g}."
        f" {advice or 'Pass the mean of it and its transpose.'}"
    )
