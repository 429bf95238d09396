"""A problem as solvers see it, always minimised."""

import math
from typing import Any

import numpy as np

from ..autodiff import Derivatives
from ..backend import trees, xp
from ..manifolds import Frame, Manifold
from ..manifolds.base import Point
from ..manifolds.foreign import Foreign
from .calls import caller
from .evaluation import Evaluation, ForeignEvaluation
from .problem import Problem


class Objective:
    """`objective(point)` is an `Evaluation`. A solver may also read `manifold`, `problem`, `rng` and `iteration`."""

    def __init__(self, problem: Problem, like: Point, dtype: Any = None) -> None:
        self.problem, self.imposed = problem, dtype
        self.dtype, self.device = trees.leaves(like)[0].dtype, trees.on_device(like)
        self.epsilon = xp.epsilon(self.dtype)
        self.accuracy = max(1e-8, 100 * self.epsilon)  # of the answer, relative to its size
        self.probe = self.accuracy * self.epsilon**-0.2  # a relative step whose change of slope is far above rounding
        self.tol: float | None = None  # the gradient norm that the user asks for
        self.relative_gap: float | None = None  # and the gap
        self.max_iterations: int | None = None  # and the limit
        self.multipliers: Any = None
        self.opaque = isinstance(problem.manifold, Foreign)  # flat vectors then only add, scale and have a `dot`
        self._kind = ForeignEvaluation if self.opaque else Evaluation
        self._reshape(problem.manifold_of(like), like)
        self.begin(np.random.default_rng(0), True)

    def begin(self, rng: np.random.Generator, chosen_start: bool) -> None:
        self.penalize(None)
        self.rng, self.chosen_start = rng, chosen_start
        self.iteration = 0  # the number of the step being taken, from 1
        self.evaluations, self._due = 0, 0.0
        self.lasting: dict[str, Any] = {}  # for what a solver keeps through a second `init` within one run
        self.largest_size = self.largest_cost = 0.0  # so far in this run

    def follow(self, point: Point) -> None:
        """Carries the run over to this point's manifold, as when a rank grows. That outdates earlier evaluations."""
        if (manifold := self.problem.manifold_of(point)) != self.manifold:
            self._reshape(manifold, point)

    def _reshape(self, manifold: Manifold, like: Point) -> None:
        problem, frame = self.problem, manifold.frame(like)
        self.manifold, self._plain = manifold, problem.derivatives(like, self.imposed)
        self.like = like if problem.constraints or self.opaque else None  # a point may be large, so only if needed
        self.preconditioner: Any = problem.preconditioner and (
            self.opaque or caller(problem.preconditioner, "preconditioner", like, problem.data_in(None, self.device), 2)
        )
        self.orthonormal, self.is_array = frame.orthonormal, not isinstance(like, tuple | dict)
        self.build = trees.builder(like)
        self.pack, self.unpack = trees.flattener(frame.coordinates(like))
        self.penalize(self.multipliers)

    def penalize(self, multipliers: Any) -> None:
        """From now on the cost is the augmented Lagrangian with these multipliers, or with None the plain one."""
        self.multipliers = multipliers
        self.derivatives: Any = (
            self.problem.penalized(self._plain, self.like, self.imposed, multipliers) if multipliers else self._plain
        )

    def paced(self) -> Any:
        """The derivatives, in the form that suits the length of the run so far."""
        if self.evaluations >= self._due:
            self._due = self._plain.pace(self.evaluations) if isinstance(self._plain, Derivatives) else math.inf
        return self.derivatives

    def __call__(self, point: Point) -> Evaluation:
        return self.at(self.manifold.frame(point))

    def at(self, frame: Frame) -> Evaluation:
        return self._kind(self, frame)
