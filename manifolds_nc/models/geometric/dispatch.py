"""What NumPy's own functions do with an expression. Left alone, many would take it for one number."""

import sys
from typing import Any

import numpy as np

_OPERATORS = {
    "add": ("add", "radd"), "subtract": ("sub", "rsub"), "multiply": ("mul", "rmul"), "divide": ("truediv", "rtruediv"),
    "power": ("pow", "rpow"), "matmul": ("matmul", "rmatmul"), "dot": ("matmul", "rmatmul"), "equal": ("eq", "eq"),
    "less_equal": ("le", "ge"), "greater_equal": ("ge", "le"), "less": ("lt", "gt"), "greater": ("gt", "lt"),
}  # fmt: skip
_POWERS = {"sqrt": 0.5, "square": 2, "reciprocal": -1, "cbrt": 1 / 3}
_REARRANGING = ("transpose", "reshape", "ravel", "roll", "flip", "diagonal", "repeat", "tile", "broadcast_to")


class Dispatched:
    __array_priority__ = 100

    def __array__(self: Any, dtype: Any = None, copy: Any = None) -> np.ndarray:
        """Opaque, so that a sparse matrix leaves its product to `__rmatmul__`."""
        if dtype is not None and np.dtype(dtype).kind != "O":
            raise TypeError(
                f"{self!r:.200} is an expression, not a number. Use np.stack for an array, or .value(point)."
            )
        # NumPy would take a whole array expression for one entry, and sum or reshape it wrongly.
        if self.shape and not sys._getframe(1).f_globals.get("__name__", "").startswith(("scipy.sparse", __package__)):
            raise TypeError(
                f"{self!r:.200} is an array expression, which no NumPy array can hold. Write np.stack([u, v]) for"
                " np.array([u, v]), and A @ x for A.dot(x)."
            )
        box = np.empty((), object)
        box[()] = self
        return box

    def sqrt(self: Any) -> Any:
        """What `np.sqrt` calls on each entry of `np.array([x, y])`."""
        return self**0.5

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        return self._apply(name, ufunc, inputs, options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: dict[str, Any]) -> Any:
        return self._apply(function.__name__, function, args, options)

    def _apply(self: Any, name: str, function: Any, args: Any, options: dict[str, Any]) -> Any:
        first, *rest = args
        if name in _OPERATORS and len(rest) == 1 and not options:
            other = rest[0] if first is self else first
            operator = getattr(self, f"__{_OPERATORS[name][first is not self]}__")
            return operator(other.item() if isinstance(other, np.generic) else other)
        if name in _POWERS and not options:
            return self ** _POWERS[name]
        if name in ("sum", "prod", "mean"):
            return getattr(self, name)(*rest, **options)
        if name in ("shape", "ndim", "size"):
            return function(self._places, *rest, **options)
        if name in _REARRANGING:
            return self._at(function(first._places, *rest, **options))
        if name in ("concatenate", "stack", "hstack", "vstack"):
            return self._rearranged(lambda places: function(places, *rest, **options), first)
        raise TypeError(
            f"numpy.{name} of {self!r:.200} is not supported: use +, *, /, **, @, sum, prod or mnc.maximum."
        )
