"""Factorisations of matrices, each by the quickest route for its size and place. One that fails gives NaN."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import scipy  # which loads scipy.linalg on first use
from numpy import (
    concatenate,
    isfinite,
    log,
    stack,
    where,
    zeros_like,
)

from . import cuda, threads, tiny
from .arrays import Array, diagonal, epsilon, matmul, spread
from .cuda import on_device
from .shadow import Shadow

# Up to this order SciPy's bare LAPACK calls are several times quicker than numpy.linalg. Above it they would wake
# SciPy's own BLAS threads, which then fight NumPy's.
_SMALL = 48


def _each(function: Callable[[Array], Array], a: Array) -> Array:
    """`function` of square matrices, with NaN for each one on which it fails."""
    try:
        return function(a)
    except np.linalg.LinAlgError:
        return np.full_like(a, np.nan) if a.ndim == 2 else stack([_each(function, matrix) for matrix in a])


def _is_small(a: Array) -> bool:
    """Whether it is for bare LAPACK, which like NumPy works on float32 in float64."""
    return type(a) is np.ndarray and a.ndim == 2 and len(a) <= _SMALL and a.dtype.char in "df"


def _outcome(result: Array, failed: int, like: Array) -> Array:
    """What bare LAPACK returned, in the precision of its input."""
    return np.full_like(like, np.nan) if failed else result.astype(like.dtype, copy=False)


def cholesky(a: Array) -> Array:
    if _is_small(a):
        factor, failed = scipy.linalg.lapack.dpotrf(a, 1)
        return _outcome(factor, failed, a)
    if tiny.suits(a):
        return tiny.cholesky(a)
    factor = _each(np.linalg.cholesky, a)
    if on_device(a):  # where a failure leaves the factor unfinished, so that its rows have the wrong lengths
        pivots = diagonal(a)
        right = abs((factor * factor).sum(axis=-1) - pivots) < epsilon(a.dtype) ** 0.5 * pivots
        return where(spread((right & (diagonal(factor) > 0)).all(axis=-1), 2), factor, np.nan)
    return factor


def inv(a: Array) -> Array:
    if _is_small(a):
        return solve(a, np.eye(len(a), dtype=a.dtype))
    if not tiny.suits(a):
        return _each(np.linalg.inv, a)
    inverse, determinant, hard = tiny.cofactors(a, a.shape[-1])
    if hard.any():
        inverse[hard], determinant[hard] = _each(np.linalg.inv, a[hard]), 1
    return inverse / spread(determinant, 2)


def det(a: Array) -> Array:
    if not tiny.suits(a):
        return np.linalg.det(a)
    _, result, hard = tiny.cofactors(a, 1)
    result[hard] = np.linalg.det(a[hard])
    return result


def slogdet(a: Array) -> tuple[Array, Array]:
    if not tiny.suits(a):
        return np.linalg.slogdet(a)
    _, result, hard = tiny.cofactors(a, 1)
    result[hard] = 1
    signs, logs = np.sign(result), log(abs(result))
    signs[hard], logs[hard] = np.linalg.slogdet(a[hard])
    return signs, logs


def solve(a: Array, b: Array) -> Array:
    """As `numpy.linalg.solve`, which may raise where this gives NaN."""
    if _is_small(a) and b.ndim <= 2 and b.size <= _SMALL**2 and b.dtype == a.dtype:
        _, _, x, failed = scipy.linalg.lapack.dgesv(a, b)
        return _outcome(x, failed, b)
    if not (tiny.suits(a) and a.shape[:-1] == b.shape[:-1]):
        return np.linalg.solve(a, b)
    adjugate, determinant, hard = tiny.cofactors(a, a.shape[-1])
    adjugate[hard], determinant[hard] = 0, 1
    x = matmul(adjugate / spread(determinant, 2), b)
    x[hard] = np.linalg.solve(a[hard], b[hard])
    return x


def inv_lower(a: Array) -> Array:
    """The inverse of lower triangular matrices, several times quicker than the general one."""
    if _is_small(a):
        inverse, failed = scipy.linalg.lapack.dtrtri(a, 1)
        return _outcome(inverse, failed, a)
    if tiny.suits(a):
        return tiny.inv_lower(a)
    if on_device(a) or a.shape[-1] <= _SMALL:
        return inv(a)
    half, inverse = a.shape[-1] // 2, zeros_like(a)
    first, last = inv_lower(a[..., :half, :half]), inv_lower(a[..., half:, half:])
    inverse[..., :half, :half], inverse[..., half:, half:] = first, last
    inverse[..., half:, :half] = -last @ a[..., half:, :half] @ first
    return inverse


def solve_unit_lower(a: Array, b: Array) -> Array:
    """x with (I + L) x = b, where L is what lies below the diagonal of `a`. Overflow in one row spares earlier ones."""
    if on_device(a):
        return cuda.cupyx("linalg").solve_triangular(a, b, lower=True, unit_diagonal=True)
    solve = scipy.linalg.lapack.dtrtrs if a.dtype.char == "d" else scipy.linalg.lapack.strtrs
    return stack([solve(a.T, column, lower=0, trans=1, unitdiag=1)[0] for column in b.T], axis=1)


def _finite_part(a: Array) -> tuple[Array, Array]:
    """`a` with zeros for its matrices that are not finite, and a factor a matrix: NaN for those, else one."""
    finite = isfinite(a).all(axis=(-2, -1))[..., None]
    return where(finite[..., None], a, 0), where(finite, 1, np.nan).astype(a.real.dtype)


def _worth_sharing(a: Array) -> bool:
    """Whether this is a long batch of matrices that are so small that LAPACK takes each on one core."""
    return type(a) is np.ndarray and a.ndim > 2 and a.shape[-1] <= 25 and a.size > 40_000 and len(a) >= 16


def eigh(a: Array) -> tuple[Array, Array]:
    """Rising eigenvalues, and eigenvectors in columns."""
    if _is_small(a) and len(a) <= 25:  # above, divide and conquer is quicker
        values, vectors, failed = scipy.linalg.lapack.dsyev(a, 1, 1)
        values = values * np.nan if failed else values
        return values.astype(a.dtype, copy=False), vectors.astype(a.dtype, copy=False)
    if tiny.suits(a) and a.shape[-1] > 1:
        return tiny.eigh(a)
    if not on_device(a):
        with suppress(np.linalg.LinAlgError):
            if _worth_sharing(a):
                values, vectors = zip(*threads.each(np.linalg.eigh, np.array_split(a, threads.cores())))
                return concatenate(values), concatenate(vectors)
            return np.linalg.eigh(a)
    a, factor = _finite_part(a)
    values, vectors = np.linalg.eigh(a)
    return values * factor, vectors


def expm(a: Array) -> Array:
    if not on_device(a):
        return a if type(a) is Shadow else scipy.linalg.expm(a)
    if a.ndim > 2:
        return stack([expm(matrix) for matrix in a])
    a, factor = _finite_part(a)
    return cuda.cupyx("linalg").expm(a) * factor


def eigvalsh(a: Array) -> Array:
    if tiny.suits(a) and a.shape[-1] > 1:
        return tiny.eigh(a, vectors=False)[0]
    a, factor = _finite_part(a)
    if _worth_sharing(a):
        return concatenate([*threads.each(np.linalg.eigvalsh, np.array_split(a, threads.cores()))]) * factor
    return np.linalg.eigvalsh(a) * factor


def svd(a: Array) -> tuple[Array, Array, Array]:
    """The thin decomposition `u, s, vt`."""
    a, factor = _finite_part(a)
    u, s, vt = np.linalg.svd(a, full_matrices=False)
    return u * factor[..., None], s * factor, vt


def singular_values(a: Array) -> Array:
    a, factor = _finite_part(a)
    return np.linalg.svd(a, compute_uv=False) * factor
