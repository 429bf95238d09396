"""Matrices that arrive in pieces: the covariance of batches of rows, or the mean of a stream of matrices."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from ...backend import Array, is_operator, xp
from ...solvers.oja.learner import stacked
from ..inputs import frobenius, numbers, refuse_non_finite
from .covariance import Covariance, check_scale, column_means, median_row, needs_shift, slices
from .matrices import READ, Matrix


def is_stream(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return any(is_operator(piece) or np.ndim(piece) == 2 for piece in [*data[:8], *data[-1:]])
    return isinstance(data, Iterable) and not isinstance(data, str | bytes | dict) and not hasattr(data, "shape")


class Stream(Matrix):
    """Any iterable. An iterator can be read only `once`; anything else is read again for each product."""

    dense = False

    def __init__(self, source: Iterable[Any]) -> None:
        self.source, iterator = source, iter(source)
        self.once, self.count = iterator is source, None
        pieces = self._checked(iterator, None)
        first = next(pieces, None)
        if first is None:
            raise ValueError("the stream is empty. An iterator that has been read cannot be read again.")
        self.unread: Iterator[Any] | None = chain([first], pieces)
        self.order, self.on_device = self.size, getattr(first, "on_device", xp.on_device(first))

    def _checked(self, iterator: Iterator[Any], dtype: Any) -> Iterator[Any]:
        """Sets `size` and `dtype` from the first piece, and `count` at the end."""
        raise NotImplementedError

    def pieces(self) -> Iterator[Any]:
        pieces, self.unread = self.unread, None
        if pieces is None and self.once:
            raise ValueError("the stream is an iterator, which has been read. Pass a new one, or a list of its pieces.")
        return pieces or self._checked(iter(self.source), self.dtype)

    def _counted(self, count: int) -> None:
        if self.count not in (None, count):
            raise ValueError(
                f"the stream gave {self.count} {self.kind} and then {count}. Pass iter(stream) to read it once."
            )
        self.count = count

    def _need_again(self) -> None:
        if self.once:
            raise TypeError("an iterator can be read only once, so only Oja() can solve this. Or pass a list.")

    def block(self, k: int) -> int:
        return k + 8

    def product_work(self, block: int) -> float:
        return (self.count or 1e4) * self.size * (4 * READ + 9 * block)

    def place(self, device: bool) -> Matrix:
        return self  # each piece goes to where the rows that multiply it are

    def astype(self, dtype: Any) -> Matrix:
        return self  # products take the precision of the rows

    def precise(self) -> tuple[Array, float]:
        small = xp.symmetric(self.times(xp.place(np.eye(self.size), self.on_device)))
        return small, 4 * ((self.count or 0) + self.size) * xp.epsilon(small.dtype) * self.magnitude


class MatrixStream(Stream):
    kind, offset = "matrices", 0

    def _checked(self, iterator: Iterator[Any], dtype: Any) -> Iterator[Matrix]:
        count = 0
        for count, A in enumerate(iterator, 1):
            try:
                matrix = Matrix.checked(A)
            except ValueError as error:
                raise ValueError(f"in matrix {count - 1} of the stream, {error}") from None
            self.dtype = dtype = dtype or matrix.dtype
            if vars(self).setdefault("size", matrix.size) != matrix.size:
                raise ValueError(f"matrix {count - 1} has order {matrix.size}, expected {self.size} like the first.")
            yield matrix
        self._counted(count)

    def times(self, rows: Array) -> Array:
        self._need_again()
        total, size = xp.zeros_like(rows), 0.0
        for matrix in self.pieces():
            total += (product := matrix.place(xp.on_device(rows)).times(rows))
            size += xp.length(product)
        self.magnitude = size / self.count
        return total / self.count


class RowStream(Stream):
    """Batches of rows, less a `shift` if they lie far from the origin. `offset` is the mean of the rest, once known."""

    kind = "rows"

    def __init__(self, source: Iterable[Any], center: bool) -> None:
        self.learns_mean, self.shift = center, None
        super().__init__(source)
        self.learned = self.beside(np.full(self.size, np.nan if center else 0))
        self.offset = None if center else self.learned

    @property
    def mean(self) -> Array:
        mean = xp.place(self.learned if self.offset is None else self.offset, self.on_device)
        return mean + (0 if self.shift is None else self.shift)

    def _batches(self, iterator: Iterator[Any]) -> Iterator[Any]:
        """Pieces of bounded size that are not empty. Sparse ones gather until they have as many entries as columns."""
        gathered: list[Any] = []
        entries, labels = 0, None
        for number, batch in enumerate(iterator):
            if hasattr(batch, "iloc"):
                batch = batch.to_frame().T if batch.ndim == 1 else batch
                labels = list(batch.columns) if labels is None and len(batch) else labels
                if len(batch) and list(batch.columns) != labels:
                    raise ValueError(
                        f"batch {number} has the columns {list(batch.columns)!r:.200}, expected {labels!r:.200}."
                    )
            try:
                batch = batch if hasattr(batch, "shape") else np.asarray(batch)
            except ValueError:
                raise ValueError(
                    f"batch {number} is a {type(batch).__name__} of unequal parts, expected rows."
                ) from None
            if 0 in batch.shape:
                continue
            batch = batch.reshape(1, -1) if len(batch.shape) == 1 else batch
            self.known_rows = self.known_rows or batch.shape[0]
            if hasattr(batch, "tocsr"):
                gathered.append(batch.tocsr(copy=True))
                entries += gathered[-1].nnz + batch.shape[0]
                if entries < batch.shape[1] and batch.shape[1] == gathered[0].shape[1] and len(gathered) < 1000:
                    continue
            if gathered:
                yield stacked(gathered)
                gathered, entries = [], 0
            if not hasattr(batch, "tocsr"):
                yield from slices(batch) if hasattr(batch, "strides") else [batch]
        if gathered:
            yield stacked(gathered)

    def _checked(self, iterator: Iterator[Any], dtype: Any) -> Iterator[Any]:
        count = 0
        for batch in self._batches(iterator):
            rows = numbers(batch, f"the batch at row {count}")
            self.dtype = dtype = dtype or rows.dtype
            if vars(self).setdefault("size", rows.shape[1]) != rows.shape[1]:
                raise ValueError(f"row {count} has {rows.shape[1]} columns, expected {self.size} like the first.")
            if not math.isfinite(size := frobenius(rows)):
                refuse_non_finite(rows, "data", count)
            if not count:
                check_scale(size, dtype)
            if not count and self.learns_mean and self.shift is None and not is_operator(rows):
                self.shift = median_row(rows) if needs_shift(rows, column_means(rows)) else 0 * rows[0]
            count += rows.shape[0]
            shifted = rows - self.shift if self.shift is not None and self.shift.any() else rows
            yield shifted if shifted.dtype == dtype else shifted.astype(dtype)
        if count == 1:
            raise ValueError("the stream has one row, expected at least two.")
        self._counted(count)

    def times(self, rows: Array) -> Array:
        self._need_again()
        if self.offset is None:
            total = sum(column_means(piece.astype(np.float64)) * piece.shape[0] for piece in self.pieces())
            self.exact, self.offset = total / self.count, xp.asarray(total / self.count, self.learned)
        offset = xp.asarray(self.exact, rows) if self.learns_mean else 0 * rows[0]
        total, squares = xp.zeros_like(rows), 0.0
        for piece in self.pieces():
            piece = xp.place(piece, xp.on_device(rows))
            alike = piece if piece.dtype == rows.dtype else piece.astype(rows.dtype)
            total += Covariance(alike, offset).scatter_times(rows)
            squares += frobenius(piece) ** 2
        self.magnitude = 2 * squares / (self.count - 1)
        return total / (self.count - 1)
