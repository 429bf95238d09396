from collections.abc import Callable
from dataclasses import dataclass, replace
from types import CellType, FunctionType
from typing import Any

import numpy as np

import manifolds_nc as mnc


@dataclass(frozen=True)
class Instance:
    """A cost to minimise, and its least value. The function that builds it says how that value is known.

    Where it is not known, it is NaN.
    """

    manifold: mnc.Manifold
    cost: Callable[..., Any]
    optimum: float
    data: Any = None  # for restating the cost where another library lacks this manifold

    def problem(self) -> mnc.Problem:
        return mnc.Problem(self.manifold, self.cost)

    def astype(self, dtype: Any) -> "Instance":
        """The same cost, with the floating-point arrays that it reads rounded to this type."""
        return replace(self, cost=rebuilt(self.cost, lambda x: x.astype(dtype) if x.dtype.kind == "f" else x))


def rebuilt(function: Any, convert: Callable[[np.ndarray], Any] = np.asarray, **names: Any) -> Callable[..., Any]:
    """A copy of a cost with the arrays that it closes over converted, and with these global names bound anew."""

    def copy(value: Any) -> Any:
        if isinstance(value, FunctionType):
            cells = tuple(CellType(copy(cell.cell_contents)) for cell in value.__closure__ or ())
            return FunctionType(value.__code__, value.__globals__ | names, closure=cells)
        if isinstance(value, list):
            return [copy(each) for each in value]
        return convert(value) if isinstance(value, np.ndarray) else value

    return copy(function)


def random_edges(count: int, degree: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The two ends of `degree` edges from each node to others."""
    i = np.repeat(np.arange(count), degree)
    return i, (i + rng.integers(1, count, len(i))) % count


def with_spectrum(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A symmetric matrix with these eigenvalues and random eigenvectors."""
    Q = np.linalg.qr(rng.standard_normal((len(values),) * 2))[0]
    A = Q * values @ Q.T
    return (A + A.T) / 2
