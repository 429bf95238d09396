"""Costs written as a Python loop over their terms."""

import autograd.numpy as np

import manifolds_nc as mnc

from .instance import Instance, with_spectrum


def common_components(d: int, seed: int = 0) -> Instance:
    """Axes shared by several covariances. A diagonal's product is at least the determinant (Hadamard)."""
    rng = np.random.default_rng(seed)
    Q, spectra = mnc.Stiefel(d, d).random_point(rng), rng.uniform(0.5, 5, (12, d))
    covariances = [Q * values @ Q.T for values in spectra]

    def cost(X):
        total = 0
        for C in covariances:
            total += np.sum(np.log(np.diag(X.T @ C @ X)))
        return total

    return Instance(mnc.Stiefel(d, d), cost, np.log(spectra).sum())


def denoising(n: int, seed: int = 0) -> Instance:
    """Smoothed total variation, entry by entry. It is convex, and the signal is made so that a known x is flat."""
    best = np.cumsum(np.random.default_rng(seed).standard_normal(n))
    slopes = np.diff(best) / np.sqrt(1 + np.diff(best) ** 2)
    signal = best - 2 * np.diff(np.concatenate([[0], slopes, [0]]))

    def cost(x):
        misfit = sum((x[k] - signal[k]) ** 2 for k in range(n))
        return misfit + 4 * sum(np.sqrt(1 + (x[k + 1] - x[k]) ** 2) for k in range(n - 1))

    return Instance(mnc.Euclidean(n), cost, cost(best))


def barycentre(d: int, seed: int = 0) -> Instance:
    """The Wasserstein barycentre of the Gaussians with covariances T S T is S, if the maps T average to I."""
    rng = np.random.default_rng(seed)
    S = with_spectrum(np.geomspace(0.3, 3, d), rng)
    moves = [with_spectrum(np.linspace(-0.6, 0.6, d), rng) for _ in range(4)]
    maps = [np.eye(d) + sign * move for move in moves for sign in (1, -1)]
    roots = [mnc.linalg.sqrtm(T @ S @ T) for T in maps]

    def cost(X):
        return sum(np.trace(X) - 2 * np.trace(mnc.linalg.sqrtm(root @ X @ root)) for root in roots)

    return Instance(mnc.SPD(d), cost, -len(maps) * np.trace(S))
