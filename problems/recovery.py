"""Recovering planted points from exact measurements, so that the least misfit is zero."""

import autograd.numpy as np

import manifolds_nc as mnc

from .instance import Instance


def hyperbolic_embedding(count: int, seed: int = 0) -> Instance:
    """Points in hyperbolic space from their distances."""
    space = mnc.Hyperbolic(5)
    manifold = mnc.Power(space, count)
    truth, (i, j) = manifold.random_point(np.random.default_rng([seed, 1])), np.triu_indices(count, 1)
    distances = space.dist(truth[i], truth[j])
    return Instance(manifold, lambda X: np.sum((space.dist(X[i], X[j]) - distances) ** 2), 0.0, (i, j, distances))


def phase_retrieval(n: int, seed: int = 0) -> Instance:
    """A vector from the squares of its products with random ones."""
    rng = np.random.default_rng(seed)
    A = rng.standard_normal((12 * n, n))
    squares = (A @ rng.standard_normal(n)) ** 2
    return Instance(mnc.Euclidean(n), lambda x: np.mean(((A @ x) ** 2 - squares) ** 2), 0.0)
