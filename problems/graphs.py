"""Costs that index the point by a list of edges."""

import autograd.numpy as np

import manifolds_nc as mnc

from .instance import Instance, random_edges


def ranking(n: int, seed: int = 0) -> Instance:
    """Bradley and Terry's scores, from the exact rates of winning. The least cross-entropy is the rates' entropy."""
    rng = np.random.default_rng(seed)
    scores, (i, j) = rng.standard_normal(n), random_edges(n, 8, rng)
    wins = 1 / (1 + np.exp(scores[j] - scores[i]))

    def cost(s):
        margin = s[i] - s[j]
        return np.sum(np.logaddexp(0, margin) - wins * margin)

    return Instance(mnc.Euclidean(n), cost, -np.sum(wins * np.log(wins) + (1 - wins) * np.log(1 - wins)))


def matrix_completion(n: int, seed: int = 0) -> Instance:
    """The factors of a matrix of rank 3, from 30 exact entries a row, some of them repeated."""
    rng = np.random.default_rng(seed)
    (left, right), i, j = rng.standard_normal((2, n, 3)), np.repeat(np.arange(n), 30), rng.integers(n, size=30 * n)
    entries = np.sum(left[i] * right[j], axis=1)

    def cost(U, V):
        return np.sum((np.sum(U[i] * V[j], axis=1) - entries) ** 2)

    return Instance(mnc.Product(mnc.Euclidean(n, 3), mnc.Euclidean(n, 3)), cost, 0.0)


def pose_graph(count: int, seed: int = 0) -> Instance:
    """Rotations and positions from the exact motions between some pairs of them."""
    rng = np.random.default_rng([seed, 1])
    manifold = mnc.Product(mnc.Power(mnc.SpecialOrthogonal(3), count), mnc.Euclidean(count, 3))
    (rotations, positions), (i, j) = manifold.random_point(rng), random_edges(count, 8, rng)
    turns = np.swapaxes(rotations[i], 1, 2) @ rotations[j]
    shifts = np.einsum("eba,eb->ea", rotations[i], positions[j] - positions[i])

    def cost(R, t):
        return np.sum((R[j] - R[i] @ turns) ** 2) + np.sum((t[j] - t[i] - np.einsum("eab,eb->ea", R[i], shifts)) ** 2)

    return Instance(manifold, cost, 0.0)
