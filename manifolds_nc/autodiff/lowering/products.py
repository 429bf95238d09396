"""Products, traces and inverses of matrices, in the algebra."""

import math
from collections.abc import Callable
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.numpy import numpy_vjps

from .. import kernels
from ..algebra import Algebra, is_matmul
from ..arithmetic import is_flipped, made_by, shape_of, split_factor
from ..expansions import FEW, spelled
from ..graph import Shape, Value
from ..primitives import sparse_product
from ..tape import same_sparse


def _arrays(*args: Any) -> bool:
    return all(type(x) is Value and x.ndim for x in args)


def _diagonal_terms(graph: Algebra, x: Value) -> Value | None:
    """For a square product of matrices, an array whose columns add up to its diagonal."""
    factor, x = split_factor(x)
    x = x.args[0] if made_by(x, kernels.transpose) else x
    if x.ndim != 2 or not is_matmul(x) or x.args[0].shape != x.args[1].shape[::-1]:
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


TRANSLATIONS: dict[Any, Callable[..., Value | None]] = {
    anp.trace: _trace,
    anp.diag: _diag,
    anp.linalg.inv: _inv,
    anp.linalg.solve: _solve,
    anp.matmul: _matmul,
    anp.dot: _dot,
    numpy_vjps.dot_adjoint_0: _dot_adjoint(True),
    numpy_vjps.dot_adjoint_1: _dot_adjoint(False),
    anp.einsum: _einsum,
    sparse_product: _sparse_product,
}
