"""Translates a tape's operations into the algebra. What has no entry here is replayed as it was called."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.numpy import numpy_vjps

from . import kernels
from .algebra import Algebra, is_flipped, is_number, made_by, shape_of, split_factor
from .expansions import FEW, spelled
from .graph import Shape, Value
from .primitives import is_basic, norm, scatter, sparse_product
from .tape import Operation, Tape, getitem, same_sparse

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


def _arrays(*args: Any) -> bool:
    return all(type(x) is Value and x.ndim for x in args)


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


def _diagonal_terms(graph: Algebra, x: Value) -> Value | None:
    """For a square product of matrices, an array whose columns add up to its diagonal."""
    factor, x = split_factor(x)
    x = x.args[0] if made_by(x, kernels.transpose) else x
    if x.ndim != 2 or not made_by(x, np.matmul) or x.args[0].shape != x.args[1].shape[::-1]:
        return None
    return graph.scale(factor, graph.multiply(graph.transpose(x.args[0]), x.args[1]))


def _trace(graph: Algebra, shape: Shape, x: Value, *args: Any, depth: int = 3, **kwargs: Any) -> Value | None:
    if args or kwargs or x.ndim != 2:
        return None
    if terms := _diagonal_terms(graph, x):
        return graph.sum(terms, (0, 1), ())
    if depth and x.function in (np.add, np.subtract) and all(shape_of(y) == x.shape for y in x.args):
        parts = [_trace(graph, (), y, depth=depth - 1) or graph.call(np.trace, (y,), (), y.dtype) for y in x.args]
        return graph.elementwise(x.function, parts, x.dtype)
    return None


def _diag(graph: Algebra, shape: Shape, x: Value, k: int = 0) -> Value | None:
    terms = not k and _diagonal_terms(graph, x)
    return graph.sum(terms, (0,), shape) if terms else None


def _inv(graph: Algebra, shape: Shape, x: Value) -> Value | None:
    if not is_flipped(x):
        return graph.call(np.linalg.inv, (x,), x.shape, x.dtype)
    return graph.transpose(graph.call(np.linalg.inv, x.args[:1], x.shape, x.dtype))


def _solve(graph: Algebra, shape: Shape, a: Any, b: Any) -> Value | None:
    """The derivative of the trace of a solution asks for a multiple of the inverse."""
    known = b.constant if _arrays(a, b) and a.ndim == 2 == b.ndim else None
    if type(known) is not np.ndarray or not known[0, 0] or not kernels.is_identity(known / known[0, 0]):
        return None
    inverse = _inv(graph, shape, a)
    return inverse and graph.scale(known[0, 0], inverse)


def _matmul(graph: Algebra, shape: Shape, a: Any, b: Any, *args: Any, **kwargs: Any) -> Value | None:
    return graph.matmul(a, b) if _arrays(a, b) and not args and not kwargs else None


def _dot(graph: Algebra, shape: Shape, a: Any, b: Any, *args: Any, **kwargs: Any) -> Value | None:
    return _matmul(graph, shape, a, b, *args, **kwargs) if _arrays(a, b) and b.ndim <= 2 else None


def _dot_adjoint(first: bool) -> Callable[..., Value | None]:
    def translate(graph: Algebra, shape: Shape, other: Any, g: Any, a_meta: Any, b_meta: Any) -> Value | None:
        a, b = a_meta[0], b_meta[0]
        if not (1 <= len(a) <= 2 and 1 <= len(b) <= 2 and type(g) is Value and type(other) is Value):
            return None
        rows, columns = math.prod(a[:-1]), math.prod(b[1:])
        other = graph.transpose(graph.reshape(other, (b[0], columns) if first else (rows, b[0])))
        g = graph.reshape(g, (rows, columns))
        return graph.reshape(graph.matmul(g, other) if first else graph.matmul(other, g), shape)

    return translate


def _einsum(graph: Algebra, shape: Shape, subscripts: Any, *operands: Any, **kwargs: Any) -> Value | None:
    """A contraction of two arrays as a matrix product, since `einsum` itself does not use BLAS."""
    pair = len(operands) == 2 and all(type(x) is Value for x in operands)
    found = pair and spelled(subscripts, [x.shape for x in operands])
    if not found or math.prod(found[2].values()) < FEW:
        return None
    (s, t), output, length = found
    a, b = operands

    def arrange(letters: str, x: Value, *groups: str) -> Value:
        """The array with an axis for each group of letters, and summed over the other letters."""
        wanted = "".join(groups)
        if len(groups) > 1 and letters != wanted and letters == "".join([*groups[:-2], *groups[:-3:-1]]):
            return graph.transpose(arrange(letters, x, *groups[:-2], *groups[:-3:-1]))  # which needs no copy
        summed = [i for i, letter in enumerate(letters) if letter not in wanted]
        letters = "".join(letter for letter in letters if letter in wanted)
        x = graph.sum(x, summed, tuple(length[letter] for letter in letters))
        x = graph.transpose(x, [letters.index(letter) for letter in wanted])
        return graph.reshape(x, tuple(math.prod(length[letter] for letter in group) for group in groups))

    batch, rows, columns = ("".join(c for c in output if (c in s, c in t) == kind) for kind in _PARTS)
    if rows and columns and output.index(rows[0]) > output.index(columns[0]):
        (s, a, rows), (t, b, columns) = (t, b, columns), (s, a, rows)
    inner = "".join(c for c in (s if a.size >= b.size else t) if c in s and c in t and c not in output)
    if not inner:  # nothing is contracted
        a, b = (arrange(u, x, *[c if c in u else "" for c in output]) for u, x in ((s, a), (t, b)))
        return graph.multiply(a, b)
    if rows or columns:
        product = graph.matmul(arrange(s, a, *batch, rows, inner), arrange(t, b, *batch, inner, columns))
    else:
        product = graph.multiply(arrange(s, a, *batch, *inner), arrange(t, b, *batch, *inner))
        product = graph.sum(product, range(len(batch), product.ndim), shape)
    letters = batch + rows + columns
    product = graph.reshape(product, tuple(length[letter] for letter in letters))
    return graph.transpose(product, [letters.index(letter) for letter in output])


_PARTS = (True, True), (True, False), (False, True)  # a letter of the result is in both operands, or in one


def _constant_rows(index: Any, shape: Shape) -> tuple[np.ndarray, int, Shape] | None:
    """An index such as `[rows]`, `[:, columns]`, `[i, j]` or `[mask]`, as integers along one axis of a new shape."""
    parts = [x.constant if type(x) is Value else x for x in (index if type(index) is tuple else (index,))]
    whole = [type(x) is slice and x == slice(None) for x in parts]
    if all(whole):
        return None
    axis = whole.index(False)
    arrays = [np.asarray(x) if type(x) is list else x for x in parts[axis : len(parts) - whole[::-1].index(False)]]
    if not all(type(x) is np.ndarray and x.ndim and x.dtype.kind in "iub" for x in arrays):
        return None
    arrays = [y for x in arrays for y in (x.nonzero() if x.dtype.kind == "b" else [x.astype(np.intp, copy=False)])]
    merged = shape[axis : axis + len(arrays)]
    places = np.ravel_multi_index(arrays, merged, "wrap") if len(arrays) > 1 else arrays[0]
    return places, axis, (*shape[:axis], math.prod(merged), *shape[axis + len(arrays) :])


def _only_reshapes(index: Any, before: Shape, after: Shape) -> bool:
    """Whether an index, such as `[:, None]`, keeps every entry in its order."""
    if math.prod(before) != math.prod(after) or not is_basic(index):
        return False
    return not any(type(part) is slice and part.step for part in (index if type(index) is tuple else (index,)))


def _getitem(graph: Algebra, shape: Shape, x: Value, index: Any) -> Value | None:
    if type(index) is not int and (rows := _constant_rows(index, x.shape)):
        places, axis, seen = rows
        return graph.call(kernels.take, (graph.reshape(x, seen), graph.constant(places), axis), shape, x.dtype)
    return graph.reshape(x, shape) if _only_reshapes(index, x.shape, shape) else None


def _scatter(graph: Algebra, shape: Shape, _: Shape, dtype: Any, *pairs: Any) -> Value:
    """Values at equal arrays of indices are added first, and those at single places are stacked and added at once."""
    terms, rest, singles = [], [], []
    by_places: dict[Any, Value] = {}
    for index, g in zip(pairs[::2], pairs[1::2]):
        plain = type(g) is Value and g.dtype == dtype
        parts = index if type(index) is tuple else (index,)
        if plain and len(pairs) > 8 and parts and all(type(part) is int for part in parts):
            singles.append((parts, g))
        elif plain and (rows := _constant_rows(index, shape)):
            key = graph.constant(rows[0]), *rows[1:]
            by_places[key] = graph.elementwise(np.add, (by_places[key], g), dtype) if key in by_places else g
        elif plain and _only_reshapes(index, shape, g.shape):
            terms.append(graph.reshape(g, shape))
        else:
            rest += [index, g]
    for count in sorted({len(parts) for parts, _ in singles}):
        indices, values = zip(*[single for single in singles if len(single[0]) == count])
        stack = graph.call(anp.array_from_args.fun, ((), {}, *values), (len(values), *shape[count:]), dtype)
        places = np.ravel_multi_index(tuple(zip(*indices)), shape[:count], "wrap")
        terms.append(graph.adder(stack, places, (math.prod(shape[:count]), *shape[count:]), 0))
    terms += [graph.adder(g, places.constant, seen, axis) for (places, axis, seen), g in by_places.items()]
    total = graph.call(scatter.fun, (shape, dtype, *rest), shape, dtype) if rest else graph.reshape(terms.pop(), shape)
    for term in terms:
        total = graph.elementwise(np.add, (total, graph.reshape(term, shape)), dtype)
    return total


def _sparse_product(graph: Algebra, shape: Shape, matrix: Any, x: Value) -> Value | None:
    """A symmetric matrix and its transpose become one object, so that the gradient shares the cost's product."""
    if not hasattr(matrix, "tocsr"):
        return None
    seen = graph.known.setdefault(sparse_product, [])
    for other in seen:
        if other is matrix or same_sparse(other, matrix):
            matrix = other
            break
    else:
        matrix = matrix if matrix.format in ("csr", "csc", "dia", "bsr") else matrix.tocsr()
        seen.append(matrix)
    factor, x = split_factor(x)
    return graph.scale(factor, graph.call(sparse_product.fun, (matrix, x), shape, x.dtype))


# Their later arguments are shapes and axes, even if they are arrays.
_REARRANGING = {anp.reshape, anp.ravel, anp.expand_dims, anp.squeeze, anp.atleast_1d, anp.atleast_2d, anp.transpose}
_TRANSLATIONS: dict[Any, Callable[..., Value | None]] = {
    **dict.fromkeys(_REARRANGING, _reshape),
    anp.transpose: _transpose,
    anp.swapaxes: _swapaxes,
    anp.sum: _sum,
    getattr(anp.numpy_wrapper, "_primitive_mean", anp.mean): _mean,
    norm: _norm,
    anp.trace: _trace,
    anp.diag: _diag,
    anp.linalg.inv: _inv,
    anp.linalg.solve: _solve,
    anp.matmul: _matmul,
    anp.dot: _dot,
    numpy_vjps.dot_adjoint_0: _dot_adjoint(True),
    numpy_vjps.dot_adjoint_1: _dot_adjoint(False),
    anp.einsum: _einsum,
    getitem: _getitem,
    scatter: _scatter,
    sparse_product: _sparse_product,
}
