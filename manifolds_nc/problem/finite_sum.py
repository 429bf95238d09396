import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..autodiff import Derivatives, scalar
from ..backend import Array, is_operator, trees, xp
from ..manifolds import Manifold
from ..manifolds.base import Point
from .calls import caller
from .problem import Problem, indices_on_host
from .spread import Blocks, SpreadSum, check_rows, is_spread


class FiniteSum(Problem):
    """The mean of a loss over rows of data, so that a stochastic solver can work on a few at a time.

    `data` is an array, or a tuple of arrays with equally many rows. `loss(point, *rows)` is the mean over the rows
    that it is given. Every other solver sees the mean over all of them. Dask arrays stay on their workers.
    """

    def __init__(
        self, manifold: Manifold, loss: Callable[..., Any], data: Any, *, maximize: bool = False, constraints: Any = ()
    ) -> None:
        if isinstance(data, list) and len({np.shape(x) for x in data[:8]}) > 1:
            raise TypeError("data is a list of unlike parts, expected an array or a tuple such as (x, y).")
        arrays = data if isinstance(data, tuple) else (data,)
        self.blocks = Blocks(arrays) if any(map(is_spread, arrays)) else None
        arrays = self.blocks.arrays if self.blocks else tuple(map(_by_rows, arrays))
        check_rows(arrays)
        super().__init__(manifold, loss, maximize=maximize, constraints=constraints, data=arrays)

    def head(self) -> "FiniteSum":
        """The problem on its first few rows."""
        head = copy.copy(self)
        head.data, head.blocks = tuple(x[:8] for x in (self.blocks.first if self.blocks else self.data)), None
        return head

    def derivatives(self, like: Point, dtype: Any = None) -> Any:
        if self.blocks:
            return SpreadSum(_minimized(self, like), self.blocks, dtype)
        return Batched(self, like, self.data_in(dtype, trees.on_device(like)))


def _by_rows(x: Any) -> Any:
    """In a form from which rows can be taken."""
    if hasattr(x, "tocsr"):
        return x.tocsr()
    return x if xp.on_device(x) else np.asarray(x)


def _minimized(problem: FiniteSum, like: Point) -> Callable[..., Any]:
    """The loss as a function of a point's arrays and some rows. It holds no data, since it may have to travel."""
    build, sign, size = trees.builder(like), -1.0 if problem.maximize else 1.0, len(trees.leaves(like))
    loss = caller(problem.cost, "cost", like, (None,) * len(problem.data))
    return lambda *arrays: sign * scalar(loss(build(arrays[:size]), *arrays[size:]))


class Batched(Derivatives):
    """The whole sum, and through `batch` the mean over some rows, recorded once for each size of batch."""

    def __init__(self, problem: FiniteSum, like: Point, data: tuple[Any, ...]) -> None:
        self.rows, self.count = data, data[0].shape[0]
        self.by_size: dict[int, Derivatives] = {}
        super().__init__(_minimized(problem, like), data=indices_on_host(data))

    def forget(self) -> None:
        super().forget()
        self.by_size.clear()

    def batch(self, arrays: Sequence[Array], index: Array) -> tuple[Any, ...]:
        index = xp.place(index, xp.on_device(arrays[0]))
        rows = [x[index] if is_operator(x) or type(index) is slice else x.take(index, 0) for x in self.rows]
        sparse = any(map(is_operator, rows))
        if sparse and xp.on_device(arrays[0]):
            return Derivatives(self.function, data=rows).evaluate(*arrays)
        derivatives = self.by_size.get(size := rows[0].shape[0])
        if derivatives is None:
            derivatives = self.by_size[size] = Derivatives(self.function, passive=len(rows))
            if sparse:
                derivatives.refusal = "its batches are sparse"
                derivatives.forget()
        return derivatives.evaluate(*arrays, *rows)

    def in_slices(self, *arrays: Array) -> tuple[Any, ...]:
        """`evaluate` in slices, which is quicker for a single call and needs little memory."""
        if xp.on_device(arrays[0]):
            return self.evaluate(*arrays)
        step, totals = max(2**17 * self.count // (1 + sum(x.size for x in self.rows)), 64), [0.0] * (len(arrays) + 1)
        for start in range(0, self.count, step):
            share = min(step, self.count - start) / self.count
            totals = [t + share * part for t, part in zip(totals, self.batch(arrays, slice(start, start + step)))]
        return tuple(totals)
