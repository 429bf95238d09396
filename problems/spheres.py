"""Problems on spheres."""

import autograd.numpy as np

import manifolds_nc as mnc

from .instance import Instance

# The least known Coulomb energies, as tabulated for Thomson's problem. That of 12 charges is the icosahedron's.
THOMSON = {12: 49.165253058, 32: 412.261274651, 50: 1055.182314726, 100: 4448.350634331}


def rayleigh(n: int, seed: int = 0) -> Instance:
    """The least value of xᵀAx is A's least eigenvalue."""
    G = np.random.default_rng(seed).standard_normal((n, n))
    A = (G + G.T) / np.sqrt(2 * n)
    return Instance(mnc.Sphere(n), lambda x: x @ A @ x, np.linalg.eigvalsh(A)[0])


def thomson(n: int, seed: int = 0) -> Instance:
    """n unit charges on a sphere. With 32 and 50 there are local minima too."""
    identity = np.eye(n)

    def energy(X):
        squared_distances = 2 - 2 * X.T @ X + identity
        return np.sum((1 - identity) / np.sqrt(squared_distances)) / 2

    return Instance(mnc.Oblique(3, n), energy, THOMSON.get(n, np.nan))
