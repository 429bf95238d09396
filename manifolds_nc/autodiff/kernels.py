"""The operations of a replayed program that are not plain NumPy functions. Factories fix what a shape decides."""

import math
from collections.abc import Callable
from functools import lru_cache
from string import ascii_letters
from typing import Any

import numpy as np

from ..backend import Array, xp
from .graph import Shape


def _fresh(function: Any) -> Callable[..., Array]:
    """Marks a function whose result shares no memory with its arguments."""
    function.fresh = True
    return function


def is_elementwise(function: Any) -> bool:
    return function is scale or function is np.where or type(function) is np.ufunc and function.signature is None


def scale(factor: float, x: Array, out: Array = None) -> Array:
    return np.multiply(factor, x, out=out)


def reshape(x: Array, shape: Shape) -> Array:
    return x.reshape(shape)


def transpose(x: Array, axes: Shape) -> Array:
    return x.transpose(axes)


def broadcast(x: Array, shape: Shape, out: Array = None) -> Array:
    """A full copy: BLAS cannot read a view with zero strides."""
    out = np.empty(shape, x.dtype) if out is None else out
    out[...] = x
    return out


def take(x: Array, indices: Array, axis: int, out: Array = None) -> Array:
    """Indexing by a constant array, which the recording has shown to be in range."""
    return x.take(indices, axis, out, "wrap")


@lru_cache(1024)
def summation(shape: Shape, axes: Shape, dtype: Any) -> Callable[[Array], Array]:
    """Sums over short or leading axes go through BLAS, which is several times quicker there than `sum`."""
    count, size = math.prod(shape[axis] for axis in axes), math.prod(shape)
    adjacent = axes == tuple(range(axes[0], axes[-1] + 1))
    if not adjacent or size in (0, count) or size < 256 or count > (1 << 16 if dtype == np.float64 else 256):
        return _fresh(lambda x: np.add.reduce(x, axes))
    before, after = shape[: axes[0]], shape[axes[-1] + 1 :]
    ones = np.ones(count, dtype)
    if not after:
        return _fresh(lambda x: x.reshape(-1, count).dot(ones).reshape(before))
    return _fresh(lambda x: (ones @ x.reshape(-1, count, math.prod(after))).reshape(before + after))


@lru_cache(1024)
def sum_of_products(shape: Shape, axes: Shape) -> Callable[[Array, Array], Array]:
    if len(axes) == len(shape):
        return np.vdot
    letters = ascii_letters[: len(shape)]
    subscripts = f"{letters},{letters}->{''.join(c for axis, c in enumerate(letters) if axis not in axes)}"
    return _fresh(lambda a, b: np.einsum(subscripts, a, b))


def scatter_rows(indices: np.ndarray, shape: Shape, axis: int, dtype: Any) -> Callable[[Array], Array]:
    """The adjoint of `take` into an array of this shape. Each form is many times quicker than `np.add.at`."""
    length, inner = shape[axis], math.prod(shape[axis + 1 :])
    indices = indices.ravel() % length
    if inner == 1 and indices.size >= max(16 * length, 1024) and (indices[1:] >= indices[:-1]).all():
        starts = np.flatnonzero(np.diff(indices, prepend=-1))
        present, seen = indices[starts], (math.prod(shape[:axis]), -1)

        def add_runs(g: Array) -> Array:
            total = np.zeros(shape, dtype)
            total.reshape(seen)[:, present] = np.add.reduceat(g.reshape(seen), starts, 1)
            return total

        return _fresh(add_runs)
    if axis == 0 and inner > 1 and indices.size * inner > 4096:
        from scipy.sparse import csc_array

        count = indices.size
        adder = csc_array((np.ones(count, dtype), indices, np.arange(count + 1)), shape=(length, count))
        return _fresh(lambda g: (adder @ g.reshape(count, inner)).reshape(shape))
    size = math.prod(shape)
    targets = np.arange(size).reshape(shape).take(indices, axis).ravel()
    return _fresh(lambda g: np.bincount(targets, g.ravel(), size).astype(dtype, copy=False).reshape(shape))


def is_symmetric(a: np.ndarray) -> bool:
    """Compared in tiles, which stay in the cache and let most matrices fail at once."""
    n, tile = a.shape[-1], a.shape[-1] if xp.on_device(a) else 128
    return a.shape[-2] == n and all(
        np.array_equal(a[..., i : i + tile, j : j + tile], a[..., j : j + tile, i : i + tile].swapaxes(-1, -2))
        for i in range(0, n, tile)
        for j in range(i, n, tile)
    )


def is_identity(a: np.ndarray) -> bool:
    n = len(a)
    return a.shape == (n, n) and n > 0 and bool(a[0, 0] == 1 and (a.diagonal() == 1).all() and np.count_nonzero(a) == n)
