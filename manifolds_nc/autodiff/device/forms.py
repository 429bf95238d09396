"""The form that each recorded operation takes on the GPU."""

import inspect
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.numpy import numpy_vjps, numpy_wrapper

from ...backend import Array, cuda, xp
from ...backend.shadow import Refusal
from .. import kernels
from ..graph import Shape
from ..primitives import add_at, scatter
from ..tape import getitem, is_ours


def form(function: Callable[..., Any], args: Any, kwargs: Any) -> Callable[..., Any]:
    """A function that does to CuPy's arrays what this one does to NumPy's, or else an error that names it."""
    name = function.__name__
    special = getattr(sys.modules.get("scipy.special"), name, None) is function
    if function in _FORMS:
        return _FORMS[function]
    if function in _PORTABLE or is_ours(function):
        return function
    cupy, found = cuda.cupy(), None
    if special:
        found = _SPECIAL.get(name) or getattr(cuda.cupyx("special"), name, None)
    for host, device in (np, cupy), (np.linalg, cupy.linalg), (np.fft, cupy.fft):
        found = getattr(device, name, None) if getattr(host, name, None) is function else found
    if found is None:
        raise Refusal(f"it uses {name}, which has no form on the GPU")
    if inspect.isfunction(found):
        try:
            inspect.signature(found).bind(*args, **kwargs)
        except TypeError as error:
            raise Refusal(f"it gives {name} arguments that CuPy does not take ({error})") from None
    return found


def _broadcast(x: Array, shape: Shape) -> Array:
    cupy = cuda.cupy()
    return cupy.broadcast_to(cupy.asarray(x), shape).copy()


def _scatter(shape: Shape, dtype: Any, *indices_and_values: Any) -> Array:
    return add_at(cuda.cupy().zeros(shape, dtype), *indices_and_values)


def _solve(a: Array, b: Array) -> Array:
    """CuPy's does not broadcast."""
    columns = b[:, None] if b.ndim == 1 else b
    batch = np.broadcast_shapes(a.shape[:-2], columns.shape[:-2])
    x = np.linalg.solve(*(xp.broadcast_to(y, batch + y.shape[-2:]) for y in (a, columns)))
    return x[..., 0] if b.ndim == 1 else x


def _logsumexp(a: Array, axis: Any = None, b: Any = 1, keepdims: bool = False) -> Array:
    """CuPy's waits for the device."""
    a = a if isinstance(b, int | float) else xp.where(b == 0, -np.inf, a)
    largest = a.max(axis=axis, keepdims=True)
    largest = xp.where(xp.isfinite(largest), largest, 0)
    total = xp.log((b * xp.exp(a - largest)).sum(axis=axis, keepdims=True)) + largest
    return total if keepdims else total.squeeze(axis)


def _tensordot_adjoint(first: bool, other: Array, g: Array, axes: Any, a: int, b: int) -> Array:
    """autograd's, whose products NumPy hands to CuPy. But CuPy's takes no single number."""
    if g.ndim or not other.ndim:
        rule = numpy_vjps.tensordot_adjoint_0 if first else numpy_vjps.tensordot_adjoint_1
        return rule.fun(other, g, axes, a, b)
    own, others = (
        [np.arange(a)] * 2 if type(axes) is int else [np.atleast_1d(x) % a for x in axes][:: 1 if first else -1]
    )
    return g * other.transpose(others[own.argsort()].tolist())


def _dot_adjoint(first: bool, other: Array, g: Array, a_meta: Any, b_meta: Any) -> Array:
    """`dot` is `tensordot` over the last axis and the last but one."""
    a, b = a_meta[1], b_meta[1]
    if a and b:
        result = _tensordot_adjoint(first, other, g, ([a - 1], [max(b - 2, 0)]), a, b)
    else:
        result = g * other if (a if first else b) else (g * other).sum()
    return result.astype((a_meta if first else b_meta)[2], copy=False)


def _truncate_or_pad(x: Array, shape: Shape) -> Array:
    common, result = tuple(map(slice, map(min, x.shape, shape))), xp.zeros(tuple(shape), x)
    result[common] = x[common]
    return result


def _array(args: Any, kwargs: Any, x: Array) -> Array:
    return cuda.cupy().array(x, *args, **kwargs)


_FORMS: dict[Any, Callable[..., Any]] = {
    kernels.broadcast: _broadcast,
    kernels.take: lambda x, indices, axis: x.take(indices, axis),
    scatter.fun: _scatter,
    anp.fft.truncate_pad.fun: _truncate_or_pad,
    numpy_wrapper._astype.fun: lambda x, dtype, **_: x.astype(dtype),
    np.linalg.cholesky: xp.cholesky,
    np.linalg.eigh: lambda a, UPLO="L": xp.eigh(a if UPLO == "L" else xp.transpose(a)),
    np.linalg.solve: _solve,
    anp.concatenate_args.fun: lambda axis, *arrays: xp.concatenate(arrays, axis),
    anp.array_from_args.fun: lambda args, kwargs, *x: _array(args, kwargs, xp.stack([*map(cuda.cupy().asarray, x)])),
    numpy_wrapper._array_from_scalar_or_array.fun: _array,
    anp.make_diagonal.fun: lambda d, *_, **__: xp.where(xp.eye(d.shape[-1], d) > 0, d[..., None], 0),
    numpy_vjps.dot_adjoint_0.fun: partial(_dot_adjoint, True),
    numpy_vjps.dot_adjoint_1.fun: partial(_dot_adjoint, False),
    numpy_vjps.tensordot_adjoint_0.fun: partial(_tensordot_adjoint, True),
    numpy_vjps.tensordot_adjoint_1.fun: partial(_tensordot_adjoint, False),
}
_SPECIAL: dict[str, Any] = {
    "logsumexp": _logsumexp,
    "polygamma": lambda n, x: cuda.cupyx("special").polygamma(cuda.cupy().asarray(n), x),
}
_PORTABLE = {getitem.fun, np.matmul}
# Functions whose later arguments are arrays, even if they are integers or single numbers. Elsewhere those are axes,
# sizes or options, which CuPy wants on the host.
TAKE_ARRAYS = {
    np.dot, np.inner, np.outer, np.kron, np.cross, np.einsum, np.matmul, np.linalg.solve, anp.concatenate_args.fun,
    numpy_vjps.dot_adjoint_0.fun, numpy_vjps.dot_adjoint_1.fun,
}  # fmt: skip
TAKE_OPTIONS = {
    np.reshape, np.transpose, np.moveaxis, np.tile, np.repeat, np.roll, np.pad, np.split, np.array_split, np.hsplit,
    np.vsplit, np.dsplit, np.broadcast_to, np.squeeze, np.expand_dims, np.flip,
}  # fmt: skip
