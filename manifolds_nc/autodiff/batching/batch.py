"""A graph for many points while it is built, with their axis first or last."""

from typing import Any

import numpy as np

from ...backend import Array
from .. import kernels
from ..algebra import Algebra
from ..graph import Shape, Value


def _copy(x: Array) -> Array:
    return x.copy()


def _cast(x: Array, dtype: Any) -> Array:
    return x.astype(dtype)


class Batch:
    """`many` holds the new form of each value of the `source` that depends on the point, and `shared` of the others."""

    def __init__(self, source: Algebra, count: int, leading: bool) -> None:
        self.source, self.graph, self.count, self.lead = source, Algebra(), count, int(leading)
        self.many: dict[Value, Value] = {}
        self.shared: dict[Value, Value] = {}

    def shape(self, shape: Shape) -> Shape:
        return (self.count, *shape) if self.lead else (*shape, self.count)

    def varies(self, x: Any) -> bool:
        return type(x) is Value and x in self.many

    def new(self, x: Any) -> Any:
        return self.graph.taken(x, self.many if self.varies(x) else self.shared)

    def aligned(self, x: Any, ndim: int) -> Any:
        """An argument, shaped to broadcast as it did among arrays of this many axes."""
        if self.varies(x):
            return self.graph.reshape(self.many[x], self.shape((1,) * (ndim - x.ndim) + x.shape))
        plain = self.lead or type(x) is not Value or not x.ndim
        return self.new(x) if plain else self.graph.reshape(self.new(x), (*x.shape, 1))

    def full(self, x: Any, shape: Shape) -> Value:
        """Any argument with this shape for every point."""
        if type(x) is not Value:
            return self.graph.call(
                kernels.broadcast, (np.asarray(x)[()], self.shape(shape)), self.shape(shape), np.result_type(x)
            )
        return self.graph.broadcast(self.aligned(x, len(shape)), self.shape(shape))

    def stack(self, x: Any, ndim: int = 0) -> Value:
        """Any argument with the points' axis first, and at least this many after it."""
        shape = getattr(x, "shape", ())
        y = self.full(x, (1,) * (ndim - len(shape)) + shape)
        return y if self.lead else self.graph.transpose(y, (y.ndim - 1, *range(y.ndim - 1)))

    def stored(self, stack: Value) -> Value:
        return stack if self.lead or stack.dtype is None else self.graph.transpose(stack, (*range(1, stack.ndim), 0))

    def packed(self, x: Value) -> Value:
        return self.graph.call(_copy, (x,), x.shape, x.dtype) if x.function is kernels.transpose else x

    def call(self, value: Value, function: Any, *args: Any, **kwargs: Any) -> Value:
        return self.graph.call(function, args, self.shape(value.shape), value.dtype, kwargs)

    def call_on_stacks(self, value: Value, function: Any, args: Any, kwargs: Any = None) -> Value:
        return self.stored(self.graph.call(function, args, (self.count, *value.shape), value.dtype, kwargs))

    def take(self, x: Value, places: np.ndarray) -> Value:
        """The entries at these places of the flattened array."""
        flat = self.graph.reshape(self.many[x], self.shape((x.size,)))
        args = (flat, self.graph.constant(places), self.lead)
        return self.graph.call(kernels.take, args, self.shape(places.shape), x.dtype)

    def index(self, index: Any) -> tuple[Any, ...]:
        parts = index if type(index) is tuple else (index,)
        return (slice(None), *parts) if self.lead else (*parts, slice(None))

    def adder(self, g: Value, places: np.ndarray, shape: Shape, axis: int) -> Value:
        return self.graph.adder(g, places, self.shape(shape), axis + self.lead)

    def widened(self, x: Value, dtype: Any) -> Value:
        """A stand-in for the argument in this precision."""
        wide, y = Value(-1, None, (), {}, x.shape, dtype), self.new(x)
        y = y if x.dtype == dtype else self.graph.call(_cast, (y, dtype), y.shape, dtype)
        (self.many if self.varies(x) else self.shared)[wide] = y
        return wide
