"""Functions of one number that leave a compiled loop free to vectorise. Importing this module loads numba.

The C library's do not, and without AVX-512 NumPy calls those too. These agree with them to a few units in the last
place.
"""

import math
from typing import Any

import numba
import numpy as np

_inline: Any = numba.njit("f8(f8)", cache=True, forceinline=True, error_model="numpy", fastmath={"contract"})
_HIGH, _LOW = 0.6931471803691238, 1.9082149292705877e-10  # log 2, in a part with 21 zero bits and the rest
_ROUNDER = 1.5 * 2.0**52  # adding it rounds to an integer, which then stands in the low bits
_EXP = tuple(1 / math.factorial(k) for k in range(2, 14))
_ATANH = tuple(2 / k for k in range(3, 23, 2))


@numba.njit("f8(f8, f8)", cache=True, forceinline=True, fastmath={"reassoc"})
def accumulate(total: float, term: float) -> float:
    """A sum whose order is the compiler's to choose."""
    return total + term


@numba.njit(inline="always")
def _polynomial(c: Any, x: float, rest: float) -> float:
    """Of eight coefficients, plus x⁸ `rest`. Horner's rule would have each product wait for the last."""
    square = x * x
    low, high = c[0] + x * c[1] + square * (c[2] + x * c[3]), c[4] + x * c[5] + square * (c[6] + x * c[7])
    return low + square * square * (high + square * square * rest)


@numba.njit(inline="always")
def _reduce(x: float) -> tuple[float, float, float]:
    """p and two powers of two, whose product with 1 + p is exp x. One alone could leave the range."""
    x = -746.0 if x < -746 else 712.0 if x > 712 else x
    k = (x * 1.4426950408889634 + _ROUNDER) - _ROUNDER
    r, half = x - k * _HIGH - k * _LOW, (k / 2 + _ROUNDER) - _ROUNDER
    series = _polynomial(_EXP, r, _EXP[8] + r * _EXP[9] + r * r * (_EXP[10] + r * _EXP[11]))
    first = np.int64((np.float64(half + _ROUNDER).view(np.int64) + 1023) << 52).view(np.float64)
    second = np.int64((np.float64(k - half + _ROUNDER).view(np.int64) + 1023) << 52).view(np.float64)
    return r + r * r * series, first, second


@_inline
def exp(x: float) -> float:
    p, first, second = _reduce(x)
    return (1 + p) * first * second


@_inline
def expm1(x: float) -> float:
    p, first, second = _reduce(x)
    return (1 + p) * first * second if x > 40 else p * (first * second) + (first * second - 1)


@_inline
def log(x: float) -> float:
    """For x = 2ᵏ (1 + f) with 1 + f within √2 of 1, log(1 + f) = 2 atanh s for s = f / (2 + f)."""
    small = x < 1e-300  # and perhaps without a leading bit
    bits = np.float64(x * 2.0**60 if small else x).view(np.int64) + 0x00095F619980C433  # less √½, plus 1
    k = np.int64(np.uint64(bits) >> np.uint64(52) | np.uint64(0x4330000000000000)).view(np.float64)
    k -= 2.0**52 + 1083 if small else 2.0**52 + 1023
    f = np.int64((bits & 0xFFFFFFFFFFFFF) + 0x3FE6A09E667F3BCD).view(np.float64) - 1
    s = f / (2 + f)
    series = s * s * _polynomial(_ATANH, s * s, _ATANH[8] + s * s * _ATANH[9])
    y = k * _HIGH + (f - (s * (f - series) - k * _LOW))
    return y if (x > 0) & (x < math.inf) else -math.inf if x == 0 else x if x > 0 else math.nan


@_inline
def log1p(x: float) -> float:
    u = 1 + x
    return log(u) + ((x - (u - 1)) / u if (u > 0) & (u < math.inf) else 0.0)


@_inline
def tanh(x: float) -> float:
    e = expm1(-2 * abs(x))
    return math.copysign(e / (e + 2), x)


@_inline
def cosh(x: float) -> float:
    p, first, second = _reduce(abs(x))
    half = (1 + p) * (first / 2) * second
    return half + 0.25 / half


@_inline
def sinh(x: float) -> float:
    p, first, second = _reduce(abs(x))
    e = p * (first * second) + (first * second - 1)
    return math.copysign((1 + p) * (first / 2) * second if abs(x) > 40 else (e + e / (e + 1)) / 2, x)


@numba.njit("f8(f8, f8)", cache=True, forceinline=True, error_model="numpy")
def logaddexp(a: float, b: float) -> float:
    return (a if a > b else b) + log1p(exp(0.0 if a == b else -abs(a - b)))
