"""Users' matrices of data, converted and checked."""

import math
from typing import Any

import numpy as np

from ..backend import Array, is_operator, xp


def numbers(x: Any, name: str) -> Any:
    """A user's matrix as a 2-D floating array, a CSR array or a linear operator. Arrays are not copied."""
    if not is_operator(x):
        try:
            if hasattr(x, "iloc") and not all(isinstance(dtype, np.dtype) for dtype in np.atleast_1d(x.dtypes)):
                x = x.to_numpy(float, na_value=np.nan)  # pandas's nullable columns
            x = xp.where(x.mask, np.nan, xp.floating(x.data)) if np.ma.is_masked(x) else xp.floating(x)
        except (TypeError, ValueError) as error:
            raise TypeError(f"{name} is not a matrix of real numbers: {error}") from None
    if len(x.shape) != 2 or 0 in x.shape:
        raise ValueError(f"{name} has shape {x.shape}, expected a matrix with rows and columns.")
    dtype = xp.floating(np.zeros(0, x.dtype)).dtype
    if hasattr(x, "tocsr") and xp.on_device(x):
        return x.tocoo().tocsr().astype(dtype)
    if hasattr(x, "tocsr"):
        from scipy.sparse import csr_array

        x = csr_array(x, dtype=dtype)
        return x if x.has_canonical_format else x.tocoo().tocsr()
    return x


def frobenius(x: Any) -> float:
    return xp.length(x.data if hasattr(x, "tocsr") else x)


def refuse_non_finite(x: Any, name: str, first: int = 0) -> None:
    """Names the first row that holds NaN or infinity. Call it once a sum over `x` has shown that something is wrong."""
    if hasattr(x, "tocsr"):
        x = xp.place(x, False)
        rows = np.searchsorted(x.indptr, np.flatnonzero(~np.isfinite(x.data)), "right") - 1
    else:
        rows = np.flatnonzero(xp.to_host(~xp.isfinite(x).all(axis=1))) if not is_operator(x) else np.zeros(0, int)
    if len(rows):
        raise ValueError(
            f"{name} holds NaN or infinity in row {first + rows[0]} ({len(rows)} found), expected finite numbers."
            " Drop or fill such rows."
        )
    raise ValueError(f"products with {name} are not finite. Check it for NaN, or scale it down.")


def finite_matrix(x: Any, name: str, columns: int | None = None, first: int = 0) -> Any:
    """`numbers` that are all finite. `first` is the number that messages give the first row."""
    x = numbers(x, name)
    if columns not in (None, x.shape[1]):
        raise ValueError(f"{name} has {x.shape[1]} columns, expected {columns}.")
    with np.errstate(all="ignore"):  # the squares of finite numbers may overflow
        if not math.isfinite(frobenius(x)):
            refuse_non_finite(x, name, first)
    return x


def dense_matrix(x: Any, name: str, columns: int | None = None) -> Array:
    """A `finite_matrix` that is not sparse."""
    if is_operator(x):
        raise TypeError(f"{name} is a {type(x).__name__}, expected a dense array. Pass {name}.toarray().")
    return finite_matrix(x, name, columns)
