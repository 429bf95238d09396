"""A cost whose derivatives the user supplies, behind the interface of `Derivatives`."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from ..autodiff import scalar
from ..backend import Array, trees, xp


class Handwritten:
    """Each function takes whole points. It is given copies, and what it returns is copied, so it may reuse memory."""

    constant = False

    def __init__(self, like: Any, sign: float, cost: Any, gradient: Any, hessian: Any = None) -> None:
        self.like, self.sign, self.cost, self.gradient, self._hessian = like, sign, cost, gradient, hessian
        self.build = trees.builder(like)
        self.dtypes: set[Any] = set()

    def _point(self, arrays: Sequence[Array]) -> Any:
        return self.build([array.copy() for array in arrays])

    def _arrays(self, name: str, like: Any, returned: Any) -> list[Array]:
        if not isinstance(like, tuple | dict):
            array = xp.floating(returned)
            if array.shape != like.shape and not array.size == 1 == like.size:
                raise ValueError(f"{name} returned shape {array.shape}, expected the point's shape {like.shape}.")
            self.dtypes.add(array.dtype)
            return [self.sign * array.reshape(like.shape)]
        if isinstance(like, dict) and isinstance(returned, dict) and like.keys() == returned.keys():
            returned = [returned[key] for key in like]
        if not isinstance(returned, tuple | list) or len(returned) != len(like):
            raise ValueError(f"{name} returned a {type(returned).__name__}, expected {len(like)} parts, one a factor.")
        parts = like.values() if isinstance(like, dict) else like
        return [array for pair in zip(parts, returned) for array in self._arrays(name, *pair)]

    def evaluate(self, *arrays: Array) -> tuple[Any, ...]:
        if not math.isfinite(sum(map(xp.length, arrays))):
            raise FloatingPointError("the point is not finite")
        value = self.cost(self._point(arrays))
        if self.gradient is not True:
            value = float(scalar(value))
            gradient = self.gradient(self._point(arrays)) if math.isfinite(value) else self.like
        elif isinstance(value, tuple | list) and len(value) == 2:
            value, gradient = value
        else:
            raise TypeError(f"cost returned {type(value).__name__}; with gradient=True expected (value, gradient).")
        return (self.sign * float(scalar(value)), *self._arrays("gradient", self.like, gradient))

    def hessian(self, *arrays: Array) -> Callable[..., Sequence[Array]] | None:
        def product(*directions: Array) -> Sequence[Array]:
            return self._arrays("hessian", self.like, self._hessian(self._point(arrays), self._point(directions)))

        return product if self._hessian else None

    def still_holds(self, arrays: Sequence[Array], results: Any, thorough: bool = False) -> bool:
        return all(bool(xp.floating(a == b).all()) for a, b in zip(self.evaluate(*arrays), results))

    def blame(self, *arrays: Array) -> str | None:
        return None
