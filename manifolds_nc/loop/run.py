"""One run of a solver from one start."""

import math
from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np

from ..backend import trees, xp
from ..manifolds.base import Point
from ..problem import Evaluation
from . import diagnosis
from .options import Options, State
from .progress import Progress
from .result import Result
from .second_look import better_point, lifted_point
from .solver import Solver, Status, Stop
from .stopping import Test


class Run:
    """`result()` runs it."""

    def __init__(self, solver: Solver, at: Evaluation, options: Options, began: float, checkpoint: Any = None) -> None:
        self.checkpoint, self.stepping, self.ready = checkpoint, True, False
        self.solver, self.at, self.options, self.began = solver, at, options, began
        self.objective = at.objective
        self.objective.tol, self.objective.max_iterations = options.tol, options.max_iterations
        self.objective.relative_gap = options.relative_gap
        self.sign = -1.0 if at.objective.problem.maximize else 1.0
        self.test = Test(options.tol, options.relative_gap)
        self.progress = Progress(options.progress, options.max_iterations)
        self.rows: list[tuple[float, float, float]] = []
        self.points: list[Point] = []
        self.state: Any = None
        self.stuck = False  # under tol=0, which counts out its steps regardless
        self.refreshed = -1

    def result(self) -> Result:
        self.at = self.solver.begin(self.objective, self.at)
        try:
            if self.checkpoint and self.checkpoint.pending:
                self.checkpoint.resume(self)
            else:
                self._accept(self.at)
            self._iterate()
        except Stop as ending:
            status, message = ending.status, ending.message or "The solver ended the run."
        except KeyboardInterrupt:
            status, message = Status.STOPPED, "Interrupted. Pass start=result.point to carry on."
        finally:
            if self.rows:
                self.progress.close(len(self.rows) - 1, *self.rows[-1])
        at, problem = self._last(), self.objective.problem
        point, extras = problem.finish(at.point, at.euclidean_gradient)
        extras = problem.duals(at, self.solver.extras(self.objective, at, self.state)) | extras
        point, extras = trees.place((point, extras), self.options.on_device)
        result = self._result(point, self.sign * at.plain_cost, at.gradient_norm, status, message, extras)
        if at.certificate:
            result.certificate = at.certificate
        # In the middle of a step the solver's state is of no use, and the last checkpoint stands.
        if self.checkpoint and self.ready and not (status is Status.STOPPED and self.stepping):
            self.checkpoint.save(result, self)
        return result

    def so_far(self) -> Result:
        message = "The run had not ended. Repeat the call of solve to carry on."
        return self._result(self.at.point, *self.rows[-1][:2], Status.STOPPED, message, {})

    def _result(self, point: Point, cost: float, norm: float, status: Status, message: str, extras: Any) -> Result:
        objective = self.objective
        history: dict[str, Any] = dict(zip(("cost", "gradient_norm", "seconds"), np.array(self.rows).T))
        if self.options.keep_every and self.points:
            alike = objective.is_array and len({point.shape for point in self.points}) == 1
            history["point"] = trees.stack(self.points) if alike else self.points
        return Result(
            objective.problem, self.solver, objective.manifold.for_user(point), cost, norm, status, message,
            len(self.rows) - 1, objective.evaluations, perf_counter() - self.began, history, extras,
        )  # fmt: skip

    def _init(self) -> None:
        if not self.ready:
            self.state, self.ready = self.solver.init(self.objective, self.at), True

    def _between_steps(self) -> None:
        if self.checkpoint:
            self.checkpoint.mark(self)
        self.stepping = True

    def _iterate(self) -> None:
        objective, options, solver, test = self.objective, self.options, self.solver, self.test
        if not self.at.finite:
            raise diagnosis.non_finite(self.at)
        self._init()
        limit = options.limit
        patient = options.tol == 0 or not solver.descends
        while True:
            at, done = self.at, len(self.rows) - 1
            objective.iteration = done + 1
            self._between_steps()
            if reason := test.passed(at):
                outcome = self._conclude(reason)
            elif done >= limit or perf_counter() > options.deadline:
                raise self._out_of_budget(done >= limit)
            elif self.stuck:
                outcome = at, self.state
            elif done % 20 == 19 and solver.descends and (lifted := lifted_point(at)):
                outcome = lifted, solver.init(objective, lifted)
            else:
                try:
                    if not patient and test.idle > 100 + done // 4:
                        raise Stop(Status.STALLED)
                    outcome = solver.step(objective, at, self.state)
                except Stop as stop:
                    if stop.status is not Status.STALLED or stop.final:
                        raise
                    outcome = self._stall(stop)
            if outcome is None:
                continue
            if done >= limit:
                raise self._out_of_budget(True)
            new, self.state = outcome
            if not new.finite:
                improving = new.cost == -math.inf or len(self.rows) > 1 and self._improved()
                escaped = diagnosis.unbounded(new if new.cost == -math.inf else at) if improving else None
                raise escaped or diagnosis.non_finite(new)
            self._accept(new)
            if options.callback:
                self._call_back(options.callback)
            if reason and perf_counter() > options.deadline:  # a revision that passes the test again and again
                raise self._out_of_budget(False)

    def _last(self) -> Evaluation:
        return self.at

    def _for_user(self, point: Point) -> Point:
        return self.objective.manifold.for_user(trees.copy(trees.place(point, self.options.on_device)))

    def _row(self, at: Evaluation) -> tuple[float, float, float]:
        return self.sign * at.plain_cost, at.gradient_norm, perf_counter() - self.began

    def _accept(self, at: Evaluation) -> None:
        row = self._row(at)
        if self.options.keep_every and len(self.rows) % self.options.keep_every == 0:
            self.points.append(self._for_user(at.point))
        self.at = at
        self.rows.append(row)
        if row[2] >= self.progress.due:
            self.progress.update(len(self.rows) - 1, *row)

    def _call_back(self, callback: Callable[[State], Any]) -> None:
        state = State(len(self.rows) - 1, self._for_user(self.at.point), *self.rows[-1][:2])
        if self.checkpoint:
            self.checkpoint.note(self)
        self.stepping = False
        if callback(state):
            raise Stop(Status.STOPPED, "The callback stopped the run.")
        self._refresh(thorough=True)

    def _refresh(self, thorough: bool = False) -> bool:
        """Evaluates the point again if the user's cost is no longer what it was, and says whether it has changed."""
        at, done = self.at, len(self.rows) - 1
        if self.refreshed == done:
            return False
        self.refreshed = done
        if self.objective.derivatives.still_holds(trees.leaves(at.point), at.results, thorough):
            return False
        new = self.objective.at(at.frame)
        if all(xp.length(xp.floating(a - b)) == 0 for a, b in zip(new.results, at.results)):
            return False
        if not new.finite:
            raise diagnosis.non_finite(new)
        self.at, self.stuck = new, False
        self.rows[-1] = (self.sign * new.plain_cost, new.gradient_norm, self.rows[-1][2])
        self.test.restart()
        return True

    def _improved(self) -> bool:
        return self.sign * self.rows[-1][0] < self.sign * self.rows[0][0]

    def _conclude(self, reason: str, looked: bool = False) -> tuple[Evaluation, Any] | None:
        """Ends a run that has passed the test, unless the cost has changed or a better point turns up."""
        if self._refresh():
            return None
        at, options = self.at, self.options
        if not looked and options.tol is None and options.relative_gap is None and (outcome := self._look_again(False)):
            return outcome
        # A gradient can underflow, or merely fall below `tol`, on the way to infinity.
        fault = (not at.gradient_norm or options.tol) and self._improved() and diagnosis.unbounded(at)
        if wrong := not fault and diagnosis.wrong_gradient(at):
            raise wrong
        if outcome := (not fault or self.objective.multipliers) and self._revise():
            return outcome
        if fault:
            raise fault
        raise Stop(Status.CONVERGED, reason)

    def _revise(self) -> tuple[Evaluation, Any] | None:
        outcome = self.solver.revise(self.objective, self.at, self.state)
        if outcome:
            self.test.restart()
        return outcome

    def _look_again(self, stalled: bool) -> tuple[Evaluation, Any] | None:
        """A descent goes on from a better point. Any other solver's iterates are its own, and it just goes on."""
        at, objective, solver = self.at, self.objective, self.solver
        if at.error is not None or stalled and not solver.descends or not (new := better_point(at, stalled)):
            return None
        self.test.restart()
        return (new, solver.init(objective, new)) if solver.descends else solver.step(objective, at, self.state)

    def _stall(self, stop: Stop) -> tuple[Evaluation, Any] | None:
        if self._refresh():
            return None
        at, options = self.at, self.options
        if fault := diagnosis.wrong_gradient(at):
            raise fault
        if outcome := self._look_again(True):
            return outcome
        if self._improved() and (fault := diagnosis.unbounded(at)):
            if outcome := self.objective.multipliers and self._revise():  # only the penalised cost may be unbounded
                return outcome
            raise fault
        if options.tol == 0:
            self.stuck = True
            return at, self.state
        if reason := self.test.passed_at_stall(at):
            return self._conclude(reason, looked=True)
        if outcome := self._revise():
            return outcome
        goal = None if options.tol is None else f"tol={options.tol:g}"
        if self.test.certificate:
            goal = f"relative_gap={options.relative_gap:g} ({self.test.certificate.relative_gap:.2g} is proven)"
        raise stop if stop.message else diagnosis.stalled(at, goal)

    def _out_of_budget(self, of_iterations: bool) -> Stop:
        self._refresh()
        if of_iterations and self.options.tol == 0:
            return Stop(Status.COMPLETED, f"All {len(self.rows) - 1} iterations ran, as tol=0 asks.")
        status, name = (Status.MAX_ITERATIONS, "max_iterations") if of_iterations else (Status.MAX_TIME, "max_time")
        fault = self._improved() and diagnosis.unbounded(self.at)
        hint = diagnosis.wrong_gradient(self.at)
        advice = f"Raise {name}, pass start=result.point, or try another solver or a preconditioner."
        advice = hint.message if hint else advice
        return fault or Stop(status, f"Reached {name} at a gradient norm of {self.at.gradient_norm:.2g}. {advice}")
