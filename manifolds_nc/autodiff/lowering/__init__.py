"""Translates a tape's operations into the algebra. What has no entry here is replayed as it was called."""

from collections.abc import Sequence
from typing import Any

import autograd.numpy as anp
import numpy as np

from .. import kernels
from ..algebra import Algebra
from ..arithmetic import is_number
from ..graph import Shape, Value
from ..primitives import norm, scatter
from ..tape import Operation, Tape, getitem
from . import indexing, products

_ARRAYS = (np.ndarray, np.generic)


def lower(tape: Tape, results: Sequence[Any]) -> tuple[Algebra, list[Value], list[Any]]:
    """The graph that computes `results`, with its inputs and its outputs."""
    needed = {x for x in results if type(x) is Operation}
    for operation in reversed(tape.operations):
        if operation in needed:
            needed.update([x for x in operation.args if type(x) is Operation])
    graph, inputs = Algebra(), []
    values: dict[Operation, Value] = {}

    def operand(x: Any) -> Any:
        if type(x) is Operation:
            return values[x]
        return (graph.array(x) if x.ndim else x[()]) if type(x) is np.ndarray else x

    for operation in tape.operations:
        if operation.function is None and operation.args:
            values[operation] = graph.constant(operation.args[0])
        elif operation.function is None:
            values[operation] = graph.input(operation.value.shape, operation.value.dtype)
            inputs.append(values[operation])
        elif operation in needed:
            values[operation] = _lower(graph, operation, list(map(operand, operation.args)))
    return graph, inputs, list(map(operand, results))


def _lower(graph: Algebra, operation: Operation, args: list[Any]) -> Value:
    function, result, kwargs = operation.function, operation.value, operation.kwargs
    if not isinstance(result, _ARRAYS):
        if isinstance(result, tuple | list):
            return graph.call(function.fun, args, (), None, kwargs)
        number = graph.call(function.fun, args, (), None, kwargs)
        return graph.call(np.asarray, (number,), (), np.result_type(result))
    shape, dtype, value = result.shape, result.dtype, None
    if kernels.is_elementwise(function.fun):
        if not kwargs and all(type(x) is Value or is_number(x) for x in args):
            value = graph.elementwise(function.fun, args, dtype)
    elif function in _TRANSLATIONS and dtype.kind == "f" and result.size and "order" not in kwargs:
        arrays = [x for x in (args[:1] if function in _REARRANGING else args) if type(x) is Value]
        if all(x.size and (x.dtype == dtype or function in (getitem, scatter)) for x in arrays):
            value = _TRANSLATIONS[function](graph, shape, *args, **kwargs)
    return value or graph.call(function.fun, args, shape, dtype, kwargs)


def _axes(x: Value, axis: Any) -> list[int]:
    return list(range(x.ndim)) if axis is None else [int(a) % x.ndim for a in np.ravel(axis).tolist()]


def _reshape(graph: Algebra, shape: Shape, x: Value, *args: Any, **kwargs: Any) -> Value | None:
    return None if any(isinstance(arg, str) for arg in args) else graph.reshape(x, shape)


def _transpose(graph: Algebra, shape: Shape, x: Value, axes: Any = None) -> Value:
    axes = axes.constant if type(axes) is Value else axes
    return graph.transpose(x, range(x.ndim)[::-1] if axes is None else _axes(x, axes))


def _swapaxes(graph: Algebra, shape: Shape, x: Value, axis1: int, axis2: int) -> Value:
    axes = list(range(x.ndim))
    axes[axis1], axes[axis2] = axes[axis2], axes[axis1]
    return graph.transpose(x, axes)


def _sum(graph: Algebra, shape: Shape, x: Value, axis: Any = None, *args: Any, **kwargs: Any) -> Value | None:
    plain = not args and all(key == "keepdims" or option is None for key, option in kwargs.items())
    return graph.sum(x, _axes(x, axis), shape) if plain and x.ndim else None


def _mean(graph: Algebra, shape: Shape, x: Value, *args: Any, **kwargs: Any) -> Value | None:
    total = _sum(graph, shape, x, *args, **kwargs)
    return total and graph.scale(total.size / x.size, total)


def _norm(graph: Algebra, shape: Shape, x: Value, ord: Any = None, axis: Any = None, keepdims: Any = 0) -> Value | None:
    if ord not in (None, "fro"):
        return None
    return graph.elementwise(np.sqrt, [graph.sum(graph.multiply(x, x), _axes(x, axis), shape)], x.dtype)


# Their later arguments are shapes and axes, even if they are arrays.
_REARRANGING = {anp.reshape, anp.ravel, anp.expand_dims, anp.squeeze, anp.atleast_1d, anp.atleast_2d, anp.transpose}
_TRANSLATIONS: dict[Any, Any] = {
    **dict.fromkeys(_REARRANGING, _reshape),
    anp.transpose: _transpose,
    anp.swapaxes: _swapaxes,
    anp.sum: _sum,
    getattr(anp.numpy_wrapper, "_primitive_mean", anp.mean): _mean,
    norm: _norm,
    **products.TRANSLATIONS,
    **indexing.TRANSLATIONS,
}
