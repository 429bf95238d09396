"""Turns a graph into a function of CuPy arrays."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ...backend import Array, cuda
from ...backend.shadow import Refusal, Shadow
from ..algebra import Algebra
from ..codegen import compile_graph, schedule
from ..graph import Graph, Value
from ..primitives import scatter
from ..tape import COPIED, Tape
from . import fusion
from .forms import TAKE_ARRAYS, TAKE_OPTIONS, form


class Device:
    """Compiles for the GPU. A constant goes there once, however many of its recordings and views there are."""

    def __init__(self) -> None:
        self.copies: dict[Any, tuple[Any, Array]] = {}  # each original, whose address is the key, and its copy
        self.older: dict[Any, tuple[Any, Array]] = {}
        self.marks: list[tuple[Any, bytes]] = []

    def watch(self, tape: Tape) -> None:
        """Notes the large constants of a new recording. Copies that it does not use again will be freed."""
        self.copies, self.older = {}, self.copies if self.is_current() else {}
        constants = {id(x): x for step in tape.operations for x in step.args if _is_shared(x)}
        self.marks = [(x, _fingerprint(x)) for x in constants.values()]

    def is_current(self) -> bool:
        """Whether none of them has been changed in place."""
        return all(_fingerprint(x) == mark for x, mark in self.marks)

    def compile(
        self, graph: Algebra, inputs: Sequence[Value], outputs: Sequence[Any], later: Sequence[Value] = ()
    ) -> Callable[..., Any]:
        """As `compile_graph`. What depends on constants alone is computed now."""
        new, (steps, varying) = Graph(), schedule(graph, outputs, later)
        moved: dict[Value, Any] = {x: new.input(x.shape, x.dtype) for x in (*inputs, *later)}
        free = schedule(graph, outputs, (*inputs, *later))[1]
        stored = {x for x in outputs if type(x) is Value}
        stored |= {
            x for value in steps for x in value.operands if (x in varying, x in free) != (value in varying, True)
        }
        runs = fusion.runs(steps, stored)
        inlined = {value for run in runs.values() for value in run[:-1]}

        def argument(x: Any, numbers_too: bool = False) -> Any:
            x = moved.get(x, x.constant) if type(x) is Value else x
            return x if type(x) is Value else self._upload(x, numbers_too)

        for value in (value for value in steps if value not in inlined):
            function, args, kwargs = value.function, value.args, value.kwargs
            if value in runs:
                function, args = fusion.fuse(runs[value])  # type: ignore[assignment]
            elif value in graph.summed:
                function = partial(_sum_of_products, graph.summed[value])
            elif value in graph.added:
                indices, axis = graph.added[value]
                index = (slice(None),) * axis + (indices.constant,)
                function, args = form(scatter.fun, (), {}), (value.shape, value.dtype, index, *args)
            else:
                function = form(function, args, kwargs)
            if value.function in TAKE_OPTIONS:
                args = (argument(args[0]), *map(_option, args[1:]))
            else:
                # To elementwise functions, a list is an array. To others one of integers may be axes.
                entrywise = type(value.function) is np.ufunc or value.function in (np.where, np.clip)
                args = tuple(np.asarray(x) if entrywise and type(x) in (list, tuple) else x for x in args)
                args = tuple(argument(x, value.function in TAKE_ARRAYS) for x in args)
                kwargs = {key: self._upload(x, key == "b" and type(x) is list) for key, x in kwargs.items()}
            if value in free:
                moved[value] = new.call(function, args, value.shape, value.dtype, kwargs)
            else:
                moved[value] = function(*args, **kwargs)
        results = [argument(x, True) for x in outputs]
        return compile_graph(new, [moved[x] for x in inputs], results, [moved[x] for x in later], buffered=False)

    def _upload(self, x: Any, numbers_too: bool = False) -> Any:
        if type(x) is Shadow:
            raise Refusal("one of its derivative rules reads a value")
        if type(x) is list and x and all(isinstance(part, int | float | list | np.generic) for part in x):
            x = np.asarray(x) if numbers_too or np.asarray(x).dtype.kind == "f" else x
        if type(x) in (tuple, list):
            return type(x)(map(self._upload, x))
        if isinstance(x, np.ndarray) and x.size > COPIED:
            if x.flags.f_contiguous and not x.flags.c_contiguous:
                return self._upload(x.T).T
            flat = x.reshape(-1) if x.flags.c_contiguous else x
            return self._copy((flat.ctypes.data, flat.shape, flat.strides, flat.dtype), flat).reshape(x.shape)
        if hasattr(x, "tocsr") and not cuda.on_device(x):
            x = x if x.format in ("csr", "csc") else x.tocsr()
            return self._copy((x.data.ctypes.data, x.shape, x.format), x)
        return cuda.place(np.asarray(x) if numbers_too and isinstance(x, int | float | np.generic) else x, True)

    def _copy(self, key: Any, original: Any) -> Array:
        self.copies[key] = self.copies.get(key) or self.older.get(key) or (original, cuda.place(original, True))
        return self.copies[key][1]


def _is_shared(x: Any) -> bool:
    return (
        type(x) is np.ndarray and x.size > COPIED or hasattr(x, "tocsr") or hasattr(x, "strides") and cuda.on_device(x)
    )


def _fingerprint(x: Any) -> bytes:
    """The sum of the bits, which any entry changes, and a sum that their order changes. Each is one quick pass."""
    flat = (x.tocsr().data if hasattr(x, "tocsr") else x).ravel("K")
    return flat.view(f"u{min(flat.itemsize, 8)}").sum().tobytes() + flat[1:].dot(flat[:-1]).tobytes()


def _option(x: Any) -> Any:
    x = x.constant if type(x) is Value else x
    return x.tolist() if isinstance(x, np.ndarray) else x


def _sum_of_products(axes: tuple[int, ...], a: Array, b: Array = None) -> Array:
    if b is None:
        return a.sum(axes)
    return np.vdot(a, b) if len(axes) == a.ndim else (a * b).sum(axes)
