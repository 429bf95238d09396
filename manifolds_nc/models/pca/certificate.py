"""Upper bounds on tr XᵀAX over all orthonormal X: the sum of the k largest eigenvalues, by Ky Fan's theorem."""

import numpy as np

from ...backend import Array, xp
from ...problem import Certificate
from ...solvers.krylov import Ceiling
from .matrices import Matrix

_LARGEST_DECOMPOSED = 2000
_FLOAT64 = np.dtype(np.float64)


def certificate(matrix: Matrix, point: Array) -> Certificate:
    X = xp.qr(point.astype(np.float64))[0]
    k = X.shape[1]
    if matrix.order > _LARGEST_DECOMPOSED and 2 * k < matrix.size:
        return _by_lanczos(matrix, X)
    small, error = matrix.precise()
    values = xp.eigvalsh(small)
    # Each computed eigenvalue is off by a modest multiple of ε |A|.
    rounding = k * 4 * (len(values) + 4) * xp.epsilon(_FLOAT64) * float(abs(values).max()) + k**0.5 * error
    cost = float(xp.inner(matrix.astype(_FLOAT64).times(X.T), X.T, 2))
    reason = f"No subspace beats the sum of the {k} largest eigenvalues, found here by a full decomposition."
    return Certificate.between(cost, float(values[-k:].sum()) + rounding, reason)


def _by_lanczos(matrix: Matrix, X: Array) -> Certificate:
    """In the basis of X and its complement A = [[M, Rᵀ], [R, B]]. Putting μI ⪰ B for B raises every eigenvalue."""
    (d, k), wide = X.shape, matrix.astype(_FLOAT64)
    AX = wide.times(X.T).T
    M = xp.symmetric(X.T @ AX)
    R = xp.qr(AX - X @ M)[1]
    values = xp.eigvalsh(M)
    # μ is wrong only if three bounds all are, each with probability 8e-4 at most. No start is drawn with this seed.
    rng, rows, mu, rounding = np.random.default_rng([0xCE27, d, k]), X.T.copy(), -np.inf, 0.0
    for _ in range(3):
        ceiling = Ceiling(wide.times, rows, 1e-3, rng)
        while True:
            ceiling.advance(4 + len(ceiling.alphas) // 4)
            top, bound = float(ceiling.roots[-1]), ceiling.bound()
            rounding = max(rounding, 16 * d**0.5 * xp.epsilon(wide.dtype) * max(ceiling.norm, xp.length(AX), abs(top)))
            if bound - top <= abs(float(values[0]) - top) / 2 + rounding or len(ceiling.alphas) > 3000:
                break
        mu = max(mu, bound)
    raised = xp.concatenate([xp.concatenate([M, R.T], 1), xp.concatenate([R, mu * xp.eye(k, M)], 1)])
    reason = (
        f"No subspace beats the sum of the {k} largest eigenvalues, bounded here from the point's residual and a"
        " randomised bound on the rest of the spectrum, which fails with probability below 1e-9."
    )
    return Certificate.between(float(values.sum()), float(xp.eigvalsh(raised)[k:].sum()) + 2 * k * rounding, reason)
