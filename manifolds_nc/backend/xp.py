"""The closed list of array operations that the library may use, beside arrays' own operators and methods.

NumPy hands the functions imported here to whichever library owns their arguments (NEP 13 and 18), so they cost
nothing extra. Each exists in CuPy with the same meaning. The functions defined here cover what differs: new arrays
are made `like` another, and a failed factorisation gives NaN and does not raise.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any, TypeAlias

import numpy as np
import scipy  # which loads scipy.linalg on first use
from numpy import (
    arctan2,
    broadcast_arrays,
    broadcast_to,
    concatenate,
    cos,
    cosh,
    cumsum,
    einsum,
    exp,
    isfinite,
    log,
    log1p,
    maximum,
    minimum,
    sin,
    sinc,
    sinh,
    sort,
    sqrt,
    stack,
    where,
    zeros_like,
)
from numpy.linalg import qr

from . import cuda, threads, tiny
from .cuda import on_device, place
from .shadow import Shadow

__all__ = [
    "arctan2", "broadcast_arrays", "broadcast_to", "concatenate", "cos", "cosh", "cumsum",
    "einsum", "exp", "isfinite", "log", "log1p", "maximum", "minimum", "on_device", "place", "qr", "sin", "sinc",
    "sinh", "sort", "sqrt", "stack", "where", "zeros_like",
]  # fmt: skip

Array: TypeAlias = Any

# Up to this order SciPy's bare LAPACK calls are several times quicker than numpy.linalg. Above it they would wake
# SciPy's own BLAS threads, which then fight NumPy's.
_SMALL = 48
DRAWN_ON_HOST = 1 << 16  # so few random numbers do not repay seeding a generator on the GPU


@cache
def epsilon(dtype: Any) -> float:
    return float(np.finfo(dtype).eps)


@cache
def huge(dtype: Any) -> float:
    """The size from which squares are about to overflow."""
    return math.sqrt(float(np.finfo(dtype).max)) / 16


def floating(x: Any) -> Array:
    """`x` as an array of float32 or float64; lists and integers become float64."""
    if type(x) is not np.ndarray and not (on_device(x) or type(x) is Shadow):
        x = np.asarray(x)
    if x.dtype.kind == "c":
        raise TypeError("found complex numbers, expected real ones")
    return x if x.dtype.char in "fd" else x.astype(np.float32 if x.dtype.char == "e" else np.float64)


def is_operator(x: Any) -> bool:
    """Whether `x` is a SciPy sparse matrix or linear operator, without importing either."""
    return hasattr(x, "tocsr") or hasattr(x, "rmatvec")


def _owner(like: Array) -> Any:
    return cuda.cupy() if type(like) is not np.ndarray and on_device(like) else np


def asarray(x: Any, like: Array) -> Array:
    """`x` with the dtype, and on the device, of `like`. A sparse matrix stays sparse."""
    owner = _owner(like)
    if hasattr(x, "tocsr"):
        return place(x if x.dtype == like.dtype else x.astype(like.dtype), owner is not np)
    return owner.asarray(place(x, False) if owner is np else x, dtype=like.dtype)


def to_host(x: Array) -> Any:
    return place(x, False) if hasattr(x, "tocsr") else np.asarray(place(x, False))


def floats(*scalars: Any) -> list[float]:
    """Several results of reductions, for one wait on the GPU."""
    if not isinstance(scalars[0], float) and all(map(on_device, scalars)):
        return stack(scalars).tolist()
    return list(map(float, scalars))


def zeros(shape: int | tuple[int, ...], like: Array) -> Array:
    return _owner(like).zeros(shape, dtype=like.dtype)


def eye(n: int, like: Array) -> Array:
    return _owner(like).eye(n, dtype=like.dtype)


def normal(rng: np.random.Generator, shape: int | tuple[int, ...], like: Array) -> Array:
    if hasattr(like, "noise"):  # an opaque tangent vector
        return like.noise(rng)
    rng.standard_normal()  # out of step with a point that was drawn from the same seed
    if on_device(like) and np.prod(shape) > DRAWN_ON_HOST:
        return cuda.cupy().random.default_rng(int(rng.integers(2**63))).standard_normal(shape, like.dtype)
    return asarray(rng.standard_normal(shape), like)


def transpose(a: Array) -> Array:
    return a.swapaxes(-1, -2)


def matmul(a: Array, *others: Array) -> Array:
    """The product of matrices, from the left. It is quicker than `@` on small ones, alone or in batches."""
    for b in others:
        if a.ndim == 2 == b.ndim:
            a = a.dot(b) if a.size < 4096 else a @ b
        elif type(a) is type(b) is np.ndarray and tiny.suits_product(a.shape, b.shape):
            a = tiny.matmul(a, b)
        else:
            a = a @ b
    return a


def symmetric(a: Array) -> Array:
    return 0.5 * (a + a.swapaxes(-1, -2))


def skew(a: Array) -> Array:
    return 0.5 * (a - a.swapaxes(-1, -2))


def diagonal(a: Array) -> Array:
    return a.diagonal(0, -2, -1)


def inner(a: Array, b: Array, axes: int = 1) -> Array:
    """Sums of products over this many last axes."""
    if a.ndim == axes == b.ndim:
        return a.dot(b) if axes == 1 else np.vdot(a, b)
    if axes == 1 and type(a) is type(b) is np.ndarray:
        return (a * b) @ _ones(a.shape[-1], a.dtype) if a.shape[-1] <= 8 else np.vecdot(a, b)
    letters = "abcdefghijklmnop"[:axes]
    return einsum(f"...{letters},...{letters}->...", a, b)


def column_dots(a: Array, b: Array) -> Array:
    """The inner products of the columns of matrices, in a row."""
    if type(a) is type(b) is np.ndarray and a.ndim == 2 == b.ndim and a.size < 4096:
        return _ones(len(a), a.dtype).dot(a * b)[None]
    return einsum("...ij,...ij->...j", a, b)[..., None, :]


@lru_cache(64)
def _ones(n: int, dtype: Any) -> Array:
    return np.ones(n, dtype)


def spread(x: Array, axes: int = 1) -> Array:
    """One number a point, shaped to multiply points that have this many axes."""
    return x.reshape(x.shape + (1,) * axes) if x.ndim else x


def dot(a: Array, b: Array, axes: int = 1) -> Array:
    """`inner`, shaped to multiply `a` and `b`."""
    return a.dot(b) if a.ndim == 1 == b.ndim else spread(inner(a, b, axes), axes)


def ratio(a: Array, b: Array, otherwise: float = 0) -> Array:
    """`a / b`, or `otherwise` where `b` is zero."""
    if type(b) is np.ndarray and b.all() or type(b) is np.float64 and b:
        return a / b
    zero = b == 0
    return where(zero, otherwise, a / where(zero, 1, b))


def length(v: Array, square: float | None = None) -> float:
    """The Euclidean norm of all entries, also where the sum of their squares, if given, has left the range."""
    if square is not None and 1e-30 < square < 1e30:
        return math.sqrt(square)
    v = v.ravel()
    norm = math.sqrt(v.dot(v) if square is None else square)
    if 1e-15 < norm < 1e15 or v.size == 0:
        return norm
    largest = float(abs(v).max())
    if not 0 < largest < math.inf:
        return largest
    v = v / largest
    return largest * math.sqrt(v.dot(v))


def _each(function: Callable[[Array], Array], a: Array) -> Array:
    """`function` of square matrices, with NaN for each one on which it fails."""
    try:
        return function(a)
    except np.linalg.LinAlgError:
        return np.full_like(a, np.nan) if a.ndim == 2 else stack([_each(function, matrix) for matrix in a])


def _is_small(a: Array) -> bool:
    """Whether it is for bare LAPACK, which like NumPy works on float32 in float64."""
    return type(a) is np.ndarray and a.ndim == 2 and len(a) <= _SMALL and a.dtype.char in "df"


def cholesky(a: Array) -> Array:
    if _is_small(a):
        factor, failed = scipy.linalg.lapack.dpotrf(a, 1)
        return np.full_like(a, np.nan) if failed else factor.astype(a.dtype, copy=False)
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
        return np.full_like(b, np.nan) if failed else x.astype(a.dtype, copy=False)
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
        return np.full_like(a, np.nan) if failed else inverse.astype(a.dtype, copy=False)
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
