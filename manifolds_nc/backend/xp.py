"""The closed list of array operations that the library may use, beside arrays' own operators and methods.

NumPy hands the functions imported from it to whichever library owns their arguments (NEP 13 and 18), so they cost
nothing extra. Each exists in CuPy with the same meaning. The others cover what differs: new arrays are made
`like` another, and a failed factorisation gives NaN and does not raise.
"""

from numpy import (
    arctan2,
    broadcast_arrays,
    broadcast_to,
    concatenate,
    cos,
    cosh,
    cumsum,
    einsum,
    exp,
    isfinite,
    log,
    log1p,
    maximum,
    minimum,
    sin,
    sinc,
    sinh,
    sort,
    sqrt,
    stack,
    where,
    zeros_like,
)
from numpy.linalg import qr

from .arrays import (
    DRAWN_ON_HOST,
    Array,
    asarray,
    column_dots,
    diagonal,
    dot,
    epsilon,
    eye,
    floating,
    floats,
    huge,
    inner,
    is_operator,
    length,
    matmul,
    normal,
    ratio,
    skew,
    spread,
    symmetric,
    to_host,
    transpose,
    zeros,
)
from .cuda import on_device, place
from .factorisations import (
    cholesky,
    det,
    eigh,
    eigvalsh,
    expm,
    inv,
    inv_lower,
    singular_values,
    slogdet,
    solve,
    solve_unit_lower,
    svd,
)

__all__ = [
    "Array", "DRAWN_ON_HOST", "arctan2", "asarray", "broadcast_arrays", "broadcast_to", "cholesky", "column_dots",
    "concatenate", "cos", "cosh", "cumsum", "det", "diagonal", "dot", "eigh", "eigvalsh", "einsum", "epsilon", "exp",
    "expm", "eye", "floating", "floats", "huge", "inner", "inv", "inv_lower", "is_operator", "isfinite", "length",
    "log", "log1p", "matmul", "maximum", "minimum", "normal", "on_device", "place", "qr", "ratio", "sin", "sinc",
    "singular_values", "sinh", "skew", "slogdet", "solve", "solve_unit_lower", "sort", "spread", "sqrt", "stack", "svd",
    "symmetric", "to_host", "transpose", "where", "zeros", "zeros_like",
]  # fmt: skip
