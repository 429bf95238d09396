"""Problems over orthonormal columns, rotations and subspaces."""

import autograd.numpy as np

import manifolds_nc as mnc

from .instance import Instance, random_edges, with_spectrum


def brockett(n: int, seed: int = 0) -> Instance:
    """tr XᵀAXN is least when N's largest weight meets A's least eigenvalue, and so on."""
    k, values = min(n // 6, 8), np.linspace(1, 10, n)
    A, N = with_spectrum(values, np.random.default_rng(seed)), np.diag(np.arange(k, 0.0, -1))
    return Instance(mnc.Stiefel(n, k), lambda X: np.trace(X.T @ A @ X @ N), values[:k] @ np.diag(N))


def procrustes(n: int, seed: int = 0) -> Instance:
    """The rotation that best takes A to B. The singular values of AᵀB give the least error."""
    rng = np.random.default_rng(seed)
    A = rng.standard_normal((5 * n, n))
    B = A @ mnc.SpecialOrthogonal(n).random_point(rng) + 0.3 * rng.standard_normal(A.shape)
    values = np.linalg.svd(A.T @ B, compute_uv=False)
    values[-1] *= np.linalg.slogdet(A.T @ B)[0]
    optimum = np.sum(A**2) + np.sum(B**2) - 2 * values.sum()
    return Instance(mnc.SpecialOrthogonal(n), lambda R: np.sum((A @ R - B) ** 2), optimum)


def joint_diagonalisation(n: int, seed: int = 0) -> Instance:
    """Matrices made with the same eigenvectors, so that nothing need remain off their diagonals."""
    rng = np.random.default_rng(seed)
    Q = mnc.Stiefel(n, n).random_point(rng)
    matrices, off = Q * rng.standard_normal((20, 1, n)) @ Q.T, 1 - np.eye(n)
    return Instance(mnc.Stiefel(n, n), lambda X: np.sum((off * (X.T @ matrices @ X)) ** 2), 0.0)


def rotation_synchronisation(count: int, seed: int = 0) -> Instance:
    """Rotations from the exact relative rotations along a random graph's edges."""
    rng, manifold = np.random.default_rng(seed), mnc.Power(mnc.SpecialOrthogonal(3), count)
    truth, (i, j) = manifold.random_point(rng), random_edges(count, 8, rng)
    relative = truth[i] @ np.swapaxes(truth[j], 1, 2)
    return Instance(manifold, lambda R: np.sum((R[i] - relative @ R[j]) ** 2), 0.0)


def low_rank(n: int, seed: int = 0) -> Instance:
    """The best projection of rank k leaves the other singular values (Eckart and Young)."""
    rng, k, m = np.random.default_rng(seed), min(n // 10, 10), max(n // 5, 20)
    A = rng.standard_normal((n, m)) / np.sqrt(np.arange(1, m + 1))
    optimum = np.sum(np.linalg.svd(A, compute_uv=False)[k:] ** 2)
    return Instance(mnc.Grassmann(n, k), lambda X: np.sum((A - X @ (X.T @ A)) ** 2), optimum)
