"""Rows of data in Dask arrays. They stay on the workers, and only points and sums travel."""

import threading
import uuid
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..autodiff import Derivatives
from ..backend import Array, xp

_KEPT = 16  # recordings in each thread of a worker
_local = threading.local()


def is_spread(x: Any) -> bool:
    return hasattr(x, "__dask_graph__")


def check_rows(arrays: Sequence[Any]) -> None:
    shapes = [np.shape(x) for x in arrays]
    if len({shape[:1] for shape in shapes}) != 1 or shapes[0][:1] in ((), (0,)):
        raise ValueError(f"data has shapes {shapes}, expected arrays with the same positive number of rows.")


def refuse_gpu(device: bool) -> None:
    if device:
        raise ValueError("Dask arrays are solved on the workers' CPUs. Leave out device='cuda'.")


class Blocks:
    """Arrays with equally many rows, cut into the same runs of whole rows. On a cluster they are kept in memory."""

    def __init__(self, arrays: Sequence[Any]) -> None:
        import dask
        import dask.array

        arrays = [x.to_dask_array(lengths=True) if hasattr(x, "to_dask_array") else x for x in arrays]
        arrays = [x.compute_chunk_sizes() if is_spread(x) and np.isnan(x.size) else x for x in arrays]
        check_rows(arrays)
        self.sizes = tuple(size for size in next(filter(is_spread, arrays)).chunks[0] if size)
        arrays = [dask.array.asarray(x).rechunk((self.sizes, *[-1] * (np.ndim(x) - 1))) for x in arrays]
        on_cluster = hasattr(getattr(dask.base.get_scheduler(), "__self__", None), "scatter")
        self.arrays, self.held = tuple(arrays), []
        if on_cluster:
            from distributed import futures_of

            self.arrays = dask.persist(*arrays)
            self.held = futures_of(self.arrays[0])[:1]  # one chunk shows whether the client still holds them
        self.rows = list(zip(*(x.to_delayed().ravel() for x in self.arrays)))
        self.count, self.first = sum(self.sizes), dask.compute(*(x[: min(32, self.sizes[0])] for x in self.arrays))

    def map(self, function: Callable[..., Any]) -> tuple[Any, ...]:
        """`function(first_row, *blocks)` of each run, in order, so that sums do not depend on the workers."""
        import dask

        if any(future.status == "cancelled" for future in self.held):
            raise ValueError("the Dask client that held the data has closed or restarted. Declare the problem again.")
        shared = dask.delayed(_Opaque(function), name=f"function-{uuid.uuid4()}", traverse=False)
        firsts = np.cumsum([0, *self.sizes]).tolist()
        return dask.compute(*(dask.delayed(_call)(shared, first, *rows) for first, rows in zip(firsts, self.rows)))


class _Opaque:
    """Keeps Dask from looking inside a function's arguments."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function


def _call(wrapped: _Opaque, *args: Any) -> Any:
    with np.errstate(all="ignore"):
        return wrapped.function(*args)


class SpreadSum:
    """The derivatives of the mean over all blocks. A recording of the first few rows shows when the loss changes."""

    constant = False

    def __init__(self, function: Callable[..., Any], blocks: Blocks, dtype: Any) -> None:
        self.function, self.blocks, self.dtype = function, blocks, dtype
        self.head, self.name = Derivatives(function, data=_cast(blocks.first, dtype)), uuid.uuid4()
        self.blame = self.head.blame

    @property
    def dtypes(self) -> set[Any]:
        return self.head.dtypes

    def forget(self) -> None:
        self.head.forget()
        self.name = uuid.uuid4()

    def evaluate(self, *arrays: Array) -> tuple[Any, ...]:
        refuse_gpu(xp.on_device(arrays[0]))
        self.head.evaluate(*arrays)
        return self._total(arrays)

    def hessian(self, *arrays: Array) -> Callable[..., Sequence[Array]] | None:
        return self.head.hessian(*arrays) and (lambda *directions: self._total(arrays, directions))

    def still_holds(self, arrays: Sequence[Array], results: Any, thorough: bool = False) -> bool:
        holds = not self.head.refusal and self.head.still_holds(arrays, self.head.evaluate(*arrays), True)
        self.name = self.name if holds else uuid.uuid4()
        return holds

    def _total(self, arrays: Sequence[Array], directions: Sequence[Array] = ()) -> tuple[Any, ...]:
        name = uuid.uuid4() if self.head.refusal else self.name  # a loss that changes must be taken anew
        parts = self.blocks.map(partial(_on_block, name, self.function, self.dtype, arrays, directions))
        shares = [size / self.blocks.count for size in self.blocks.sizes]
        return tuple(sum(share * x for share, x in zip(shares, column)) for column in zip(*parts))


def _cast(rows: Sequence[Array], dtype: Any) -> list[Array]:
    return [x.astype(dtype, copy=False) if dtype and x.dtype.kind == "f" else x for x in rows]


def _on_block(name: Any, function: Any, dtype: Any, arrays: Any, directions: Any, _: int, *rows: Array) -> Any:
    recordings, key = vars(_local), f"{name} {rows[0].shape[0]}"
    if key not in recordings:
        while len(recordings) >= _KEPT:
            del recordings[next(iter(recordings))]
        recordings[key] = Derivatives(function, passive=len(rows))
    given = (*arrays, *_cast(rows, dtype))
    return recordings[key].hessian(*given)(*directions) if directions else recordings[key].evaluate(*given)
