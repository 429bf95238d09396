"""Gaussian rows with a known covariance, for judging one pass of streaming PCA."""

import numpy as np

# The variances of d coordinates, of which the first k lead.
SPECTRA = {
    "wide gap": lambda d, k: np.r_[np.linspace(10, 5, k), np.ones(d - k)],
    "narrow gap": lambda d, k: np.r_[np.linspace(1.5, 1.4, k), np.ones(d - k)],
    "power law": lambda d, k: 1 / np.arange(1, d + 1),
    "linear": lambda d, k: np.linspace(1, 0.01, d),
    "crowded": lambda d, k: np.r_[np.ones(k), np.full(10, 0.85), np.full(d - k - 10, 0.4)],
    "steep": lambda d, k: 0.3 ** np.minimum(np.arange(d), 14),
}


def rows(spectrum: str, n: int, d: int, k: int, seed: int) -> np.ndarray:
    return np.random.default_rng([seed, 3]).standard_normal((n, d)) * np.sqrt(SPECTRA[spectrum](d, k))


def error(X: np.ndarray) -> float:
    """The sum of the squared sines of the angles between X's span and the first k coordinates."""
    return float(np.sum(X[X.shape[1] :] ** 2))


def exact(data: np.ndarray, k: int) -> np.ndarray:
    return np.linalg.eigh(np.cov(data.T))[1][:, -k:]
