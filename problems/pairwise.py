"""Costs of all the distances between points, found by broadcasting."""

import autograd.numpy as np

import manifolds_nc as mnc

from .instance import Instance
from .spheres import THOMSON


def thomson_pairs(n: int, seed: int = 0) -> Instance:
    """Thomson's problem again, with a charge a row and each pair counted once."""
    i, j = np.triu_indices(n, 1)

    def energy(x):
        differences = x[:, None] - x[None]
        return np.sum(1 / np.linalg.norm(differences[i, j], axis=-1))

    return Instance(mnc.Power(mnc.Sphere(3), n), energy, THOMSON.get(n, np.nan))


def multidimensional_scaling(n: int, seed: int = 0) -> Instance:
    """Points in space from their exact squared distances."""
    truth = np.random.default_rng([seed, 1]).standard_normal((n, 3)) * [2, 1, 0.5]
    squares = np.sum((truth[:, None] - truth[None]) ** 2, axis=-1)

    def stress(x):
        return np.sum((np.sum((x[:, None] - x[None]) ** 2, axis=-1) - squares) ** 2)

    return Instance(mnc.Euclidean(n, 3), stress, 0.0)
