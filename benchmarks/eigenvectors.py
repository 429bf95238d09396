"""`PCA.from_matrix` against SciPy's `eigsh` and `lobpcg`.

Each must reach a residual |A X - X Λ| of 1e-8 √k times the largest eigenvalue, and the right eigenvalues. Each peer
gets the loosest tolerance, in steps of ten, at which it does.
"""

import warnings

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import eigsh, lobpcg

import manifolds_nc as mnc

from .timing import header, milliseconds, row, timed, verdict

TARGET = 1


def wigner(d, rng):
    G = rng.standard_normal((d, d))
    return G + G.T


def decaying(d, rng):
    G = rng.standard_normal((d, d // 4)) / np.sqrt(np.arange(1, d // 4 + 1))
    return G @ G.T


def sparse(d, rng):
    G = scipy.sparse.coo_array((rng.standard_normal(5 * d), rng.integers(0, d, (2, 5 * d))), shape=(d, d))
    return (G + G.T).tocsr()


MATRICES = [(wigner, 2000), (decaying, 2000), (wigner, 5000), (decaying, 5000), (sparse, 2000), (sparse, 50_000)]


def compare(A, k, rng):
    values = eigsh(A, k, which="LA", tol=1e-10, return_eigenvectors=False)
    goal, start = 1e-8 * k**0.5 * values.max(), rng.standard_normal((A.shape[0], k))

    def arrives(X):
        AX = A @ X
        M = X.T @ AX
        return np.linalg.norm(AX - X @ M) <= goal and abs(np.trace(M) - values.sum()) <= goal

    def by_lobpcg(tol):
        with warnings.catch_warnings(action="ignore"):
            return lobpcg(A, start.copy(), tol=tol * values.max(), maxiter=1000)[1]

    seconds, result = timed(lambda: mnc.solve(mnc.PCA.from_matrix(A, k), tol=2 * goal, seed=0))
    assert result.converged and arrives(result.point)
    theirs = []
    for peer in (lambda tol: eigsh(A, k, which="LA", tol=tol, v0=start[:, 0])[1], by_lobpcg):
        runs = (timed(lambda peer=peer, tol=tol: peer(tol)) for tol in (1e-6, 1e-7, 1e-8, 1e-9)[2 * len(theirs) :])
        theirs.append(next((time for time, X in runs if arrives(X)), np.inf))
    return seconds, *theirs


def main(word, seed):
    ratios, rng = [], np.random.default_rng(seed)
    for build, d in MATRICES:
        if word not in f"from_matrix {build.__name__} {d}":
            continue
        if not ratios:
            header("PCA.from_matrix", "matrix", "k", "ours, ms", "eigsh, ms", "lobpcg, ms", "ratio")
        A = build(d, rng)
        for k in (1, 5, 20):
            seconds = compare(A, k, rng)
            ratios.append(min(seconds[1:]) / seconds[0])
            row(f"{build.__name__} {d}", k, *map(milliseconds, seconds), f"{ratios[-1]:.2f}")
    if ratios:
        verdict("Worst case", min(ratios), TARGET)
