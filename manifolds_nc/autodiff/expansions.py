"""Functions that are recorded as their parts, so that the value and the derivatives share those.

Each takes the function's own arguments, and returns None where it does not apply.
"""

import math
from functools import lru_cache
from itertools import combinations
from typing import Any

import autograd.numpy as anp
import numpy as np

from ..backend import Array, xp
from .primitives import piecewise_constant

FEW = 2048  # multiplications, up to which `einsum` itself is the quickest


def spelled(subscripts: Any, shapes: list[tuple[int, ...]]) -> tuple[list[str], str, dict[str, int]] | None:
    """Each operand's letters, the result's, and each letter's length. None if it broadcasts or takes a diagonal."""
    if not isinstance(subscripts, str):
        return None
    if "." in subscripts or "->" not in subscripts or " " in subscripts:
        subscripts = "->".join(anp.parse_einsum_input(subscripts, *[np.broadcast_to(0.0, s) for s in shapes])[:2])
    *terms, output = subscripts.replace("->", ",").split(",")
    lengths = {pair for letters, shape in zip(terms, shapes) for pair in zip(letters, shape)}
    plain = len(dict(lengths)) == len(lengths) and all(len(set(letters)) == len(letters) for letters in terms)
    return (terms, output, dict(lengths)) if plain else None


def einsum(subscripts: Any, *operands: Any, **options: Any) -> Any:
    """Pair by pair, the cheapest first. `einsum` itself follows no good order."""
    found = len(operands) > 2 and set(options) <= {"optimize"} and spelled(subscripts, [*map(np.shape, operands)])
    if not found or math.prod(found[2].values()) < FEW:
        return None
    letters, output, length = found
    dtype = anp.result_type(*operands)  # a pair of booleans or bytes must not be summed as such
    operands = tuple(x if anp.result_type(x) == dtype else anp.array(x).astype(dtype) for x in operands)
    terms = list(zip(letters, operands))

    def work(pair: tuple[int, int]) -> tuple[bool, int]:
        s, t = (set(terms[i][0]) for i in pair)
        return not s & t, math.prod(length[letter] for letter in s | t)

    while len(terms) > 1:
        i, j = min(combinations(range(len(terms)), 2), key=work)
        (t, b), (s, a) = terms.pop(j), terms.pop(i)
        later = output + "".join(letters for letters, _ in terms)
        kept = "".join(c for c in dict.fromkeys(s + t) if c in later) if terms else output
        terms.insert(i, (kept, anp.einsum(f"{s},{t}->{kept}", a, b)))
    return terms[0][1]


def logsumexp(x: Any, axis: Any = None, b: Any = None, keepdims: bool = False, return_sign: bool = False) -> Any:
    """SciPy's makes some ten passes, and its derivative takes every exponential again."""
    if b is not None or return_sign or not (x.ndim and x.size) or x.dtype.kind != "f":
        return None
    largest = finite_max(x, axis)
    terms = anp.exp(x - largest)
    ones = anp.floor(terms)  # the largest are kept apart, or they would swallow the others' digits
    logs = anp.log1p(anp.sum(terms - ones, axis) + (anp.sum(ones, axis) - 1))
    total = logs + anp.reshape(largest, logs.shape)
    return anp.reshape(total, largest.shape) if keepdims else total


@piecewise_constant
def finite_max(x: Array, axis: Any = None) -> Array:
    # NumPy compares a short row at a time, but many at once if they are columns.
    short = type(x) is np.ndarray and x.ndim == 2 and axis in (1, -1) and x.shape[1] < 32
    largest = (np.asfortranarray(x) if short else x).max(axis=axis, keepdims=True)
    return xp.where(xp.isfinite(largest), largest, 0)


# By name, since importing autograd's scipy.special is slow.
EXPANSIONS = {("numpy", "einsum"): einsum, ("scipy", "logsumexp"): logsumexp}


@lru_cache(1024)
def expansion_of(function: Any) -> Any:
    raw = getattr(function, "fun", None)
    return EXPANSIONS.get(((getattr(raw, "__module__", None) or "").partition(".")[0], getattr(raw, "__name__", "")))
