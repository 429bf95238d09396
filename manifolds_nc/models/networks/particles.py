"""A network as a measure over neurons: its first variation, and a descent that moves idle neurons by it."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ... import arguments
from ...backend import Array, xp
from ...loop import Status, Stop
from ...loop.diagnosis import unbounded
from ...manifolds.base import Seed
from ...problem import Evaluation, Objective, Problem
from ...solvers import LBFGS
from ...solvers.lbfgs import Memory
from ..inputs import dense_matrix

TRIALS = 64  # neurons from which the first variation is searched
WINDOW = 100  # steps over which progress is judged


class Neurons(Problem):
    """A cost that is convex in the measure of the point's rows."""

    smooth: bool  # whether the cost is known to have no kinks
    width: int
    _baseline: Any  # the cost of the output zero
    _negligible: Callable[[float], float]  # of a precision: the share of that below which a cost counts as zero
    _precondition: Any = None
    _draw: Callable[[np.random.Generator, int], np.ndarray]  # this many random neurons
    _variation: Callable[[Array], Callable[[Array], tuple[Array, Array]]]  # of a point: neurons ↦ values, gradients
    _strengths: Callable[[Array], Array]  # the size of each neuron's term in the output
    _directions: Callable[[Array], Array]  # rows that are parallel where neurons do the same job

    def default_solver(self) -> Any:
        return ParticleDescent()

    def initial_point(self, rng: np.random.Generator) -> Array:
        return self._draw(rng, self.width)

    def first_variation(self, point: Array, neurons: Any) -> Array:
        """The rate at which the cost changes as mass is added at a neuron, or at each row of `neurons`.

        With ReLU and trained outputs, a stationary point is the best network of any width exactly when this is negative
        at no neuron of norm one.
        """
        point, single = self.as_point(point, "point"), np.ndim(neurons) == 1
        neurons = dense_matrix(xp.floating(neurons)[None] if single else neurons, "neurons", point.shape[1])
        values = self._variation(point)(xp.asarray(neurons, point))[0]
        return values[0] if single else values

    def least_variation(self, point: Array, seed: Seed = None) -> tuple[float, Array]:
        """The least first variation that a search among neurons of norm one finds, and where. It proves no bound."""
        values, neurons = self._search(self.as_point(point, "point"), np.random.default_rng(seed))
        return float(values[0]), neurons[0]

    def _search(self, point: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Descents on the sphere, side by side, each turning further after a success. The lowest comes first."""
        variation = self._variation(point)
        neurons = _unit(xp.asarray(self._draw(rng, TRIALS), point))
        (values, gradients), turns = variation(neurons), xp.zeros((TRIALS, 1), point) + 0.5
        for _ in range(40):
            trial = _unit(neurons - turns * _unit(gradients - xp.dot(gradients, neurons) * neurons))
            new_values, new_gradients = variation(trial)
            better = (new_values < values)[:, None]
            neurons, gradients = xp.where(better, trial, neurons), xp.where(better, new_gradients, gradients)
            values, turns = xp.minimum(values, new_values), xp.where(better, xp.minimum(1.3 * turns, 1), turns / 2)
        order = values.argsort()
        return values[order], neurons[order]

    def _needs(self, point: Array) -> Array:
        """How much each neuron would be missed: little if it is weak, or if a stronger one points the same way."""
        strengths = self._strengths(point)
        if not 1 < self.width <= 2048:
            return strengths
        u, rank = _unit(self._directions(point)), strengths.argsort().argsort()
        nearest = xp.where(rank[:, None] < rank, u @ u.T, 0).max(axis=1)
        return strengths * xp.sqrt(xp.maximum(1 - nearest * nearest, 0))


def _unit(rows: Array) -> Array:
    return xp.ratio(rows, xp.sqrt(xp.dot(rows, rows)))


@dataclass
class Course:
    """The memory of L-BFGS, and the cost and least gradient norm at each of the latest steps."""

    memory: Memory
    latest: deque[tuple[float, float]] = field(default_factory=lambda: deque(maxlen=WINDOW))


@dataclass(frozen=True)
class ParticleDescent(LBFGS):
    """L-BFGS that leaves spurious minima by moving idle neurons to where the first variation is most negative.

    Where it would end, it tries up to `moves` choices of neurons, each with a short descent, and goes on from the first
    that is clearly lower. Among kinks, where the gradient need never vanish, it ends once progress is negligible.
    """

    moves: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        arguments.count(self.moves, "moves", 0)

    def begin(self, objective: Objective, at: Evaluation) -> Evaluation:
        objective.preconditioner = _network(objective)._precondition
        return at

    def init(self, objective: Objective, at: Evaluation) -> Any:
        few = max(2**22 // at.point.size, 2)  # steps, where the usual number would dwarf the network in memory
        return Course(LBFGS(self.memory or (few if few < 10 else None)).init(objective, at))

    def step(self, objective: Objective, at: Evaluation, state: Any) -> tuple[Evaluation, Any]:
        latest, judges = state.latest, objective.tol is None
        kinked = judges and not _network(objective).smooth
        latest.append((at.cost, min(at.gradient_norm, latest[-1][1]) if latest else at.gradient_norm))
        # A few more steps often settle the point, but spare neurons may drift for ever at no cost.
        if judges and len(latest) > 20 and latest[-21][0] < _floor(objective):
            raise Stop(Status.CONVERGED, _ZERO)
        (cost, norm), (_, least) = latest[0], latest[-1]
        resting = kinked and len(latest) == WINDOW and cost - at.cost < _worthwhile(at) and least > norm / 4
        if not resting:
            try:
                new, state.memory = LBFGS().step(objective, at, state.memory)
                return new, state
            except Stop:
                if not kinked:
                    raise
        if at.cost < _floor(objective):
            raise Stop(Status.CONVERGED, _ZERO)
        if fault := unbounded(at):
            raise fault
        if outcome := self.revise(objective, at, state):
            return outcome
        raise Stop(Status.STALLED, _AMONG_KINKS.format(at.gradient_norm), final=True)

    def revise(self, objective: Objective, at: Evaluation, state: Any) -> tuple[Evaluation, Any] | None:
        problem = _network(objective)
        if not self.moves or at.cost < _floor(objective):
            return None
        values, trials = problem._search(at.point, objective.rng)
        # A run that `tol` cut short leaves a variation of its gradient's size, which is no sign of a spurious minimum.
        threshold = -10 * at.gradient_norm if objective.tol else 0
        trials = trials[: int((values * at.unit < threshold).sum())]
        if not len(trials):
            return None
        needs = problem._needs(at.point)
        order, idle = needs.argsort(), min(int((needs <= 1e-3 * needs.mean()).sum()), len(trials))
        choices = [order[:idle]] * (idle > 1) + [order[i : i + 1] for i in range(min(self.moves, len(order)))]
        for chosen in choices[: self.moves]:
            if new := self._scout(_moved(at, chosen, trials[: len(chosen)]), at.cost - _worthwhile(at)):
                return new, self.init(objective, new)
        return None

    def _scout(self, at: Evaluation, goal: float) -> Evaluation | None:
        """The first point of a short descent whose cost is below the goal."""
        objective, solver = at.objective, LBFGS()
        memory, costs = self.init(objective, at).memory, [at.cost]
        for left in range(WINDOW, 0, -1):
            # It gives up if even the pace of its last ten steps would not get there.
            hopeless = len(costs) > 10 and at.cost - goal > (costs[-11] - at.cost) * left / 10
            if at.cost < goal or not at.finite or hopeless:
                break
            try:
                at, memory = solver.step(objective, at, memory)
            except Stop:
                break
            costs.append(at.cost)
        return at if at.finite and at.cost < goal else None


_ZERO = "The cost is negligible beside that of a constant output, and it cannot be negative."
_AMONG_KINKS = (
    "The cost has stopped falling, at a gradient norm of {:.2g}. That is how a network with kinks usually ends, since"
    " its gradient need not vanish at a minimum. To train on, give tol=0 and max_iterations."
)


def _network(objective: Objective) -> Neurons:
    if not isinstance(objective.problem, Neurons):
        raise TypeError(f"ParticleDescent solves a TwoLayerNet or a TeacherStudent; found {objective.problem}.")
    return objective.problem


def _floor(objective: Objective) -> float:
    problem = _network(objective)
    share = problem._negligible(objective.epsilon)
    return share * problem._baseline if share > 0 else -math.inf


def _worthwhile(at: Evaluation) -> float:
    """A fall that is worth a window's steps: a share of the cost that grows as less of it is left."""
    objective, cost = at.objective, abs(at.cost)
    whole = max(_network(objective)._baseline, cost)
    return max(min(3e-4 * whole**0.5 * cost**0.5, 0.1 * cost), 16 * objective.epsilon * cost, _floor(objective) / 2)


def _moved(at: Evaluation, chosen: Array, directions: Array) -> Evaluation:
    """With the chosen neurons along these directions, at the best of a few lengths."""

    def at_length(length: float) -> Evaluation:
        point = at.point.copy()
        point[chosen] = length * directions
        return at.objective(point)

    tried = (at_length(share * at.unit) for share in (2, 1, 1 / 2, 1 / 4, 1 / 16))
    return min(tried, key=lambda new: new.cost if new.finite else math.inf)
