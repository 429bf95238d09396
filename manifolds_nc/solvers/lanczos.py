import math
from dataclasses import dataclass
from typing import Any, Protocol

from ..backend import Array, xp
from ..loop import Solver, Status, Stop
from ..manifolds.orthogonal import householder
from ..problem import Evaluation, Objective
from .krylov import Ceiling, Krylov


class Quadratic(Protocol):
    """The symmetric matrix A of a problem that maximises tr XᵀAX, found as `objective.derivatives.matrix`."""

    def times(self, rows: Array) -> Array: ...
    def block(self, k: int) -> int: ...  # the block size at which its products are best spent
    def exact_in_products(self, block: int) -> float: ...  # the work of `leading`
    def leading(self, k: int) -> Array: ...  # columns that span the leading eigenvectors, by a direct method


@dataclass
class Search:
    matrix: Quadratic
    krylov: Krylov | None = None
    finished: bool = False  # rounding allows no better answer
    ahead: bool = False  # the space has caught up with the start
    error: float = math.inf


@dataclass(frozen=True)
class Lanczos(Solver):
    """For `PCA`: the best subspace within the span of all gradients so far, by thick-restart block Lanczos.

    It changes to a direct eigendecomposition when that is less work than what remains.
    """

    def init(self, objective: Objective, at: Evaluation) -> Search:
        if not hasattr(objective.derivatives, "matrix"):
            raise TypeError(f"Lanczos solves PCA and PCA.from_matrix, found {objective.problem}. Try LBFGS().")
        return Search(objective.derivatives.matrix)

    def step(self, objective: Objective, at: Evaluation, state: Search) -> tuple[Evaluation, Search]:
        (d, k), matrix = at.point.shape, state.matrix
        if state.finished:
            raise Stop(Status.STALLED)
        if state.krylov is None:
            block = matrix.block(k)
            if _capacity(k, block) + block >= d or matrix.exact_in_products(block) < 10:
                return _exact(objective, k, state)
            # The random part finds what a start that lies in an invariant subspace would miss.
            start = xp.normal(objective.rng, (block, k), at.point).dot(at.point.T)
            start += xp.normal(objective.rng, start.shape, start) * (1e-2 if objective.chosen_start else 1) / d**0.5
            state.krylov = Krylov(matrix.times, start, _capacity(k, block), objective.rng)
        krylov = state.krylov
        steps = max(_steps(state, objective), -((krylov.size - k - 1) // krylov.block))
        for _ in range(steps):
            if krylov.full:
                krylov.restart(k + (krylov.capacity - k) * 2 // 5)
            krylov.grow()
        objective.evaluations += steps
        new, before = _best_subspace(objective, k, state), state.error
        state.error = new.error or 0.0
        if krylov.products > 2 and state.error > objective.accuracy:
            rate = math.log(before / state.error) / steps if state.error < before < math.inf else 0
            remaining = math.log(state.error / objective.accuracy) / rate if rate else 30
            if min(remaining, 10 * krylov.products) > matrix.exact_in_products(krylov.block):
                return _exact(objective, k, state)
        state.ahead |= state.finished or new.cost <= at.cost + 64 * objective.epsilon * abs(at.cost)
        return (new if state.ahead else at), state

    def revise(self, objective: Objective, at: Evaluation, state: Search) -> tuple[Evaluation, Search] | None:
        """A block of b vectors sees only b copies of a repeated eigenvalue. Look for more, and widen it if so."""
        (d, k), krylov = at.point.shape, state.krylov
        if not state.ahead:
            return self.step(objective, at, state)
        if krylov is None or krylov.block >= k or not _misses_a_copy(objective, krylov, k):
            return None
        block = min(2 * krylov.block, k)
        if _capacity(k, block) + block >= d:
            return _exact(objective, k, state)
        krylov.widen(xp.normal(objective.rng, (block - krylov.block, d), at.point), _capacity(k, block))
        # Until the copy shows, the old subspace would pass for converged.
        state.finished, state.error, cost = False, math.inf, at.cost
        for _ in range(2 + objective.iteration):
            at, state = self.step(objective, at, state)
            if state.krylov is None or at.cost < cost - 64 * objective.epsilon * abs(cost):
                break
            state.finished = False
        return at, state


def _capacity(k: int, block: int) -> int:
    return max(2 * k + 28, k + 6 * block)


def _steps(state: Search, objective: Objective) -> int:
    """How many products to make before the next look, which costs as much as a few small ones."""
    assert state.krylov
    return max(4 // state.krylov.block, min(state.krylov.products // 6, 30), 1)


def _exact(objective: Objective, k: int, state: Search) -> tuple[Evaluation, Search]:
    X = householder(state.matrix.leading(k))
    at = objective(X * _signs(X))
    at.error, state.krylov, state.finished, state.ahead = 0, None, True, True
    return at, state


def _signs(X: Array) -> Array:
    """Factors that make the largest entry of each column positive, so that the answer does not depend on the seed."""
    return xp.asarray(xp.where(X.max(axis=0) < -X.min(axis=0), -1, 1), X)


def _best_subspace(objective: Objective, k: int, state: Search) -> Evaluation:
    """Its cost and gradient follow from the Krylov relation, with no further product."""
    krylov: Any = state.krylov
    values, vectors, residuals = krylov.ritz()
    X = vectors[:k].dot(krylov.rows[: krylov.size]).T
    signs = _signs(X)
    X *= signs
    AX = X * values[:k] + (residuals[:k] * signs[:, None]).dot(krylov.rows[krylov.size :][: krylov.block]).T
    at = objective(X).evaluate((-values[:k].sum(), -2 * AX))
    rounding = 2 * objective.epsilon * float(abs(values).max()) * k**0.5
    state.finished = xp.length(residuals[:k]) <= rounding
    at.gradient_norm = max(at.gradient_norm, 2 * rounding)
    gaps = xp.maximum(values[:k] - values[k], rounding)
    at.error = 0 if state.finished else xp.length(residuals[:k] / gaps[:, None])
    return at


def _misses_a_copy(objective: Objective, krylov: Krylov, k: int) -> bool:
    """Whether an eigenvalue above the kth lies outside the well-converged Ritz vectors."""
    values, vectors, residuals = krylov.ritz()
    norms, last = xp.sqrt(xp.dot(residuals, residuals))[:, 0], float(values[k - 1])
    above = values[values > last + 2 * xp.length(norms[:k]) + 64 * objective.epsilon * abs(values).max()]
    if not len(above):
        return False
    settled = norms < 0.2 * (last - values)
    settled[:k] = True
    ceiling = Ceiling(krylov.times, vectors[settled].dot(krylov.rows[: krylov.size]), 1, 1e-4, objective.rng)
    while len(ceiling.alphas) < 100 + 2 * krylov.products:
        ceiling.advance(steps := 2 + len(ceiling.alphas) // 8)
        objective.evaluations += steps
        top, excluded = ceiling.excludes(float(above[-1]))
        if excluded or top > (last + float(above[-1])) / 2:
            break
    return not excluded
