"""Symmetric positive definite matrices in three metrics."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ..backend import Array, xp
from ..spectral import EXP, LOG
from .frame import Frame, stretch
from .geometry import Geometry, sizes
from .orthogonal import T, exp_by_squaring, ill_conditioned, matmul, polar, squared


def _function(w: Array, U: Array) -> Array:
    return matmul(U * w[..., None, :], T(U))


def _congruent(A: Array, V: Array) -> Array:
    return xp.symmetric(matmul(A, V, T(A)))


def _checked(frame: Frame) -> Frame:
    """Rounding can make a very ill-conditioned matrix indefinite. NaN then tells a search to step back."""
    last = xp.cholesky(frame.point)[..., -1:, -1:]
    if xp.on_device(last) or not math.isfinite(last.item() if last.size == 1 else last.sum()):
        frame.point = frame.point + 0 * last
    return frame


def _spectrum_of_square(R: Array, vectors: bool) -> tuple[Array, Array]:
    """The logarithms of the eigenvalues of R Rᵀ, and its eigenvectors.

    R's singular values span half as many orders of magnitude, so they serve where the quicker way would lose digits.
    """
    if xp.on_device(R):
        U, s, _ = xp.svd(R) if vectors else (None, xp.singular_values(R), None)
        return 2 * xp.log(s), U
    with np.errstate(all="ignore"):
        square = matmul(R, T(R))
        values, U = xp.eigh(square) if vectors else (xp.eigvalsh(square), None)
        hard = ill_conditioned(values)
        logs = xp.log(values)
    if hard.any():
        left, s, _ = xp.svd(R[hard])
        logs[hard] = 2 * xp.log(s)
        if U is not None:
            U[hard] = left
    return logs, U


class ConeFrame(Frame):
    def projection(self, ambient: Array) -> Array:
        return xp.symmetric(ambient)

    def project(self, w: Array) -> Array:
        return xp.symmetric(w)

    def move(self, w: Array) -> Frame:
        return _checked(self.exp(w))

    def size(self) -> float:
        return math.sqrt(self.point.size / self.point.shape[-1])

    def lifted(self, euclidean: Array, share: float) -> Array | None:
        w, U = self._eigenvectors
        low = w < share / 100 * w[..., -1:]
        if not low.any():
            return None
        U = U * low[..., None, :]
        pulls, V = xp.eigh(T(U) @ xp.symmetric(euclidean) @ U)
        # Turning the small eigenvectors is as hard to see in the metric as raising them, and is done too.
        turn = xp.eye(w.shape[-1], w) - share / (xp.length(euclidean) or 1) * xp.symmetric(euclidean)
        return xp.symmetric(turn @ self.point @ turn + _function(share * w[..., -1:] * (pulls < 0), U @ V))

    @cached_property
    def _eigenvectors(self) -> tuple[Array, Array]:
        return xp.eigh(self.point)

    def escaped(self) -> bool:
        w, dtype = self._eigenvectors[0], self.point.dtype
        smallest = xp.maximum(w[..., -1] * (16 * xp.epsilon(dtype)), 1 / xp.huge(dtype))
        return super().escaped() or not (w[..., 0] > smallest).all()


class FactorFrame(ConeFrame):
    """Holds L with X = L Lᵀ. A step moves L itself, so that coordinates turn no more than the geometry demands."""

    triangular = False

    def __init__(self, manifold: "SPD", point: Array, factor: Array = None) -> None:
        super().__init__(manifold, point)
        self.factor, self.triangular = xp.cholesky(point) if factor is None else factor, factor is None

    def _of_factor(self, L: Array) -> Frame:
        return type(self)(self.manifold, xp.symmetric(matmul(L, T(L))), L)


class AffineFrame(FactorFrame):
    """Coordinates are whitened: W = L⁻¹ V L⁻ᵀ."""

    @cached_property
    def inverse(self) -> Array:
        return xp.inv_lower(self.factor) if self.triangular else xp.inv(self.factor)

    def coordinates(self, v: Array) -> Array:
        return _congruent(self.inverse, v)

    def tangent(self, w: Array) -> Array:
        return _congruent(self.factor, w)

    def covector(self, w: Array) -> Array:
        return matmul(T(self.inverse), w, self.inverse)

    def gradient(self, euclidean: Array) -> Array:
        return _congruent(T(self.factor), euclidean)

    def hessian(self, gradient: Array) -> Callable[[Array, Array], Array]:
        L, whitened = self.factor, self.gradient(gradient)
        return lambda product, w: xp.symmetric(matmul(T(L), product, L) + matmul(w, whitened))

    def exp(self, w: Array) -> Frame:
        root = exp_by_squaring(half := w / 2)
        return self._of_factor(matmul(self.factor, EXP.of(*xp.eigh(half)) if root is None else root))

    def move(self, w: Array) -> Frame:
        """exp(W / 2) to second order and by squaring, which is many times quicker than its eigendecomposition."""
        # Steps often have lengths that are powers of two, and rounding must not decide their squarings.
        squarings = max(math.frexp(1.1 * xp.length(w))[1] - 1, 0)
        V = w * 0.5 ** (squarings + 1)
        E = squared(V + 0.5 * matmul(V, V), squarings)  # the exponential, less the identity
        return _checked(self._of_factor(self.factor + matmul(self.factor, E)))

    def velocity(self, w: Array) -> Array:
        return self.exp(w).tangent(w)

    def ratios(self, other: Array, vectors: bool = True) -> tuple[Array, Array]:
        """The logarithms of the eigenvalues of L⁻¹ Y L⁻ᵀ, and its eigenvectors if they are wanted."""
        return _spectrum_of_square(matmul(self.inverse, xp.cholesky(other)), vectors)

    def log(self, other: Array) -> Array:
        return _function(*self.ratios(other))

    def transport(self, other: Frame, v: Array) -> Array:
        return self.exp(self.log(other.point)).tangent(self.coordinates(v))


class LogFrame(ConeFrame):
    """Coordinates are changes in log X, whose eigenvalues and eigenvectors the frame holds."""

    def __init__(self, manifold: "SPD", point: Array, spectrum: tuple[Array, Array] | None = None) -> None:
        super().__init__(manifold, point)
        if spectrum is None:
            values, U = xp.eigh(point)
            spectrum = xp.log(values), U
        self.spectrum = spectrum

    @cached_property
    def slopes(self) -> Array:
        halves, roots = self.spectrum[0] / 2, xp.exp(self.spectrum[0] / 2)
        gaps = abs(halves[..., :, None] - halves[..., None, :]) + xp.epsilon(halves.dtype)
        return roots[..., :, None] * roots[..., None, :] * xp.sinh(gaps) / gaps  # the divided differences of exp

    def _scaled(self, E: Array, factors: Array) -> Array:
        U = self.spectrum[1]
        return _congruent(U, matmul(T(U), E, U) * factors)

    def coordinates(self, v: Array) -> Array:
        return self._scaled(v, 1 / self.slopes)

    def tangent(self, w: Array) -> Array:
        return self._scaled(w, self.slopes)

    covector, gradient = coordinates, tangent  # type: ignore[assignment]

    def hessian(self, gradient: Array) -> Callable[[Array, Array], Array]:
        return lambda product, w: self.gradient(product) + EXP.second_derivative(*self.spectrum, w, gradient)

    def exp(self, w: Array) -> Frame:
        spectrum = xp.eigh(_function(*self.spectrum) + w)
        return LogFrame(self.manifold, EXP.of(*spectrum), spectrum)

    def velocity(self, w: Array) -> Array:
        return self.exp(w).tangent(w)

    def log(self, other: Array) -> Array:
        return LOG.of(*xp.eigh(other)) - _function(*self.spectrum)


class BuresFrame(FactorFrame):
    """Coordinates are the shortest changes in L: W = S L, where the symmetric S solves S X + X S = V."""

    @cached_property
    def spectrum(self) -> tuple[Array, Array]:
        w, U = self._eigenvectors
        return xp.maximum(w, xp.epsilon(w.dtype) * w[..., -1:]), U

    def _lyapunov(self, V: Array) -> Array:
        w, U = self.spectrum
        return matmul(U, _congruent(T(U), V) / (w[..., :, None] + w[..., None, :]), T(U))

    def coordinates(self, v: Array) -> Array:
        return matmul(self._lyapunov(v), self.factor)

    def tangent(self, w: Array) -> Array:
        return 2 * xp.symmetric(matmul(w, T(self.factor)))

    def covector(self, w: Array) -> Array:
        return self._lyapunov(self.tangent(w)) / 2

    def project(self, w: Array) -> Array:
        return self.coordinates(self.tangent(w))

    def gradient(self, euclidean: Array) -> Array:
        return matmul(euclidean + T(euclidean), self.factor)

    def hessian(self, gradient: Array) -> Callable[[Array, Array], Array]:
        twice = gradient + T(gradient)
        return lambda product, w: self.gradient(product) + self.project(matmul(twice, w))

    def exp(self, w: Array) -> Frame:
        return self._of_factor(self.factor + w)

    def velocity(self, w: Array) -> Array:
        return self.exp(w).tangent(w)

    def retract(self, w: Array) -> Frame:
        values, U = xp.eigh(2 * self.covector(w))
        return self._of_factor(matmul(_function(stretch(values), U), self.factor))

    def move(self, w: Array) -> Frame:
        # The singular matrices are a finite distance away, and a minimum may lie among them: stay a rounding inside.
        frame = self.exp(w)
        margin = 4 * w.shape[-1] * xp.epsilon(w.dtype)
        frame.point = frame.point * (1 + margin * xp.eye(w.shape[-1], w))
        return frame

    def nudge(self, w: Array) -> Array:
        return self.move(w).point

    def log(self, other: Array) -> Array:
        M = xp.cholesky(other)
        return matmul(M, polar(matmul(T(M), self.factor))) - self.factor

    def size(self) -> float:
        return xp.length(self.factor)

    escaped, lifted = Frame.escaped, Frame.lifted


_FRAMES = {"affine-invariant": AffineFrame, "log-euclidean": LogFrame, "bures-wasserstein": BuresFrame}


class SPD(Geometry):
    """Symmetric positive definite n x n matrices.

    `metric` is "affine-invariant", "log-euclidean" or "bures-wasserstein". In the last, `dist` is the Wasserstein
    distance between centred Gaussians, and a geodesic that reaches a singular matrix is reflected there.
    """

    def __init__(self, n: int, metric: str = "affine-invariant") -> None:
        if metric not in _FRAMES:
            raise ValueError(f"metric is {metric!r}, expected one of {', '.join(map(repr, _FRAMES))}.")
        self.shape = sizes(self, *sizes(self, n) * 2)
        self.dim, self.metric, self._frame = n * (n + 1) // 2, metric, _FRAMES[metric]
        self._arguments = self.shape[:1] if self._frame is AffineFrame else (self.shape[0], metric)

    def _random_points(self, rng: np.random.Generator, batch: tuple[int, ...]) -> Array:
        return EXP.of(*xp.eigh(xp.symmetric(rng.standard_normal(batch + self.shape)) / math.sqrt(self.shape[0])))

    def nearest(self, x: Array) -> Array:
        """The symmetric part. If that is not positive definite, its eigenvalues are raised until it safely is."""
        x = xp.symmetric(self._array(x))
        w, U = xp.eigh(x)
        largest = abs(w).max(axis=-1, keepdims=True)
        raised = _function(xp.maximum(w, xp.epsilon(x.dtype) ** 0.5 * xp.where(largest > 0, largest, 1)), U)
        return xp.where(xp.isfinite(xp.cholesky(x)[..., -1:, -1:]), x, xp.symmetric(raised))

    def _offset(self, x: Array) -> Array:
        asymmetry = abs(xp.skew(x)).max(axis=(-2, -1)) / abs(x).max(axis=(-2, -1))
        return xp.where(xp.isfinite(xp.cholesky(xp.symmetric(x))[..., -1, -1]), asymmetry, math.inf)

    def _complaint(self, x: Array) -> str:
        if self._offset(x) < math.inf or xp.length(xp.skew(x)) > 1e-3 * xp.length(x):
            return (
                f"is not symmetric: it differs from its transpose by up to {float(abs(x - T(x)).max()):.3g}."
                " manifold.nearest(x) removes the asymmetry."
            )
        return (
            f"is not positive definite: its smallest eigenvalue is {float(xp.eigvalsh(x)[0]):.3g}. Add a small"
            " multiple of the identity, shrink the estimate, or use manifold.nearest(x)."
        )

    def log(self, point_a: Array, point_b: Array) -> Array:
        return self._or_complain(super().log, point_a, point_b)

    def _squared_dist(self, x: Array, y: Array) -> Array:
        def affine(x: Array, y: Array) -> Array:
            return (AffineFrame(self, x).ratios(y, vectors=False)[0] ** 2).sum(axis=-1)

        return self._or_complain(affine if self._frame is AffineFrame else super()._squared_dist, x, y)

    def _or_complain(self, function: Callable[[Array, Array], Array], x: Any, y: Any) -> Array:
        """Names a matrix that is not positive definite, with the error that a search steps back from."""
        x, y = self._array(x), self._array(y)
        with np.errstate(all="ignore"):
            result = function(x, y)
        for name, z in () if xp.isfinite(result).all() else (("point_a", x), ("point_b", y)):
            try:
                self.as_point(z, name, z.shape[:-2])
            except ValueError as error:
                raise np.linalg.LinAlgError(str(error)) from None
        return result

    def _length_scale(self, x: Array) -> Array:
        return xp.sqrt(xp.eigvalsh(x)[..., :1, None]) if self._frame is BuresFrame else 1

    def _weights(self, point: Array) -> tuple[Array, Array]:
        """An eigenbasis, and factors for a tangent vector's entries in it that make the metric Frobenius's."""
        w, U = xp.eigh(self._array(point))
        a, b = w[..., :, None], w[..., None, :]
        if self._frame is LogFrame:
            return U, LOG.differences(w)
        return U, 1 / (xp.sqrt(a) * xp.sqrt(b) if self._frame is AffineFrame else xp.sqrt(2 * (a + b)))

    def to_vector(self, point: Array, tangent_vector: Array) -> Array:
        """The upper triangle, row by row, with the entries off the diagonal times √2.

        In the affine-invariant metric it is that of X^(-1/2) V X^(-1/2).
        """
        U, weights = self._weights(point)
        rows, columns = np.triu_indices(self.shape[0])
        W = matmul(U, matmul(T(U), self._array(tangent_vector), U) * weights, T(U))
        return W[..., rows, columns] * xp.asarray(np.where(rows == columns, 1, math.sqrt(2)), W)

    def from_vector(self, point: Array, vector: Array) -> Array:
        (U, weights), vector = self._weights(point), self._vector(vector, self.dim)
        rows, columns = np.triu_indices(self.shape[0])
        W = xp.zeros(vector.shape[:-1] + self.shape, vector)
        W[..., rows, columns] = vector * xp.asarray(np.where(rows == columns, 1, math.sqrt(2)), W)
        return _congruent(U, _congruent(T(U), W) / weights)
