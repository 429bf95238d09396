"""Functions of symmetric matrices, with first and second derivatives that hold at repeated eigenvalues too.

With A = U diag(w) Uᵀ, the derivatives of f(A) multiply directions, written in the basis U, by divided differences of
f (the Daleckii-Krein formulas).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from .backend import Array, xp


@dataclass(frozen=True)
class Spectral:
    value: Callable[[Array], Array]
    slope: Callable[[Array], Array]
    bend: Any  # the second derivative, if that is known
    relative: bool = True  # whether eigenvalues are close by their ratio, or else by their difference

    @cached_property
    def derived(self) -> "Spectral":
        return Spectral(self.slope, self.bend, None, self.relative)

    def of(self, w: Array, U: Array) -> Array:
        return xp.symmetric(xp.matmul(U * self.value(w)[..., None, :], xp.transpose(U)))

    def _gaps(self, w: Array, power: float) -> tuple[Array, Array, Array, Array]:
        """Pairs of eigenvalues, which of them are too close to divide by, and safe differences."""
        a, b = w[..., :, None], w[..., None, :]
        close = abs(a - b) <= xp.epsilon(w.dtype) ** power * (abs(a + b) if self.relative else 1)
        return a, b, close, xp.where(close, 1, a - b)

    def differences(self, w: Array) -> Array:
        """(f(a) - f(b)) / (a - b) for each pair; for close ones the mean slope between them, by Gauss's rule."""
        a, b, close, gap = self._gaps(w, 1 / 5)
        slopes = self.slope((a + b) / 2 + (a - b) * 12**-0.5)
        return xp.where(close, xp.symmetric(slopes), (self.value(a) - self.value(b)) / gap)

    def derivative(self, w: Array, U: Array, E: Array) -> Array:
        return xp.matmul(U, self.differences(w) * _into(U, E), xp.transpose(U))

    def second_derivative(self, w: Array, U: Array, E: Array, F: Array) -> Array:
        """Entry ik is the sum over j of f[i, j, k] (E_ij F_jk + F_ij E_jk), arranged to need no cubic memory."""
        E, F = _into(U, E), _into(U, F)
        first = self.differences(w)
        a, b, close, gap = self._gaps(w, 1 / 3)
        confluent = xp.where(close, self.bend((2 * a + b) / 3) / 2, (self.slope(a) - first) / gap)  # f[i, i, j]
        apart = 2 * xp.skew(xp.matmul(first * E, F) + xp.matmul(first * F, E)) / gap
        together = xp.symmetric(xp.matmul(confluent * E, F) + xp.matmul(confluent * F, E))
        return xp.matmul(U, xp.where(close, together, apart), xp.transpose(U))


def _into(U: Array, E: Array) -> Array:
    return xp.matmul(xp.transpose(U), xp.symmetric(E), U)


LOG = Spectral(xp.log, lambda w: 1 / w, lambda w: -1 / w**2)
EXP = Spectral(xp.exp, xp.exp, xp.exp, relative=False)


@lru_cache(256)
def power(p: float) -> Spectral:
    def term(factor: float, exponent: float) -> Callable[[Array], Array]:
        return lambda w: factor * w**exponent if factor else xp.zeros_like(w)

    return Spectral(term(1, p), term(p, p - 1), term(p * (p - 1), p - 2))
