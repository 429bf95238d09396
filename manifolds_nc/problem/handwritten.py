"""A cost whose derivatives the user or a model supplies, behind the interface of `Derivatives`."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from ..autodiff import scalar
from ..backend import Array, trees, xp
from .calls import checked_arrays


class Handwritten:
    """Each function takes whole points. It is given copies, and what it returns is copied, so it may reuse memory."""

    constant = False

    def __init__(
        self, like: Any, sign: float = 1.0, cost: Any = None, gradient: Any = None, hessian: Any = None
    ) -> None:
        self.like, self.sign, self.cost, self.gradient, self._hessian = like, sign, cost, gradient, hessian
        self.build = trees.builder(like)
        self.dtypes: set[Any] = set()

    def _point(self, arrays: Sequence[Array]) -> Any:
        return self.build([array.copy() for array in arrays])

    def _arrays(self, name: str, returned: Any) -> list[Array]:
        arrays = checked_arrays(name, self.like, returned)
        self.dtypes.update(array.dtype for array in arrays)
        return arrays if self.sign > 0 else [-array for array in arrays]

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
        return (self.sign * float(scalar(value)), *self._arrays("gradient", gradient))

    def hessian(self, *arrays: Array) -> Callable[..., Sequence[Array]] | None:
        def product(*directions: Array) -> Sequence[Array]:
            return self._arrays("hessian", self._hessian(self._point(arrays), self._point(directions)))

        return product if self._hessian else None

    def still_holds(self, arrays: Sequence[Array], results: Any, thorough: bool = False) -> bool:
        return all(bool(xp.floating(a == b).all()) for a, b in zip(self.evaluate(*arrays), results))

    def forget(self) -> None:
        pass

    def blame(self, *arrays: Array) -> str | None:
        return None


class Trusted(Handwritten):
    """A model's own derivatives. None of the user's code runs, so a callback need not cost a second evaluation."""

    def still_holds(self, arrays: Sequence[Array], results: Any, thorough: bool = False) -> bool:
        return True
