"""Indexing and its adjoint, in the algebra."""

import math
from collections.abc import Callable
from typing import Any

import autograd.numpy as anp
import numpy as np

from .. import kernels
from ..algebra import Algebra
from ..graph import Shape, Value
from ..primitives import is_basic, scatter
from ..tape import getitem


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


TRANSLATIONS: dict[Any, Callable[..., Value | None]] = {
    getitem: _getitem,
    scatter: _scatter,
}
