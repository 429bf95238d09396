"""Decompositions of a tensor, written with `einsum`."""

import autograd.numpy as np

import manifolds_nc as mnc

from .instance import Instance


def tucker(n: int, seed: int = 0) -> Instance:
    """Three subspaces that hold as much as they can of a tensor of multilinear rank 3, which is all of it."""
    rng, manifold = np.random.default_rng([seed, 1]), mnc.Product(*[mnc.Grassmann(n, 3)] * 3)
    core = rng.standard_normal((3, 3, 3))
    T = np.einsum("abc,ia,jb,kc->ijk", core, *manifold.random_point(rng))

    def cost(U, V, W):
        return -np.sum(np.einsum("ijk,ia,jb,kc->abc", T, U, V, W) ** 2)

    return Instance(manifold, cost, -np.sum(core**2))


def canonical_polyadic(n: int, seed: int = 0) -> Instance:
    """The factors of a sum of three outer products."""
    T = np.einsum("ir,jr,kr->ijk", *np.random.default_rng([seed, 1]).standard_normal((3, n, 3)))

    def cost(A, B, C):
        return np.sum((np.einsum("ir,jr,kr->ijk", A, B, C) - T) ** 2)

    return Instance(mnc.Product(*[mnc.Euclidean(n, 3)] * 3), cost, 0.0)
