"""Graphs and semidefinite programs from text files."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy

from .inputs import LARGEST_ORDER
from .sdp import SDP
from .text import Lines, Table, opened

_LARGEST_COUNT = 10**9  # of edges


def read_graph(path: Any) -> Any:
    """The sparse adjacency matrix in a Gset edge list or a Matrix Market file.

    An edge list has a line `vertices edges`, then for each edge `i j weight`, or `i j` for weight 1, with vertices
    counted from 1. The weights of repeated edges add up. `#` and `%` begin comments.
    """
    with opened(path, "(?i)#|%(?!%?matrixmarket)", ",;") as lines:
        header = lines.next("the numbers of vertices and edges")
        if header[0].lower() == "%%matrixmarket":
            return _matrix_market(lines, header)
        if len(header) != 2:
            raise lines.error("the numbers of vertices and edges")
        n = lines.whole(header[0], "the number of vertices", 1, LARGEST_ORDER)
        count = lines.whole(header[1], "the number of edges", 0, _LARGEST_COUNT)
        table = Table(lines, (2, 3), "`i j weight` on every line, or `i j` on every line", count)
    return _mirrored(n, *_edges(table, n))


def _edges(table: Table, n: int) -> tuple[np.ndarray, ...]:
    i, j = (table.whole(column, "a vertex", 1, n).astype("i") - 1 for column in (0, 1))
    return i, j, table.real(2, "the weight") if table.rows.shape[1] == 3 else np.ones(len(i))


def _mirrored(n: int, i: np.ndarray, j: np.ndarray, weights: np.ndarray) -> Any:
    half = scipy.sparse.csr_array((np.where(i == j, weights / 2, weights), (i, j)), (n, n))
    return half + half.T


def _matrix_market(lines: Lines, banner: list[str]) -> Any:
    """SciPy's reader trusts the header and reads `1,5` as 1."""
    _, what, layout, kind, symmetry, *_ = [word.lower() for word in banner] + [""] * 4
    kinds = ("real", "double", "integer") + ("pattern",) * (layout == "coordinate")
    if what != "matrix" or layout not in ("coordinate", "array") or kind not in kinds:
        raise lines.error("a real, integer or pattern matrix in coordinate or array form")
    if symmetry not in ("general", "symmetric"):
        raise lines.error("a general or symmetric matrix")
    sparse, sizes = layout == "coordinate", lines.next("the matrix's size")
    n = lines.whole(sizes[0], "the number of rows", 1, LARGEST_ORDER if sparse else math.isqrt(_LARGEST_COUNT))
    if len(sizes) != 2 + sparse or sizes[0] != sizes[1]:
        raise lines.error("the size of a square matrix" + ", and its number of entries" * sparse)
    count = n * n if symmetry == "general" else n * (n + 1) // 2
    count = lines.whole(sizes[2], "the number of entries", 0, _LARGEST_COUNT) if sparse else count
    width = 2 * sparse + (kind != "pattern")
    table = Table(lines, (width,), f"{width} numbers", count)
    if sparse:
        i, j, weights = _edges(table, n)
    else:  # column by column
        j, i = np.indices((n, n), "i").reshape(2, -1) if symmetry == "general" else np.triu_indices(n)
        present = (weights := table.real(0, "the weight")) != 0
        i, j, weights = i[present], j[present], weights[present]
    if symmetry == "general":
        return scipy.sparse.csr_array((weights, (i, j)), (n, n))
    sides = np.sign(i - j)
    table.refuse(sides * sides[sides != 0][:1].sum() < 0, "a symmetric matrix's entries from one triangle")
    return _mirrored(n, i, j, weights)


def read_sdpa(path: Any) -> SDP:
    """The program in a sparse SDPA file: maximise ⟨F₀, X⟩ with ⟨Fᵢ, X⟩ = cᵢ, whose value has SDPLIB's sign.

    The blocks lie along the diagonal of one matrix, so each is a range of the point's rows.
    """
    with opened(path, r'^\s*["*]|\s["*]|[#%=]', ",(){}") as lines:
        m, count = (
            lines.whole(next(_vector(lines, 1, what)), what, 1, LARGEST_ORDER)
            for what in ("the number of constraints", "the number of blocks")
        )
        sizes, starts = [], [0]
        for field in _vector(lines, count, f"{count} block sizes"):
            sizes.append(lines.whole(field, "a block's size", -LARGEST_ORDER, LARGEST_ORDER))
            starts.append(starts[-1] + abs(sizes[-1]))
            if not sizes[-1] or starts[-1] > LARGEST_ORDER:
                raise lines.error(f"blocks that are not empty, with at most {LARGEST_ORDER:,} rows in all")
        b = [lines.real(field, "an entry of c") for field in _vector(lines, m, f"{m} entries of c")]
        table = Table(lines, (5,), "`matrix block i j value`")
    k, blocks, n = table.whole(0, "the matrix", 0, m), table.whole(1, "the block", 1, count), starts[-1]
    size, start = np.array(sizes)[blocks - 1], np.array(starts)[blocks - 1] - 1
    i, j = (start + table.whole(c, lambda row: f"an index in block {blocks[row]}", 1, abs(size)) for c in (2, 3))
    table.refuse((size < 0) & (i != j), lambda row: f"i = j, since block {blocks[row]} is diagonal")
    i, j, values = np.minimum(i, j), np.maximum(i, j), table.real(4, "the value")
    order = np.lexsort((i * n + j, k))
    k, i, j, values, numbers = (column[order] for column in (k, i, j, values, table.numbers))
    for first in np.flatnonzero((np.diff(k) == 0) & (np.diff(i * n + j) == 0))[:1]:
        raise ValueError(
            f"{path}, line {numbers[first + 1]}: found the entry of line {numbers[first]} again, expected each entry"
            " once, from one triangle."
        )
    k, i, j, values = (np.concatenate([a, b[i != j]]) for a, b in ((k, k), (i, j), (j, i), (values, values)))
    C = scipy.sparse.coo_array((values[k == 0], (i[k == 0], j[k == 0])), (n, n))
    return SDP(C, scipy.sparse.coo_array((values[k > 0], (k[k > 0] - 1, (i * n + j)[k > 0])), (m, n * n)), b, True)


def _vector(lines: Lines, count: int, expected: str) -> Iterator[str]:
    """So many fields, from one line or several. Words may follow them, as in `3 mDIM`."""
    while count > 0:
        fields = lines.next(expected)
        if len(fields) > count and not fields[count][0].isalpha():
            raise lines.error(f"{expected} and no further number")
        yield from fields[:count]
        count -= len(fields)
