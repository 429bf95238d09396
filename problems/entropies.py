"""Likelihoods and entropies: costs made of exponentials and logarithms."""

import autograd.numpy as np
from autograd.scipy.special import logsumexp
from scipy.linalg import hadamard
from scipy.special import softmax

import manifolds_nc as mnc

from .instance import Instance, with_spectrum


def softmax_regression(n: int, seed: int = 0) -> Instance:
    """Ten classes, with the probabilities of a planted model as labels. The least cross-entropy is their entropy."""
    rng, d = np.random.default_rng(seed), min(n // 20, 50)
    rows = rng.standard_normal((n, d)) * np.geomspace(0.3, 1, d)
    labels = softmax(rows @ rng.standard_normal((d, 10)) * 2 / d**0.5, axis=1)

    def cost(W):
        logits = rows @ W
        return np.mean(logsumexp(logits, axis=1) - np.sum(labels * logits, axis=1))

    return Instance(mnc.Euclidean(d, 10), cost, -np.sum(labels * np.log(labels)) / n)


def entropic_transport(n: int, seed: int = 0) -> Instance:
    """The convex dual of transport between two clouds, with the masses that a known potential delivers."""
    rng, blur = np.random.default_rng(seed), 0.2
    (x, y), potential = rng.random((2, n, 3)), 0.1 * rng.standard_normal(n)
    prices = np.sum((x[:, None] - y[None]) ** 2, axis=-1)
    masses = softmax((potential - prices) / blur, axis=1).mean(axis=0)

    def cost(g):
        return blur * np.mean(logsumexp((g - prices) / blur, axis=1)) - masses @ g

    return Instance(mnc.Euclidean(n), cost, cost(potential))


def gibbs_state(d: int, seed: int = 0) -> Instance:
    """The free energy tr (HX + X log X - X) is least at X = exp(-H)."""
    energies = np.linspace(-2, 2, d)
    H = with_spectrum(energies, np.random.default_rng(seed))
    return Instance(mnc.SPD(d), lambda X: np.trace(H @ X + X @ mnc.linalg.logm(X) - X), -np.exp(-energies).sum())


def independent_components(n: int, seed: int = 0) -> Instance:
    """Eight white Laplace sources, mixed. Their signs are orthogonal, so the true unmixing is exactly stationary."""
    rng, manifold = np.random.default_rng([seed, 1]), mnc.Stiefel(8, 8)
    sources = (rng.laplace(size=(n // 8, 1, 8)) * hadamard(8)).reshape(-1, 8)
    sources /= sources.std(axis=0)
    rows = sources @ manifold.random_point(rng)
    optimum = np.mean(np.log(np.cosh(sources)))
    return Instance(manifold, lambda W: np.mean(np.log(np.cosh(rows @ W))), optimum)
