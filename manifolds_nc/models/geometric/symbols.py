"""The things that a term raises to powers, and expressions in words."""

import math
import secrets
import threading
from bisect import bisect_right
from collections.abc import Iterable
from typing import Any

import numpy as np

from ...backend import Array
from .terms import Terms, check_size

_SHOWN = 8  # elements, terms or factors


class Symbol:
    """An array of positive numbers. Its elements own the columns from `first` on, so older symbols sort first."""

    # The random origin keeps symbols that were pickled elsewhere apart from those made here.
    _free, _lock = secrets.randbits(61), threading.Lock()
    convex = False  # whether the logarithm is convex and not linear, so that only positive powers may be minimised
    inner: frozenset["Symbol"] = frozenset()  # the symbols that it is a function of

    def __init__(self, name: str, shape: tuple[int, ...]) -> None:
        self.name, self.shape, self.size = name, shape, math.prod(shape)
        check_size(self.size)
        with Symbol._lock:
            self.first, Symbol._free = Symbol._free, Symbol._free + max(self.size, 1)

    def label(self, element: int, depth: int = 0) -> str:
        return self.name + subscript(element, self.shape)


class Variable(Symbol):
    pass


class Parameter(Symbol):
    def __init__(self, name: str, value: Array) -> None:
        super().__init__(name, value.shape)
        self.value = value


class Largest(Symbol):
    """Each element is the largest of the posynomials `parts` that it `owns`. A program bounds it by a new variable.

    One that depends on parameters alone is not `convex`, and is simply evaluated.
    """

    def __init__(self, shape: tuple[int, ...], parts: Terms, owners: Array, inner: frozenset[Symbol]) -> None:
        super().__init__("max", shape)
        self.parts, self.owners, self.inner = parts, owners, inner
        self.depth: int = 1 + max((symbol.depth for symbol in inner if isinstance(symbol, Largest)), default=0)
        self.convex = not are_constant(inner)

    def label(self, element: int, depth: int = 0) -> str:
        parts = np.flatnonzero(self.owners == element)
        words = (posynomial(self.parts, int(part), self.inner, depth + 1) for part in parts)
        return f"{'max' * (len(parts) > 1)}({listed(words, ', ') if depth < 3 else '...'})"


def are_constant(symbols: Iterable[Symbol]) -> bool:
    return all(isinstance(symbol, Parameter | Largest) and not symbol.convex for symbol in symbols)


def closure(symbols: Iterable[Symbol]) -> list[Symbol]:
    """With all that they depend on, oldest first."""
    found = set(symbols)
    waiting = [symbol for symbol in found if symbol.inner]
    while waiting:
        new = waiting.pop().inner - found
        found |= new
        waiting += new
    return sorted(found, key=lambda symbol: symbol.first)


def label(column: int, symbols: Iterable[Symbol], depth: int = 0) -> str:
    ordered = sorted(symbols, key=lambda symbol: symbol.first)
    symbol = ordered[bisect_right(ordered, column, key=lambda symbol: symbol.first) - 1]
    return symbol.label(column - symbol.first, depth)


def subscript(element: int, shape: tuple[int, ...]) -> str:
    return str([int(i) for i in np.unravel_index(element, shape)]) if shape else ""


def listed(words: Iterable[str], between: str) -> str:
    """The first few, of which no more are computed."""
    shown = [word for _, word in zip(range(_SHOWN + 1), words)]
    return between.join(shown[:_SHOWN] + ["..."] * (len(shown) > _SHOWN))


def array(terms: Terms, shape: tuple[int, ...], symbols: frozenset[Symbol], first: int = 0) -> str:
    if not shape:
        return posynomial(terms, first, symbols)
    step = math.prod(shape[1:])
    return f"[{listed((array(terms, shape[1:], symbols, first + i * step) for i in range(shape[0])), ', ')}]"


def posynomial(terms: Terms, element: int, symbols: frozenset[Symbol], depth: int = 0) -> str:
    own = terms.take(np.array([element])).tidy()
    return listed((_monomial(own, k, symbols, depth) for k in np.flatnonzero(own.logs > -np.inf)), " + ") or "0"


def _monomial(terms: Terms, k: Any, symbols: frozenset[Symbol], depth: int) -> str:
    def factors(sign: int) -> list[str]:
        entries = np.flatnonzero((terms.term == k) & (sign * terms.power > 0))[: _SHOWN + 1]
        powers = (f"^{sign * power:g}" for power in terms.power[entries])
        return [label(int(c), symbols, depth) + p * (p != "^1") for c, p in zip(terms.column[entries], powers)]

    log, above, below = terms.logs[k], factors(1), factors(-1)
    coefficient = f"{math.exp(log):.10g}" if abs(log) < 700 else f"exp({log:g})"
    text = listed([coefficient] * (coefficient != "1" or not above) + above, "*")
    if not below:
        return text
    return f"{text}/{below[0]}" if len(below) == 1 else f"{text}/({listed(below, '*')})"
