"""Linear algebra that the manifolds of matrices share."""

import math
from typing import Any

import numpy as np
import scipy

from ..backend import Array, xp

T, matmul = xp.transpose, xp.matmul


def orthonormalize(Y: Array) -> Array:
    """The Q of Y = Q R, where R has a positive diagonal. Y is a point plus a tangent vector."""
    gram = matmul(T(Y), Y)
    # Cholesky-QR is several times quicker than Householder's, but its error grows with the square of the step.
    if not gram.size or gram.max() < 30:
        return matmul(Y, T(xp.inv_lower(xp.cholesky(gram))))
    return householder(Y)


def householder(Y: Array) -> Array:
    Q, R = xp.qr(Y)
    return xp.where(xp.diagonal(R)[..., None, :] < 0, -Q, Q)


def column_signs(X: Array) -> Array:
    """Factors that make the largest entry of each column positive, so that eigenvectors do not depend on the seed."""
    return xp.asarray(xp.where(X.max(axis=0) < -X.min(axis=0), -1, 1), X)


def polar(Y: Array) -> Array:
    """The nearest orthonormal columns: Y (YᵀY)^(-1/2), or where that would lose digits, from the singular vectors."""
    if Y.size <= 400 or xp.on_device(Y):
        return _polar_by_svd(Y)
    with np.errstate(all="ignore"):
        squares, U = xp.eigh(matmul(T(Y), Y))
        Q, hard = tidy(matmul(Y, matmul(U / xp.sqrt(squares)[..., None, :], T(U)))), ill_conditioned(squares)
    if hard.any():
        Q[hard] = _polar_by_svd(Y[hard])
    return Q


def _polar_by_svd(Y: Array) -> Array:
    U, _, Vt = xp.svd(Y)
    return U @ Vt


def ill_conditioned(squares: Array) -> Array:
    """Whether a matrix loses over a quarter of its digits in a Gram matrix with these rising eigenvalues."""
    least = xp.epsilon(squares.dtype) ** 0.25 * squares[..., -1] + 1 / xp.huge(squares.dtype)
    return ~(squares[..., 0] > least)


def exp_by_squaring(A: Array) -> Array | None:
    """For symmetric or skew matrices: a few products, in a third of an eigendecomposition's time. None if not so."""
    if A.size < 400 or xp.on_device(A):
        return None
    with np.errstate(all="ignore"):
        square = matmul(A, A)
        fourth = matmul(square, square)
        norm = float(xp.inner(fourth, fourth, 2).max()) ** 0.125  # no eigenvalue is larger
    if not norm < 16:
        return None
    squarings = max(math.frexp(norm / 0.3)[1], 0)  # up to 0.3, twelve terms of the series reach rounding
    powers = A, square, matmul(square, A), fourth
    E: Any = None
    for first in (9, 5, 1):  # E is the exponential less the identity
        terms = sum(0.5 ** (k * squarings) / math.factorial(k) * power for k, power in enumerate(powers, first))
        E = terms if E is None else terms + matmul(fourth, E)
    return squared(E, squarings) + xp.eye(A.shape[-1], A)


def squared(E: Array, times: int) -> Array:
    """I + E squared so many times, less the identity, which would round a small E away."""
    for _ in range(times):
        E = 2 * E + matmul(E, E)
    return E


def tidy(Y: Array) -> Array:
    """Removes rounding errors from orthonormal columns, by one Newton-Schulz step."""
    return 1.5 * Y - 0.5 * matmul(Y, matmul(T(Y), Y))


def angles(V: Array) -> tuple[Array, Array]:
    """V's singular values in a row, and its right singular vectors. Even functions of the values are accurate."""
    squares, U = xp.eigh(matmul(T(V), V))
    return xp.sqrt(xp.maximum(squares, 0))[..., None, :], U


def exp_skew(A: Array) -> Array:
    if A.shape[-1] <= 3:  # there is one angle, and Rodrigues's formula holds
        theta = xp.sqrt(xp.dot(A, A, 2) / 2) / math.pi
        return xp.eye(A.shape[-1], A) + xp.sinc(theta) * A + xp.sinc(theta / 2) ** 2 / 2 * matmul(A, A)
    if (E := exp_by_squaring(A)) is not None:
        return E
    theta, U = angles(A)
    return (U * xp.cos(theta) + A @ U * xp.sinc(theta / math.pi)) @ T(U)


def log_rotation(R: Array) -> Array:
    """A skew matrix of least norm whose exponential is R."""
    cosines, U = xp.eigh(xp.symmetric(R))
    turned = xp.skew(R) @ U
    sines = xp.sqrt((turned * turned).sum(axis=-2))
    A = xp.skew((turned * xp.ratio(xp.arctan2(sines, cosines), sines)[..., None, :]) @ T(U))
    # Near a half turn the skew part is too small to show the plane.
    for index in map(tuple, np.argwhere(xp.to_host(cosines[..., 0] < -0.999))):
        A[index] = xp.asarray(_log_by_schur(xp.to_host(R[index])), A)
    return A


def _log_by_schur(R: np.ndarray) -> np.ndarray:
    blocks, Q = scipy.linalg.schur(R)
    planes = np.flatnonzero(np.diag(blocks, -1))
    flips = np.setdiff1d(np.flatnonzero(np.diag(blocks) < 0), [*planes, *planes + 1])
    if len(flips) % 2:
        raise ValueError(
            "no geodesic joins these points: their determinants have opposite signs, so they lie in different"
            " components of the manifold."
        )
    A = np.zeros_like(blocks)
    A[planes + 1, planes] = np.arctan2(blocks[planes + 1, planes], blocks[planes, planes])
    A[flips[1::2], flips[::2]] = math.pi
    return Q @ (A - A.T) @ Q.T
