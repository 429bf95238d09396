"""Checks of the plain numbers and options that users pass."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np


class NotAnInteger(TypeError, ValueError):
    """A count such as 2.5 has both the wrong type and the wrong value, so either may be caught."""


def count(n: Any, name: str, least: int = 1) -> int:
    whole = isinstance(n, Integral) and not isinstance(n, bool)
    if not (whole and n >= least):
        error = ValueError if whole else NotAnInteger
        raise error(f"{name} is {n!r:.60}, expected an integer of at least {least}.")
    return int(n)


def number(t: Any, name: str, zero: bool = False) -> float:
    """A finite number above zero, or if `zero` at least that."""
    if not (isinstance(t, Real) and 0 <= float(t) < math.inf and (zero or t)):
        raise ValueError(f"{name} is {t!r:.60}, expected a {'number of at least 0' if zero else 'positive number'}.")
    return float(t)


def check_size(entries: int, what: str) -> None:
    if entries > 2**32:  # 32 GiB in float64
        raise ValueError(f"{what} would have {entries} entries, and the limit is 2**32.")


def check_place(device: str | None, dtype: Any, executor: Any) -> Any:
    """Where and how precisely to run. Returns `dtype` as NumPy's own, or None."""
    if not (executor is None or hasattr(executor, "submit")):
        raise TypeError(f"executor is {executor!r:.60}, expected a concurrent.futures executor or a Dask client.")
    if device not in (None, "cpu", "cuda"):
        raise ValueError(f"device is {device!r}, expected 'cpu' or 'cuda'.")
    if dtype is not None and (dtype := np.dtype(dtype)) not in (np.float32, np.float64):
        raise ValueError(f"dtype is {dtype}, expected float32 or float64.")
    return dtype
