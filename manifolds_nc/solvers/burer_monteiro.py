"""A convex problem in a positive semidefinite X, solved in a factor Y with X = YYᵀ and few columns.

The solver asks its problem for:

- `transposed`, whether the point is Yᵀ; `widths`, the fewest and the most columns that Y may have; and `manifold_of`.
- `slack(at)`: S, on the host. In the frame's coordinates the gradient is 2 S Y.
- `scale`: that of the cost's terms, against which a gap counts where the optimum is near zero.
- `local_solver()`, and if it has constraints, their relative `infeasibility(point)`.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..backend import Array, xp
from ..loop import Solver, Status, Stop
from ..problem import Evaluation, Objective
from .augmented_lagrangian import AugmentedLagrangian
from .definite import least_pairs, least_within


@dataclass(frozen=True)
class Progress:
    solver: Solver
    inner: Any  # its state
    floor: int = 0  # a width that was once needed, and is not given up again
    due: float = math.inf  # the estimated gap at which a proof is worth another try
    proven: float = math.inf  # the gap at the last try
    guesses: int = 3  # how often columns may yet be added with no eigenvector to show for them


@dataclass(frozen=True)
class BurerMonteiro(Solver):
    """Runs `inner` on the factor, and adds columns until the answer is global (Burer and Monteiro 2005).

    A stationary Y is a global minimum exactly when the dual slack S has no negative eigenvalue, and otherwise the cost
    falls along a new column that points along such an eigenvector. Idle columns make room for it or are dropped. With
    `gap`, a run that has no `tol` or `relative_gap` of its own ends as soon as that relative gap is proven.
    """

    inner: Solver | None = None
    gap: float | None = None
    constrains = True

    def __post_init__(self) -> None:
        if not (self.inner is None or isinstance(self.inner, Solver)):
            raise TypeError(f"inner is {self.inner!r:.60}, expected an instance of a solver, such as TrustRegions().")
        if not (self.gap is None or isinstance(self.gap, int | float) and 0 < self.gap < 1):
            raise ValueError(f"gap is {self.gap!r:.60}, expected a number between 0 and 1.")

    @property
    def descends(self) -> bool:
        return self.inner is None or self.inner.descends

    def _solver(self, objective: Objective) -> Solver:
        problem: Any = objective.problem
        if not hasattr(problem, "slack"):
            raise TypeError(f"BurerMonteiro solves MaxCut, SDP and QuadraticNet, found {problem}. Try LBFGS().")
        solver = self.inner or problem.local_solver()
        return AugmentedLagrangian(solver) if problem.constraints and not solver.constrains else solver

    def begin(self, objective: Objective, at: Evaluation) -> Evaluation:
        return self._solver(objective).begin(objective, at)

    def init(self, objective: Objective, at: Evaluation) -> Progress:
        solver = self._solver(objective)
        at.unproven = self._goal(objective) is not None
        return Progress(solver, solver.init(objective, at))

    def _goal(self, objective: Objective) -> float | None:
        if self.gap is None or objective.tol is not None:
            return None
        return max(self.gap, 100 * objective.epsilon) if objective.relative_gap is None else objective.relative_gap

    def step(self, objective: Objective, at: Evaluation, state: Progress) -> tuple[Evaluation, Progress]:
        new, inner = state.solver.step(objective, at, state.inner)
        state, goal = replace(state, inner=inner), self._goal(objective)
        new.unproven = goal is not None
        # Every rotation of the factor is a minimum too, and rounding in the gradient can lead the steps round for ever.
        idle = new.cost >= at.cost and new.gradient_norm > at.gradient_norm and not objective.multipliers
        if goal is None and idle and new.finite and (proof := new.certify()):
            new.error = 0.0 if proof.relative_gap <= 100 * objective.epsilon else new.error
        if goal is None or not new.finite:
            return new, state
        estimate = _estimated_gap(new) / (abs(new.plain_cost) or 1)
        if estimate > min(0.4 * goal, state.due) or not _is_feasible(new, goal):
            return new, state
        certificate = new.certify()
        if certificate and certificate.relative_gap <= goal:
            new.unproven, new.error = False, 0.0
            return new, state
        # A gap that does not follow the estimate down comes from an eigenvalue outside Y's span.
        gap = certificate.relative_gap if certificate else math.inf
        stuck = state.proven / 2 < gap < math.inf
        if (stuck or gap > 10 * estimate) and (outcome := self._widened(objective, new, state, stuck)):
            return outcome
        return new, replace(state, due=estimate / 3, proven=gap)

    def revise(self, objective: Objective, at: Evaluation, state: Progress) -> tuple[Evaluation, Progress] | None:
        goal = self._goal(objective)
        certificate = at.certify() if goal and _is_feasible(at, goal) else None
        if goal and certificate and certificate.relative_gap <= goal:
            raise Stop(Status.CONVERGED, f"The certificate proves a relative gap of {certificate.relative_gap:.2g}.")
        if outcome := self._widened(objective, at, state, bool(goal and certificate and _lack(at, goal))):
            return outcome
        if objective.multipliers and (revised := state.solver.revise(objective, at, state.inner)):
            revised[0].unproven = goal is not None
            return revised[0], replace(state, inner=revised[1])
        if not goal or objective.relative_gap is not None:
            return None
        if certificate and certificate.gap < math.inf and not _lack(at, goal):
            raise Stop(
                Status.CONVERGED, f"The certificate proves a gap of {certificate.gap:.2g}, and no step gains more."
            )
        if gap := _lack(at, goal):
            raise Stop(
                Status.STALLED,
                f"No step improves the point, but the dual value is still {gap:.2g} away. The problem may be badly"
                " scaled, or have no feasible X that is positive definite.",
            )
        return None

    def _widened(
        self, objective: Objective, at: Evaluation, state: Progress, needed: bool = False
    ) -> tuple[Evaluation, Progress] | None:
        new = widened(objective, at, state.floor, needed and state.guesses > 0 and not objective.multipliers)
        if new is None:
            return None
        new.unproven = self._goal(objective) is not None
        if objective.multipliers:
            objective.multipliers.anchor = new.point
        width, guesses = _factor(objective, new.point).shape[1], state.guesses - (new.cost >= at.cost)
        return new, Progress(state.solver, state.solver.init(objective, new), width, guesses=guesses)


def widened(objective: Objective, at: Evaluation, floor: int = 0, needed: bool = False) -> Evaluation | None:
    """A lower point, with columns along the slack's negative eigenvectors in place of its idle ones or beside them.

    If more columns are known to be `needed`, it adds them even where the search finds no such eigenvector.
    """
    problem: Any = objective.problem
    Y = _factor(objective, at.frame.coordinates(at.point))
    width, (fewest, most), S = Y.shape[1], problem.widths, problem.slack(at)
    squares, U = xp.eigh(Y.T @ Y)
    Y, most = Y @ U[:, ::-1], max(most, width)
    size, terms = float(abs(S).sum(axis=1).max()), at.terms
    busy = int((squares > objective.epsilon**0.5 * squares[-1]).sum())
    if size * float(squares[-1]) < objective.epsilon * terms and objective.manifold.dim == Y.size:
        busy = 0  # the whole factor is too small to show in the cost
    if busy == most:
        return None
    values, V = least_pairs(S, min(max(busy // 2, 2 if busy else most), most - busy), 30 if needed else 5)
    host = xp.to_host(Y[:, :busy]).astype(np.float64)
    explained = 8 * abs(least_within(host, S @ host)) if busy else 0
    count = int((values < -explained - objective.accuracy * size).sum())
    needed = needed and not count and width < most
    if needed:
        busy, count = width, min(len(values), most - width)
    if not count:
        return None
    # Only a few negative eigenvalues show at a time, so the next vectors come too, too short to raise the cost.
    fall, lengths = float(values[:count].sum()), np.ones(min(len(values), most - busy) if busy >= 8 else count)
    lengths[count:] = (abs(fall) / (np.maximum(abs(values[count : len(lengths)]), abs(fall)) * len(lengths))) ** 0.5 / 4
    V, count = xp.asarray(V[:, : len(lengths)] * lengths, Y), len(lengths)
    kept = Y[:, busy : max(min(width, max(fewest, floor)) - count, busy)]

    def trial(t: float) -> Evaluation:
        point = at.frame.tangent(_factor(objective, xp.concatenate([Y[:, :busy], t * V, kept], axis=1)).copy())
        return _evaluation(objective, point)

    t = xp.length(Y[:, :busy]) / (busy + count) ** 0.5 or (terms / abs(fall)) ** 0.5 or 1.0
    if needed:
        return trial(1e-3 * t)
    while -fall * t * t > 128 * objective.epsilon * terms and t > 1e-100:  # the cost falls by about t² Σ λ
        if (new := trial(t)).finite and new.cost < at.cost + t * t * fall / 8:
            return new
        t /= 3
    _evaluation(objective, at.point)
    return None


def _evaluation(objective: Objective, point: Array) -> Evaluation:
    """At the nearest point of the manifold of this width, which the run moves to."""
    objective.follow(point)
    return objective(objective.manifold.nearest(point))


def _factor(objective: Objective, point: Array) -> Array:
    return point.T if objective.problem.transposed else point  # type: ignore[attr-defined]


def _estimated_gap(at: Evaluation) -> float:
    """The least eigenvalue is usually within Y's span, so the gradient shows what a factorisation would prove."""
    objective = at.objective
    Y = _factor(objective, at.frame.coordinates(at.point))
    least = least_within(Y, _factor(objective, objective.unpack(at.flat_gradient))) / 2
    return abs(least) * xp.length(Y) ** 2 + abs(at.cost - at.plain_cost)


def _lack(at: Evaluation, goal: float) -> float:
    """The gap at a stationary point, if it is too large for that point to be the answer, and otherwise zero."""
    problem: Any = at.objective.problem
    certificate = at.certify()
    gap = certificate.gap if certificate and certificate.gap < math.inf else _estimated_gap(at)
    return gap if gap > max(1e-5, 10 * goal) * max(abs(at.plain_cost), problem.scale / 100) else 0.0


def _is_feasible(at: Evaluation, goal: float) -> bool:
    problem: Any = at.objective.problem
    return not problem.constraints or problem.infeasibility(at.point) <= max(goal / 100, 100 * at.objective.epsilon)
