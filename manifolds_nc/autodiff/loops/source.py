"""Writes one loop as Python for numba. It holds names and sizes alone: the user's numbers are arguments."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numba
import numpy as np

from .. import kernels
from ..graph import Shape, Value
from . import elementary
from .nests import FORMULAS, Nest, long_axes

_CASTS = {"d": "float64", "f": "float32", "?": "bool_"}


class Loop:
    """Arrays of text stand for arrays of numbers: NumPy broadcasts and transposes them, with length one for a loop."""

    def __init__(self, nests: Sequence[Nest], stored: Sequence[Value]) -> None:
        flat = [nest for nest in map(Nest.flat, nests) if nest and nest.size == nests[0].size]
        nests = flat if len(flat) == len(nests) else nests
        self.loops, self.stored = nests[0].loops, stored
        self.arguments: list[Any] = []
        self.names: dict[Value, np.ndarray] = {}
        self.known: dict[Any, str] = {}
        # The lines within each depth of loop, before and after the next loop.
        self.before: list[list[str]] = [[] for _ in range(len(self.loops) + 1)]
        self.after: list[list[str]] = [[] for _ in self.before]
        for nest in nests:
            self._write(nest)
        self.added = [not nest.streams for x in stored for nest in nests if nest.value is x]

    def compiled(self) -> Callable[..., list[Any]]:
        names = [f"a{i}" for i in range(len(self.arguments))] + [f"out{x}" for x in range(len(self.stored))]
        lines = [f"def loop({', '.join(names)}):"]
        for depth, block in enumerate(self.before):
            lines += [" " * (depth + 1) + line for line in block]
            lines += [f"{' ' * (depth + 1)}for i{depth} in range({n}):" for n in self.loops[depth : depth + 1]]
        for depth, block in reversed(list(enumerate(self.after))):
            lines += [" " * (depth + 1) + line for line in block]
        kernel, results = _compile("\n".join(lines)), list(zip(self.stored, self.added))

        def call(*arguments: Any) -> list[Any]:
            outs = [np.zeros(x.size) if added else np.empty(x.size, x.dtype) for x, added in results]
            kernel(*[x.ravel() for x in arguments], *outs)
            return [out.astype(x.dtype, copy=False).reshape(x.shape)[()] for out, (x, _) in zip(outs, results)]

        return call

    def _write(self, nest: Nest) -> None:
        value, function = nest.value, nest.value.function
        if function is kernels.take:
            terms = self._load(value.args[0], self._indexed(nest, value.args[0].shape), len(self.loops))
        elif function is kernels.transpose:
            terms = self.names[value.args[0]].reshape(_written(value.args[0].shape)).transpose(value.args[1])
        elif function is kernels.reshape:
            terms = self.names[value.args[0]]
        elif function in FORMULAS:
            working = np.result_type(*(getattr(x, "dtype", x) for x in value.args if type(x) is not tuple))
            args = [self._operand(x, nest, value.dtype if value.dtype.kind == "f" else working) for x in value.args]
            terms = self._assign(f"{_CASTS[value.dtype.char]}({FORMULAS[function]})", nest, *args)
        else:
            terms, *others = (self._read(x, view, nest) for x, view in nest.views)
            terms = self._assign("{} * {}", nest, terms, *others) if others else terms
        terms = np.broadcast_to(terms.reshape(_written(nest.shape)), _written(nest.shape))
        short = [axis for axis in nest.summed if axis not in long_axes(nest.shape)]
        for axis in short:
            parts = np.split(terms, terms.shape[axis], axis)
            terms = self._assign(" + ".join(["{}"] * len(parts)), None, *parts)
        if nest.streams:
            self.names[value] = terms
        if value in self.stored:
            self._store(nest, terms, f"out{self.stored.index(value)}")

    def _store(self, nest: Nest, terms: np.ndarray, out: str) -> None:
        kept = tuple(1 if axis in nest.summed else n for axis, n in enumerate(nest.shape))
        if nest.adds:
            places, depth = self._indexed(nest, nest.value.shape), len(self.loops)
        else:
            places, depth = _places(kept, nest.shape)
        for place, term in zip(places.flat, terms.flat):
            if depth == len(self.loops):
                self.before[-1].append(f"{out}[{place}] {'=' if nest.streams else '+='} {term}")
            else:  # the inner loop adds into a variable
                total = f"s{len(self.after[-2])}"
                self.before[-2].append(f"{total} = 0.0")
                self.before[-1].append(f"{total} = accumulate({total}, {term})")
                self.after[-2].append(f"{out}[{place}] += {total}")

    def _assign(self, formula: str, nest: Nest | None, *args: np.ndarray) -> np.ndarray:
        args = tuple(np.broadcast_to(x, _written(nest.shape)) for x in args) if nest else args
        lines = [self._variable(formula.format(*words), -1) for words in zip(*(x.flat for x in args))]
        return np.array(lines, object).reshape(args[0].shape)

    def _variable(self, expression: str, depth: int) -> str:
        if expression not in self.known:
            self.known[expression] = f"t{len(self.known)}"
            self.before[depth].append(f"{self.known[expression]} = {expression}")
        return self.known[expression]

    def _operand(self, x: Any, nest: Nest, dtype: Any) -> np.ndarray:
        if type(x) is Value:
            return self._read(x, dict(nest.views)[x], nest)
        return np.array("", object) if type(x) is tuple else self._load(np.array([x], dtype), *_places((), ()))

    def _read(self, x: Value, view: Shape, nest: Nest) -> np.ndarray:
        if x not in self.names:
            return self._load(x, *_places(view, nest.shape))
        long = [axis - len(nest.shape) + len(view) for axis in long_axes(nest.shape)]
        return self.names[x].reshape([1 if axis in long else n for axis, n in enumerate(view)])

    def _load(self, x: Any, places: np.ndarray, depth: int) -> np.ndarray:
        if not any(x is y for y in self.arguments):
            self.arguments.append(x)
        name = next(f"a{i}" for i, y in enumerate(self.arguments) if x is y)
        return np.array([self._variable(f"{name}[{p}]", depth) for p in places.flat], object).reshape(places.shape)

    def _indexed(self, nest: Nest, shape: Shape) -> np.ndarray:
        """The places in an array of this shape that the nest's indices pick out."""
        indices, axis = np.asarray(nest.indices), nest.axis
        inner, ones = math.prod(shape[axis + 1 :]), (1,) * (len(shape) - axis - 1)
        starts = self._load(indices % shape[axis] * inner, *_places(indices.shape + ones, nest.shape))
        outer = _places(shape[:axis] + (1,) * indices.ndim + ones, nest.shape, shape[axis] * inner)[0]
        return "uint64(" + outer + " + " + starts + " + " + _places(shape[axis + 1 :], nest.shape)[0] + ")"


def _written(shape: Shape) -> Shape:
    return tuple(1 if axis in long_axes(shape) else n for axis, n in enumerate(shape))


def _places(view: Shape, shape: Shape, stride: int = 1) -> tuple[np.ndarray, int]:
    """Where a loop over `shape` finds the entries of an array that broadcasts to it, and the depth that they need."""
    view, long = (1,) * (len(shape) - len(view)) + view, long_axes(shape)
    offsets, steps, depth = np.zeros((), int), "", 0
    for axis, n in reversed(list(enumerate(view))):
        if axis in long and n > 1:
            steps, depth = f"{steps}{stride} * i{long.index(axis)} + ", max(depth, long.index(axis) + 1)
        offsets = np.add.outer(stride * np.arange(1 if axis in long else n), offsets)
        stride *= n
    return np.array([f"{steps}{offset}" for offset in offsets.flat], object).reshape(offsets.shape), depth


@lru_cache(256)
def _compile(source: str) -> Callable[..., None]:
    namespace = vars(elementary) | {name: getattr(np, name) for name in (*_CASTS.values(), "uint64", "sqrt", "floor")}
    exec(source, namespace)
    return numba.njit(namespace["loop"], nogil=True, error_model="numpy")
