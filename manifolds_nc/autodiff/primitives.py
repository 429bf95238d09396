"""Operations that autograd lacks and that recordings rely on."""

from collections.abc import Callable
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.core import primitive_vjps
from autograd.extend import JVPNode, VJPNode, defvjp, defvjp_argnum, primitive, register_notrace

from ..backend import Array, cuda, xp
from ..backend.shadow import shaped


def piecewise_constant(function: Callable[..., Any]) -> Callable[..., Any]:
    """An operation that is recorded and replayed, but through which no derivative flows."""
    wrapped = primitive(function)
    register_notrace(VJPNode, wrapped)
    register_notrace(JVPNode, wrapped)
    return wrapped


@primitive
@shaped(lambda matrix, x: matrix.shape[:1] + x.shape[1:])
def sparse_product(matrix: Any, x: Array) -> Array:
    """A constant sparse matrix or linear operator, times a vector or a matrix."""
    if xp.on_device(matrix) and not xp.on_device(x):  # a constant within a recording, which keeps those on the host
        return xp.to_host(matrix @ xp.place(np.asarray(x), True))
    return matrix @ x


defvjp(sparse_product, lambda _, matrix, x: lambda g: sparse_product(matrix.T, g), argnums=[1])


@primitive
def scatter(shape: tuple[int, ...], dtype: Any, *indices_and_values: Any) -> Array:
    """The adjoint of indexing: zeros, with each value added at its index. One call serves all reads of an array."""
    return add_at(np.zeros(shape, dtype), *indices_and_values)


def add_at(total: Array, *indices_and_values: Any) -> Array:
    for index, value in zip(indices_and_values[::2], indices_and_values[1::2]):
        if is_basic(index):
            total[index] += value
        else:
            np.add.at(total, index, value)
    return total


defvjp_argnum(scatter, lambda argnum, _, args, kwargs: lambda g: g[args[argnum - 1]])


@primitive
def pick(x: Array, *index: Any) -> Array:
    """`x[index]` with the index's parts as arguments, so that a recording sees those that vary."""
    return x[index]


@primitive
def unpick(g: Array, like: tuple[Any, ...], *index: Any) -> Array:
    return add_at((cuda.cupy() if xp.on_device(g) else np).zeros(*like), index, g)


defvjp(pick, lambda _, x, *index: lambda g: unpick(g, (x.shape, x.dtype), *index))
defvjp(unpick, lambda _, g, like, *index: lambda h: pick(h, *index))


norm = getattr(anp.linalg, "_primitive_norm", anp.linalg.norm)  # the primitive, which newer releases wrap
_autograds_norm_rule = primitive_vjps[norm]


def norm_rule(positions: Any, result: Any, args: Any, kwargs: Any) -> Any:
    """autograd's rule is silently wrong under `keepdims` and for negative pairs of axes. Give it neither."""
    x, given = args[0], dict(zip(("ord", "axis", "keepdims"), args[1:]), **kwargs)
    axis, shape = given.get("axis"), anp.shape(x)
    axes = range(len(shape)) if axis is None else sorted(int(a) % len(shape) for a in np.atleast_1d(axis))
    kept = tuple(length for a, length in enumerate(shape) if a not in axes)
    options = {"ord": given.get("ord"), "axis": None if axis is None else tuple(axes) if len(axes) > 1 else axes[0]}
    rule = _autograds_norm_rule(positions, anp.reshape(result, kept), (x,), options)
    return lambda g: rule(anp.reshape(g, kept))


_BASIC = (int, slice, np.integer)


def is_basic(index: Any) -> bool:
    """Whether an index holds no array, so that it reads each entry at most once."""
    parts = index if type(index) is tuple else (index,)
    return all(part is None or part is ... or isinstance(part, _BASIC) for part in parts)
