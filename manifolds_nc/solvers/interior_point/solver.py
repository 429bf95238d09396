import math
from dataclasses import dataclass
from typing import Any

from ...loop import Solver, Status, Stop
from ...manifolds import Frame
from ...problem import Evaluation, Objective
from . import evidence
from .layout import Program
from .path import Iterate, first_iterate
from .search import ENOUGH, FEASIBLE, GOAL, Search


class Visit(Evaluation):
    """An iterate as the loop sees it. The gradient norm is the error in the conditions of optimality.

    A point can be a dict of thousands of numbers, so it is made only when asked for.
    """

    __slots__ = ("iterate", "like")

    def __init__(self, before: Evaluation, iterate: Iterate, done: bool = False) -> None:
        super().__init__(before.objective, Frame(None, None))
        del self.frame, self.point
        self.iterate, self.size, self.unproven = iterate, before.size, not done
        self.like: Any = before.like if isinstance(before, Visit) else before.point
        self.cost = self.objective.problem.cost_at(iterate.at, self.objective.dtype)  # type: ignore[attr-defined]
        self.gradient_norm, self.error = iterate.error, 0.0 if done else math.inf

    def __getattr__(self, name: str) -> Any:
        if name == "point":
            self.point = self.objective.problem.point_at(self.iterate.at, self.like)  # type: ignore[attr-defined]
        elif name == "frame":
            self.frame = self.objective.manifold.frame(self.point)
        return super().__getattr__(name)

    def evaluate(self, *args: Any, **options: Any) -> Evaluation:
        kept = self.cost, self.gradient_norm
        super().evaluate(*args, **options)
        self.cost, self.gradient_norm = kept
        return self

    @property
    def finite(self) -> bool:
        return True  # its logarithms are, and the answer may be in range again


@dataclass(frozen=True)
class InteriorPoint(Solver):
    """A primal-dual method for geometric programs, in log coordinates. It needs no feasible start.

    It converges once the duality gap, the violation and the dual residual are below 1e-9, all in logarithms and so
    relative. `gradient_norm` is the largest of them, and `tol` bounds that.
    """

    constrains = True

    def begin(self, objective: Objective, at: Evaluation) -> Evaluation:
        if not isinstance(program := objective.problem, Program):
            raise TypeError(f"InteriorPoint solves a GeometricProgram, and found {program}. Try the default solver.")
        return Visit(at, first_iterate(program.position(at.point)))

    def init(self, objective: Objective, at: Any) -> Search:
        return Search(objective.problem, at.iterate)  # type: ignore[arg-type]

    def step(self, objective: Objective, at: Any, search: Search) -> tuple[Evaluation, Search]:
        objective.evaluations += 1
        if search.verdict:
            return self._settle(objective, at, search), search
        if not search.advance():
            return self._give_up(objective, at, search), search
        now = search.now
        search.check_conflict()
        sliding = now.at.u[-1] < search.origin.u[-1] - 1e3 or search.steps >= 24 and now.imbalance > 1e-4
        if sliding and search.suppose_unbounded():
            return at, search
        if name := now.at.escaped():
            if now.imbalance > 1e-3:
                message = f"The cost still improves as {name} tends to a singular matrix or to infinity. Bound {name}."
                search.suppose(Status.UNBOUNDED, message)
                return at, search
            return self._give_up(objective, at, search), search
        if done := now.error <= max(GOAL, (objective.relative_gap or 0) / 2) and now.violation <= FEASIBLE:
            now = search.accept(now, objective.dtype)
        return Visit(at, now, done), search

    def revise(self, objective: Objective, at: Any, search: Search) -> tuple[Evaluation, Search]:
        """The loop's test has passed. That knows nothing of feasibility, or of an optimum that is only approached."""
        now = at.iterate
        if not search.verdict and (not at.unproven or now.error <= (objective.tol or 0) and now.violation <= FEASIBLE):
            self._conclude(objective, at.like, now, search)
        if search.verdict and search.settled and objective.tol != 0:
            raise search.verdict
        return self.step(objective, at, search)

    def _conclude(self, objective: Objective, like: Any, now: Iterate, search: Search) -> None:
        program, fading = search.program, evidence.vanishing(now)
        message = f"The duality gap and the violation are below {max(abs(now.gap), now.violation, 1e-16):.1e}."
        if what := program.overflow(now.at, objective.dtype):
            message = f"The optimum is outside the floating-point range: {what}. Change the units."
            return search.suppose(Status.NON_FINITE, message, checked=False)
        if now.at.layout.curved:
            rounded = first_iterate(program.position(program.point_at(now.at, like)))
            shift = rounded.at.u[-1] - now.at.u[-1] - now.levels[0]
            if not (blur := max(rounded.violation - now.violation, abs(shift))) <= max(ENOUGH, objective.accuracy):
                message = (
                    f"A matrix is so ill-conditioned that rounding it moves the cost or a constraint by {blur:.1e}."
                    " Whiten the data; or the optimum is only approached as the matrix becomes singular."
                )
                return search.suppose(Status.STALLED, message, checked=False)
        falling = fading[now.at.z[fading] < search.before.at.z[fading] - 0.1] if now.error <= GOAL else fading
        if len(falling) and (ray := evidence.ray(now.at.layout, falling)) is not None:
            message += f" But the optimum is not attained: it is only approached as {program.name_ray(ray)}."
        if objective.relative_gap is not None:
            proven: Any = objective.problem.certificate(program.point_at(now.at, like))
            if proven.relative_gap > objective.relative_gap:
                message = f"Rounding puts relative_gap out of reach: {proven.relative_gap:.2g} is proven."
                return search.suppose(Status.STALLED, message)
        search.suppose(Status.CONVERGED, message, checked=bool(now.at.layout.groups[fading].any()))

    def _give_up(self, objective: Objective, at: Visit, search: Search) -> Evaluation:
        best = search.accept(search.best, objective.dtype)
        if best.error > ENOUGH or best.violation > FEASIBLE:
            search.check_conflict(ended=True)
        if best.error <= (ENOUGH if objective.tol is None else objective.tol) and best.violation <= FEASIBLE:
            self._conclude(objective, at.like, best, search)
        elif best.error <= ENOUGH or not search.suppose_unbounded():
            search.suppose(
                Status.STALLED,
                f"The optimality conditions hold only to {best.error:.1e}, and rounding allows no more. The constraints"
                " may leave no interior, so loosen them a little; or a matrix may tend to a singular one, so bound it.",
            )
        return Visit(at, best)

    def _settle(self, objective: Objective, at: Visit, search: Search) -> Evaluation:
        """A step in search of any feasible point. The run's own point stays, unless it is to show that one."""
        verdict: Any = search.verdict
        if search.settled:
            raise Stop(Status.STALLED) if objective.tol == 0 else verdict
        moving = search.advance() and not search.now.at.escaped()
        search.check_conflict(ended=not moving)
        search.settled = search.interior or not moving or search.now.error <= GOAL / 100
        last = search.now if search.interior else search.best
        if search.settled and not search.interior:
            if len(fading := evidence.vanishing(last)) and last.violation <= 1e-6:
                rows = evidence.strongest(last.at.layout, last.weights)
                ray = evidence.ray(last.at.layout, fading, costless=False)
                limit = "to within rounding" if ray is None else f"as {search.program.name_ray(ray)}"
                raise Stop(
                    Status.INFEASIBLE,
                    f"No point meets all of: {search.program.name_rows(rows)}. That is feasible"
                    f" only in the limit, {limit}. Loosen one.",
                )
            if not last.violation <= FEASIBLE:
                search.verdict = Stop(
                    Status.STALLED,
                    "No point was found that meets the constraints, nor a proof that none does. They may hold only"
                    " for extreme values, such as a nearly singular matrix.",
                    final=True,
                )
        shown = search.settled and verdict.status is Status.UNBOUNDED
        return Visit(at, last) if shown else at

    def extras(self, objective: Objective, at: Any, state: Any) -> dict[str, Any]:
        return objective.problem.report(at.point, at.iterate.weights)  # type: ignore[attr-defined]
