"""Many small matrices at once."""

import autograd.numpy as np

import manifolds_nc as mnc

from .instance import Instance


def covariance_field(count: int, seed: int = 0) -> Instance:
    """A 3 x 3 covariance at each site. Each Gaussian likelihood is greatest at its own sample's scatter."""
    samples = np.random.default_rng(seed).standard_normal((count, 10, 3)) * [2, 1, 0.5]
    scatters = np.swapaxes(samples, 1, 2) @ samples / 10

    def cost(X):
        return np.sum(np.linalg.slogdet(X)[1]) + np.einsum("nij,nji->", np.linalg.inv(X), scatters)

    return Instance(mnc.Power(mnc.SPD(3), count), cost, np.sum(np.linalg.slogdet(scatters)[1] + 3))


def attitudes(count: int, seed: int = 0) -> Instance:
    """Wahba's problem for many bodies, each of which sights six stars. Singular values give the least errors."""
    rng, manifold = np.random.default_rng([seed, 1]), mnc.Power(mnc.SpecialOrthogonal(3), count)
    stars = rng.standard_normal((count, 3, 6))
    sightings = manifold.random_point(rng) @ stars + 0.1 * rng.standard_normal(stars.shape)
    products = sightings @ np.swapaxes(stars, 1, 2)
    values = np.linalg.svd(products, compute_uv=False)
    values[:, -1] *= np.linalg.slogdet(products)[0]
    optimum = np.sum(stars**2) + np.sum(sightings**2) - 2 * values.sum()
    return Instance(manifold, lambda R: np.sum((R @ stars - sightings) ** 2), optimum)
