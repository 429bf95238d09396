from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import manifolds_nc as mnc


@dataclass(frozen=True)
class Instance:
    """A cost to minimise, and its least value. The function that builds it says how that value is known."""

    manifold: mnc.Manifold
    cost: Callable[..., Any]
    optimum: float
    data: Any = None  # for restating the cost where another library lacks this manifold

    def problem(self) -> mnc.Problem:
        return mnc.Problem(self.manifold, self.cost)


def with_spectrum(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A symmetric matrix with these eigenvalues and random eigenvectors."""
    Q = np.linalg.qr(rng.standard_normal((len(values),) * 2))[0]
    A = Q * values @ Q.T
    return (A + A.T) / 2
