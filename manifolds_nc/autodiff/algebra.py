"""Sums and matrix products in a graph, arranged to share work or to spare it. Only rounding changes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import kernels
from .arithmetic import Arithmetic, are_mirrored, is_diagonal, is_flipped, joint_shape, made_by, shape_of, split_factor
from .graph import Shape, Value


class Algebra(Arithmetic):
    def __init__(self) -> None:
        super().__init__()
        self.summed: dict[Value, Shape] = {}  # the axes over which each sum adds up the product of its arguments
        self.added: dict[Value, tuple[Value, int]] = {}  # the indices and the axis at which each adds its argument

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
            indices, axis = other.added[value]
            self.added[new] = self.constant(indices.constant), axis
        return new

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
        if a.ndim == 2 and self.has(kernels.is_identity, a):
            return b
        if b.ndim == 2 and self.has(kernels.is_identity, b):
            return a
        if b.ndim > 1 and is_diagonal(b):
            return self.multiply(a, b.args[0])
        if b.ndim > 1 and is_diagonal(a):
            return self.multiply(self.reshape(a.args[0], (a.shape[0], 1)), b)
        if b.ndim > 1 and a.shape[-1] == 1:
            return self.multiply(a, b)
        if is_flipped(a) and b.ndim > 1 and (is_flipped(b) or b.constant is not None or b in self.symmetric):
            return self.transpose(self.matmul(self.transpose(b), a.args[0]))
        if is_flipped(b) and a in self.symmetric:
            return self.transpose(self.matmul(b.args[0], a))
        if a.ndim > 2 and b.ndim == 2 and not made_by(a, kernels.transpose):  # one tall product, not many small ones
            return self.reshape(self.matmul(self.reshape(a, (a.size // a.shape[-1], a.shape[-1])), b), shape)
        if is_matmul(b) and b.ndim > 1 and b.args[1].ndim > 1 and b.shape[-2] > b.args[0].shape[-1]:
            # A (X C) is (A X) C, which is nearly free where X is thin and A X is known.
            known = self.find(np.matmul, a, b.args[0])
            if known:
                return self.matmul(known, b.args[1])
        if is_matmul(a) and b.constant is not None and b.ndim > 1 and is_flipped(a.args[1]):
            # Likewise (C Xᵀ) A is C (Aᵀ X)ᵀ.
            flipped = self.transpose(b)
            known = a.shape[-1] > a.args[1].shape[-2] and self.find(np.matmul, flipped, a.args[1].args[0])
            if known:
                return self.matmul(a.args[0], self.transpose(known))
        product = self.call(np.matmul, (a, b), shape, a.dtype)
        if are_mirrored(a, b):
            self.symmetric.add(product)
        return product


def _is_product(x: Any, terms: bool = True) -> bool:
    """Whether it is a product of two matrices, transposed or not, or the sum or difference of two such."""
    x = x.args[0] if made_by(x, kernels.transpose) else x
    if terms and (made_by(x, np.add) or made_by(x, np.subtract)):
        return all(shape_of(y) == x.shape and _is_product(y, False) for y in x.args)
    return is_matmul(x) and all(y.ndim == 2 for y in x.args)


def is_matmul(x: Any) -> bool:
    """Whether it is a product that can be taken apart: one of two arrays of its own precision."""
    return made_by(x, np.matmul) and len(x.operands) == 2 and all(y.dtype == x.dtype for y in x.operands)
