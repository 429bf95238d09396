"""Each operation's form for many points. A rule returns the new value, or None where it does not apply."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...backend import Array, xp
from .. import kernels
from ..arithmetic import is_number, joint_shape
from ..graph import Shape, Value
from ..primitives import is_basic, scatter, sparse_product
from ..tape import getitem, item
from .batch import Batch

_TILED = 2**14  # entries up to which a constant is stored for every point, so that NumPy runs one long loop


def rule_for(batch: Batch, value: Value) -> Callable[..., Value | None] | None:
    function = value.function
    if value in batch.source.summed:
        return _sum
    if value in batch.source.added:
        return _add_rows
    return _RULES.get(function) or (_elementwise if kernels.is_elementwise(function) else _NAMED.get(name_of(value)))


def name_of(value: Value) -> str:
    """That of a function of NumPy's, SciPy's, autograd's or this package's. A user's own has none."""
    module = (getattr(value.function, "__module__", None) or "").partition(".")[0]
    known = module in ("numpy", "scipy", "autograd", __name__.partition(".")[0])
    return getattr(value.function, "__name__", "") if known else ""


def _join(axis: int, *arrays: Array) -> Array:
    return xp.concatenate(arrays, axis)


def _elementwise(batch: Batch, value: Value, *args: Any, **kwargs: Any) -> Value | None:
    if kwargs or value.dtype is None or not all(type(x) is Value or is_number(x) for x in args):
        return None
    arrays, shape = [batch.aligned(x, value.ndim) for x in args], batch.shape(value.shape)
    for i, x in enumerate(arrays if math.prod(shape) <= _TILED else ()):
        if type(x) is Value and type(x.constant) is np.ndarray:
            arrays[i] = batch.graph.constant(np.broadcast_to(x.constant, shape).copy())
    return batch.graph.elementwise(value.function, arrays, value.dtype)


def _entrywise(batch: Batch, value: Value, x: Any, *options: Any, **kwargs: Any) -> Value | None:
    if any(isinstance(y, Value | list | tuple | np.ndarray) for y in (*options, *kwargs.values())):
        return None
    return batch.call(value, value.function, batch.many[x], *options, **kwargs)


def _sum(batch: Batch, value: Value, *factors: Value) -> Value:
    first, *second = (batch.full(x, x.shape) for x in factors)
    axes = [axis + batch.lead for axis in batch.source.summed[value]]
    return batch.graph.sum(batch.graph.multiply(first, *second) if second else first, axes, batch.shape(value.shape))


def _reduce(batch: Batch, value: Value, x: Value, axis: Any = None, *rest: Any, **kwargs: Any) -> Value | None:
    kwargs = {key: option for key, option in kwargs.items() if option is not None}
    if rest or set(kwargs) - {"keepdims", "ddof"} or not x.ndim:
        return None
    axes = tuple(int(a) % x.ndim + batch.lead for a in (range(x.ndim) if axis is None else np.atleast_1d(axis)))
    if len(axes) > 1 and name_of(value) in ("argmax", "argmin", "cumsum"):
        return None
    return batch.call(value, value.function, batch.many[x], axis=axes if len(axes) > 1 else axes[0], **kwargs)


def _transpose(batch: Batch, value: Value, x: Value, axes: Shape) -> Value:
    return batch.graph.transpose(batch.many[x], (0, *[a + 1 for a in axes]) if batch.lead else (*axes, x.ndim))


def _rearrange(batch: Batch, value: Value, x: Any, *options: Any, **kwargs: Any) -> Value | None:
    """A function that only moves entries, or puts zeros, shows what it does on an array of their numbers."""
    if any(type(y) is Value and y.constant is None for y in options) or not (x.size and value.size):
        return None
    options = tuple(y.constant if type(y) is Value else y for y in options)
    places = np.asarray(value.function(np.arange(1, x.size + 1).reshape(x.shape), *options, **kwargs), np.intp)
    if np.array_equal(places.ravel(), np.arange(1, x.size + 1)):
        return batch.graph.reshape(batch.many[x], batch.shape(value.shape))
    taken = batch.take(x, places - 1)
    if places.all():
        return taken
    kept = batch.graph.constant((places > 0).reshape(places.shape + (1,) * (not batch.lead)))
    return batch.graph.elementwise(np.where, (kept, taken, 0), value.dtype)


def _trace(batch: Batch, value: Value, x: Value, *args: Any, **kwargs: Any) -> Value | None:
    if args or kwargs or x.ndim != 2 or x.dtype.kind != "f":
        return None
    return batch.graph.sum(batch.take(x, np.arange(min(x.shape)) * (x.shape[1] + 1)), [batch.lead], batch.shape(()))


def _getitem(batch: Batch, value: Value, x: Any, index: Any) -> Value | None:
    if is_basic(index):
        return batch.call(value, value.function, batch.many[x], batch.index(index))
    return _rearrange(batch, value, x, index)


def _add_rows(batch: Batch, value: Value, g: Value) -> Value:
    indices, axis = batch.source.added[value]
    return batch.adder(batch.many[g], indices.constant, value.shape, axis)


def _scatter(batch: Batch, value: Value, shape: Shape, dtype: Any, *pairs: Any) -> Value | None:
    if any(type(index) is Value and index.constant is None for index in pairs[::2]):
        return None
    numbers, terms, basic = np.arange(value.size).reshape(shape), [], []
    for index, g in zip(pairs[::2], pairs[1::2]):
        places = np.asarray(numbers[index.constant if type(index) is Value else index])
        if is_basic(index):
            basic += [batch.index(index), batch.aligned(g, places.ndim)]
        else:
            flat = batch.adder(batch.full(g, places.shape), places, (value.size,), 0)
            terms.append(batch.graph.reshape(flat, batch.shape(shape)))
    total = batch.call(value, value.function, batch.shape(shape), dtype, *basic) if basic else terms.pop()
    for term in terms:
        total = batch.graph.elementwise(np.add, (total, term), value.dtype)
    return total


def _concatenate(batch: Batch, value: Value, axis: Any, *args: Any) -> Value | None:
    if axis is None or not all(type(x) is Value for x in args):
        return None
    return batch.call(value, _join, axis % value.ndim + batch.lead, *[batch.full(x, x.shape) for x in args])


def _array(batch: Batch, value: Value, *args: Any) -> Value | None:
    """That of `np.array([a, b, ...])`, whose two leading arguments are NumPy's options."""
    if name_of(value) != "array_from_args":
        return None if args[0] or any(args[1].values()) else batch.many[args[2]]
    if any(args[:2]) or not all(type(x) is Value or is_number(x) for x in args[2:]):
        return None
    parts = [x if type(x) is Value else value.dtype.type(x) for x in args[2:]]
    return batch.call(value, _join, batch.lead, *[batch.full(x, (1, *value.shape[1:])) for x in parts])


def _outer(batch: Batch, value: Value, a: Any, b: Any) -> Value | None:
    if not type(a) is type(b) is Value:
        return None
    column, row = (batch.full(x, x.shape) for x in (a, b))
    pair = batch.graph.reshape(column, batch.shape((a.size, 1))), batch.graph.reshape(row, batch.shape((1, b.size)))
    return batch.graph.elementwise(np.multiply, pair, value.dtype)


def _matmul(batch: Batch, value: Value, a: Any, b: Any, **kwargs: Any) -> Value | None:
    graph = batch.graph
    if kwargs or not all(type(x) is Value and x.dtype.kind == "f" and x.size for x in (a, b)):
        return None
    if a.dtype != b.dtype:
        return _matmul(batch, value, *(batch.widened(x, value.dtype) for x in (a, b)))
    if not batch.varies(a) and a.ndim == 2 and b.ndim <= 2 - batch.lead:  # one wide product for all points
        if batch.lead:
            return graph.matmul(batch.many[b], graph.transpose(batch.new(a)))
        wide = graph.reshape(batch.many[b], (b.shape[0], batch.count * b.size // b.shape[0]))
        return graph.reshape(graph.matmul(batch.new(a), wide), batch.shape(value.shape))
    shapes = (a.shape if a.ndim > 1 else (1, a.size)), (b.shape if b.ndim > 1 else (b.size, 1))
    ndim = max(map(len, shapes))
    left, right = (
        graph.reshape(batch.stack(x), (batch.count, *(1,) * (ndim - len(shape)), *shape))
        if batch.varies(x)
        else graph.reshape(batch.new(x), shape)
        for x, shape in zip((a, b), shapes)
    )
    return batch.stored(graph.reshape(graph.matmul(left, right), (batch.count, *value.shape)))


def _sparse_product(batch: Batch, value: Value, matrix: Any, x: Value) -> Value | None:
    if not hasattr(matrix, "tocsr"):
        return None
    graph, width = batch.graph, batch.count * math.prod(x.shape[1:])
    wide = graph.reshape(graph.transpose(batch.stack(x), (*range(1, x.ndim + 1), 0)), (x.shape[0], width))
    product = graph.call(value.function, (matrix, wide), (value.shape[0], width), value.dtype)
    product = graph.reshape(product, (*value.shape, batch.count))
    return batch.stored(graph.transpose(product, (value.ndim, *range(value.ndim))))


def _einsum(batch: Batch, value: Value, subscripts: Any, *args: Any, **kwargs: Any) -> Value | None:
    if not isinstance(subscripts, str) or "->" not in subscripts or "Z" in subscripts:
        return None
    *terms, output = subscripts.replace("->", ",").split(",")
    form = "Z{}" if batch.lead else "{}Z"
    terms = [form.format(term) if batch.varies(x) else term for term, x in zip(terms, args)]
    return batch.call(value, value.function, f"{','.join(terms)}->{form.format(output)}", *map(batch.new, args))


def _stacked(batch: Batch, value: Value, *args: Any, **kwargs: Any) -> Value | None:
    """A function that takes leading axes by itself."""
    arrays, name = [x for x in args if type(x) is Value], name_of(value)
    if not all(getattr(x, "broadcasts", True) for x in args) or name == "solve" and arrays[-1].ndim < 2:
        return None
    ndim = len(joint_shape(*[(1,) * x.ndim for x in arrays])) if name in ALIGNED else 0
    stacks = [batch.stack(x, ndim) if batch.varies(x) else batch.new(x) for x in args]
    return batch.call_on_stacks(value, value.function, stacks, kwargs)


_RULES: dict[Any, Callable[..., Value | None]] = {
    kernels.scale: lambda batch, value, factor, x: batch.graph.scale(factor, batch.many[x]),
    kernels.reshape: lambda batch, value, x, shape: batch.graph.reshape(batch.many[x], batch.shape(shape)),
    kernels.broadcast: lambda batch, value, x, shape: batch.full(x, shape),
    kernels.transpose: _transpose,
    kernels.take: lambda batch, value, x, rows, axis: batch.call(
        value, kernels.take, batch.many[x], batch.new(rows), axis + batch.lead
    ),
    item.fun: lambda batch, value, results, i: batch.call_on_stacks(value, item.fun, (batch.many[results], i)),
    getitem.fun: _getitem,
    scatter.fun: _scatter,
    sparse_product.fun: _sparse_product,
    np.matmul: _matmul,
}
# Functions that take leading axes. The arguments of the second kind broadcast against each other.
STACKED = {
    "inv", "det", "slogdet", "cholesky", "eigh", "svd", "logdet", "expm", "_decompose", "_size", "matrix_function",
    "matrix_function_derivative",
}  # fmt: skip
ALIGNED = {
    "solve", "squared", "squared_dist_gradient", "squared_angle", "squared_angle_slope", "angle", "_angle",
    "_squared_chord",
}  # fmt: skip
_NAMED: dict[str, Any] = {
    name: rule
    for rule, names in {
        _stacked: " ".join(STACKED | ALIGNED),
        _entrywise: "_astype astype clip nan_to_num real round sinc",
        _reduce: "all amax amin any argmax argmin cumsum finite_max logsumexp max mean min prod std sum var",
        _rearrange: "broadcast_to diag diagonal expand_dims flip make_diagonal moveaxis ravel repeat reshape roll"
        " swapaxes tile transpose tril triu",
        _trace: "trace",
        _concatenate: "concatenate_args",
        _array: "array_from_args _array_from_scalar_or_array",
        _outer: "outer",
        _einsum: "einsum",
    }.items()
    for name in names.split()
}
