"""Builds a graph from elementwise arithmetic, in a normal form that saves work and makes equal expressions meet.

Constant factors, broadcasts and transpositions move outwards, where they merge or cancel. Only rounding changes.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import kernels
from .graph import Graph, Shape, Value

_NUMBERS = (int, float, np.floating, np.integer)


def is_number(x: Any) -> bool:
    return isinstance(x, _NUMBERS)


def shape_of(x: Any) -> Shape:
    return x.shape if type(x) is Value else ()


def made_by(x: Any, function: Any) -> bool:
    return type(x) is Value and x.function is function


def split_factor(x: Any) -> tuple[float, Any]:
    # Moving an extreme factor could make an intermediate result overflow.
    return x.args if type(x) is Value and x.function is kernels.scale and 1e-6 < abs(x.args[0]) < 1e6 else (1.0, x)


def joint_shape(*shapes: Shape) -> Shape:
    joint: Shape = ()
    for shape in shapes:
        if shape != joint:
            joint = np.broadcast_shapes(joint, shape) if joint and shape else joint or shape
    return joint


class Arithmetic(Graph):
    """Methods take values and numbers. Those that build arithmetic expect one real floating dtype throughout."""

    def __init__(self) -> None:
        super().__init__()
        self.symmetric: set[Value] = set()  # in their last two axes, whatever the inputs

    def array(self, array: np.ndarray) -> Any:
        """A constant. One whose entries are all equal is a broadcast number."""
        if array.dtype.kind == "f" and array.size:
            first = array.flat[0]
            if first == array.flat[-1] == array.flat[array.size // 2] and (array == first).all():
                return self.call(kernels.broadcast, (first, array.shape), array.shape, array.dtype)
        if array.ndim > 1 and abs(array.strides[-2]) < abs(array.strides[-1]):
            return self.transpose(self.constant(array.swapaxes(-1, -2)))  # so that a symmetric one meets its transpose
        return self.constant(array)

    def broadcast(self, x: Value, shape: Shape) -> Value:
        if x.shape == shape:
            return x
        factor, x = split_factor(x)
        inner = x.args[0] if x.function is kernels.broadcast else x
        inner = self.scale(factor, inner) if type(inner) is Value else inner
        return self.call(kernels.broadcast, (inner, shape), shape, x.dtype)

    def scale(self, factor: float, x: Value) -> Value:
        if (factor := float(factor)) == 1:
            return x
        if x.function is kernels.broadcast and type(x.args[0]) is Value:
            return self.broadcast(self.scale(factor, x.args[0]), x.shape)
        inner, base = split_factor(x)
        if inner != 1 and 1e-6 < abs(factor) < 1e6:
            return self.scale(factor * inner, base)
        return self._plain(kernels.scale, (factor, x), x.shape, x.dtype)

    def reshape(self, x: Value, shape: Shape) -> Value:
        factor, x = split_factor(x)
        x = x.args[0] if x.function is kernels.reshape else x
        if x.shape != shape:
            x = self.constant(x.constant.reshape(shape)) if x.constant is not None else (
                self.call(kernels.reshape, (x, shape), shape, x.dtype)
            )  # fmt: skip
        return self.scale(factor, x)

    def transpose(self, x: Value, axes: Sequence[int] | None = None) -> Value:
        """By default the last two axes change places."""
        axes = (*range(x.ndim - 2), x.ndim - 1, x.ndim - 2) if axes is None else tuple(axes)
        shape = tuple(x.shape[axis] for axis in axes)
        moved = [axis for axis in axes if x.shape[axis] > 1]
        if moved == sorted(moved):
            return self.reshape(x, shape)
        if (x in self.symmetric or is_diagonal(x)) and axes[:-2] == tuple(range(x.ndim - 2)):
            return x
        factor, x = split_factor(x)
        if x.function is kernels.transpose:
            x = self.transpose(x.args[0], [x.args[1][axis] for axis in axes])
        elif x.constant is None:
            x = self.call(kernels.transpose, (x, axes), shape, x.dtype)
        elif axes[:-2] != tuple(range(x.ndim - 2)) or not self.has(kernels.is_symmetric, x):
            x = self.constant(x.constant.transpose(axes))
        return self.scale(factor, x)

    def has(self, test: Any, x: Value) -> bool:
        """A property of a constant, tested once."""
        if (test, x.number) not in self.known:
            self.known[test, x.number] = x.constant is not None and test(x.constant)
        return self.known[test, x.number]

    def elementwise(self, function: Any, args: Sequence[Any], dtype: Any) -> Value:
        values = [x for x in args if type(x) is Value]
        shape = joint_shape(*[x.shape for x in values])
        if shape and (moved := self._moved_outwards(function, args, dtype)):
            return self.broadcast(moved, shape)
        rule = dtype.kind == "f" and values[0].dtype == dtype == values[-1].dtype and _ARITHMETIC.get(function)
        return self.broadcast(rule and rule(self, *args) or self._plain(function, args, shape, dtype), shape)

    def _moved_outwards(self, function: Any, args: Sequence[Any], dtype: Any) -> Value | None:
        """The operation before its arguments' broadcasts, or before the transposition that they share."""
        arrays = [x for x in args if type(x) is Value and x.shape]
        kinds = {x.function for x in arrays}
        if kernels.broadcast in kinds:
            inner = [x.args[0] if made_by(x, kernels.broadcast) else x for x in args]
            return self.elementwise(function, inner, dtype) if Value in map(type, inner) else None
        if kinds == {kernels.transpose} and len({x.args[1] for x in arrays}) == 1:
            upright = self.elementwise(function, [x.args[0] if shape_of(x) else x for x in args], dtype)
            return self.transpose(upright, arrays[0].args[1])
        return None

    def _plain(self, function: Any, args: Sequence[Any], shape: Shape, dtype: Any) -> Value:
        commutes = (function is np.add or function is np.multiply) and type(args[0]) is Value is type(args[1])
        value = self.call(function, args[::-1] if commutes and args[0].number > args[1].number else args, shape, dtype)
        square = len(shape) > 1 and shape[-1] == shape[-2]
        if square and (commutes and are_mirrored(*args) or self.symmetric and self._all_symmetric(value.operands)):
            self.symmetric.add(value)
        return value

    def _all_symmetric(self, values: Sequence[Value]) -> bool:
        others = [x for x in values if x not in self.symmetric and math.prod(x.shape[-2:]) > 1]
        constants = all(x.constant is not None and x.ndim > 1 for x in others)
        return constants and all(self.has(kernels.is_symmetric, x) for x in others)

    def multiply(self, a: Value, b: Value) -> Value:
        return self.elementwise(np.multiply, (a, b), a.dtype)

    def _multiply(self, a: Any, b: Any) -> Value | None:
        if is_number(a) or is_number(b):
            return self.scale(a, b) if is_number(a) else self.scale(b, a)
        (p, a), (q, b) = split_factor(a), split_factor(b)
        if p != 1 or q != 1:
            return self.scale(p * q, self.multiply(a, b))
        for x, y in (a, b), (b, a):
            if made_by(y, np.reciprocal):
                return self.elementwise(np.divide, (x, y.args[0]), x.dtype)
        return self.elementwise(np.square, (a,), a.dtype) if a is b else None

    def _divide(self, a: Any, b: Any) -> Value | None:
        if is_number(b):
            return self.scale(1 / float(b), a) if 1e-6 < abs(b) < 1e6 else None
        (p, a), (q, b) = split_factor(a), split_factor(b)
        if p != 1 or q != 1:
            return self.scale(p / q, self.elementwise(np.divide, (a, b), b.dtype))
        # The slope of 1 / √x is that over x. One division by the root stays, and gives NaN where it did.
        thrice = made_by(a, np.divide) and a.args[1] is b and made_by(a.args[0], np.divide) and a.args[0].args[1] is b
        return (
            self.elementwise(np.divide, (a.args[0], b.args[0]), b.dtype) if thrice and b.function is np.sqrt else None
        )

    def _add(self, a: Any, b: Any, sign: float = 1.0) -> Value | None:
        if is_number(a) or is_number(b):
            return a if b == 0 else self.scale(sign, b) if a == 0 else None
        (p, x), (q, y) = split_factor(a), split_factor(b)
        if x is y and p + sign * q:
            return self.scale(p + sign * q, x)
        if sign < 0 and p == q == 1 and (opposite := self.find(np.subtract, y, x)):
            return self.scale(-1.0, opposite)
        if abs(p) == abs(q) and (p != 1 or q != 1):
            return self.scale(p, self.elementwise(np.add if p == sign * q else np.subtract, (x, y), x.dtype))
        return None

    def _power(self, x: Any, p: Any) -> Value | None:
        """Small whole and half powers by multiplications and a root, which are many times quicker than `pow`."""
        if not is_number(p) or not 0 < abs(p) <= 8 or 2 * p != int(2 * p):
            return None
        if p < 0:
            return self.elementwise(np.reciprocal, (self.elementwise(np.power, (x, -p), x.dtype),), x.dtype)
        if p <= 1:
            return x if p == 1 else self.elementwise(np.sqrt, (x,), x.dtype)
        first = p // 2 if p == int(p) else int(p)
        return self.multiply(*(self.elementwise(np.power, (x, part), x.dtype) for part in (first, p - first)))


def are_mirrored(a: Any, b: Any) -> bool:
    """Whether one is the transpose of the other."""
    if type(a) is not Value or type(b) is not Value or min(a.ndim, b.ndim) < 2:
        return False
    if a.function is b.function is kernels.reshape:
        return a.args[0] is b.args[0] and 1 in a.shape[-2:] and a.shape == (*b.shape[:-2], *b.shape[:-3:-1])
    return is_flipped(a) and a.args[0] is b or is_flipped(b) and b.args[0] is a


def is_diagonal(x: Value) -> bool:
    return x.function is np.diag and x.ndim == 2 and x.args[0].shape == x.shape[:1] and x.args[0].dtype == x.dtype


def is_flipped(x: Value) -> bool:
    return x.function is kernels.transpose and x.args[1][:-2] == tuple(range(x.ndim - 2))


_ARITHMETIC: dict[Any, Any] = {
    np.add: Arithmetic._add,
    np.subtract: lambda graph, a, b: graph._add(a, b, -1.0),
    np.multiply: Arithmetic._multiply,
    np.divide: Arithmetic._divide,
    np.negative: lambda graph, x: graph.scale(-1.0, x),
    np.conjugate: lambda graph, x: x,
    np.power: Arithmetic._power,
}
