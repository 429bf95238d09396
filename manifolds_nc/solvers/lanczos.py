import math
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ..backend import Array, xp
from ..loop import Solver, Status, Stop
from ..manifolds.orthogonal import column_signs, householder, tidy
from ..problem import Evaluation, Objective
from .krylov import Ceiling, Krylov


class Quadratic(Protocol):
    """The symmetric matrix A of a problem that maximises tr XᵀAX, found as `objective.derivatives.matrix`."""

    size: int
    dense: bool

    def astype(self, dtype: Any) -> "Quadratic": ...
    def times(self, rows: Array) -> Array: ...
    def block(self, k: int) -> int: ...  # the block size at which its products are best spent
    def product_work(self, block: int) -> float: ...  # in floating-point operations
    def form(self) -> bool: ...  # makes products cheaper by forming A, if it can
    def leading(self, k: int) -> Array: ...  # the leading eigenvectors, by a direct method
    def shortcut(self, block: int) -> float: ...  # the work of `form`, or else of `leading`, in products


@dataclass
class Search:
    matrix: Quadratic
    krylov: Any = None
    ritz: Any = None  # of the basis as it is now
    wide: bool = False  # it works in float64 on a float32 problem
    finished: bool = False  # rounding allows no better answer
    ahead: bool = False  # the space has caught up with the start
    excess: float = math.inf  # the error, over what is asked for
    rate: float = 0.0  # at which its logarithm has lately fallen with each product


@dataclass(frozen=True)
class Lanczos(Solver):
    """For `PCA`: the best subspace within the span of all gradients so far, by thick-restart block Lanczos.

    A step fills the basis once. It changes to a direct eigendecomposition when that is less work than what remains.
    """

    def init(self, objective: Objective, at: Evaluation) -> Search:
        if not hasattr(objective.derivatives, "matrix"):
            raise TypeError(f"Lanczos solves PCA and PCA.from_matrix, found {objective.problem}. Try LBFGS().")
        at.error = math.inf  # only the search can tell, which saves the stopping test its probe
        return Search(objective.derivatives.matrix)

    def step(self, objective: Objective, at: Evaluation, state: Search) -> tuple[Evaluation, Search]:
        (d, k), matrix = at.point.shape, state.matrix
        if state.finished:
            raise Stop(Status.STALLED)
        if state.krylov is None:
            block = matrix.block(k)
            if _capacity(matrix, k, block) + block >= d:
                return self._exact(objective, at, state)
            if matrix.shortcut(block) < 10:
                return self._shortcut(objective, at, state)
            state.krylov = _begin(at, state, block)
        krylov = state.krylov
        if krylov.size + krylov.block > krylov.capacity:
            krylov.restart(state.ritz, k + (krylov.capacity - k) // 4)
        while True:
            error = _advance(objective, k, state)
            remaining = math.log(max(state.excess, 1)) / (state.rate or 1e-9)
            if krylov.products > 2 and min(remaining, 3 * krylov.products) > matrix.shortcut(krylov.block):
                return self._shortcut(objective, at, state)
            if state.excess <= 1 or krylov.size + krylov.block > krylov.capacity:
                break
        if state.excess <= 1 and (wide := _widened(state, state.ritz.values, k)):
            return self.step(objective, at, wide)
        new = _best_subspace(objective, k, state)
        new.error = error
        state.ahead |= state.finished or new.cost <= at.cost + 64 * objective.epsilon * abs(at.cost)
        return (new if state.ahead else at), state

    def _shortcut(self, objective: Objective, at: Evaluation, state: Search) -> tuple[Evaluation, Search]:
        if state.matrix.form():
            return self.step(objective, at, Search(state.matrix, wide=state.wide))
        return self._exact(objective, at, state)

    def _exact(self, objective: Objective, at: Evaluation, state: Search) -> tuple[Evaluation, Search]:
        X = state.matrix.leading(at.point.shape[1]).astype(np.float64 if state.wide else objective.dtype, copy=False)
        X = X * column_signs(X)
        AX = state.matrix.times(X.T).T
        if wide := _widened(state, values := (X * AX).sum(axis=0), X.shape[1]):
            return self.step(objective, at, wide)
        at = objective(X.astype(objective.dtype, copy=False)).evaluate((-values.sum(), -2 * AX))
        at.error, state.krylov, state.finished, state.ahead = 0, None, True, True
        return at, state

    def revise(self, objective: Objective, at: Evaluation, state: Search) -> tuple[Evaluation, Search] | None:
        """A block of b vectors sees only b copies of a repeated eigenvalue. Look for more, and widen it if so."""
        (d, k), krylov = at.point.shape, state.krylov
        if not state.ahead:
            return self.step(objective, at, state)
        if krylov is None or krylov.block >= k or not _misses_a_copy(objective, k, state):
            return None
        block = min(2 * krylov.block, k)
        capacity = max(_capacity(state.matrix, k, block), krylov.size + block)
        if capacity + block >= d:
            return self._exact(objective, at, state)
        krylov.widen(xp.normal(objective.rng, (block - krylov.block, d), krylov.rows), capacity)
        # Until the copy shows, the old subspace would pass for converged.
        cost, patience = at.cost, 2 * krylov.products + 20
        while state.krylov and krylov.products < patience and at.cost >= cost - 64 * objective.epsilon * abs(cost):
            state.finished, state.excess, state.rate = False, math.inf, 0.0
            at, state = self.step(objective, at, state)
        return at, state


def _capacity(matrix: Quadratic, k: int, block: int) -> int:
    return max(2 * k + (60 if matrix.dense and matrix.size > 1000 else 20), k + 6 * block)


def _begin(at: Evaluation, state: Search, block: int) -> Krylov:
    objective, matrix, X = at.objective, state.matrix, at.point.astype(np.float64) if state.wide else at.point
    if objective.chosen_start or objective.iteration > 1 or state.wide:
        # The random part finds what a start in an invariant subspace would miss.
        mixed = X.dot(xp.normal(objective.rng, (X.shape[1], block), X))
        start, product = householder(mixed + xp.normal(objective.rng, mixed.shape, X) / 100 / len(X) ** 0.5).T, None
    else:
        start, product = X.T[:block], at.euclidean_gradient.T[:block] / -2
    krylov = Krylov(matrix.times, start, _capacity(matrix, X.shape[1], block), objective.rng)
    krylov.grow(product)
    return krylov


def _advance(objective: Objective, k: int, state: Search) -> float:
    """Makes most of the products that seem needed, then looks. Returns the distance to the answer."""
    krylov, before = state.krylov, state.excess
    needed = 0.7 * math.log(max(before, 1)) / state.rate if state.rate else math.inf
    worth_a_look = 5 * (3e6 + 8000 * krylov.size**2) / state.matrix.product_work(krylov.block)
    steps = max(min(needed, max(worth_a_look, krylov.products / 4)), 1, (k - krylov.size) // krylov.block + 1)
    steps = min(int(steps), (krylov.capacity - krylov.size) // krylov.block)
    for _ in range(steps):
        krylov.grow()
    objective.evaluations += steps
    values, _, residuals = state.ritz = krylov.ritz()
    floor, residual = _floor(values, k), xp.length(residuals[:k])
    state.finished = residual <= floor / 2
    error = xp.length(residuals[:k] / xp.maximum(values[:k] - values[k], floor)[:, None]) if residual > floor / 2 else 0
    state.excess = 2 * residual / objective.tol if objective.tol and error else error / objective.accuracy / k**0.5
    state.rate = math.log(before / state.excess) / steps if 0 < state.excess < before < math.inf else 0.0
    return error


def _floor(values: Array, k: int) -> float:
    """The residual below which the Krylov relation cannot be believed."""
    return 2 * xp.epsilon(values.dtype) * max(float(values[0]), -float(values[-1])) * k**0.5


def _widened(state: Search, values: Array, k: int) -> Search | None:
    """A new search in float64, if float32's rounding of the largest eigenvalue would swamp the kth."""
    if values.dtype == np.float32 and _floor(values, k) > 1e-4 * abs(float(values[k - 1])):
        return Search(state.matrix.astype(np.dtype(np.float64)), wide=True)
    return None


def _best_subspace(objective: Objective, k: int, state: Search) -> Evaluation:
    """Its cost and gradient follow from the Krylov relation, with no further product."""
    krylov, (values, vectors, residuals) = state.krylov, state.ritz
    X = vectors[:k].dot(krylov.rows[: krylov.size]).T
    if state.excess <= 1:
        signs = column_signs(X)
        X = tidy(X * signs)
        AX = X * values[:k] + krylov.rows[krylov.size :][: krylov.block].T.dot(residuals[:k].T * signs)
    at = objective(X.astype(objective.dtype, copy=False))
    floor = _floor(values.astype(objective.dtype), k)
    at.cost, at.gradient_norm = -float(values[:k].sum()), 2 * max(xp.length(residuals[:k]), floor)
    if state.excess <= 1:
        at.results = at.cost, -2 * AX
        at.euclidean_gradient = at.results[1].astype(objective.dtype, copy=False)
    return at


def _misses_a_copy(objective: Objective, k: int, state: Search) -> bool:
    """Whether an eigenvalue above the kth lies outside the well-converged Ritz vectors."""
    krylov, (values, vectors, residuals) = state.krylov, state.ritz
    norms, last = xp.sqrt(xp.dot(residuals, residuals))[:, 0], float(values[k - 1])
    above = values[values > last + 2 * xp.length(norms[:k]) + 32 * _floor(values, 1)]
    if not len(above):
        return False
    settled, copy = norms < 0.2 * (last - values), float(above[-1])
    settled[:k] = True
    ceiling = Ceiling(krylov.times, vectors[settled].dot(krylov.rows[: krylov.size]), 1e-3, objective.rng)
    while len(ceiling.alphas) < 100 + 2 * krylov.products:
        steps = 2 + len(ceiling.alphas) // 6 if ceiling.alphas else max(krylov.products // 16, 3)
        ceiling.advance(steps)
        objective.evaluations += steps
        if ceiling.excludes(copy):
            return False
        if ceiling.roots[-1] > (last + copy) / 2:
            break
    return True
