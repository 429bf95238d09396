from typing import Any

import autograd.numpy as anp
import numpy as np
import scipy

from ... import arguments
from ...backend import Array, xp
from ...linalg import matmul
from ...loop import Solver
from ...manifolds import Oblique
from ...manifolds.base import Seed
from ...problem import Certificate, Evaluation
from ...solvers import LBFGS, TrustRegions
from ...solvers.burer_monteiro import BurerMonteiro
from ...solvers.definite import floor, least_within
from ...solvers.mixing import SMALLEST_COMPILED, Mixing
from .inputs import first_rank
from .operators import Trace, quickest
from .program import Program

_EPSILON = xp.epsilon(np.float64)
_HYPERPLANES, _IMPROVED = 64, 4


class MaxCut(Program):
    """The relaxation of the heaviest cut: maximise ¼ ⟨L, YᵀY⟩ over Y with unit columns, one a vertex.

    `adjacency` is a symmetric array or sparse matrix of weights, which may be negative, or a NetworkX graph, whose
    vertices keep their order. Loops are ignored. `rank` is the number of rows that Y starts with; the default solver
    adds rows where they are needed. The certificate's bound holds for every cut too.
    """

    trusted = transposed = True

    def __init__(self, adjacency: Any, rank: int | None = None) -> None:
        if hasattr(adjacency, "is_multigraph"):
            adjacency = _from_networkx(adjacency)
        W = self._read(adjacency, "adjacency", "For the undirected graph pass A + A.T.")
        n = W.shape[0]
        self.coupling = (W - scipy.sparse.diags_array(W.diagonal())).tocsr() / 4  # C, with cost Σ C - ⟨C, YᵀY⟩
        self.total, self.scale = float(self.coupling.data.sum()), float(abs(self.coupling.data).sum())
        self.widths = 1 if rank is None else arguments.count(rank, "rank"), n
        super().__init__(Oblique(rank or first_rank(n, n), n), self._relaxed, maximize=True)

    def _relaxed(self, Y: Array) -> Array:
        return self.total - anp.sum(Y * matmul(Y, self.coupling))

    def default_solver(self) -> BurerMonteiro:
        # On a small graph the last digits cost next to nothing.
        return BurerMonteiro(gap=1e-6 if self.coupling.shape[0] > 64 else 1e-9)

    def local_solver(self) -> Solver:
        n = self.coupling.shape[0]
        if n <= 64:
            return TrustRegions()
        return LBFGS() if n < SMALLEST_COMPILED or self.coupling.nnz > n * n / 4 else Mixing()

    def manifold_of(self, point: Array) -> Oblique:
        return Oblique(*point.shape)

    def as_point(self, x: Any, name: str) -> Array:
        """Any number of rows will do, and a vector of labels ±1 is one row."""
        x, n = xp.floating(x), self.coupling.shape[0]
        x = x[None] if x.shape == (n,) else x
        return (Oblique(len(x), n) if x.ndim == 2 and x.shape[1] == n and len(x) else self.manifold).as_point(x, name)

    def derivatives(self, like: Array, dtype: Any = None) -> Trace:
        return Trace(like, self.coupling, -self.total, transposed=True)

    def _dual(self, point: Array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The factor Y, the multipliers y that leave the least gradient, and the slack C - diag(y) times Y."""
        Y = np.ascontiguousarray(xp.to_host(point).T, np.float64)
        Y = Y / np.sqrt(xp.dot(Y, Y))
        y = xp.inner(Y, CY := self.coupling @ Y)
        return Y, y, CY - y[:, None] * Y

    def slack(self, at: Evaluation) -> Any:
        return self._slack(self._dual(at.point)[1])

    def _slack(self, y: np.ndarray) -> Any:
        return quickest((self.coupling - scipy.sparse.diags_array(y)).tocsr())

    def certificate(self, point: Array) -> Certificate:
        """For every feasible X, ⟨C, X⟩ = Σ y + ⟨S, X⟩ ≥ Σ y + n λ, where λ is the least eigenvalue of S."""
        (Y, y, SY), weights = self._dual(point), self.coupling.data
        cost, n = self.total - float(y.sum()), len(y)
        # A cost that was computed in the point's own precision stays within the bound too.
        rounding = (64 * _EPSILON + 4 * xp.epsilon(point.dtype)) * self.scale
        estimate = least_within(Y, SY)
        bound, reason = 2 * float(np.maximum(weights, 0).sum()), "Nothing beats cutting all edges of positive weight."
        if bound > cost - 2 * n * min(estimate, 0) + rounding:
            least = floor(self._slack(y), estimate)
            if (dual := cost - n * least.value * (1 + 4 * _EPSILON)) < bound:
                bound = dual
                reason = (
                    f"The dual slack has no eigenvalue below {least.value:.2g}, as shown {least.how}, so that shift"
                    " makes the dual point feasible."
                )
        return Certificate.between(cost, bound + 2 * rounding, reason)

    def cut(self, labels: Any) -> float:
        """The weight of the edges between the vertices labelled 1 and those labelled -1."""
        s, n = xp.to_host(xp.floating(labels)).astype(np.float64), self.coupling.shape[0]
        if s.shape != (n,) or (abs(s) != 1).any():
            raise ValueError(f"labels is {s!r:.60}, expected 1 or -1 for each of the {n} vertices.")
        return 4 * float((s > 0) @ (self.coupling @ (s < 0)))

    def round(self, point: Array, seed: Seed = None) -> np.ndarray:
        """Labels ±1 of a cut that no single move improves, from the best of 64 random hyperplanes."""
        Y, C = xp.to_host(self.as_point(point, "point")), self.coupling
        cuts = np.where(Y.T @ np.random.default_rng(seed).standard_normal((len(Y), _HYPERPLANES)) < 0, -1.0, 1.0)
        best = np.argsort(np.einsum("ij,ij->j", cuts, C @ cuts), kind="stable")[:_IMPROVED]
        return max((_improved(C, cuts[:, j].copy()) for j in best), key=self.cut).astype(int)


def _improved(C: Any, labels: np.ndarray) -> np.ndarray:
    noise = 1e-12 * abs(C).sum(axis=1)
    while len(movers := np.flatnonzero(labels * (pull := C @ labels) > noise)):
        for i in movers[np.argsort(-abs(pull[movers]), kind="stable")]:
            if labels[i] * pull[i] > noise[i]:
                edges, labels[i] = slice(C.indptr[i], C.indptr[i + 1]), -labels[i]
                pull[C.indices[edges]] += 2 * labels[i] * C.data[edges]
    return labels


def _from_networkx(graph: Any) -> Any:
    import networkx

    if not len(graph):
        raise ValueError("adjacency is a graph with no vertices, expected at least one.")
    try:
        return networkx.to_scipy_sparse_array(graph, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise TypeError(f"adjacency has an edge whose weight is not a real number: {error}") from None
