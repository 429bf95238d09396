import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..backend import Array, trees, xp
from ..loop import Solver, Status, Stop
from ..loop.diagnosis import unbounded
from ..manifolds import Frame
from ..problem import Evaluation, Objective
from ..problem.constraints import Multipliers
from .lbfgs import LBFGS

_PROBES = 6  # directions from which the size of each constraint's gradient is estimated
_RETREATS = 4  # times that a run may go back to its start, each with a penalty a hundred times stiffer


@dataclass
class Schedule(Multipliers):
    """The weights are `stiffness` over the squared `slopes`, so each penalises the distance to its constraint."""

    slopes: list[Array]
    peaks: list[Array]  # the largest size that each entry has had at an update
    stiffness: float
    seed: int  # of the probes' directions
    origin: Any = None  # the start, and the stiffness there
    anchor: Any = None  # the point of the last update
    limit: float = math.inf  # a penalty beyond which the iterates have run away from the constraints
    goal: float = 0.0  # the gradient norm at which the next update is due
    distance: float = math.inf  # the largest relative violation, then
    failures: int = 0  # updates in a row that brought the point no nearer
    retreats: int = 0


@dataclass(frozen=True)
class AugmentedLagrangian(Solver):
    """The method of multipliers: `inner` minimises the penalised cost roughly, then λ ← λ + w g(x), and so on.

    The weights w rise only while the violation falls too slowly. Neither they nor the test for feasibility depend on
    how the cost and each entry of each constraint are scaled.
    """

    inner: Solver | None = None
    constrains = True

    def __post_init__(self) -> None:
        if not (self.inner is None or isinstance(self.inner, Solver) and not self.inner.constrains):
            raise TypeError(f"inner is {self.inner!r:.60}, expected an unconstrained solver such as TrustRegions().")

    @property
    def _inner(self) -> Solver:
        return self.inner or LBFGS()

    @property
    def descends(self) -> bool:
        return self._inner.descends

    def begin(self, objective: Objective, at: Evaluation) -> Evaluation:
        if self._inner.estimates(objective.problem):
            raise ValueError(f"{type(self.inner).__name__} cannot keep to constraints. Use LBFGS() or TrustRegions().")
        at = self._inner.begin(objective, at)
        if not objective.problem.constraints:
            return at
        slope, curvature = at.gradient_norm / at.unit, abs(at.probed) if math.isfinite(at.probed) else 0
        stiffness = 10 * (max(slope, min(curvature, 1e3 * slope)) or 1.0)
        objective.penalize(Schedule([], [], [], [], stiffness, int(objective.rng.integers(2**63))))
        for index, value in enumerate(_values(at)):
            if not xp.isfinite(value).all():
                raise ValueError(f"constraints[{index}] is not finite at the start. Give a start inside its domain.")
        return _set_out(at)

    def init(self, objective: Objective, at: Evaluation) -> Any:
        return self._inner.init(objective, at)

    def step(self, objective: Objective, at: Evaluation, state: Any) -> tuple[Evaluation, Any]:
        schedule = objective.multipliers
        if schedule and at.gradient_norm <= schedule.goal and (outcome := self._update(at, state)):
            return outcome
        new, state = self._inner.step(objective, at, state)
        if schedule and not new.finite:
            return self._retreat(objective) or (new, state)
        if schedule and new.cost - new.plain_cost > schedule.limit:
            schedule.stiffness *= 10
            new = _restart(objective(schedule.anchor))
            return new, self.init(objective, new)
        return new, state

    def revise(self, objective: Objective, at: Evaluation, state: Any) -> tuple[Evaluation, Any] | None:
        schedule = objective.multipliers
        if schedule and unbounded(at) and _has_strayed(at):
            return self._retreat(objective)
        stuck = schedule and schedule.failures  # perhaps at a saddle, which is then left before any update
        if stuck and (outcome := self._inner.revise(objective, at, state)):
            return outcome
        if schedule and (outcome := self._update(at, state, settled=True)):
            return outcome
        return None if stuck else self._inner.revise(objective, at, state)

    def _retreat(self, objective: Objective, allowed: int = _RETREATS) -> tuple[Evaluation, Any] | None:
        """A penalty that is too soft lets the cost lead the point astray, to infinity or to a false hollow."""
        schedule = objective.multipliers
        if schedule.retreats >= allowed or schedule.origin[0] != objective.manifold.dim:
            return None
        _, point, stiffness = schedule.origin
        schedule.retreats, schedule.stiffness = schedule.retreats + 1, 100 * stiffness
        objective.largest_size = objective.largest_cost = 0.0
        new = _set_out(objective(point))
        return new, self.init(objective, new)

    def _update(self, at: Evaluation, state: Any, settled: bool = False) -> tuple[Evaluation, Any] | None:
        """The same point under new multipliers, or None if it is feasible and these fit it."""
        objective, schedule, values = at.objective, at.objective.multipliers, _values(at)
        updated, (slopes, terms), goal = _updated(objective, values), _scales(at, values), schedule.goal
        gaps = [abs(new - old) / weight for new, old, weight in zip(updated, schedule.values, schedule.weights)]
        schedule.peaks, schedule.goal = [xp.maximum(peak, abs(x)) for peak, x in zip(schedule.peaks, values)], 0.0
        # A gap must be small beside the entry's terms, and beside what it has been: an offset makes only those large.
        sizes = [term + slope * min(at.unit, 1) for term, slope in zip(terms, slopes)]
        rounding = 256 * objective.epsilon / objective.accuracy
        limits = [xp.minimum(size, peak + rounding * t) for size, peak, t in zip(sizes, schedule.peaks, terms)]
        distances = [_largest(xp.ratio(gap, limit)) for gap, limit in zip(gaps, limits)]
        pull = sum(float((gap * (gap * w + abs(m))).sum()) for gap, w, m in zip(gaps, schedule.weights, updated))
        unfelt = schedule.failures > 2 and pull <= 16 * objective.epsilon * objective.largest_cost
        distance = max(_largest(gap / size) for gap, size in zip(gaps, sizes)) if unfelt else max(distances)
        if distance <= objective.accuracy / 4:
            return None
        progress, schedule.distance = max(distances) / schedule.distance, max(distances)
        # While the point still travels further than it is from the constraints, the penalty is not what lags.
        travelled = _length(trees.apply(operator.sub, at.point, schedule.anchor))
        travelling = travelled > min(distance, 0.01) * _length(at.point)
        schedule.failures = schedule.failures + 1 if progress > 0.9 and not travelling else 0
        if schedule.failures > 8 and not settled:
            return None
        if schedule.failures > 8 and (schedule.failures > 40 or _is_trapped(at, gaps, slopes)):
            if outcome := self._retreat(objective, 1):
                return outcome
            raise _infeasible(at, values, distances)
        rescaled = any(_largest(abs(xp.log(new / old))) > 1.5 for new, old in zip(slopes, schedule.slopes))
        schedule.values, schedule.slopes = updated, slopes if rescaled else schedule.slopes
        schedule.stiffness *= (rise := self.rise(progress, travelling))
        new = _restart(at)
        schedule.goal = 0.0 if schedule.failures > 2 else min(schedule.goal, goal or math.inf)
        return new, self.init(objective, new) if rescaled or rise > 1 or settled else state

    def rise(self, progress: float, travelling: bool) -> float:
        """The factor on the weights, after an update that multiplied the violation by `progress`."""
        if travelling:
            return 2 if progress > 1 else 1
        return 10 if progress > 0.9 else 4 if progress > 0.5 else 1

    def extras(self, objective: Objective, at: Evaluation, state: Any) -> dict[str, Any]:
        if not objective.multipliers:
            return {}
        values = _values(at)
        return {"violation": max(_violations(objective, values)), "multipliers": _updated(objective, values)}


def _values(at: Evaluation, point: Any = None) -> list[Array]:
    return at.objective.derivatives.values(*trees.leaves(at.point if point is None else point))


def _length(tree: Any) -> float:
    return math.hypot(*map(xp.length, trees.leaves(tree)))


def _largest(array: Array) -> float:
    return float(array.max()) if array.size else 0.0


def _violations(objective: Objective, values: list[Array]) -> list[float]:
    return [_largest(c.excess(value)) for c, value in zip(objective.problem.constraints, values)]


def _updated(objective: Objective, values: list[Array]) -> list[Array]:
    schedule = objective.multipliers
    moved = [old + weight * value for old, weight, value in zip(schedule.values, schedule.weights, values)]
    return [xp.maximum(new, 0) if c.one_sided else new for c, new in zip(objective.problem.constraints, moved)]


def _scales(at: Evaluation, values: list[Array]) -> tuple[list[Array], list[Array]]:
    """For each entry, the norm of its gradient, and the size of its terms.

    The differences are long enough to see a constraint whose gradient vanishes.
    """
    objective, rng, like = at.objective, np.random.default_rng(at.objective.multipliers.seed), at.flat_gradient

    def along_manifold() -> tuple[Any, float]:
        w = at.project(xp.normal(rng, like.shape, like))
        h = 1e-3 * at.reach(w) / (at.norm(w) or 1)
        return at.frame.move(objective.unpack(h * w)).point, h

    def entry_by_entry() -> tuple[Any, float]:
        h = objective.epsilon**0.5
        return trees.apply(lambda x: x * (1 + h * xp.normal(rng, x.shape, x)), at.point), h

    def rates(perturb: Callable[[], tuple[Any, float]]) -> list[Array]:
        total = [0 * value for value in values]
        for near, h in (perturb() for _ in range(_PROBES)):
            changes = [(other - value) / h for value, other in zip(values, _values(at, near))]
            total = [t + xp.where(xp.isfinite(change), abs(change), 0) / _PROBES for t, change in zip(total, changes)]
        return total

    # An entry that hardly moves along the manifold is measured against its own terms.
    slopes, terms, least = rates(along_manifold), rates(entry_by_entry), objective.epsilon**0.5 / at.unit
    slopes = [xp.maximum(slope, least * (term + abs(value))) for slope, term, value in zip(slopes, terms, values)]
    if type(at.frame).size is not Frame.size:  # Where lengths are logarithms, a large violation is not far away.
        excesses = [c.excess(value) for c, value in zip(objective.problem.constraints, values)]
        slopes = [xp.maximum(slope, excess / 10) for slope, excess in zip(slopes, excesses)]
    return [xp.where(slope > 0, slope, 1) for slope in slopes], terms


def _set_out(at: Evaluation) -> Evaluation:
    schedule, values = at.objective.multipliers, _values(at)
    schedule.values, schedule.peaks = [xp.zeros_like(x) for x in values], [abs(x) for x in values]
    schedule.slopes, schedule.distance, schedule.failures = _scales(at, values)[0], math.inf, 0
    schedule.origin = at.objective.manifold.dim, at.point, schedule.stiffness
    return _restart(at)


def _restart(at: Evaluation) -> Evaluation:
    """Begins a minimisation with the schedule's present multipliers."""
    objective, schedule = at.objective, at.objective.multipliers
    schedule.weights = [schedule.stiffness / slope / slope for slope in schedule.slopes]
    new = objective.at(at.frame).evaluate()
    schedule.anchor, schedule.goal = at.point, new.gradient_norm / 20
    pull = sum(float((m * m / w).sum()) for m, w in zip(schedule.values, schedule.weights))
    schedule.limit = 100 * (abs(new.cost - new.plain_cost) + pull + schedule.stiffness * new.unit**2)
    return new


def _has_strayed(at: Evaluation) -> bool:
    """Whether the constraints are broken by more than the size that they had at the start."""
    objective = at.objective
    dim, origin, _ = objective.multipliers.origin
    before = _length(tuple(_values(at, origin))) if dim == objective.manifold.dim else math.inf
    return not max(_violations(objective, _values(at))) <= before


def _is_trapped(at: Evaluation, gaps: list[Array], slopes: list[Array]) -> bool:
    """Whether the violation itself is stationary, so that the constraints' pulls vanish or cancel."""
    objective, schedule = at.objective, at.objective.multipliers
    values, schedule.values = schedule.values, _updated(objective, _values(at))
    jump = at.norm(objective.at(at.frame).flat_gradient - at.flat_gradient)
    schedule.values = values
    return jump < 1e-2 * _length(tuple(gap * w * slope for gap, w, slope in zip(gaps, schedule.weights, slopes)))


def _infeasible(at: Evaluation, values: list[Array], distances: list[float]) -> Stop:
    violations = _violations(at.objective, values)
    blamed = [i for i, distance in enumerate(distances) if distance >= max(distances) / 100]
    listed = ", ".join(f"constraints[{i}] by {violations[i]:.2g}" for i in blamed[:5])
    if at.size * at.objective.epsilon > 1:
        return Stop(Status.UNBOUNDED, "The cost improved until the point's rounding hid the constraints. Bound it.")
    if max(distances) <= 100 * at.objective.accuracy or at.objective.multipliers.failures > 40:
        advice = "Rescale the variables, or loosen a constraint that leaves no room."
        return Stop(Status.STALLED, f"The point still breaks {listed}, and rounding allows no more. {advice}", True)
    return Stop(
        Status.INFEASIBLE,
        f"No point nearby meets the constraints: this one breaks {listed}. They may conflict, or try other starts.",
    )
