"""Builds a graph from arithmetic, in a normal form that saves work and makes equal expressions meet.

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


class Algebra(Graph):
    """Methods take values and numbers. Those that build arithmetic expect one real floating dtype throughout."""

    def __init__(self) -> None:
        super().__init__()
        self.summed: dict[Value, Shape] = {}  # the axes over which each sum adds up the product of its arguments
        self.added: dict[Value, tuple[Value, int]] = {}  # the indices and the axis at which each adds its argument
        self.symmetric: set[Value] = set()  # in their last two axes, whatever the inputs

    def taken(self, x: Any, moved: dict[Value, Value]) -> Any:
        """An argument from another graph, whose inputs and results so far have been `moved` to this one."""
        if type(x) is not Value:
            return x
        return moved[x] if x.constant is None else self.constant(x.constant)

    def repeat(self, other: "Algebra", value: Value, args: Sequence[Any]) -> Value:
        """An operation of another graph, on these arguments."""
        new = self.call(value.function, args, value.shape, value.dtype, value.kwargs)
        if value in other.summed:
            self.summed[new] = other.summed[value]
        if value in other.added:
            self.added[new] = other.added[value]
        return new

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
        if factor == 1:
            return x
        if x.function is kernels.broadcast and type(x.args[0]) is Value:
            return self.broadcast(self.scale(factor, x.args[0]), x.shape)
        inner, base = split_factor(x)
        if inner != 1 and 1e-6 < abs(factor) < 1e6:
            return self.scale(factor * inner, base)
        return self._plain(kernels.scale, (float(factor), x), x.shape, x.dtype)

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
        if (x in self.symmetric or _is_diagonal(x)) and axes[:-2] == tuple(range(x.ndim - 2)):
            return x
        factor, x = split_factor(x)
        if x.function is kernels.transpose:
            x = self.transpose(x.args[0], [x.args[1][axis] for axis in axes])
        elif x.constant is None:
            x = self.call(kernels.transpose, (x, axes), shape, x.dtype)
        elif axes[:-2] != tuple(range(x.ndim - 2)) or not self._has(kernels.is_symmetric, x):
            x = self.constant(x.constant.transpose(axes))
        return self.scale(factor, x)

    def _has(self, test: Any, x: Value) -> bool:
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
        if square and (commutes and _mirror(*args) or self.symmetric and self._all_symmetric(value.operands)):
            self.symmetric.add(value)
        return value

    def _all_symmetric(self, values: Sequence[Value]) -> bool:
        others = [x for x in values if x not in self.symmetric and math.prod(x.shape[-2:]) > 1]
        constants = all(x.constant is not None and x.ndim > 1 for x in others)
        return constants and all(self._has(kernels.is_symmetric, x) for x in others)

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

    def sum(self, x: Value, axes: Sequence[int], shape: Shape) -> Value:
        factor, x = split_factor(x)
        axes = tuple(sorted(axis for axis in axes if x.shape[axis] != 1))
        axes = tuple(range(x.ndim)) if axes and math.prod(shape) == 1 else axes
        axes = (x.ndim - 1,) if axes == (x.ndim - 2,) and x in self.symmetric else axes
        kept = tuple(length for axis, length in enumerate(x.shape) if axis not in axes)
        if not axes:
            total = x
        elif x.ndim == 2 and len(axes) == 1 and x.size > 256 and _is_product(x):
            total = self._sum_of_product(x, axes[0])
        elif math.prod(kept) == 1 and x.function in (kernels.transpose, kernels.reshape):
            total = self.sum(x.args[0], range(x.args[0].ndim), ())
        elif len(kept) == 1 and x.function is kernels.transpose:
            total = self.sum(x.args[0], [x.args[1][axis] for axis in axes], kept)
        elif x.ndim == 2 and len(axes) == 1 and (weighted := self._weighted_sum(x, axes[0])):
            total = weighted
        elif (pair := self._factors(x)) and (math.prod(kept) == 1 or x.size > 256):
            total = self.call(kernels.sum_of_products(x.shape, axes), pair, kept, x.dtype)
            self.summed[total] = axes
        else:
            total = self.call(kernels.summation(x.shape, axes, x.dtype), (x,), kept, x.dtype)
            self.summed[total] = axes
        return self.scale(factor, self.reshape(total, shape))

    def _sum_of_product(self, x: Value, axis: int) -> Value:
        """The rows of A B add up to the sum of A's rows times B, so that A B itself may not be needed."""
        shape = (x.shape[1 - axis],)
        if x.function is kernels.transpose:
            return self.sum(x.args[0], [1 - axis], shape)
        if x.function is not np.matmul:
            return self.elementwise(x.function, [self.sum(y, [axis], shape) for y in x.args], x.dtype)
        a, b = x.args
        return self.matmul(a, self.sum(b, [1], b.shape[:1])) if axis else self.matmul(self.sum(a, [0], b.shape[:1]), b)

    def _weighted_sum(self, x: Value, axis: int) -> Value | None:
        """That of a matrix's rows or columns, each times its own number, is a product with a vector."""
        length = x.shape[axis]
        along = [(length,), (1, length)] if axis else [(length, 1)]
        plain = x.function is np.multiply and min(x.shape) > 1 and all(y.dtype == np.float64 for y in x.operands)
        for matrix, weights in (x.args, x.args[::-1]) if plain else ():
            if shape_of(matrix) == x.shape and shape_of(weights) in along:
                return self.matmul(matrix if axis else self.transpose(matrix), self.reshape(weights, (length,)))
        return None

    def adder(self, x: Value, indices: np.ndarray, shape: Shape, axis: int) -> Value:
        """The adjoint of `take`: zeros of this shape, with `x` added at the indices."""
        (factor, x), places = split_factor(x), self.constant(indices)
        if (key := (kernels.scatter_rows, places.number, shape, axis, x.dtype)) not in self.known:
            self.known[key] = kernels.scatter_rows(indices, shape, axis, x.dtype)
        total = self.call(self.known[key], (x,), shape, x.dtype)
        self.added[total] = places, axis
        return self.scale(factor, total)

    def _factors(self, x: Value) -> tuple[Value, ...] | None:
        """The two operands of a product that is better summed without being stored."""
        pair = x.args * 2 if x.function is np.square else x.args if x.function is np.multiply else ()
        # A long float32 sum needs NumPy's pairwise order.
        fits = pair and x.dtype == np.float64 and all(shape_of(y) == x.shape and y.dtype == x.dtype for y in pair)
        return pair if fits and x.shape else None

    def matmul(self, a: Value, b: Value) -> Value:
        (p, a), (q, b) = split_factor(a), split_factor(b)
        return self.scale(p * q, self._matmul(a, b))

    def _matmul(self, a: Value, b: Value) -> Value:
        shape = joint_shape(a.shape[:-2], b.shape[:-2]) + a.shape[-2:-1] + b.shape[-1:] * (b.ndim > 1)
        if a.ndim == 1 == b.ndim:
            return self.sum(self.multiply(a, b), (0,), ())
        if a.ndim == 2 and a.shape[0] == 1 and b.ndim <= 2:
            return self.reshape(self.matmul(self.reshape(a, a.shape[1:]), b), shape)
        if b.ndim == 2 and b.shape[1] == 1 and a.ndim <= 2:
            return self.reshape(self.matmul(a, self.reshape(b, b.shape[:1])), shape)
        if a.ndim == 1:
            return self.matmul(self.transpose(b), a)
        if a.ndim == 2 and self._has(kernels.is_identity, a):
            return b
        if b.ndim == 2 and self._has(kernels.is_identity, b):
            return a
        if b.ndim > 1 and _is_diagonal(b):
            return self.multiply(a, b.args[0])
        if b.ndim > 1 and _is_diagonal(a):
            return self.multiply(self.reshape(a.args[0], (a.shape[0], 1)), b)
        if b.ndim > 1 and a.shape[-1] == 1:
            return self.multiply(a, b)
        if is_flipped(a) and b.ndim > 1 and (is_flipped(b) or b.constant is not None or b in self.symmetric):
            return self.transpose(self.matmul(self.transpose(b), a.args[0]))
        if is_flipped(b) and a in self.symmetric:
            return self.transpose(self.matmul(b.args[0], a))
        if a.ndim > 2 and b.ndim == 2 and not made_by(a, kernels.transpose):  # one tall product, not many small ones
            return self.reshape(self.matmul(self.reshape(a, (a.size // a.shape[-1], a.shape[-1])), b), shape)
        if b.function is np.matmul and b.ndim > 1 and b.args[1].ndim > 1 and b.shape[-2] > b.args[0].shape[-1]:
            # A (X C) is (A X) C, which is nearly free where X is thin and A X is known.
            known = self.find(np.matmul, a, b.args[0])
            if known:
                return self.matmul(known, b.args[1])
        if a.function is np.matmul and b.constant is not None and b.ndim > 1 and is_flipped(a.args[1]):
            # Likewise (C Xᵀ) A is C (Aᵀ X)ᵀ.
            flipped = self.transpose(b)
            known = a.shape[-1] > a.args[1].shape[-2] and self.find(np.matmul, flipped, a.args[1].args[0])
            if known:
                return self.matmul(a.args[0], self.transpose(known))
        product = self.call(np.matmul, (a, b), shape, a.dtype)
        if _mirror(a, b):
            self.symmetric.add(product)
        return product


def _mirror(a: Any, b: Any) -> bool:
    """Whether one is the transpose of the other."""
    if type(a) is not Value or type(b) is not Value or min(a.ndim, b.ndim) < 2:
        return False
    if a.function is b.function is kernels.reshape:
        return a.args[0] is b.args[0] and 1 in a.shape[-2:] and a.shape == (*b.shape[:-2], *b.shape[:-3:-1])
    return is_flipped(a) and a.args[0] is b or is_flipped(b) and b.args[0] is a


def _is_diagonal(x: Value) -> bool:
    return x.function is np.diag and x.ndim == 2 and x.args[0].shape == x.shape[:1] and x.args[0].dtype == x.dtype


def _is_product(x: Any, terms: bool = True) -> bool:
    """Whether it is a product of two matrices, transposed or not, or the sum or difference of two such."""
    x = x.args[0] if made_by(x, kernels.transpose) else x
    if terms and (made_by(x, np.add) or made_by(x, np.subtract)):
        return all(shape_of(y) == x.shape and _is_product(y, False) for y in x.args)
    return made_by(x, np.matmul) and all(type(y) is Value and y.ndim == 2 and y.dtype == x.dtype for y in x.args)


def is_flipped(x: Value) -> bool:
    return x.function is kernels.transpose and x.args[1][:-2] == tuple(range(x.ndim - 2))


_ARITHMETIC: dict[Any, Any] = {
    np.add: Algebra._add,
    np.subtract: lambda algebra, a, b: algebra._add(a, b, -1.0),
    np.multiply: Algebra._multiply,
    np.divide: Algebra._divide,
    np.negative: lambda algebra, x: algebra.scale(-1.0, x),
    np.conjugate: lambda algebra, x: x,
    np.power: Algebra._power,
}
