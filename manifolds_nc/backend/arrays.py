"""Making arrays like others, and products and lengths of them."""

import math
from functools import cache, lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy import (
    einsum,
    stack,
    where,
)

from . import cuda, tiny
from .cuda import on_device, place
from .shadow import Shadow

Array: TypeAlias = Any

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
