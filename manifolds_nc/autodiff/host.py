"""Arranges a graph for NumPy, which is slow along short axes and on batches of small matrices.

Work on tall, thin arrays is done on their transposes, so that the innermost loop is the long one.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..backend import tiny, xp
from . import kernels
from .algebra import Algebra
from .arithmetic import is_number
from .codegen import compile_graph, schedule
from .graph import Value

_SHORT, _LARGE = 6, 1024
# Equal to NumPy's but for rounding, and for giving NaN where those raise.
_QUICKER = {getattr(np.linalg, name): getattr(xp, name) for name in ("inv", "det", "slogdet", "cholesky", "solve")}


def compile_for_host(
    graph: Algebra, inputs: Sequence[Value], outputs: Sequence[Any], later: Sequence[Value] = ()
) -> Callable[..., Any]:
    steps = schedule(graph, outputs, ())[0]
    if any(map(_is_thin, steps)):
        layout = _Layout(graph, (*inputs, *later))
        for value in steps:
            layout.add(value)
        graph, outputs = layout.new, [layout.result(x) for x in outputs]
        inputs, later = ([layout.upright[x] for x in group] for group in (inputs, later))
        steps = schedule(graph, outputs, ())[0]
    linear = [value for value in steps if value.function in _QUICKER]
    odd = {value.function for value in linear if value.kwargs or not _are_reals(value.args)}
    forms = {value.function: _QUICKER[value.function] for value in linear if value.function not in odd}
    sums = [value for value in steps if value.function is np.logaddexp]
    if any(value.size >= _LARGE for value in sums) and all(x.dtype == float for value in sums for x in value.operands):
        forms[np.logaddexp] = _logaddexp
    return compile_graph(graph, inputs, outputs, later, forms=forms)


def _are_reals(args: Sequence[Any]) -> bool:
    return all(type(x) is Value and x.dtype.char in "fd" and x.size for x in args)


def _lengths(x: Any) -> list[int]:
    return [n for n in x.shape if n != 1] if type(x) is Value else []


def _is_thin(x: Value) -> bool:
    return x.size >= _LARGE and (lengths := _lengths(x))[-1] <= _SHORT and lengths[0] > 4 * _SHORT


def _logaddexp(a: Any, b: Any, **options: Any) -> Any:
    """NumPy's branches on each entry, and takes half as long again. `fmin` passes over infinity less infinity."""
    return np.add(np.maximum(a, b), np.log1p(np.exp(np.fmin(-abs(a - b), 0))), **options)


def _packed(x: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(x)


def _small_products(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return tiny.matmul(a.T, b.T).T


class _Layout:
    """Each value is computed `upright`, or else `flipped`: with its axes in the opposite order."""

    def __init__(self, graph: Algebra, inputs: Sequence[Value]) -> None:
        self.graph, self.new = graph, Algebra()
        self.upright = {x: self.new.input(x.shape, x.dtype) for x in inputs}
        self.flipped: dict[Value, Value] = {}
        self.copies: dict[Value, Value] = {}  # of constants, flipped

    def add(self, value: Value) -> None:
        inherits = any(x in self.flipped and len(_lengths(x)) > 1 for x in value.operands)
        wanted = inherits or any(map(_is_thin, (value, *value.operands)))
        if flipped := wanted and value.dtype is not None and not value.kwargs and self._flipped(value):
            self.flipped[value] = flipped
        else:
            self.upright[value] = self.new.repeat(self.graph, value, list(map(self._view, value.args)))

    def result(self, x: Any) -> Any:
        return self._pack(self._view(x)) if type(x) is Value and x in self.flipped else self._view(x)

    def _turn(self, x: Value) -> Value:
        return self.new.transpose(x, range(x.ndim)[::-1])

    def _view(self, x: Any) -> Any:
        flipped = type(x) is Value and self.flipped.get(x)
        return self._turn(flipped) if flipped else self.new.taken(x, self.upright)

    def _pack(self, x: Value) -> Value:
        if x.constant is not None:
            return self.new.constant(_packed(x.constant)) if x.ndim else x
        return self.new.call(_packed, (x,), x.shape, x.dtype) if len(_lengths(x)) > 1 else x

    def _operand(self, x: Any, ndim: int = 0) -> Any:
        """Flipped, and shaped to broadcast as it did among arrays of this many axes."""
        if type(x) is not Value or not x.ndim:
            return self._view(x)
        if x.constant is not None and x not in self.copies:
            self.copies[x] = self.new.constant(_packed(x.constant.T))
        y = self.flipped.get(x) or self.copies.get(x) or self._pack(self._turn(self._view(x)))
        return self.new.reshape(y, y.shape + (1,) * (ndim - x.ndim))

    def _flipped(self, value: Value) -> Value | None:
        new, function, args, shape = self.new, value.function, value.args, value.shape[::-1]
        if function is kernels.reshape or function is kernels.transpose:
            if not (x := self.flipped.get(args[0])):
                return None
            if function is kernels.transpose:
                return new.transpose(x, [x.ndim - 1 - axis for axis in reversed(args[1])])
            return new.reshape(x, shape) if _lengths(value) == _lengths(args[0]) else None
        if value in self.graph.summed:
            x, *other = map(self._operand, args)
            x = new.call(np.multiply, (x, *other), x.shape, x.dtype) if other else x
            return new.sum(x, [x.ndim - 1 - axis for axis in self.graph.summed[value]], shape)
        if value in self.graph.added:
            indices, axis = self.graph.added[value]
            return new.adder(self._operand(args[0]), self._operand(indices).constant, shape, value.ndim - 1 - axis)
        if function is kernels.take:
            x, indices = map(self._operand, args[:2])
            return new.call(function, (x, indices, x.ndim - 1 - args[2]), shape, value.dtype)
        if function is kernels.broadcast:
            return new.call(function, (self._operand(args[0], value.ndim), shape), shape, value.dtype)
        if function is np.matmul and _are_reals(args) and min(x.ndim for x in args) > 1:
            a, b = args
            if tiny.suits_product(a.shape, b.shape):
                return new.call(_small_products, [self._operand(x) for x in args], shape, value.dtype)
            if value.ndim == 2 and a.shape[1] <= _SHORT and _is_thin(value):
                return new.call(function, [self._turn(self._view(x)) for x in (b, a)], shape, value.dtype)
        if kernels.is_elementwise(function) and all(type(x) is Value or is_number(x) for x in args):
            return new.call(function, [self._operand(x, value.ndim) for x in args], shape, value.dtype)
        return None
