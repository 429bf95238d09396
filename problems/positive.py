"""Problems over positive numbers, probabilities and positive definite matrices."""

import autograd.numpy as np

import manifolds_nc as mnc

from .instance import Instance, with_spectrum


def tyler(d: int, seed: int = 0) -> Instance:
    """Tyler's scatter estimator. The rows are whole orthonormal bases, rescaled and mapped by L, so L Lᵀ is exact."""
    rng = np.random.default_rng(seed)
    L = np.linalg.cholesky(with_spectrum(np.geomspace(0.1, 10, d), rng))
    bases = mnc.Power(mnc.Stiefel(d, d), 30).random_point(rng).reshape(-1, d)
    rows = bases @ L.T * rng.standard_cauchy((len(bases), 1))

    def cost(S):
        return np.linalg.slogdet(S)[1] + d * np.mean(np.log(np.sum(rows @ np.linalg.inv(S) * rows, axis=1)))

    return Instance(mnc.SPD(d), cost, cost(L @ L.T))


def precision(d: int, seed: int = 0) -> Instance:
    """tr SX - log det X is least at the inverse of S."""
    values = np.geomspace(0.2, 20, d)
    S = with_spectrum(values, np.random.default_rng(seed))
    return Instance(mnc.SPD(d), lambda X: np.sum(S * X) - np.linalg.slogdet(X)[1], d + np.log(values).sum())


def log_covariance(d: int, seed: int = 0) -> Instance:
    """A covariance from its logarithm's entries, each known with its own confidence."""
    rng = np.random.default_rng(seed)
    target, weights = with_spectrum(np.linspace(-2, 2, d), rng), np.exp(rng.standard_normal((d, d)))

    def cost(X):
        values, vectors = np.linalg.eigh((X + X.T) / 2)
        return np.sum(weights * (vectors * np.log(values) @ vectors.T - target) ** 2)

    return Instance(mnc.SPD(d, "log-euclidean"), cost, 0.0)


def covariance_sensing(d: int, seed: int = 0) -> Instance:
    """A covariance from its exact variances along random directions."""
    rng = np.random.default_rng(seed)
    directions = rng.standard_normal((3 * d * d, d))
    variances = np.sum(directions @ with_spectrum(np.geomspace(0.5, 5, d), rng) * directions, axis=1)

    def cost(X):
        return np.mean((np.sum(directions @ X * directions, axis=1) - variances) ** 2)

    return Instance(mnc.SPD(d, "bures-wasserstein"), cost, 0.0)


def gaussian_fit(d: int, seed: int = 0) -> Instance:
    """The likelihood of a Gaussian is greatest at the sample's mean and covariance."""
    rng = np.random.default_rng(seed)
    rows = 1 + rng.standard_normal((30 * d, d)) @ with_spectrum(np.geomspace(0.5, 3, d), rng)

    def cost(mean, covariance):
        centred = rows - mean
        return np.linalg.slogdet(covariance)[1] + np.trace(np.linalg.solve(covariance, centred.T @ centred)) / len(rows)

    optimum = np.linalg.slogdet(np.cov(rows.T, bias=True))[1] + d
    return Instance(mnc.Product(mnc.Euclidean(d), mnc.SPD(d)), cost, optimum)


def matrix_scaling(n: int, seed: int = 0) -> Instance:
    """Sinkhorn's problem, a geometric program, with the row and column sums of a known scaling."""
    rng = np.random.default_rng(seed)
    K, (u, v) = rng.random((n, n)) ** 4 / n, np.exp(0.5 * rng.standard_normal((2, n, 1)))
    rows, columns = u * (K @ v), v * (K.T @ u)

    def cost(u, v):
        return np.sum(u * (K @ v)) - np.sum(rows * np.log(u)) - np.sum(columns * np.log(v))

    return Instance(mnc.Product(mnc.Positive(n, 1), mnc.Positive(n, 1)), cost, cost(u, v))


def mixture_weights(n: int, seed: int = 0) -> Instance:
    """The cross-entropy between a mixture and a target is least, the target's entropy, where they agree (Gibbs)."""
    rng = np.random.default_rng(seed)
    parts = rng.dirichlet(np.full(8 * n, 0.05), n).T + 1e-9
    parts /= parts.sum(axis=0)
    target = parts @ rng.dirichlet(np.full(n, 3.0))
    return Instance(mnc.Simplex(n), lambda x: -target @ np.log(parts @ x), -target @ np.log(target))
