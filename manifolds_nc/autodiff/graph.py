"""Straight-line programs over arrays of known shapes, in which each distinct operation appears once."""

import math
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

Shape = tuple[int, ...]
_PLAIN = (int, float, complex, str, np.generic)


class Value:
    """An input, a constant array, or a function of other values and plain Python objects."""

    __slots__ = ("number", "function", "args", "kwargs", "shape", "dtype", "constant", "size", "ndim", "operands")

    def __init__(self, number: int, function: Any, args: Any, kwargs: Any, shape: Shape, dtype: Any) -> None:
        self.number, self.function, self.args, self.kwargs = number, function, args, kwargs
        self.shape, self.dtype = shape, dtype  # the dtype is None for a tuple of results
        self.constant: Any = None
        self.size, self.ndim = math.prod(shape), len(shape)
        self.operands: list[Value] = [arg for arg in args if type(arg) is Value]


class Graph:
    def __init__(self) -> None:
        self.values: list[Value] = []
        self.known: dict[Hashable, Any] = {}

    def input(self, shape: Shape, dtype: Any) -> Value:
        return self._append(None, (), {}, shape, dtype)

    def constant(self, array: np.ndarray) -> Value:
        key = _key(array)
        if key not in self.known:
            self.known[key] = self.input(array.shape, array.dtype)
            self.known[key].constant = array
        return self.known[key]

    def call(self, function: Callable[..., Any], args: Any, shape: Shape, dtype: Any, kwargs: Any = None) -> Value:
        key = (function, kwargs and _key(tuple(kwargs.items())) or None, *map(_key, args))
        value = self.known.get(key)
        if value is None:
            value = self.known[key] = self._append(function, tuple(args), kwargs or {}, shape, dtype)
        return value

    def find(self, function: Callable[..., Any], *args: Any) -> Value | None:
        """The result of this call, if the program makes it already."""
        return self.known.get((function, None, *map(_key, args)))

    def _append(self, function: Any, args: Any, kwargs: Any, shape: Shape, dtype: Any) -> Value:
        self.values.append(Value(len(self.values), function, args, kwargs, shape, dtype))
        return self.values[-1]


def _key(x: Any) -> Any:
    """Equal for interchangeable arguments. Whatever is keyed by its address is kept alive by a value's `args`."""
    kind = type(x)
    if kind is Value:
        return x.number
    if kind is int or kind is float and x:
        return (kind, x)
    if kind is tuple or kind is list:
        return (kind, *map(_key, x))
    if kind is slice:
        return (kind, _key(x.start), _key(x.stop), _key(x.step))
    if kind is np.ndarray:
        contents = x.tobytes() if x.size <= 1 << 14 else (x.__array_interface__["data"][0], x.strides)
        return (kind, x.shape, x.dtype, contents)
    if isinstance(x, _PLAIN):
        return (kind, x if x else repr(x))  # 0.0 and -0.0 are equal, but divide differently
    return (kind, id(x))
