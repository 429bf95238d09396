"""`PCA` with its defaults, against scikit-learn's fastest solver that explains the same variance to 1e-10."""

import numpy as np
import scipy.sparse
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA

import manifolds_nc as mnc

from .timing import header, milliseconds, row, timed, verdict

TARGET = 1


def rows(n, d, decay):
    return lambda rng: 1 + rng.standard_normal((n, d)) * np.arange(1.0, d + 1) ** -decay


def counts(rng):
    n, d, size = 20_000, 5000, 10**6
    columns = (d * rng.random(size) ** 3).astype(np.int32)
    return scipy.sparse.csr_array((np.ones(size), (rng.integers(0, n, size, np.int32), columns)), shape=(n, d))


DATA = {
    "digits 1797 x 64": lambda rng: load_digits().data,
    "tall 200000 x 100": rows(200_000, 100, 0.5),
    "tall 20000 x 1000": rows(20_000, 1000, 0.5),
    "tall 20000 x 1000, flat": rows(20_000, 1000, 0),
    "square 3000 x 3000": rows(3000, 3000, 0.5),
    "wide 200 x 20000": rows(200, 20_000, 0.5),
    "wide 1000 x 20000": rows(1000, 20_000, 1),
    "wide 1000 x 20000, flat": rows(1000, 20_000, 0),
    "sparse 20000 x 5000": counts,
}


def best_peer(X, k, variance):
    dense, (n, d) = isinstance(X, np.ndarray), X.shape
    choices = [{"svd_solver": "arpack", "tol": 1e-4}, {"svd_solver": "arpack"}]
    choices += [{"svd_solver": "covariance_eigh"}] * (d <= 2000) + [{"svd_solver": "full"}] * (
        dense and min(n, d) <= 200
    )
    choices += [{"svd_solver": "randomized", "iterated_power": power} for power in (4, 7, 15) if dense]
    best = (np.inf, "none arrives")
    for choice in choices:
        if choice["svd_solver"] == best[1]:  # a stricter setting of a solver that has arrived
            continue
        seconds, fit = timed(lambda choice=choice: PCA(k, random_state=0, **choice).fit(X))
        if abs(fit.explained_variance_.sum() - variance) <= 1e-10 * variance:
            best = min(best, (seconds, choice["svd_solver"]))
    return best


def main(word, seed):
    ratios = []
    for name, build in DATA.items():
        if word not in f"sklearn {name}":
            continue
        if not ratios:
            header("PCA", "data", "k", "ours, ms", "scikit-learn, ms", "its best", "ratio")
        X = build(np.random.default_rng(seed))
        for k in (1, 10):
            seconds, result = timed(lambda X=X, k=k: mnc.solve(mnc.PCA(X, k), seed=0))
            assert result.converged and result.certificate.relative_gap < 1e-8
            theirs, peer = best_peer(X, k, result.cost)
            ratios.append(theirs / seconds)
            row(name, k, milliseconds(seconds), milliseconds(theirs), peer, f"{ratios[-1]:.2f}")
    if ratios:
        verdict("Worst case", min(ratios), TARGET)
