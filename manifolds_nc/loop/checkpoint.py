"""Saving a call of `solve` as it goes, and taking it up again."""

import os
import re
from copy import deepcopy
from pathlib import Path
from time import perf_counter
from types import FunctionType
from typing import TYPE_CHECKING, Any

import numpy as np

from ..backend import trees, xp
from ..problem import Evaluation, Objective, Problem
from ..problem.constraints import Multipliers
from . import archive
from .options import Options
from .result import Result, from_record, record
from .solver import Solver, Status

if TYPE_CHECKING:
    from .run import Run

_OF_OBJECTIVE = ("rng", "chosen_start", "evaluations", "lasting", "largest_size", "largest_cost")
_OF_RUN = ("at", "rows", "points", "stuck", "refreshed")
_LASTING = {"matrix", "coupling", "form", "layout", "matrices", "manifold", "base", "factors", "_sphere", "_ordered"}
_CUT_SHORT = (Status.MAX_TIME, Status.STOPPED)


class Checkpoint:
    """`runs` are the starts that have ended, and `entropy` seeds the later ones."""

    def __init__(self, path: Any, problem: Problem, solver: Solver, starts: int, options: Options) -> None:
        if not isinstance(path, str | os.PathLike):
            raise TypeError(f"checkpoint is {path!r:.60}, expected the path of a file.")
        self.path, self.problem, self.solver, self.options = Path(path), problem, solver, options
        self.goal = [options.tol, options.relative_gap]
        self.call = {"problem": _described(repr(problem)), "solver": _described(solver), "starts": str(starts)}
        self.runs: list[Result] = []
        self.entropy: int | None = None
        self.start: Any = None  # the first start, and its generator
        self.probes: list[tuple[Any, list[float]]] = []  # points, and what the problem gives there
        self.pending: Any = None  # the run to take up
        self.due = 0.0
        if self.path.exists():
            self._read()

    def _read(self) -> None:
        content, self.arrays = archive.read(self.path)
        if "call" not in content:
            raise ValueError(f"{self.path} holds a saved result, expected a checkpoint. Choose another path.")
        for name, value in self.call.items():
            if content["call"][name] != value:
                raise self._foreign(f"its {name} is {content['call'][name]}, and this call's is {value}")
        codec = archive.Codec(self.arrays)
        self.runs = [from_record(run, self.problem, self.solver) for run in codec.decode(content["runs"])]
        self.entropy, (self.start, self.probes) = content["entropy"], codec.decode(content["probes"])
        limit, changed = self.options.limit, content["goal"] != self.goal
        # The last run carries on from its state. An earlier one that was cut short is repeated, with those after it.
        for i, run in enumerate(self.runs):
            state = content["state"] if i == len(self.runs) - 1 else None
            reads = state and run.status is Status.COMPLETED  # and a stream is known only by reading it again
            if changed or reads or run.status in _CUT_SHORT or content["limit"] <= run.iterations < limit:
                self.pending = state
                del self.runs[i:]

    def _foreign(self, reason: str) -> ValueError:
        return ValueError(f"{self.path} belongs to another problem: {reason}. Choose another path, or delete it.")

    def identify(self, at: Evaluation) -> Evaluation:
        """Notes a new file's first start, or else checks that the problem is the file's and returns the noted one."""
        self.objective = objective = at.objective
        if self.start is None:
            other = trees.apply(lambda x: x.astype(objective.dtype), objective.manifold.random_point(0))
            self.start = trees.place(at.point, False), deepcopy(objective.rng), objective.chosen_start
            self.probes = [(point, self._measure(point)) for point in (self.start[0], other)]
            return at
        if (dtype := trees.leaves(self.start[0])[0].dtype) != objective.dtype:
            raise self._foreign(f"its dtype is {dtype}, and this call's is {objective.dtype}")
        for point, before in self.probes:
            now, tolerance = self._measure(point), 1e4 * objective.epsilon
            if before and now and (len(now) != len(before) or not np.allclose(now, before, tolerance, 0, True)):
                raise self._foreign(f"its cost and constraints give {before} at a point where this call's give {now}")
        del self.probes[2:]
        point, objective.rng, objective.chosen_start = deepcopy(self.start)
        objective.follow(point)
        return objective(trees.place(point, objective.device))

    def _measure(self, point: Any) -> list[float]:
        """The cost and the size of each constraint, a little to the side of a point where they might cancel."""
        if not self.problem.rereadable:
            return []
        point = trees.place(point, self.objective.device)
        objective = Objective(self.problem, point, self.objective.imposed)
        objective.rng, frame = np.random.default_rng(0), objective.manifold.frame(point)
        aside = objective.manifold.gaussian_tangent_vector(point, objective.rng)
        length = 1e-2 * frame.size() / (1 + objective.manifold.dim) ** 0.5
        at = objective.at(frame.retract(frame.coordinates(aside * length)))
        found = [at.cost]
        if self.problem.constraints:
            objective.penalize(Multipliers([], []))
            found += map(xp.length, objective.derivatives.values(*trees.leaves(at.point)))
        return found

    def _codec(self, objective: Objective, arrays: list[np.ndarray]) -> archive.Codec:
        known: dict[str, Any] = {"objective": objective, "problem": self.problem, "solver": self.solver}
        known |= {"manifold": objective.manifold, "derivatives": objective.derivatives}
        waiting = list(known.items())[1:]
        for name, owner in waiting:  # what they hold is there again when the call is repeated
            for key, value in getattr(owner, "__dict__", {}).items():
                for i, part in enumerate(value if type(value) in (tuple, list) else [value]):
                    if key in _LASTING or isinstance(owner, Solver) and (callable(part) or isinstance(part, Solver)):
                        waiting.append((f"{name}.{key}.{i}", part))
        foreign = [type(x) for x in objective.manifold.zero_vector(objective.like).parts] if objective.opaque else []
        modules = {kind.__module__ for kind in (type(self.solver), *foreign)} - {"numpy", "builtins"}
        return archive.Codec(arrays, known | dict(waiting), modules)

    def resume(self, run: "Run") -> None:
        """Puts a run where the saved one was."""
        saved, self.pending, objective = self.pending, None, run.objective
        point = archive.Codec(self.arrays).decode(saved["point"], objective.device)
        objective.follow(point)
        codec = self._codec(objective, self.arrays)
        objective.penalize(codec.decode(saved["multipliers"], objective.device))
        codec.known["derivatives"] = objective.derivatives
        for owner, name in (objective, "objective"), (run.test, "test"), (run, "run"):
            vars(owner).update(codec.decode(saved[name], objective.device))
        run.began -= run.rows[-1][2]
        run.state, run.ready = codec.decode(saved["solver"], objective.device), True
        self.due = perf_counter() + 1

    def note(self, run: "Run") -> None:
        """Keeps the stopping test as it is before it sees the latest iterate, which it will see again on resuming."""
        self.test = deepcopy({key: x for key, x in vars(run.test).items() if key not in ("tol", "relative_gap")})

    def mark(self, run: "Run") -> None:
        """Called between steps. It saves once a second, or less often if that would take over 5% of the time."""
        self.note(run)
        if (began := perf_counter()) >= self.due:
            self.save(run.so_far(), run)
            self.due = perf_counter() + max(1.0, 20 * (perf_counter() - began))

    def save(self, last: Result, run: "Run | None" = None) -> None:
        arrays: list[np.ndarray] = []
        codec, state = archive.Codec(arrays), None
        probes = list(self.probes)
        if run and not self.options.callback:  # which may have changed the cost, and another process would not know
            point = trees.place(run.at.point, False)
            probes.append((point, self._measure(point)))
        content: Any = {"call": self.call, "goal": self.goal, "limit": self.options.limit, "entropy": self.entropy}
        content["runs"] = codec.encode([record(x) for x in (*self.runs, last)])
        content["probes"] = codec.encode((self.start, probes))
        if run:
            objective, state = run.objective, {"point": archive.Codec(arrays).encode(run.at.point)}
            codec = self._codec(objective, arrays)
            state["multipliers"] = codec.encode(objective.multipliers)
            state["objective"] = codec.encode({name: getattr(objective, name) for name in _OF_OBJECTIVE})
            state["test"] = codec.encode(self.test)
            state["run"] = codec.encode({name: getattr(run, name) for name in _OF_RUN})
            try:
                state["solver"] = codec.encode(run.state)
            except TypeError as error:
                raise TypeError(
                    f"{type(self.solver).__name__}'s state cannot go in a checkpoint: {error}. Keep to numbers, arrays,"
                    " tuples, lists, dicts and classes of its own module; attributes named _like_this are left out."
                ) from None
        archive.write(self.path, content | {"state": state}, arrays)


def _described(x: Any) -> str:
    """Text that is the same in every process. A function is known by its name and the numbers that it holds."""
    if isinstance(x, Solver):
        settings = (f"{name}={_described(value)}" for name, value in vars(x).items() if not name.startswith("_"))
        return f"{type(x).__name__}({', '.join(settings)})"
    if isinstance(x, FunctionType):
        held = [*x.__code__.co_consts, *(x.__defaults__ or ()), *(cell.cell_contents for cell in x.__closure__ or ())]
        return f"{x.__name__}{sorted({n for n in held if type(n) in (int, float)})}"
    return re.sub(r" at 0x\w+", "", str(x))
