"""Linear functions of X = YYᵀ, computed from the factor, and the derivatives that are made of them."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy

from ...backend import Array, xp
from ...problem.constraints import Multipliers, Sum
from ...problem.handwritten import Trusted

_CHUNK = 2**20  # numbers gathered at a time


def _is_dense(order: int, entries: int) -> bool:
    return order <= 64 or entries > order**2 / 16


def quickest(A: Any) -> Any:
    """A square sparse matrix in the form whose products are quickest."""
    return A.toarray() if _is_dense(A.shape[0], A.nnz) else A


class Trace(Trusted):
    """⟨C, YYᵀ⟩ + offset, whose value and gradient share one product. The point is Yᵀ if it is `transposed`."""

    def __init__(self, like: Array, C: Any, offset: float = 0.0, transposed: bool = False) -> None:
        super().__init__(like)
        self.twice, self.offset, self.transposed = xp.asarray(2 * quickest(C), like), offset, transposed

    def times(self, Y: Array) -> Array:
        return (self.twice @ Y.T).T if self.transposed else self.twice @ Y

    def evaluate(self, *arrays: Array) -> tuple[Any, ...]:
        gradient = self.times(arrays[0])
        terms = xp.einsum("ij,ij->j" if self.transposed else "ij,ij->i", arrays[0], gradient)
        return terms.sum(dtype=np.float64) / 2 + self.offset, gradient

    def hessian(self, *arrays: Array) -> Any:
        return lambda V: [self.times(V)]


class Measurements:
    """The map from X to all ⟨Aᵢ, X⟩, and its adjoint. `table` has a row for each Aᵢ, and a column for each of the
    `places` i n + j, in rising order, at which any of them has an entry."""

    def __init__(self, table: Any, places: np.ndarray, order: int, like: Array) -> None:
        used = np.flatnonzero(np.bincount(table.indices, minlength=len(places)))
        table, (i, j) = table[:, used], np.divmod(places[used], order)
        self.order, self.dense = order, _is_dense(order, 4 * len(used)) and order <= 4096
        self.table, self.transpose = xp.asarray(table, like), xp.asarray(table.T.tocsr(), like)
        self.places, self.i, self.j = (xp.place(a, xp.on_device(like)) for a in (places[used], i, j))
        self.pattern = xp.asarray(scipy.sparse.csr_array((np.ones(len(i)), (i, j)), (order, order)), like)

    def __call__(self, U: Array, V: Array) -> Array:
        """At X = UVᵀ."""
        if self.dense:
            return self.table @ (U @ V.T).take(self.places)
        step = max(_CHUNK // U.shape[1], 1)
        parts = [slice(start, start + step) for start in range(0, len(self.i) or 1, step)]
        entries = [xp.einsum("ij,ij->i", U.take(self.i[part], 0), V.take(self.j[part], 0)) for part in parts]
        return self.table @ xp.concatenate(entries)

    def gradients(self, Y: Array) -> Array:
        """Each 2 Aᵢ Y."""
        return xp.asarray(self._stacked, Y).dot(Y).reshape(-1, *Y.shape)

    @cached_property
    def _stacked(self) -> Any:
        entries, i, j = xp.to_host(self.table).tocoo(), xp.to_host(self.i), xp.to_host(self.j)
        where = entries.row * self.order + i[entries.col], j[entries.col]
        return scipy.sparse.csr_array((2 * entries.data, where), (entries.shape[0] * self.order, self.order))

    def adjoint(self, y: Array) -> Any:
        """Σ yᵢ Aᵢ."""
        if self.dense:
            total = xp.zeros(self.order**2, y)
            total[self.places] = self.transpose @ y
            return total.reshape(self.order, self.order)
        return self.sparse_adjoint(y)

    def sparse_adjoint(self, y: Array) -> Any:
        total = self.pattern.copy()
        total.data[:] = self.transpose @ y
        return total


class Lagrangian:
    """⟨C, X⟩ + Σ t (λ + w t / 2) with t = A(X) - b, behind the interface of `Penalized`."""

    def __init__(self, cost: Trace, measure: Measurements, b: Array, multipliers: Multipliers) -> None:
        self.cost, self.measure, self.b, self.multipliers = cost, measure, b, multipliers
        self.still_holds, self.forget, self.blame = cost.still_holds, cost.forget, cost.blame

    def values(self, Y: Array) -> list[Array]:
        return [self.measure(Y, Y) - self.b]

    def pulls(self, t: Array) -> Array:
        """The multipliers λ + w t, for which the gradient is that of the plain Lagrangian."""
        return self.multipliers.values[0] + self.multipliers.weights[0] * t

    def evaluate(self, Y: Array) -> Sum:
        (t,), plain = self.values(Y), self.cost.evaluate(Y)
        pulls = self.pulls(t)
        penalty = t.dot(pulls + self.multipliers.values[0]) / 2, self.measure.adjoint(2 * pulls) @ Y
        total = Sum([plain[0] + penalty[0], plain[1] + penalty[1]])
        total.parts = plain, penalty
        return total

    def hessian(self, Y: Array) -> Any:
        measure, weights = self.measure, 4 * self.multipliers.weights[0]
        pulled = measure.adjoint(2 * self.pulls(self.values(Y)[0]))
        return lambda V: [self.cost.times(V) + pulled @ V + measure.adjoint(weights * measure(Y, V)) @ Y]
