"""The operations that a compiled loop can take in, each as a nest of loops over a shape."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import kernels
from ..algebra import Algebra
from ..arithmetic import is_number, joint_shape
from ..graph import Shape, Value

LARGE = 2048  # entries below which NumPy's time goes into the call itself
_SHORT, _WIDEST = 6, 27  # the longest axis that is written out, and the most entries along all such axes

# These take several times as long as a product. `elementary` has them all but the root.
COSTLY = {np.sqrt: 3, np.exp: 12, np.log: 12, np.expm1: 20, np.log1p: 20, np.logaddexp: 50}
COSTLY |= dict.fromkeys([np.tanh, np.cosh, np.sinh], 25)
_OPERATORS: dict[Any, str] = {
    np.add: "+", np.subtract: "-", np.multiply: "*", kernels.scale: "*", np.divide: "/",
    np.greater: ">", np.greater_equal: ">=", np.less: "<", np.less_equal: "<=", np.equal: "==", np.not_equal: "!=",
}  # fmt: skip
FORMULAS: dict[Any, str] = {
    **{function: f"{{}} {sign} {{}}" for function, sign in _OPERATORS.items()},
    **{function: f"{function.__name__}({', '.join(['{}'] * function.nin)})" for function in COSTLY},
    **dict.fromkeys([np.logical_and, np.bitwise_and], "({} != 0) & ({} != 0)"),
    **dict.fromkeys([np.logical_or, np.bitwise_or], "({} != 0) | ({} != 0)"),
    **dict.fromkeys([np.logical_not, np.invert], "{} == 0"),
    np.negative: "-{}",
    np.square: "{0} * {0}",
    np.reciprocal: "1 / {}",
    np.floor: "floor({})",
    np.absolute: "abs({})",
    np.sign: "1 if {0} > 0 else -1 if {0} < 0 else {0}",
    np.maximum: "{0} if ({0} > {1}) | ({0} != {0}) else {1}",  # NaN wins, as in NumPy
    np.minimum: "{0} if ({0} < {1}) | ({0} != {0}) else {1}",
    np.where: "{1} if {0} else {2}",
    kernels.broadcast: "{}",
}


def long_axes(shape: Shape) -> Shape:
    short = _SHORT if math.prod(n for n in shape if n <= _SHORT) <= _WIDEST else 1
    return tuple(axis for axis, n in enumerate(shape) if n > short)


def loops_of(shape: Shape) -> Shape:
    return tuple(shape[axis] for axis in long_axes(shape))


@dataclass
class Nest:
    """`value` is the sum over `summed` of an array of this `shape`, made from operands that are seen in `views`."""

    value: Value
    shape: Shape
    views: list[tuple[Value, Shape]]
    summed: Shape = ()
    indices: np.ndarray | None = None  # from which it takes, or at which it adds, along `axis`
    axis: int = 0
    weight: int = 1

    def __post_init__(self) -> None:
        self.loops, self.size = loops_of(self.shape), math.prod(self.shape)
        self.width = self.size // math.prod(self.loops)
        thin = self.width > 1 and self.weight > 0  # NumPy is slow along short axes
        self.work = self.size * (self.weight + thin)
        if self.value.function is np.matmul:  # and BLAS is not
            self.work = 3 * math.prod(self.loops)
        self.adds = self.indices is not None and self.value.function is not kernels.take
        # Whether the loop has the value entry by entry, and which operands it could have so.
        sums = set(self.summed) & set(long_axes(self.shape))
        self.streams = not (self.adds or sums) and (len(self.shape) == 1 or self._runs_along(self.value))
        self.streamed = [x for x, _ in self.views if self._runs_along(x)]
        self.streamed = [x for x in self.streamed if all(loops_of(v) == self.loops for y, v in self.views if y is x)]

    def flat(self) -> "Nest | None":
        """The same as one loop over all entries, if each meets only its like."""
        alike = all(x.size in (1, self.size) for x, _ in self.views) and self.value.size in (1, self.size)
        if not alike or self.indices is not None or self.value.function in (np.matmul, kernels.transpose):
            return None
        views: list[tuple[Value, Shape]] = [(x, (x.size,)) for x, _ in self.views]
        return Nest(self.value, (self.size,), views, (0,) * bool(self.summed), weight=self.weight)

    def _runs_along(self, x: Value) -> bool:
        return loops_of(x.shape) == self.loops


def work_of(value: Value) -> float:
    """Roughly what any operation takes in the array form, in entries of an elementwise one."""
    size = max(x.size for x in (value, *value.operands))
    if value.function is np.matmul and len(value.operands) == 2:
        return max(size / 2, value.size * value.args[0].shape[-1] / 8)
    if value.function in (kernels.reshape, kernels.transpose):
        return 0
    return size * COSTLY.get(value.function, 1 if value.function in FORMULAS else 3)


def nest_of(graph: Algebra, value: Value) -> Nest | None:
    arrays = [value, *value.operands]
    if value.kwargs or any(x.dtype is None or not x.size for x in arrays) or max(x.size for x in arrays) < LARGE:
        return None
    numbers = arrays[:2] if value.function is kernels.take else arrays
    if any(x.dtype.char not in "fd?" or not x.dtype.isnative for x in numbers) or not (nest := _nest(graph, value)):
        return None
    return nest if 0 < len(nest.loops) <= 3 else None


def _nest(graph: Algebra, value: Value) -> Nest | None:
    function, views = value.function, [(x, x.shape) for x in value.operands]
    floats = all(x.dtype.kind == "f" for x in (value, *value.operands))
    if value in graph.summed:
        return Nest(value, value.args[0].shape, views, graph.summed[value]) if floats else None
    if value in graph.added:
        indices, axis = graph.added[value]
        return Nest(value, value.args[0].shape, views, (), indices.constant, axis, 4)
    if function is kernels.take:
        return Nest(value, value.shape, [], (), value.args[1].constant, value.args[2], 2)
    if function is np.matmul:
        return _product(value, *value.args) if floats and len(views) == 2 and value.ndim <= 2 else None
    if function is kernels.reshape or function is kernels.transpose:
        x = value.args[0]
        order = [axis for axis in value.args[1] if axis in long_axes(x.shape)] if function is kernels.transpose else []
        same = order == sorted(order) if order else [n for n in x.shape if n > 1] == [n for n in value.shape if n > 1]
        return Nest(value, value.shape, views, weight=0) if same else None
    args = value.args[:1] if function is kernels.broadcast else value.args
    if function not in FORMULAS or not all(type(x) is Value or is_number(x) for x in args):
        return None
    logical = "=" in FORMULAS[function] or function in (np.greater, np.less)
    if value.dtype.kind == "b" and not logical or function in (np.maximum, np.minimum) and not floats:
        return None
    return Nest(value, value.shape, views, weight=COSTLY.get(function, 1))


def _product(value: Value, a: Value, b: Value) -> Nest | None:
    """A matrix product so thin that it is no more than a pass over its result, or over a computed operand.

    Batches of small products are left to NumPy, which does many at a time.
    """
    left, right = (a.shape if a.ndim > 1 else (1, a.size)), (b.shape if b.ndim > 1 else (b.size, 1))
    views = [(a, (*left, 1)), (b, (*right[:-2], 1, *right[-2:]))]
    shape = joint_shape(*[view for _, view in views])
    passes = [x for x in (value, a, b) if x.constant is None and x.size >= LARGE]
    if not any(loops_of(x.shape) == loops_of(shape) for x in passes):
        return None
    return Nest(value, shape, views, (len(shape) - 2,))
